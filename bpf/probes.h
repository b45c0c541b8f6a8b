/* Which segments are this program's probes, and their way to the daemon. */
#pragma once

#include "base/share.h"
#include "blocks.h"

/* The stack discards these before nftables would see them. */
static __always_inline bool is_martian(const struct segment *segment)
{
	uint8_t first = segment->source.bytes[0];

	if (segment->v6)
		return first == 0xff || !segment->source.halves[0];
	return first == 127 || first >> 4 == 0xe || !segment->source.words[0];
}

static __always_inline bool is_for_this_host(struct program_cpu *cpu, const struct segment *segment,
                                             int64_t now_ns)
{
	uint32_t version = *(volatile uint32_t *)&settings.own_version;

	if (cpu->own_version == version && cpu->own_v6 == segment->v6 &&
	    cpu->own.halves[0] == segment->destination.halves[0] &&
	    cpu->own.halves[1] == segment->destination.halves[1])
		return true;
	if (!in_ranges(COPY_xdp_own4, segment, &segment->destination, now_ns))
		return false;
	cpu->own = segment->destination;
	cpu->own_v6 = segment->v6;
	cpu->own_version = version;
	return true;
}

/* nft/xdp.nft skips the same packets, and says why these. The two must change together. */
static __always_inline bool probes_are_ours(struct program_cpu *cpu, const struct segment *segment,
                                            int64_t now_ns)
{
	return !segment->on_vlan && !is_martian(segment) &&
	       is_for_this_host(cpu, segment, now_ns) &&
	       !in_ranges(COPY_xdp_nearby4, segment, &segment->source, now_ns);
}

static __always_inline struct bpf_sock *look_up(void *frame, bool udp, struct bpf_sock_tuple *tuple,
                                                uint32_t size_bytes)
{
	if (udp)
		return bpf_sk_lookup_udp(frame, tuple, size_bytes, BPF_F_CURRENT_NETNS, 0);
	return bpf_skc_lookup_tcp(frame, tuple, size_bytes, BPF_F_CURRENT_NETNS, 0);
}

/* @frame is the context of either program. */
static __always_inline struct bpf_sock *find_socket(void *frame, const struct segment *segment,
                                                    bool udp)
{
	struct bpf_sock_tuple tuple;

	if (segment->v6) {
		__builtin_memcpy(tuple.ipv6.saddr, segment->source.words, sizeof(tuple.ipv6.saddr));
		__builtin_memcpy(tuple.ipv6.daddr, segment->destination.words,
		                 sizeof(tuple.ipv6.daddr));
		tuple.ipv6.sport = bpf_htons(segment->source_port);
		tuple.ipv6.dport = bpf_htons(segment->port);
		return look_up(frame, udp, &tuple, sizeof(tuple.ipv6));
	}
	tuple.ipv4.saddr = segment->source.words[0];
	tuple.ipv4.daddr = segment->destination.words[0];
	tuple.ipv4.sport = bpf_htons(segment->source_port);
	tuple.ipv4.dport = bpf_htons(segment->port);
	return look_up(frame, udp, &tuple, sizeof(tuple.ipv4));
}

/* The socket that would take a TCP segment, which the caller releases; or NULL. */
static __always_inline struct bpf_sock *probes_find_socket(struct xdp_md *frame,
                                                           const struct segment *segment)
{
	return find_socket(frame, segment, false);
}

/* For UDP too. The verifier lets no instruction read from both kinds of socket. */
static __always_inline bool probes_have_socket(void *frame, const struct segment *segment)
{
	struct bpf_sock *socket = find_socket(frame, segment, segment->udp);

	if (!socket)
		return false;
	bpf_sk_release(socket);
	return true;
}

enum sending {
	SEND_NOW,
	SEND_SOON,
	SEND_MARKER,
};

/* Waking the daemon costs more than all else that a probe does. */
static __always_inline uint64_t wakeup_for(struct program_cpu *cpu, uint32_t worker,
                                           enum sending sending, int64_t now_ns)
{
	int64_t *woken_ns = &cpu->woken_ns[worker % XDP_MAX_RINGS];

	if (sending != SEND_NOW && now_ns - *woken_ns < XDP_BATCH_NS)
		return BPF_RB_NO_WAKEUP;
	*woken_ns = now_ns;
	return BPF_RB_FORCE_WAKEUP;
}

static __always_inline void probes_send(struct xdp_md *frame, struct program_cpu *cpu,
                                        const struct segment *segment, enum sending sending,
                                        int64_t now_ns)
{
	/* By a shift, since the verifier refuses what clang makes of a variable index here. */
	unsigned share_byte = segment->v6 ? SHARE_V6_BYTE : SHARE_V4_BYTE;
	uint32_t worker = bpf_be64_to_cpu(segment->source.halves[0]) >> (56 - 8 * share_byte) &
	                  settings.share_mask;
	void *ring = bpf_map_lookup_elem(&rings, &worker);
	struct xdp_record *record = ring ? bpf_ringbuf_reserve(ring, sizeof(*record), 0) : NULL;

	if (!record) {
		if (sending != SEND_MARKER)
			COUNT(cpu, ringbuf_full);
		return;
	}
	/* One less, so that a single bound shows the verifier that it is neither 0 nor too much. */
	uint64_t last = bpf_xdp_get_buff_len(frame) - segment->ip_offset - 1;

	barrier_var(last);
	last = MIN(last, sizeof(record->packet) - 1);
	barrier_var(last);
	record->interface = frame->ingress_ifindex;
	record->size_bytes = last + 1;
	record->is_marker = sending == SEND_MARKER;
	if (bpf_xdp_load_bytes(frame, segment->ip_offset, record->packet, last + 1))
		record->size_bytes = 0;
	bpf_ringbuf_submit(record, wakeup_for(cpu, worker, sending, now_ns));
}
