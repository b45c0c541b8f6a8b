/* Keeps the state file in step with the blocks, and hands over those of a file that turns up. */
#pragma once

#include "blocks/state.h"
#include "state/journal.h"

struct store {
	struct state_file file; /* first, since the journal's hooks are given this */
	struct journal journal;
	const struct block_table *table;
	struct state_writer appender;
	char boot_id[STATE_BOOT_ID_BYTES];
	int64_t started_ns;
	int64_t clock_offset_ns; /* between the two clocks, when all was last written */

	/* What has been read. Nothing is saved until store_merged() is called. */
	bool has_found;
	int64_t found_ns;
	struct block_list found;
	struct kept_ports found_ports;
};

/* Reads the state file, and waits for that. @store must not be moved. */
void store_open(struct store *store, const struct block_table *table, int run_directory,
                int wake_fd, struct log *log);

/* It saves nothing. */
void store_close(struct store *store);

/* The entry for @source has changed. */
void store_note(struct store *store, struct prefix source);

/* Takes a result, and starts a save if one is due and @may_save. Returns when to call it again. */
int64_t store_advance(struct store *store, bool may_save, int64_t now_ns);

/* For the stop, since it waits. It may find a file, and has then saved nothing. */
void store_save_now(struct store *store);

/* What was found is in the table. */
void store_merged(struct store *store);

/* Why changes are not reaching the disk, or NULL. */
const char *store_trouble(const struct store *store, int64_t now_ns);
