/* Turns the cloak's counters into events, from which the history's report adds them up. */
#pragma once

#include "events/event.h"

/* All zeroes is a fresh start. */
struct cloak_count {
	uint64_t hidden, passed;   /* the counters at the last event */
	int64_t began_ns, told_ns; /* when they rose again, or 0; and when that event was */
};

/* Passes an event to @emit a minute after the counters have risen, and ten after the last. */
void cloak_count_check(struct cloak_count *count, const struct counters *totals, int64_t now_ns,
                       event_fn *emit, void *context);

/* The same at once, if they have risen. */
void cloak_count_tell(struct cloak_count *count, const struct counters *totals, int64_t now_ns,
                      event_fn *emit, void *context);
