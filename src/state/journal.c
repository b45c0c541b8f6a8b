#include "state/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "sys/clock.h"

#define MAX_FILE_BYTES (256 << 20)
#define SAVE_GAP_NS SECOND_NS
#define RETRY_NS (10 * SECOND_NS)
#define STALL_NS (5 * SECOND_NS)

/* Nobody is woken for a look: it goes with every fourth of the monitor's seconds. */
#define LOOK_GAP_NS (3500 * MILLISECOND_NS)

/* The file is replaced when what was appended outgrows the rest by this much. */
#define SPARE_BYTES 65536

/* Beside a file in the run directory: the identity of the one on disk that it replaces. */
#define REPLACES ".replaces"
#define DAMAGED ".damaged"

struct file_name {
	char text[NAME_MAX];
};

static struct file_name name_with(const struct journal *journal, const char *suffix)
{
	struct file_name name;

	snprintf(name.text, sizeof(name.text), "%s%s", journal->format->name, suffix);
	return name;
}

static int identify(const struct journal *journal, int directory, struct file_identity *identity)
{
	struct stat facts;

	if (fstatat(directory, journal->format->name, &facts, AT_SYMLINK_NOFOLLOW))
		return -errno;
	*identity =
		(struct file_identity){ facts.st_dev, facts.st_ino, facts.st_size,
		                        facts.st_mtim.tv_sec * SECOND_NS + facts.st_mtim.tv_nsec };
	return 0;
}

static void drop_text(struct journal *journal)
{
	free(journal->text.bytes);
	journal->text = (struct contents){ 0 };
}

/* Returns false if it has lost anything. */
static bool close_stream(FILE *stream)
{
	bool failed = ferror(stream);

	return !fclose(stream) && !failed;
}

static int encode_whole(struct journal *journal)
{
	FILE *out = open_memstream(&journal->text.bytes, &journal->text.size_bytes);

	if (out)
		sealed_write_file(journal->format, journal->table, out);
	return out && close_stream(out) ? 0 : -ENOMEM;
}

/* Reads a file that is not the known one. What is no plain file, or too large, counts as empty. */
static int look(struct journal *journal, int directory)
{
	struct file_identity present = { 0 };
	struct contents found = { 0 };
	struct stat ignored;
	int status = identify(journal, directory, &present);

	if (status == -ENOENT) {
		journal->known = present;
		journal->is_damaged = false;
		return 0;
	}
	if (status || !memcmp(&present, &journal->known, sizeof(present)))
		return status;
	status =
		file_read_plain(directory, journal->format->name, MAX_FILE_BYTES, &found, &ignored);
	if (status && status != -EINVAL && status != -EFBIG)
		return status;
	drop_text(journal);
	journal->text = found;
	journal->known = present;
	journal->has_found = true;
	return 0;
}

static int replace(struct journal *journal, int directory)
{
	const char *name = journal->format->name;

	if (journal->is_damaged &&
	    renameat(directory, name, directory, name_with(journal, DAMAGED).text))
		return -errno;
	journal->is_damaged = false;
	int status = file_replace(directory, name, &journal->text);

	if (status)
		return status;
	unlinkat(journal->run_directory, name, 0);
	unlinkat(journal->run_directory, name_with(journal, REPLACES).text, 0);
	return 0;
}

static int write_text(struct journal *journal, int directory)
{
	int status = journal->step == JOURNAL_REPLACE
	                     ? replace(journal, directory)
	                     : file_append(directory, journal->format->name, &journal->text);

	if (!status || journal->step == JOURNAL_APPEND)
		identify(journal, directory, &journal->known);
	return status;
}

static void write_fallback(struct journal *journal)
{
	struct file_identity replaced =
		journal->is_damaged ? (struct file_identity){ 0 } : journal->known;

	if (!file_replace(journal->run_directory, journal->format->name, &journal->text))
		file_replace(journal->run_directory, name_with(journal, REPLACES).text,
		             &(struct contents){ (char *)&replaced, sizeof(replaced) });
}

