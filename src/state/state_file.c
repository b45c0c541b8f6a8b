#include "state/state_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "sys/clock.h"
#include "sys/file.h"

#define STATE_NAME "state"
#define DAMAGED_NAME "state.damaged"

/* Beside a state in the run directory: the identity of the file on disk that it replaces. */
#define REPLACED_NAME "state.replaces"

static struct state_clock now(const struct state_file *file)
{
	struct state_clock clock = { .steady_ns = clock_steady_ns(), .wall_ns = clock_wall_ns() };

	memcpy(clock.boot_id, file->boot_id, sizeof(clock.boot_id));
	return clock;
}

static int identify(int directory, struct file_identity *identity)
{
	struct stat facts;

	if (fstatat(directory, STATE_NAME, &facts, AT_SYMLINK_NOFOLLOW))
		return -errno;
	*identity =
		(struct file_identity){ facts.st_dev, facts.st_ino, facts.st_size,
		                        facts.st_mtim.tv_sec * SECOND_NS + facts.st_mtim.tv_nsec };
	return 0;
}

static int set_aside(int directory)
{
	return renameat(directory, STATE_NAME, directory, DAMAGED_NAME) ? -errno : 0;
}

/* Returns 0 also for a damaged file. */
static int read_entries(struct state_file *file, int directory, const char *path,
                        struct state_result *result)
{
	struct state_clock clock = now(file);
	struct contents text = { 0 };
	int64_t saved_ns = INT64_MIN;
	struct block_table table;
	struct error why;
	struct stat facts;
	int status = file_read_plain(directory, STATE_NAME, STATE_MAX_BYTES, &text, &facts);

	if (status && status != -EFBIG && status != -EINVAL)
		return status;
	blocks_init(&table);
	if (status)
		error_set(&why, status,
		          status == -EFBIG ? "it is too large" : "it is no plain file");
	else
		status = state_read(text.bytes, text.size_bytes, &table, &clock, &saved_ns, &why);
	/* A file of our own that is uncovered again would bring back what was lifted since. */
	if (status == -ENOMEM ||
	    (saved_ns < file->started_ns && blocks_in_force(&table) &&
	     state_read_kept_ports(text.bytes, text.size_bytes, &result->kept)) ||
	    (saved_ns < file->started_ns && blocks_copy(&table, &result->found))) {
		status = -ENOMEM;
	} else {
		file->known_is_damaged = status && set_aside(directory);
		if (status)
			status = error_set(
				&result->damage, 0,
				"state file %s/" STATE_NAME ": %s; it %s set aside as " DAMAGED_NAME
				", and %zu blocks were kept",
				path, why.text, file->known_is_damaged ? "cannot yet be" : "is",
				blocks_in_force(&table));
		result->outcome = STATE_FOUND;
	}
	blocks_free(&table);
	free(text.bytes);
	return status;
}

struct state_result state_file_read_fallback(struct state_file *file)
{
	struct state_result result = { STATE_NEEDS_WHOLE };
	struct contents note = { 0 };
	struct stat facts;

	if (!read_entries(file, file->run_directory, RUN_DIR, &result) && !*result.damage.text &&
	    !file_read_plain(file->run_directory, REPLACED_NAME, sizeof(file->known), &note,
	                     &facts) &&
	    note.size_bytes == sizeof(file->known))
		memcpy(&file->known, note.bytes, sizeof(file->known));
	file->known_is_damaged = false;
	free(note.bytes);
	return result;
}

/* Opens the state directory, and reads a file there that is not the known one. */
static int open_and_look(struct state_file *file, int *directory, struct state_result *result)
{
	struct file_identity present = { 0 };

	*directory = open(STATE_DIR, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int status = *directory < 0 ? -errno : identify(*directory, &present);

	if (!status && !memcmp(&present, &file->known, sizeof(present)))
		return 0;
	file->appendable = false;
	if (status == -ENOENT && *directory >= 0) {
		file->known_is_damaged = false;
		return 0;
	}
	if (status)
		return error_system(&result->error, status, "cannot save the state in " STATE_DIR);
	status = read_entries(file, *directory, STATE_DIR, result);
	if (status)
		return error_system(&result->error, status,
		                    "cannot read " STATE_DIR "/" STATE_NAME
		                    ", so it is not replaced");
	file->known = present;
	return 0;
}

/* With @earlier entries, the text follows those; without, it is a whole file. */
static int encode(const struct state_file *file, const struct block_list *blocks,
                  const size_t *earlier, struct contents *text)
{
	struct state_clock clock = now(file);
	FILE *out = open_memstream(&text->bytes, &text->size_bytes);

	if (!out)
		return -ENOMEM;
	if (earlier)
		state_write_more(out, blocks, *earlier, &clock);
	else
		state_write(out, blocks, &clock);
	bool failed = ferror(out);

	return fclose(out) || failed ? -ENOMEM : 0;
}

static bool append(struct state_file *file, int directory, const struct block_list *changed)
{
	struct contents text = { 0 };

	file->appendable = !encode(file, changed, &file->entries, &text) &&
	                   !file_append(directory, STATE_NAME, &text);
	file->entries += changed->count;
	identify(directory, &file->known);
	free(text.bytes);
	return file->appendable;
}

struct state_result state_file_append(struct state_file *file, const struct block_list *changed)
{
	struct state_result result = { STATE_NEEDS_WHOLE };
	int directory;

	if (!open_and_look(file, &directory, &result) && file->appendable &&
	    (!changed->count || append(file, directory, changed)))
		result.outcome = STATE_SAVED;
	file_close(&directory);
	return result;
}

static void write_fallback(struct state_file *file, const struct contents *text)
{
	struct file_identity replaced =
		file->known_is_damaged ? (struct file_identity){ 0 } : file->known;

	if (!file_replace(file->run_directory, STATE_NAME, text))
		file_replace(file->run_directory, REPLACED_NAME,
		             &(struct contents){ (char *)&replaced, sizeof(replaced) });
}

static int replace(struct state_file *file, int directory, const struct contents *text)
{
	int status = file->known_is_damaged ? set_aside(directory) : 0;

	file->known_is_damaged = status;
	if (status || (status = file_replace(directory, STATE_NAME, text)))
		return status;
	unlinkat(file->run_directory, STATE_NAME, 0);
	unlinkat(file->run_directory, REPLACED_NAME, 0);
	return identify(directory, &file->known);
}

struct state_result state_file_replace(struct state_file *file, const struct block_list *all)
{
	struct state_result result = { STATE_SAVED };
	struct contents text = { 0 };
	int directory, unusable = open_and_look(file, &directory, &result);

	if (result.outcome != STATE_FOUND) {
		int unencoded = encode(file, all, NULL, &text);
		int status = unencoded || unusable ? unencoded : replace(file, directory, &text);

		if (status)
			error_system(&result.error, status, "cannot save the state in " STATE_DIR);
		if (status || unusable)
			result.outcome = STATE_FAILED;
		if (result.outcome == STATE_FAILED && !unencoded)
			write_fallback(file, &text);
		file->entries = all->count;
		file->appendable = result.outcome == STATE_SAVED;
	}
	free(text.bytes);
	file_close(&directory);
	return result;
}
