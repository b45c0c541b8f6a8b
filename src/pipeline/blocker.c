#include "pipeline/blocker.h"

#include "firewall/set_dump.h"
#include "policy/fleet_blocks.h"
#include "sys/clock.h"
#include "sys/heap.h"

/*
 * Each change of a set makes the kernel give up its collection of expired elements, in all sets. So
 * where changes keep coming they are gathered, or the pre-filter's sets could fill in a flood.
 */
#define BRISK_BATCHES 512
#define GAP_NS (100 * MILLISECOND_NS)

/* The kernel rounds a timeout up to its ticks. */
#define EXPIRY_MARGIN_NS (20 * MILLISECOND_NS)

/* With fewer blocks, nft lists the ruleset between two transactions. */
#define PAUSE_LEAST_BLOCKS 4096

#define RETRY_NS (5 * SECOND_NS)

/* For a history that is behind: at a stretch, and in all, which a command's sender must outlast. */
#define HISTORY_PATIENCE_NS (2 * SECOND_NS)
#define HISTORY_LONGEST_WAIT_NS (15 * SECOND_NS)
#define HISTORY_POLL_NS (10 * MILLISECOND_NS)

void blocker_init(struct blocker *blocker, const struct blocker_setup *setup)
{
	struct scans *scans = &blocker->scans;

	blocks_init(&blocker->blocks.table);
	blocks_init(&blocker->blocks.listed);
	blocks_init(&scans->observed.table);
	blocker->policy = (struct policy){ .config = setup->config,
		                           .spared = setup->spared,
		                           .table = &blocker->blocks.table,
		                           .labels = &blocker->feeds.labels };
	blocker->store = scans->store = setup->store;
	blocker->log = scans->log = setup->log;
	blocker->sync.job.wake_fd = setup->wake_fd;
	scans->known = setup->known;
	scans->exposures = setup->exposures;
	scans->cloak = setup->cloak;
	scans->queue = setup->verdicts;
	scans->policy = &blocker->policy;
	scans->blocks = &blocker->blocks;
}

void blocker_free(struct blocker *blocker)
{
	sync_stop(&blocker->sync);
	blocks_free(&blocker->blocks.table);
	blocks_free(&blocker->blocks.listed);
	blocks_free(&blocker->scans.observed.table);
	feed_blocks_free(&blocker->feeds);
}

static int commit(void *context, const struct element *changes, size_t count, struct error *error)
{
	struct blocker *blocker = context;
	int status = sets_commit(blocker->sets, changes, count, error);

	blocker->commits++;
	if (!status)
		sets_tell_observer(blocker->sets, changes, count);
	return status;
}

void blocker_attach(struct blocker *blocker, struct sets *sets)
{
	struct elements all = { 0 };

	blocker->sets = sets;
	blocker->blocks.commit = commit;
	blocker->blocks.context = blocker;
	if (!sets_are_observed(sets))
		return;
	blocks_list_elements(&blocker->blocks, &all);
	sets_tell_observer(sets, all.items, all.count);
	array_free(&all);
}

void blocker_request_review(struct blocker *blocker)
{
	blocker->review_ns = 0;
	feed_blocks_compare_at(&blocker->feeds, 0);
}

void blocker_request_sync(struct blocker *blocker)
{
	blocker->sync_due = true;
	known_clients_restore(blocker->scans.known, blocker->sets);
}

bool blocker_is_syncing(const struct blocker *blocker)
{
	return blocker->sync_due || blocker->sync.running;
}

static bool restore_is_due(const struct blocker *blocker, int64_t now_ns)
{
	return blocker->store->has_found && now_ns >= blocker->restore_ns;
}

bool blocker_is_free(const struct blocker *blocker, int64_t now_ns)
{
	return !blocker->task && !blocker_is_syncing(blocker) && !restore_is_due(blocker, now_ns) &&
	       now_ns < blocker->review_ns;
}

