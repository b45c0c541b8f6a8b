/*
 * Keeps a table in a file of the state directory, by a job. Changes are appended, and now and then
 * the file is replaced. As with the state file:
 * - a file that this daemon has not written is read first, and never written over unread;
 * - a damaged one is set aside as NAME.damaged, and its sound lines are taken;
 * - while the disk fails, the table goes to the run directory.
 */
#pragma once

#include "base/sealed.h"
#include "log/log.h"
#include "sys/file.h"
#include "sys/job.h"

/* Start with the first five fields alone. */
struct journal {
	const struct sealed_format *format;
	void *table;
	int run_directory;
	struct log *log;
	struct job job;

	struct error trouble; /* why the last save failed; empty if it did not */

	FILE *more; /* the lines that wait, in @waiting */
	struct contents waiting;
	bool needs_whole;
	int64_t save_ns; /* not before */

	/* The job's. */
	enum journal_step {
		JOURNAL_LOOK,
		JOURNAL_APPEND,
		JOURNAL_REPLACE,
	} step;
	struct contents text; /* to write; then what was found */
	struct stat known;    /* the file whose entries the table has */
	size_t whole_bytes;   /* its size before anything was appended; 0 if nothing may be */
	bool is_damaged, has_found;
	int status;
};

/* Reads the file, and waits for that. */
void journal_open(struct journal *journal);

/* Saves all, and waits for that. A journal that is all zeroes may be closed. */
void journal_close(struct journal *journal);

/* Where to write a line for the next save. Without memory it is NULL, and all is saved instead. */
FILE *journal_more(struct journal *journal);

/* The next save is to replace the file, so that it holds nothing outdated. */
void journal_request_whole(struct journal *journal);

/* Takes a result, and starts a save if one is due. Call it once a second. */
void journal_advance(struct journal *journal, int64_t now_ns);
