/* What the programs share with the daemon. capture/bpf/shared.h describes the contents. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "capture/bpf/shared.h"

struct program_settings settings;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, XDP_MAX_INTERFACES);
	__type(key, uint32_t);
	__type(value, struct xdp_interface);
} interfaces SEC(".maps");

/* Room for all blocks that can be in force, and for the known clients. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 7 << 16);
	__type(key, struct copy_key);
	__type(value, int64_t);
} elements SEC(".maps");

/* A trie takes memory only for what it holds. */
struct {
	__uint(type, BPF_MAP_TYPE_LPM_TRIE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1 << 21);
	__type(key, struct copy_key);
	__type(value, int64_t);
} ranges SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct program_cpu);
} cpus SEC(".maps");

/* The ports whose SYNs get a cookie here, and how many have. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_HASH);
	__uint(max_entries, XDP_MAX_COOKIE_PORTS);
	__type(key, uint16_t);
	__type(value, uint64_t);
} cookie_ports SEC(".maps");

/* One for each worker. The daemon makes them, and chooses their size. */
struct ring {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 16);
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, XDP_MAX_RINGS);
	__type(key, uint32_t);
	__array(values, struct ring);
} rings SEC(".maps");

/* As ports_has(). The verifier of Linux 6.1 loses the bounds of a port that is made of bytes. */
static __always_inline bool has_port(const struct ports *ports, uint16_t port)
{
	uint64_t word = port / 64;

	barrier_var(word);
	return ports->bits[word % (PORT_COUNT / 64)] >> (port % 64) & 1;
}

#define COUNT(cpu, name) ((cpu)->counters.of[COUNTER_##name]++)
