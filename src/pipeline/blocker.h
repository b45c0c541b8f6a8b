/*
 * Owns the blocks, and decides whose turn it is to change them. Scans come first. Between their
 * batches, one other piece of work goes on a slice at a time: a sync, a command, a review, or
 * what the feeds have changed.
 */
#pragma once

#include "base/bucket.h"
#include "firewall/readers.h"
#include "firewall/sync.h"
#include "pipeline/feed_blocks.h"
#include "pipeline/scans.h"

struct blocker_setup {
	const struct config *config;
	const struct spared *spared;
	struct queue *verdicts;
	struct store *store;
	struct log *log;
	int wake_fd;
	struct known_clients *known;
	struct exposures *exposures;
	struct cloak *cloak;
};

/* A request on its way. Start with the first two fields alone. */
struct blocker_task {
	struct block_request request;
	const struct sync_scope *scope; /* for the elements that others have added */

	bool done;            /* the request has its status */
	size_t count;         /* blocks made or lifted */
	size_t renewed;       /* blocks that the same command had made before */
	size_t forgotten;     /* sources that were unblocked, but had no block */
	struct error foreign; /* empty, or why such an element stays */
	int64_t applied_ns;   /* 0 until the last slice */
	size_t reported;
	int64_t waiting_since_ns; /* for the history to take its events; or 0 */
};

struct blocker {
	struct blocks blocks;
	struct policy policy;
	struct scans scans;
	struct sync sync;
	bool has_foreign_blocks; /* somebody has added to the block sets with nft */

	struct feed_blocks feeds;

	struct store *store;
	struct log *log;
	struct sets *sets; /* NULL where nothing can be blocked */
	struct readers readers;
	struct blocker_task *task, own_task;
	bool sync_due, restoring, loading, lacks_sets;
	int64_t review_ns, restore_ns, expiry_ns, scans_ns; /* not before */
	uint64_t commits;
	struct bucket pace;
};

/* @blocker must be zeroed, and not be moved afterwards. */
void blocker_init(struct blocker *blocker, const struct blocker_setup *setup);
void blocker_free(struct blocker *blocker);

/*
 * At the start: takes the saved blocks. A block is in force a moment before it is on disk, so
 * after a crash, @leftover is the kernel's sets, from which scans' blocks are taken too.
 */
void blocker_load(struct blocker *blocker, struct sets *leftover);

/* From now on, blocks go to @sets and their observer. A sync must follow. */
void blocker_attach(struct blocker *blocker, struct sets *sets);

/* Does one slice of work, on no more than the first @verdicts, and returns when to call it again.
 */
int64_t blocker_advance(struct blocker *blocker, size_t verdicts, int64_t now_ns);

/* They block nobody in observe mode, or without nftables. */
static inline bool blocker_enforces_feeds(const struct blocker *blocker)
{
	return config_enforces(blocker->policy.config) && !blocker->lacks_sets;
}

/* What is spared has changed, or the mode. */
void blocker_request_review(struct blocker *blocker);

/* The result is in the field "sync" once blocker_is_syncing() is false. */
void blocker_request_sync(struct blocker *blocker);
bool blocker_is_syncing(const struct blocker *blocker);

/* Whether nothing but scans and expiry is going on or due. Only then may a task be begun. */
bool blocker_is_free(const struct blocker *blocker, int64_t now_ns);
void blocker_begin(struct blocker *blocker, struct blocker_task *task);

/* Whether the table holds no half-applied request, and so may be saved or listed. */
static inline bool blocker_is_consistent(const struct blocker *blocker)
{
	return !blocker->task || !blocker->task->request.applied || blocker->task->applied_ns;
}

/* For start and stop: waits until the work that is due is done. */
void blocker_finish(struct blocker *blocker);

/* At the stop: finishes, leaves the sets, and saves. */
void blocker_save(struct blocker *blocker);
