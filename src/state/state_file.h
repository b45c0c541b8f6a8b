/*
 * The state file on disk. These calls wait for the disk, so the running daemon makes them in a job.
 *
 * The state directory is opened anew each time, since it may have been mounted or replaced. A file
 * there that this daemon has neither read nor written is read, and never written over unread.
 */
#pragma once

#include "blocks/state.h"

struct file_identity {
	int64_t device, inode, size_bytes, modified_ns;
};

/* Start with the first three fields alone. */
struct state_file {
	int run_directory;
	char boot_id[STATE_BOOT_ID_BYTES];
	int64_t started_ns;

	struct file_identity known; /* the file whose entries the daemon has */
	bool known_is_damaged;      /* and has yet to be set aside */
	size_t entries;             /* its lines for blocks; with @appendable only */
	bool appendable;
};

enum state_outcome {
	STATE_SAVED,
	STATE_FOUND,       /* nothing was written: merge what was found, and then save all */
	STATE_NEEDS_WHOLE, /* nothing was appended */
	STATE_FAILED,      /* the whole state has gone to the run directory, if it could */
};

struct state_result {
	enum state_outcome outcome;
	struct block_list found; /* the caller frees it */
	struct kept_ports kept;  /* that too */
	struct error damage;     /* with STATE_FOUND: empty, or what is wrong with the file */
	struct error error;      /* with STATE_FAILED */
};

/* At the start: what a daemon left in the run directory because the disk failed. */
struct state_result state_file_read_fallback(struct state_file *file);

/* Adds @changed to the file. With none, it only looks whether the file is still the known one. */
struct state_result state_file_append(struct state_file *file, const struct block_list *changed);

struct state_result state_file_replace(struct state_file *file, const struct block_list *all);
