/*
 * Loads one of the two programs in bpf/, and serves what they share: the budgets, the copies of
 * the sets, the order to shed and the counters. Attaching it is for the caller.
 */
#pragma once

#include <linux/capability.h>

#include "capture/bpf/copies.h"
#include "capture/capture.h"
#include "sys/privilege.h"

/* Only to load. Since Linux 5.19, maps and a program that are open need no capability. */
#define PROGRAM_CAPABILITIES (CAPABILITY(CAP_BPF) | CAPABILITY(CAP_PERFMON))

enum program_hook {
	PROGRAM_XDP,
	PROGRAM_TC,
};

struct program {
	int fd;
	uint32_t id;
	struct program_settings *settings; /* mapped: a change holds at once */
	struct copies copies;
	int cpu_count;

	struct tier *object;
	struct program_cpu *cpus;
	struct counters counted;
};

/* @program must be zeroed. Closing is due either way. */
int program_open(struct program *program, enum program_hook hook, const struct config *config,
                 struct error *error);
void program_close(struct program *program);

/* By its name in bpf/maps.h. */
int program_map_fd(const struct program *program, const char *name);

void program_set_rates(struct program *program, const struct config *config);
void program_order_shedding(struct program *program, const struct shed_order *order);

/* Adds all that it has counted to @totals. */
void program_count(struct program *program, struct counters *totals);
