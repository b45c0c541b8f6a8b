/* Gives recorded probes to the engine in time order, on a clock that never goes back. */
#pragma once

#include "engine/engine.h"
#include "replay/order.h"
#include "sys/job.h"

#define PLAYBACK_BATCH 128

/* Start with .engine alone. Its verdicts may come on another thread, but never two at a time. */
struct playback {
	/* A line costs as much to read as to judge, so a job judges while the next are read. */
	struct order order; /* the probes from logs that have not been judged */
	struct job job;

	/* The rest is the job's while that runs. */
	_Alignas(CACHE_LINE_BYTES) struct order given; /* the first of order */
	struct engine *engine;
	bool has_clock;
	int64_t now_ns;            /* the engine's */
	int64_t wall_ns;           /* the same moment by the files' clock */
	int64_t lag_ns;            /* by how much that clock was last set back */
	int64_t first_ns, last_ns; /* by that clock */

	/* The first line that came too late to be sorted, and the time by then; or both 0. */
	int64_t late_ns, late_after_ns;

	size_t count;
	struct probe batch[PLAYBACK_BATCH]; /* within a millisecond, the engine's resolution */
};

/* A capture's frame. @probe is NULL if it has none. No probe of a log may be waiting. */
void playback_add_captured(struct playback *playback, int64_t time_ns, const struct probe *probe);

/* A log's probe, which waits to be sorted. Fails with -ENOMEM. */
int playback_add_logged(struct playback *playback, int64_t time_ns, const struct probe *probe,
                        enum logged_fate fate);

/* Judges all that waits. Fails with -ENOMEM. */
int playback_catch_up(struct playback *playback);

/* Puts the times of @verdict on the files' clock. Call it from the engine's callback. */
void playback_date(const struct playback *playback, struct verdict *verdict);

/* After playback_catch_up(). The engine stays the caller's. */
void playback_free(struct playback *playback);
