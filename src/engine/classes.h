/*
 * The evidence table. Each failure gets one class, from its packet alone, and the class says how
 * many such failures make a report and how many a block. doc/detection.md has the same table.
 */
#pragma once

#include "packet/probe.h"

/* Linux hands clients ports from here up; Windows, macOS and the BSDs start higher. */
#define FIRST_CLIENT_PORT 32768
#define FIRST_UNPRIVILEGED_PORT 1024

/* In rising order of weight. */
enum failure_class {
	CLASS_NONE,
	CLASS_STRAY,
	CLASS_PEER,
	CLASS_ORDINARY,
	CLASS_CRAFTED,
	CLASS_IMPOSSIBLE,
	CLASS_COUNT
};

/* A number of failures: the sum of a fixed part and of multiples of two settings. 0 is never. */
struct class_limit {
	uint8_t fixed, thresholds, block_thresholds;
};

struct class_row {
	const char *name;
	struct class_limit report, block;
	uint32_t life_s;  /* for how long a failure counts */
	bool cancellable; /* by a target that has answered */
};

extern const struct class_row class_table[CLASS_COUNT];

/* The table's limits under the settings of one zone. */
struct limits {
	uint32_t threshold;
	struct class_limits {
		uint32_t failures[CLASS_COUNT]; /* 0: never */
		uint64_t weights[CLASS_COUNT];  /* of one failure, as a part of WEIGHT_ENOUGH */
	} report, block;
	uint32_t fewest[CLASS_COUNT]; /* with no class above this, fewer failures make no verdict */
};

/* So large that rounding a weight up never makes too few failures enough. */
#define WEIGHT_ENOUGH (UINT64_C(1) << 40)

/* A @block_threshold of 0 stands for its default. */
struct limits class_limits(uint32_t threshold, uint32_t block_threshold);

/* The class that @probe has if it fails. */
enum failure_class class_of(const struct probe *probe);

/* Whether it arrives with so few hops left that it may be part of a path trace. */
bool may_be_trace(const struct probe *probe);
