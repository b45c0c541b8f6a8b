/* Turns the workers' verdicts into blocks and events, a batch at a time. */
#pragma once

#include "cloak/cloak.h"
#include "events/status.h"
#include "events/suspect_count.h"
#include "events/top.h"
#include "pipeline/exposures.h"
#include "pipeline/known_clients.h"
#include "pipeline/verdict_queue.h"
#include "policy/blocking.h"
#include "state/store.h"

/* Start with the first eight fields alone, and blocks_init() of what is observed. */
struct scans {
	struct queue *queue;
	const struct policy *policy;
	struct blocks *blocks;
	struct store *store;
	struct log *log;
	struct exposures *exposures;
	struct known_clients *known;
	struct cloak *cloak;

	struct blocks observed; /* what would be blocked in observe mode; it has no kernel */
	uint64_t refused;       /* blocks for scans that the cap or the kernel did not allow */
	struct top top;
	struct zone_counts zone_counts[MAX_ZONES + 1];
	struct suspect_count suspects;

	uint64_t taken; /* the last ticket of the queue */
	struct verdict batch[REQUEST_SLICE];
};

/* Takes what the queue has, up to @most verdicts and a batch, and returns how many. */
size_t scans_take(struct scans *scans, size_t most, int64_t now_ns);

/* A block by the fleet leaves known clients their ports, and is reported, as a scan's is. */
void scans_prepare_for_fleet(struct scans *scans, const struct block_request *request);
void scans_report_for_fleet(struct scans *scans, const struct block_change *change, bool observed,
                            int64_t now_ns);
void scans_observe_for_fleet(struct scans *scans, struct block_request *request, int64_t now_ns);

/* Sums up the suspects when that is due. Returns when to call it again. */
int64_t scans_advance(struct scans *scans, int64_t now_ns);

/* Blocks and reports all that is queued. */
void scans_finish(struct scans *scans);
