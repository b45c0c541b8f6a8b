/* What "status", "list" and "why" print. @out is a stream in memory. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "blocks/block.h"
#include "config/config.h"
#include "engine/verdict.h"
#include "events/health.h"
#include "events/top.h"

/* Two for each feed and host name, and the rest. */
#define STATUS_MAX_TROUBLES (4 * CONFIG_MAX_NAMED + 32)

struct zone_counts {
	uint64_t scans[KIND_COUNT], suspects[SUSPECT_REASON_COUNT];
};

/* As the relay has last told it. */
struct fleet_link {
	bool connected;   /* and caught up */
	unsigned members; /* heard within a day, with this one */
};

struct status {
	const char *backend, *mode, *cloak, *synguard;
	const char *shedding, *shedding_reason, *shed_by; /* the last two may be NULL */
	unsigned workers;
	int64_t uptime_ns;
	size_t blocks, synfloods;
	size_t trouble_count;
	const char *troubles[STATUS_MAX_TROUBLES]; /* what keeps it from working, in words */
	const struct fleet_link *fleet;            /* NULL in no fleet */
	const struct counters *counters;
	const struct health *health;
	const struct top *top;
	const struct config *config;
	const struct zone_counts *zone_counts; /* by the zones' numbers */
	size_t blocks_of[ORIGIN_COUNT];
	int64_t history_since_ns; /* from when it is whole, on the wall clock; 0 if not known */
	const char *history_remark;
};

/* The two clocks at one moment: blocks run on the steady one, and people read the other. */
struct moment {
	int64_t steady_ns, wall_ns;
};

void status_write_text(FILE *out, const struct status *status);
void status_write_json(FILE *out, const struct status *status);

/* Whether there is a trouble, or a counter of losses that rises. Every form of status asks this. */
bool status_is_degraded(const struct status *status);

void status_write_block_text(FILE *out, const struct block *block, struct moment now);
void status_write_block_json(FILE *out, const struct block *block, struct moment now);
void status_write_block_plain(FILE *out, const struct block *block, struct moment now);
json_t *status_block_object(const struct block *block, struct moment now);
void status_write_shortened(FILE *out, const struct block *before, const struct block *after);
void status_write_evidence(FILE *out, const struct evidence_summary *summary, struct moment now);
void status_write_suspect(FILE *out, const struct suspect *suspect, struct moment now);