void blocker_begin(struct blocker *blocker, struct blocker_task *task)
{
	blocker->task = task;
	if (!task->scope->prefixes.count || !blocker->has_foreign_blocks)
		return;
	sync_start(&blocker->sync, &blocker->blocks, task->scope);
	blocker->has_foreign_blocks = !blocker->sync.running;
}

static void report_manual_block(struct blocker *blocker, const struct block *block)
{
	struct event event = event_of_block(block, block->seconds);

	snprintf(event.block.comment, sizeof(event.block.comment), "%s",
	         comment_text(block->comment));
	log_event(blocker->log, &event);
}

static void report_lift(struct blocker *blocker, struct blocker_task *task,
                        const struct block_change *change, const struct block *now)
{
	const struct block *before = &change->before;
	bool forgets = change->type == CHANGE_FORGET;

	/* At this event the relay withdraws a sighting, which lasts longer than the block. */
	bool withdraws = forgets && change->block.forget_ns && fleet_may_name(before->source);

	if (before->until_ns)
		task->count++;
	else if (forgets && (before->offences || !before->forget_ns))
		task->forgotten++;
	/* It may have scanned again while the later slices were applied. */
	if ((before->until_ns || withdraws) && !now->until_ns)
		log_event(blocker->log,
		          &(struct event){ EVENT_UNBLOCK,
		                           .release = { before->source, change->reason } });
}

/* Only once the kernel has done its part, so that nobody acts on an event too early. */
static void report(struct blocker *blocker, struct blocker_task *task,
                   const struct block_change *change)
{
	if (!change->changed || change->type == CHANGE_RESTORE)
		return;
	const struct block *now = blocks_find(&blocker->blocks.table, change->block.source);

	if (change->type != CHANGE_BLOCK) {
		report_lift(blocker, task, change, now);
		return;
	}
	task->renewed += change->renewed;
	task->count += !change->renewed;
	if (task->request.origin == ORIGIN_FLEET)
		scans_report_for_fleet(&blocker->scans, change, false, clock_steady_ns());
	else if (block_is_manual(now))
		report_manual_block(blocker, now);
}

static void end_own_task(struct blocker *blocker, int64_t now_ns)
{
	struct block_request *request = &blocker->own_task.request;

	if (request->origin == ORIGIN_FEED) {
		feed_blocks_end_slice(&blocker->feeds, request, now_ns);
	} else if (request->status) {
		log_message(blocker->log, EVENT_ERROR, "%s", request->error.text);
		blocker->review_ns = blocker->restore_ns = blocker->expiry_ns = now_ns + RETRY_NS;
	} else if (blocker->restoring) {
		store_merged(blocker->store);
	}
	array_free(&request->changes);
	blocker->own_task = (struct blocker_task){ 0 };
	blocker->restoring = false;
}

/* All at once, so that they reach the disk together. A saved time says as much as an expiry. */
static void note_changes(struct blocker *blocker, const struct block_request *request)
{
	ARRAY_FOR_EACH(change, &request->changes)
		if (change->changed && change->type != CHANGE_RESTORE &&
		    change->type != CHANGE_EXPIRE)
			store_note(blocker->store, change->block.source);
}

static void step_task(struct blocker *blocker, int64_t now_ns)
{
	struct blocker_task *task = blocker->task;
	struct block_request *request = &task->request;

	if (!task->applied_ns) {
		if (!request_step(request, &blocker->blocks, now_ns))
			return;
		task->applied_ns = now_ns;
		if (origin_rows[request->origin].saved)
			note_changes(blocker, request);
		else
			task->reported = request->applied;
	}
	for (size_t end = MIN(task->reported + REQUEST_SLICE, request->applied);
	     task->reported < end;)
		report(blocker, task, &request->changes.items[task->reported++]);
	if (task->reported < request->applied)
		return;
	task->done = true;
	blocker->task = NULL;
	/* The kernel may have refused because its sets are not what they should be. */
	blocker->sync_due |= request->status && blocker->sets;
	if (task == &blocker->own_task)
		end_own_task(blocker, now_ns);
}

