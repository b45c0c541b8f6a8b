/*
 * Scans that are spread over a /24, a /48 or a local /64.
 *
 * In a forged flood every network looks guilty. So a network must own a large share of all
 * findings, and its verdict waits a moment for a flood to show. Newcomers, of which a flood is
 * made, count only while they are few, and a verdict that rests on them waits until they stop.
 */
#pragma once

#include "base/bucket.h"
#include "engine/docket.h"

/* A network needs this many times a source's evidence. */
#define SPREAD_FACTOR 2

struct spread {
	struct docket networks;
	uint64_t findings;       /* against all networks */
	struct bucket newcomers; /* empty while they come in crowds */
	int64_t crowded_ns;      /* when it was last empty */
	int64_t greeted_ns;      /* when the last newcomer came */
};

/* A source's first finding, and any later one. */
void spread_greet(struct spread *spread, const struct probe *probe, struct finding finding);
void spread_charge(struct spread *spread, const struct probe *probe, struct finding finding);

/* @probe's @target has answered after all. */
void spread_retract(struct spread *spread, const struct probe *probe, uint32_t target);

/* @probe's source is a scanner, which explains what its network seemed to do. */
void spread_acquit(struct spread *spread, const struct probe *probe);

/* Gives the verdicts that have waited long enough; or all that wait. */
void spread_advance(struct spread *spread);
void spread_finish(struct spread *spread);
