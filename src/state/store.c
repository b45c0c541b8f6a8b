#include "state/store.h"

#include <fcntl.h>

#include "sys/clock.h"
#include "sys/file.h"

/* Nobody is woken for a look: it goes with every fourth of the monitor's seconds. */
#define LOOK_GAP_NS (3500 * MILLISECOND_NS)

#define RETRY_NS (10 * SECOND_NS)
#define STALL_NS (5 * SECOND_NS)
#define CLOCK_STEP_NS (2 * SECOND_NS)

/* The file is written anew when its outdated lines outnumber the others by this many. */
#define SPARE_LINES 1024

static void read_boot_id(char boot_id[STATE_BOOT_ID_BYTES])
{
	struct contents id = { 0 };

	if (!file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", STATE_BOOT_ID_BYTES - 1, &id))
		memcpy(boot_id, id.bytes, strcspn(id.bytes, " \n"));
	/* Like no other boot's, so that the date is used. */
	if (!*boot_id)
		snprintf(boot_id, STATE_BOOT_ID_BYTES, "unknown-%lld", (long long)clock_wall_ns());
	free(id.bytes);
}

static void note_failure(struct store *store, const struct error *error)
{
	if (!*store->trouble.text)
		log_message(store->log, EVENT_ERROR,
		            "%s; blocks stay in force, but will not survive a reboot", error->text);
	store->trouble = *error;
	store->retry_ns = clock_steady_ns() + RETRY_NS;
}

static void take_result(struct store *store)
{
	struct state_result *result = &store->result;

	array_free(&store->entries);
	store->needs_whole |= result->outcome != STATE_SAVED;
	if (result->outcome == STATE_SAVED || result->outcome == STATE_FAILED)
		store->settled = store->saving;
	if (result->outcome == STATE_FAILED)
		note_failure(store, &result->error);
	if (result->outcome == STATE_SAVED && *store->trouble.text) {
		log_message(store->log, EVENT_NOTICE, "the state is saved again");
		store->trouble = (struct error){ "" };
	}
	if (*result->damage.text)
		log_message(store->log, EVENT_ERROR, "%s", result->damage.text);
	store->has_set_aside |= *result->damage.text;
	store->has_found = result->outcome == STATE_FOUND;
	store->found = result->found;
	store->kept = result->kept;
}

void store_open(struct store *store, const struct block_table *table, int run_directory,
                int wake_fd, struct log *log)
{
	*store = (struct store){ table, log, .needs_whole = true, .job = { wake_fd },
		                 .file = { run_directory, .started_ns = clock_steady_ns() } };
	read_boot_id(store->file.boot_id);
	store->result = state_file_read_fallback(&store->file);
	take_result(store);
}

void store_close(struct store *store)
{
	if (job_wait(&store->job))
		take_result(store);
	array_free(&store->found);
	array_free(&store->kept);
	prefix_set_free(&store->changed);
}

void store_note(struct store *store, struct prefix source)
{
	store->noted++;
	/* Copying all is quicker than looking up a large part. */
	if (store->changed.count > SPARE_LINES + store->table->count / 8 ||
	    prefix_set_add(&store->changed, source))
		store->needs_whole = true;
}

bool store_has_settled(const struct store *store, uint64_t noted)
{
	return store->settled >= noted;
}

static void save(void *context)
{
	struct store *store = context;

	store->result = store->whole ? state_file_replace(&store->file, &store->entries)
	                             : state_file_append(&store->file, &store->entries);
}

static int copy_changed(struct store *store)
{
	int status = 0;

	for (size_t i = 0; i < store->changed.count && !status; i++) {
		const struct block *block = blocks_find(store->table, store->changed.prefixes[i]);

		status = array_add(&store->entries,
		                   block ? *block : (struct block){ store->changed.prefixes[i] });
	}
	return status;
}

static void start_job(struct store *store, bool whole)
{
	store->whole = whole;
	store->began_ns = clock_steady_ns();
	store->look_ns = store->began_ns + LOOK_GAP_NS;
	job_start(&store->job, save, store);
}

static void start_save(struct store *store)
{
	bool whole = store->needs_whole || store->file.entries + store->changed.count >
	                                           2 * store->table->count + SPARE_LINES;
	int status = whole ? blocks_copy(store->table, &store->entries) : copy_changed(store);

	prefix_set_free(&store->changed);
	store->saving = store->noted;
	store->needs_whole = false;
	if (whole)
		store->clock_offset_ns = clock_wall_ns() - clock_steady_ns();
	if (!status) {
		start_job(store, whole);
		return;
	}
	store->result = (struct state_result){ STATE_FAILED };
	error_system(&store->result.error, status, "cannot save the state");
	take_result(store);
}

/* After the date is set, the saved times would mislead a later boot. */
static bool clock_has_stepped(const struct store *store)
{
	return llabs(clock_wall_ns() - clock_steady_ns() - store->clock_offset_ns) > CLOCK_STEP_NS;
}

int64_t store_advance(struct store *store, bool may_save, int64_t now_ns)
{
	if (job_poll(&store->job)) {
		take_result(store);
		return now_ns;
	}
	if (store->job.running || store->has_found || !may_save)
		return NEVER_NS;
	store->needs_whole |= clock_has_stepped(store);
	bool unsaved =
		store->noted > store->settled || (store->needs_whole && now_ns >= store->retry_ns);

	if (now_ns < store->job.rested_ns)
		return store->job.rested_ns;
	if (unsaved)
		start_save(store);
	else if (now_ns >= store->look_ns)
		start_job(store, false);
	return store->job.running || !unsaved ? NEVER_NS : now_ns;
}

void store_look_now(struct store *store)
{
	start_job(store, false);
	job_wait(&store->job);
	take_result(store);
}

void store_save_now(struct store *store)
{
	if (job_wait(&store->job))
		take_result(store);
	if (store->has_found)
		return;
	store->needs_whole = true;
	start_save(store);
	if (job_wait(&store->job))
		take_result(store);
}

void store_merged(struct store *store)
{
	array_free(&store->found);
	array_free(&store->kept);
	store->has_found = false;
	store->retry_ns = 0;
}

const char *store_trouble(const struct store *store, int64_t now_ns)
{
	bool overdue = now_ns - store->began_ns > STALL_NS;

	if (overdue && store->job.running)
		return "the state is not being saved: " STATE_DIR " does not answer";
	if (overdue && store->has_found)
		return "the state is not being saved: the blocks found in " STATE_DIR
		       " cannot be restored";
	return *store->trouble.text ? store->trouble.text : NULL;
}
