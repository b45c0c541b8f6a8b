#include "state/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "sys/clock.h"

#define MAX_FILE_BYTES (64 << 20)
#define SAVE_GAP_NS SECOND_NS
#define RETRY_NS (10 * SECOND_NS)

/* The file is replaced when what was appended outgrows the rest by this much. */
#define SPARE_BYTES 65536

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       !memcmp(&a->st_mtim, &b->st_mtim, sizeof(a->st_mtim));
}

static void drop_text(struct journal *journal)
{
	free(journal->text.bytes);
	journal->text = (struct contents){ 0 };
}

/* Reads a file that is not the known one. What is no plain file, or too large, counts as empty. */
static int look(struct journal *journal, int directory)
{
	const char *name = journal->format->name;
	struct contents found = { 0 };
	struct stat facts, ignored;

	if (fstatat(directory, name, &facts, AT_SYMLINK_NOFOLLOW)) {
		journal->whole_bytes = 0;
		journal->is_damaged = false;
		return errno == ENOENT ? 0 : -errno;
	}
	if (is_same_file(&facts, &journal->known))
		return 0;
	int status = file_read_plain(directory, name, MAX_FILE_BYTES, &found, &ignored);

	if (status && status != -EINVAL && status != -EFBIG)
		return status;
	drop_text(journal);
	journal->text = found;
	journal->known = facts;
	journal->has_found = true;
	return 0;
}

static int replace(struct journal *journal, int directory)
{
	const char *name = journal->format->name;
	char aside[NAME_MAX];

	snprintf(aside, sizeof(aside), "%s.damaged", name);
	if (journal->is_damaged && renameat(directory, name, directory, aside))
		return -errno;
	journal->is_damaged = false;
	int status = file_replace(directory, name, &journal->text);

	if (status)
		return status;
	journal->whole_bytes = journal->text.size_bytes;
	unlinkat(journal->run_directory, name, 0);
	return 0;
}

static int write_text(struct journal *journal, int directory)
{
	const char *name = journal->format->name;
	int status = journal->step == JOURNAL_REPLACE
	                     ? replace(journal, directory)
	                     : file_append(directory, name, &journal->text);

	if (!status || journal->step == JOURNAL_APPEND)
		fstatat(directory, name, &journal->known, AT_SYMLINK_NOFOLLOW);
	return status;
}

/* The directory is opened anew each time, since it may have been mounted or replaced. */
static void work(void *context)
{
	struct journal *journal = context;
	int directory = open(STATE_DIR, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	journal->status = directory < 0 ? -errno : look(journal, directory);
	if (!journal->status && !journal->has_found && journal->step != JOURNAL_LOOK)
		journal->status = write_text(journal, directory);
	if (journal->status && journal->step == JOURNAL_REPLACE)
		file_replace(journal->run_directory, journal->format->name, &journal->text);
	file_close(&directory);
}

static int read_text(struct journal *journal, struct error *error)
{
	int status = sealed_read_file(journal->format, journal->table, journal->text.bytes,
	                              journal->text.size_bytes, error);

	drop_text(journal);
	journal->needs_whole = true;
	return status;
}

static void take_found(struct journal *journal)
{
	const char *name = journal->format->name;
	struct error why;

	journal->has_found = false;
	journal->is_damaged = read_text(journal, &why);
	if (journal->is_damaged)
		log_message(journal->log, EVENT_ERROR,
		            STATE_DIR "/%s: %s; it is set aside as %s.damaged", name, why.text,
		            name);
}

static void note_failure(struct journal *journal)
{
	bool is_news = !*journal->trouble.text;

	error_system(&journal->trouble, journal->status, "cannot keep " STATE_DIR "/%s up to date",
	             journal->format->name);
	if (is_news)
		log_message(journal->log, EVENT_ERROR, "%s", journal->trouble.text);
	journal->save_ns = clock_steady_ns() + RETRY_NS;
}

static void take_result(struct journal *journal)
{
	if (journal->has_found) {
		take_found(journal);
		return;
	}
	drop_text(journal);
	journal->needs_whole |= journal->status != 0;
	/* After any other step, the file is replaced next, which may well succeed. */
	if (journal->step != JOURNAL_REPLACE)
		return;
	if (journal->status)
		note_failure(journal);
	else
		journal->trouble = (struct error){ "" };
}

/* Returns false if it has lost anything. */
static bool close_stream(FILE *stream)
{
	bool failed = ferror(stream);

	return !fclose(stream) && !failed;
}

static bool encode_whole(struct journal *journal)
{
	FILE *out = open_memstream(&journal->text.bytes, &journal->text.size_bytes);

	if (out)
		sealed_write_file(journal->format, journal->table, out);
	return out && close_stream(out);
}

static void start_save(struct journal *journal)
{
	bool appends = journal->more && close_stream(journal->more) && !journal->needs_whole &&
	               journal->whole_bytes &&
	               (size_t)journal->known.st_size < 2 * journal->whole_bytes + SPARE_BYTES;

	journal->text = journal->waiting;
	journal->waiting = (struct contents){ 0 };
	journal->more = NULL;
	journal->step = appends ? JOURNAL_APPEND : JOURNAL_REPLACE;
	journal->needs_whole = false;
	if (!appends)
		drop_text(journal);
	if (appends || encode_whole(journal)) {
		job_start(&journal->job, work, journal);
	} else {
		journal->status = -ENOMEM;
		take_result(journal);
	}
}

void journal_open(struct journal *journal)
{
	struct error ignored;
	struct stat facts;

	work(journal);
	take_result(journal);
	if (!file_read_plain(journal->run_directory, journal->format->name, MAX_FILE_BYTES,
	                     &journal->text, &facts))
		read_text(journal, &ignored);
}

void journal_close(struct journal *journal)
{
	if (job_wait(&journal->job))
		take_result(journal);
	/* The first attempt may find a file that must be read. */
	for (int attempt = 0; attempt < 2 && (journal->more || journal->needs_whole); attempt++) {
		journal->needs_whole = true;
		start_save(journal);
		if (job_wait(&journal->job))
			take_result(journal);
	}
}

FILE *journal_more(struct journal *journal)
{
	if (!journal->more)
		journal->more =
			open_memstream(&journal->waiting.bytes, &journal->waiting.size_bytes);
	journal->needs_whole |= !journal->more;
	return journal->more;
}

void journal_request_whole(struct journal *journal)
{
	journal->needs_whole = true;
}

void journal_advance(struct journal *journal, int64_t now_ns)
{
	if (job_poll(&journal->job))
		take_result(journal);
	if (journal->job.running || !(journal->more || journal->needs_whole) ||
	    now_ns < MAX(journal->save_ns, journal->job.rested_ns))
		return;
	journal->save_ns = now_ns + SAVE_GAP_NS;
	start_save(journal);
}
