/* Counts by key, in a table that grows. All zeroes is an empty one. */
#pragma once

#include "base/addr.h"

struct count_key {
	struct addr address;
	uint64_t detail; /* never 0 */
};

struct count_entry {
	struct count_key key;
	uint32_t counts[6];
};

struct count_table {
	struct count_entry *entries; /* those whose detail is 0 are free */
	size_t count, capacity;
};

/* The entry for @key, with counts of 0 if it is new. It holds until the next call. NULL without
 * memory. */
struct count_entry *counts_enter(struct count_table *table, struct count_key key);

void counts_prefetch(const struct count_table *table, struct count_key key);

/* Moves the @most entries that @rank puts first to the front, and returns how many. No more can be
 * entered. */
size_t counts_rank(struct count_table *table, size_t most,
                   uint64_t (*rank)(const struct count_entry *));
