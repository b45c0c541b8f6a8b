/* Keeps the state file in step with the blocks, by a job, and says when a change is on disk. */
#pragma once

#include "base/prefix_set.h"
#include "log/log.h"
#include "state/state_file.h"
#include "sys/job.h"

struct store {
	const struct block_table *table;
	struct log *log;
	struct error trouble; /* why the last save failed; empty if it did not */

	bool has_set_aside; /* a damaged file, whose sound entries are now only in memory */

	/* Entries of a file that has turned up. Nothing is saved until store_merged() is called. */
	bool has_found;
	struct block_list found;
	struct kept_ports kept;

	struct prefix_set changed; /* a list of sources, for the next save */
	bool needs_whole;
	uint64_t noted, saving, settled; /* counts of store_note() */
	int64_t look_ns, retry_ns, began_ns;
	int64_t clock_offset_ns; /* between the two clocks, when all was last written */

	struct job job;
	struct state_file file;
	struct block_list entries; /* all, or those that have changed */
	bool whole;
	struct state_result result;
};

/* Reads what a failing disk left in @run_directory, which may so be found at once. */
void store_open(struct store *store, const struct block_table *table, int run_directory,
                int wake_fd, struct log *log);
void store_close(struct store *store);

/* The entry for @source has changed. */
void store_note(struct store *store, struct prefix source);

/* Whether all that was noted up to @noted is on disk, or has failed to get there. */
bool store_has_settled(const struct store *store, uint64_t noted);

/* Takes a result, and starts a save if one is due and @may_save. Returns when to call it again. */
int64_t store_advance(struct store *store, bool may_save, int64_t now_ns);

/* For start and stop, since they wait. Each may find a file; the second has then saved nothing. */
void store_look_now(struct store *store);
void store_save_now(struct store *store);

/* What was found is in the table. */
void store_merged(struct store *store);

/* Why changes are not reaching the disk, or NULL. */
const char *store_trouble(const struct store *store, int64_t now_ns);
