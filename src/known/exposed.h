/* The targets that an "exposed" event has named, so that each is named once a week at most. */
#pragma once

#include "engine/verdict.h"

#define EXPOSED_MAX_TARGETS 4096
#define EXPOSED_GAP_S (7 * DAY_NS / SECOND_NS)

struct exposed_target {
	struct target target;
	int64_t named_s; /* by the date */
};

/* All zeroes is empty. */
struct exposed_table {
	size_t count;
	struct exposed_target entries[EXPOSED_MAX_TARGETS];
};

/*
 * Notes that a target is named at that time. Fails with -EALREADY if it was named within a week of
 * it, and with -ENOSPC if the table is full of others that were.
 */
int exposed_note(struct exposed_table *table, const struct exposed_target *naming);