static void work(void *context)
{
	struct journal *journal = context;
	bool replaces = journal->step == JOURNAL_REPLACE;

	if (replaces && journal->hooks && (journal->status = encode_whole(journal)))
		return;
	int directory = open(STATE_DIR, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	journal->status = directory < 0 ? -errno : look(journal, directory);
	if (!journal->status && !journal->has_found && journal->step != JOURNAL_LOOK)
		journal->status = write_text(journal, directory);
	if (journal->status && replaces)
		write_fallback(journal);
	file_close(&directory);
}

static int read_text(struct journal *journal, struct error *error)
{
	if (journal->hooks)
		journal->hooks->begin_reading(journal->table);
	int status = sealed_read_file(journal->format, journal->table, journal->text.bytes,
	                              journal->text.size_bytes, error);

	if (journal->hooks)
		journal->hooks->end_reading(journal->table);
	drop_text(journal);
	journal->needs_whole = journal->has_file = true;
	journal->retry_ns = 0;
	return status;
}

static void take_found(struct journal *journal)
{
	struct error why;

	journal->has_found = false;
	journal->is_damaged = read_text(journal, &why);
	if (journal->is_damaged)
		log_message(journal->log, EVENT_ERROR,
		            STATE_DIR
		            "/%s: %s; its sound lines are kept, and it is set aside as %s",
		            journal->format->name, why.text, name_with(journal, DAMAGED).text);
}

static void note_failure(struct journal *journal)
{
	bool is_news = !*journal->failure.text;

	error_system(&journal->failure, journal->status, "cannot save " STATE_DIR "/%s",
	             journal->format->name);
	if (is_news)
		log_message(journal->log, EVENT_ERROR,
		            "%s; changes stay in force, but will not survive a reboot",
		            journal->failure.text);
	journal->needs_whole = true;
	journal->retry_ns = clock_steady_ns() + RETRY_NS;
}

static void note_saved(struct journal *journal)
{
	if (journal->step == JOURNAL_REPLACE)
		journal->room_bytes = (int64_t)journal->text.size_bytes;
	else
		journal->room_bytes -= (int64_t)journal->text.size_bytes;
	if (*journal->failure.text)
		log_message(journal->log, EVENT_NOTICE, STATE_DIR "/%s is saved again",
		            journal->format->name);
	journal->failure = (struct error){ "" };
	journal->has_file = true;
}

static void take_result(struct journal *journal)
{
	if (journal->has_found) {
		take_found(journal);
	} else if (journal->step == JOURNAL_LOOK) {
		journal->needs_whole |=
			journal->status || (journal->has_file && !journal->known.inode);
	} else if (journal->step == JOURNAL_APPEND && journal->status) {
		/* To replace the file may well succeed. */
		journal->needs_whole = true;
	} else {
		(journal->status ? note_failure : note_saved)(journal);
		journal->settled = journal->saving;
	}
	drop_text(journal);
}

static void start_job(struct journal *journal, enum journal_step step)
{
	journal->step = step;
	journal->began_ns = clock_steady_ns();
	job_start(&journal->job, work, journal);
}

/* Moves the lines that wait to the text. Returns whether there are any, and none is lost. */
static bool take_waiting(struct journal *journal)
{
	if (!journal->more)
		return false;
	sealed_write_end(journal->more);
	bool is_whole = close_stream(journal->more);

	journal->text = journal->waiting;
	journal->waiting = (struct contents){ 0 };
	journal->more = NULL;
	return is_whole;
}

static void start_save(struct journal *journal)
{
	journal->saving = journal->noted;
	journal->save_ns = journal->is_urgent ? 0 : clock_steady_ns() + SAVE_GAP_NS;
	if (take_waiting(journal) && journal->has_file && !journal->needs_whole) {
		start_job(journal, JOURNAL_APPEND);
		return;
	}
	drop_text(journal);
	journal->needs_whole = false;
	journal->step = JOURNAL_REPLACE;
	journal->status =
		journal->hooks ? journal->hooks->copy(journal->table) : encode_whole(journal);
	if (journal->status)
		take_result(journal);
	else
		start_job(journal, JOURNAL_REPLACE);
}

/* What a daemon has left there because the disk failed. */
static void read_fallback(struct journal *journal)
{
	struct contents note = { 0 };
	struct error ignored;
	struct stat facts;

	if (!file_read_plain(journal->run_directory, journal->format->name, MAX_FILE_BYTES,
	                     &journal->text, &facts) &&
	    !read_text(journal, &ignored) &&
	    !file_read_plain(journal->run_directory, name_with(journal, REPLACES).text,
	                     sizeof(journal->known), &note, &facts) &&
	    note.size_bytes == sizeof(journal->known))
		memcpy(&journal->known, note.bytes, sizeof(journal->known));
	free(note.bytes);
}

void journal_open(struct journal *journal)
{
	error_set(&journal->stall, 0, "cannot save " STATE_DIR "/%s: the disk does not answer",
	          journal->format->name);
	read_fallback(journal);
	journal->began_ns = clock_steady_ns();
	work(journal);
	take_result(journal);
}

static bool has_changes(const struct journal *journal)
{
	return !journal_has_settled(journal, journal->noted);
}

void journal_finish(struct journal *journal)
{
	if (job_wait(&journal->job))
		take_result(journal);
	/* The first attempt may find a file that must be read. */
	for (int attempt = 0; attempt < 2 && !journal->is_paused; attempt++) {
		if (!has_changes(journal) && !journal->needs_whole)
			return;
		journal->needs_whole = true;
		start_save(journal);
		if (job_wait(&journal->job))
			take_result(journal);
	}
}

void journal_close(struct journal *journal)
{
	journal_finish(journal);
	take_waiting(journal);
	drop_text(journal);
}

FILE *journal_more(struct journal *journal)
{
	journal->noted++;
	if (!journal->needs_whole && !journal->more)
		journal->more =
			open_memstream(&journal->waiting.bytes, &journal->waiting.size_bytes);
	if (!journal->more || ftell(journal->more) > journal->room_bytes + SPARE_BYTES)
		journal->needs_whole = true;
	return journal->needs_whole ? NULL : journal->more;
}

void journal_request_whole(struct journal *journal)
{
	journal->needs_whole = true;
}

int64_t journal_advance(struct journal *journal, int64_t now_ns)
{
	if (job_poll(&journal->job)) {
		take_result(journal);
		return now_ns;
	}
	if (journal->job.running || journal->is_paused)
		return NEVER_NS;
	bool unsaved =
		has_changes(journal) || (journal->needs_whole && now_ns >= journal->retry_ns);
	int64_t due_ns = MAX(journal->job.rested_ns, journal->save_ns);

	if (now_ns < due_ns)
		return unsaved ? due_ns : NEVER_NS;
	if (unsaved)
		start_save(journal);
	else if (now_ns >= journal->began_ns + LOOK_GAP_NS)
		start_job(journal, JOURNAL_LOOK);
	return journal->job.running || !unsaved ? NEVER_NS : now_ns;
}

const char *journal_trouble(const struct journal *journal, int64_t now_ns)
{
	if (journal->job.running && now_ns - journal->began_ns > STALL_NS)
		return journal->stall.text;
	return *journal->failure.text ? journal->failure.text : NULL;
}
