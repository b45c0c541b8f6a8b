/*
 * Keeps a table in a file of the state directory, by a job. Changes are appended, and now and then
 * the file is replaced.
 * - A file that this daemon has not written is read first, and never written over unread. The
 *   directory may be mounted or replaced at any time.
 * - A damaged file is set aside as NAME.damaged, and its sound lines are taken.
 * - While the disk fails, the table goes to the run directory.
 */
#pragma once

#include "base/sealed.h"
#include "log/log.h"
#include "sys/file.h"
#include "sys/job.h"

/* For a table that is too large to be written out by the control thread. Each takes the table. */
struct journal_hooks {
	int (*copy)(void *table); /* for write_lines(), which then runs in the job */
	void (*begin_reading)(void *table);
	void (*end_reading)(void *table);
};

struct file_identity {
	int64_t device, inode, size_bytes, modified_ns;
};

/* Start with the first seven fields alone. The last two of them are optional. */
struct journal {
	const struct sealed_format *format;
	void *table;
	int run_directory;
	struct log *log;
	struct job job;
	const struct journal_hooks *hooks;
	bool is_urgent; /* each change is saved at once, and not within a second */

	bool is_paused; /* for the caller to set: nothing is saved meanwhile */
	bool has_file;

	uint64_t noted, saving, settled; /* counts of journal_more() */
	FILE *more;                      /* the lines that wait, in @waiting */
	struct contents waiting;
	int64_t room_bytes; /* for appended lines */
	bool needs_whole;
	int64_t began_ns;          /* of the last job */
	int64_t save_ns, retry_ns; /* not before */
	struct error failure, stall;

	/* The job's. */
	enum journal_step {
		JOURNAL_LOOK,
		JOURNAL_APPEND,
		JOURNAL_REPLACE,
	} step;
	struct contents text;       /* to write; then what was found */
	struct file_identity known; /* the file whose entries the table has */
	bool is_damaged, has_found;
	int status;
};

/* Reads the file, and waits for that. */
void journal_open(struct journal *journal);

/* Saves what is unsaved, and waits for that. */
void journal_finish(struct journal *journal);

/* Finishes, and frees. A journal that is all zeroes may be closed. */
void journal_close(struct journal *journal);

/* An entry has changed. Returns where to write its line; NULL if all is to be saved instead. */
FILE *journal_more(struct journal *journal);

/* The next save is to replace the file, so that it holds nothing outdated. */
void journal_request_whole(struct journal *journal);

/* Whether the changes up to the count @noted are on disk, or have failed to get there. */
static inline bool journal_has_settled(const struct journal *journal, uint64_t noted)
{
	return journal->settled >= noted;
}

/*
 * Takes a result, and starts a save if one is due. Call it once a second; if it is urgent, also at
 * the time that it returns.
 */
int64_t journal_advance(struct journal *journal, int64_t now_ns);

/* Why changes are not reaching the disk, or NULL. */
const char *journal_trouble(const struct journal *journal, int64_t now_ns);
