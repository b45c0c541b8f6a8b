/*
 * Finds out whether each request fails or is answered, from whatever the way in can tell, and hands
 * that to the judge.
 */
#pragma once

#include "engine/flows.h"
#include "engine/judge.h"

/* Several CPUs may each be between a packet's PATH_INNER and its PATH_OUTER. */
#define INNER_REFUSALS 16

/* Start with the first two fields alone, and flows_init(). */
struct outcomes {
	struct shared *shared;
	struct judge *judge;
	struct flows flows;
	struct prefilter prefilter; /* all zeroes: none */
	int64_t loss_ns;            /* what has waited since before then does not fail by silence */
	struct bucket open_budget, public_budget;
	struct probe refused[INNER_REFUSALS]; /* requests, as translated */
};

/* As engine_prefetch(), engine_observe() and engine_note_answered(). */
void outcomes_prefetch(const struct outcomes *outcomes, const struct probe *probe);
void outcomes_observe(struct outcomes *outcomes, const struct probe *probes, size_t count);
void outcomes_note_answered(struct outcomes *outcomes, const struct probe *request);

/* Fails what met with silence until @heard_ns. The clock follows the waits, up to @latest_ns. */
void outcomes_fail_silent(struct outcomes *outcomes, int64_t heard_ns, int64_t latest_ns);