static int64_t expiry_due_ns(const struct blocker *blocker)
{
	const struct block *first = blocks_next_to_end(&blocker->blocks.table, NULL);

	return first ? MAX(first->until_ns + EXPIRY_MARGIN_NS, blocker->expiry_ns) : NEVER_NS;
}

/* Returns whether one was due. */
static bool begin_own_task(struct blocker *blocker, int64_t now_ns)
{
	struct block_request *request = &blocker->own_task.request;
	int status;

	if (restore_is_due(blocker, now_ns)) {
		blocker->restoring = true;
		ARRAY_FOR_EACH(kept, &blocker->store->found_ports)
			known_clients_adopt(blocker->scans.known, kept->source, kept->port);
		status = policy_restore(&blocker->policy, &blocker->store->found, !blocker->loading,
		                        request);
	} else if (now_ns >= blocker->review_ns) {
		blocker->review_ns = NEVER_NS;
		status = policy_review(&blocker->policy, request);
	} else if (now_ns >= expiry_due_ns(blocker)) {
		status = policy_expire(&blocker->policy, now_ns - EXPIRY_MARGIN_NS, request);
		blocker->expiry_ns =
			now_ns + (request->changes.count < request->slice ? GAP_NS : 0);
	} else if (now_ns >= blocker->feeds.due_ns) {
		status = feed_blocks_write_slice(&blocker->feeds, &blocker->blocks.listed,
		                                 blocker_enforces_feeds(blocker), request);
	} else {
		return false;
	}
	if (status)
		request->status = error_system(&request->error, status, "cannot change the blocks");
	blocker->task = &blocker->own_task;
	return true;
}

static bool step_sync(struct blocker *blocker)
{
	struct sync *sync = &blocker->sync;
	struct blocker_task *task = blocker->task;

	if (!sync_step(sync, &blocker->blocks, blocker->sets))
		return false;
	if (sync->running || !task)
		return true;
	blocker->has_foreign_blocks |= sync->left_some || sync->status;
	if (task->scope->unblocking) {
		task->count += sync->removed;
		task->foreign = sync->status ? sync->error : sync->wider;
	}
	return true;
}

/* Returns whether there was anything to do. */
static bool prune(struct blocker *blocker, int64_t now_ns)
{
	struct block_table *listed = &blocker->blocks.listed;

	if (!blocks_prune(listed, now_ns, REQUEST_SLICE))
		return blocks_prune(&blocker->blocks.table, now_ns, REQUEST_SLICE);
	if (!listed->history_count)
		heap_trim();
	return true;
}

/* All but the scans. Returns whether there was anything to do. */
static bool step(struct blocker *blocker, bool paused, int64_t now_ns)
{
	if (blocker->sync_due && !blocker->task && !blocker->sync.running) {
		blocker->sync_due = blocker->has_foreign_blocks = false;
		sync_start(&blocker->sync, &blocker->blocks, NULL);
		return true;
	}
	if (blocker->sync.running)
		return step_sync(blocker);
	/* A task that stands in the way of a sync is finished all the same. */
	if (paused && !blocker->sync_due)
		return false;
	if (!blocker->task && !begin_own_task(blocker, now_ns))
		return prune(blocker, now_ns);
	step_task(blocker, now_ns);
	return true;
}

static int64_t take_scans(struct blocker *blocker, size_t verdicts, int64_t now_ns)
{
	uint64_t commits = blocker->commits;

	if (now_ns < blocker->scans_ns)
		return blocker->scans_ns;
	if (scans_take(&blocker->scans, verdicts, now_ns) == REQUEST_SLICE)
		return now_ns;
	if (blocker->commits == commits ||
	    bucket_take(&blocker->pace, now_ns, GAP_NS, BRISK_BATCHES))
		return queue_count(blocker->scans.queue) ? now_ns : NEVER_NS;
	return blocker->scans_ns = now_ns + GAP_NS;
}

/* A long request has more events than the history has room for, unless they go at its pace. */
static bool waits_for_history(struct blocker *blocker, int64_t now_ns)
{
	struct blocker_task *task = blocker->task;

	if (!task || !task->reported || now_ns - task->applied_ns > HISTORY_LONGEST_WAIT_NS)
		return false;
	if (!log_history_is_behind(blocker->log))
		task->waiting_since_ns = 0;
	else if (!task->waiting_since_ns)
		task->waiting_since_ns = now_ns;
	return task->waiting_since_ns && now_ns - task->waiting_since_ns < HISTORY_PATIENCE_NS;
}

int64_t blocker_advance(struct blocker *blocker, size_t verdicts, int64_t now_ns)
{
	/* The start has ended without them. */
	if (!blocker->sets && !blocker->lacks_sets) {
		blocker->lacks_sets = true;
		feed_blocks_compare_at(&blocker->feeds, 0);
	}
	uint64_t commits = blocker->commits;
	bool paused = readers_need_pause(&blocker->readers, now_ns);
	int64_t scans_ns =
		paused ? blocker->readers.next_look_ns : take_scans(blocker, verdicts, now_ns);
	int64_t count_ns = scans_advance(&blocker->scans, now_ns);
	bool waits = waits_for_history(blocker, now_ns);
	int64_t due_ns = step(blocker, paused || waits, now_ns) ? now_ns : MIN(scans_ns, count_ns);

	if (blocker->commits != commits && blocks_count(&blocker->blocks) >= PAUSE_LEAST_BLOCKS)
		readers_note_commit(&blocker->readers, now_ns);
	if (waits)
		return MIN(due_ns, now_ns + HISTORY_POLL_NS);
	if (paused || blocker->sync.running)
		return due_ns;
	due_ns = MIN(due_ns, expiry_due_ns(blocker));
	return MIN(due_ns, MIN(blocker->review_ns, blocker->feeds.due_ns));
}

void blocker_finish(struct blocker *blocker)
{
	scans_finish(&blocker->scans);
	do
		sync_wait(&blocker->sync, blocker->sets);
	while (step(blocker, false, clock_steady_ns()));
}

static void adopt(struct blocker *blocker, struct sets *leftover)
{
	struct block_request request = { ORIGIN_SCAN };
	struct elements found = { 0 };

	for (enum set set = 0; set <= SET_LAST_FOR_SCANS; set++)
		set_dump(sets_socket(leftover), set, &found);
	ARRAY_FOR_EACH(element, &found) {
		struct block_change change = { CHANGE_BLOCK,
			                       { element_source(element), element->until_ns } };

		const struct block *known =
			blocks_find(&blocker->blocks.table, change.block.source);

		/* The sets do not tell a suspect from a scanner. */
		if (element->until_ns != NEVER_NS &&
		    !(known && known->until_ns && known->origin == ORIGIN_SUSPECT))
			request_add(&request, change);
	}
	request_apply_each(&request, &blocker->blocks, clock_steady_ns());
	array_free(&request.changes);
	array_free(&found);
}

void blocker_load(struct blocker *blocker, struct sets *leftover)
{
	/* Nothing is lifted yet, or its elements in the kernel would be adopted as a scan's. */
	blocker->loading = true;
	blocker->review_ns = NEVER_NS;
	blocker_finish(blocker);
	blocker->loading = false;
	if (leftover)
		adopt(blocker, leftover);
	blocker_request_review(blocker);
	blocker_finish(blocker);
}

void blocker_save(struct blocker *blocker)
{
	blocker->feeds.due_ns = NEVER_NS;
	blocker_finish(blocker);
	suspect_count_tell(&blocker->scans.suspects, clock_steady_ns(), log_event, blocker->log);
	blocker->blocks.commit = NULL;
	blocker->sets = NULL;
	blocker->restore_ns = 0;
	/* The first attempt may find a file that must be merged. */
	for (int attempt = 0; attempt < 2 && (!attempt || blocker->store->has_found); attempt++) {
		blocker_finish(blocker);
		store_save_now(blocker->store);
	}
}
