#include "state/store.h"

#include <fcntl.h>

#include "sys/clock.h"

#define MERGE_PATIENCE_NS (5 * SECOND_NS)
#define CLOCK_STEP_NS (2 * SECOND_NS)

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

static struct state_clock now(const struct store *store)
{
	struct state_clock clock = { .steady_ns = clock_steady_ns(), .wall_ns = clock_wall_ns() };

	memcpy(clock.boot_id, store->boot_id, sizeof(clock.boot_id));
	return clock;
}

static int copy_blocks(void *context)
{
	struct store *store = context;

	store->file.now = now(store);
	store->clock_offset_ns = store->file.now.wall_ns - store->file.now.steady_ns;
	block_list_free(&store->file.blocks);
	return blocks_copy(store->table, &store->file.blocks);
}

static void begin_reading(void *context)
{
	struct store *store = context;

	state_begin_reading(&store->file, now(store));
}

static void end_reading(void *context)
{
	struct store *store = context;

	/* A file of our own that is uncovered again would bring back what was lifted since. */
	bool is_ours = store->file.saved_ns >= store->started_ns;

	if (state_end_reading(&store->file, is_ours ? NULL : &store->found, &store->found_ports))
		log_message(store->journal.log, EVENT_ERROR,
		            "cannot restore all saved blocks: out of memory");
	store->has_found = store->journal.is_paused = true;
	store->found_ns = clock_steady_ns();
}

void store_open(struct store *store, const struct block_table *table, int run_directory,
                int wake_fd, struct log *log)
{
	static const struct journal_hooks hooks = { copy_blocks, begin_reading, end_reading };

	*store = (struct store){ .table = table, .started_ns = clock_steady_ns() };
	store->journal = (struct journal){ .format = &state_format,
		                           .table = &store->file,
		                           .run_directory = run_directory,
		                           .log = log,
		                           .job = { wake_fd },
		                           .hooks = &hooks,
		                           .is_urgent = true };
	read_boot_id(store->boot_id);
	journal_open(&store->journal);
	journal_request_whole(&store->journal);
}

void store_close(struct store *store)
{
	store->journal.is_paused = true;
	journal_close(&store->journal);
	block_list_free(&store->file.blocks);
	store_merged(store);
}

void store_note(struct store *store, struct prefix source)
{
	bool is_first = !store->journal.more;
	FILE *out = journal_more(&store->journal);

	if (!out)
		return;
	const struct block *block = blocks_find(store->table, source);

	if (is_first)
		state_write_clock(&store->appender, now(store), out);
	state_write_block(&store->appender, block ? block : &(struct block){ source }, out);
}

/* After the date is set, the saved times would mislead a later boot. */
static bool clock_has_stepped(const struct store *store)
{
	return llabs(clock_wall_ns() - clock_steady_ns() - store->clock_offset_ns) > CLOCK_STEP_NS;
}

int64_t store_advance(struct store *store, bool may_save, int64_t now_ns)
{
	if (clock_has_stepped(store))
		journal_request_whole(&store->journal);
	store->journal.is_paused = store->has_found || !may_save;
	int64_t due_ns = journal_advance(&store->journal, now_ns);

	if (!store->journal.job.running)
		block_list_free(&store->file.blocks);
	return due_ns;
}

void store_save_now(struct store *store)
{
	store->journal.is_paused = store->has_found;
	journal_request_whole(&store->journal);
	journal_finish(&store->journal);
}

void store_merged(struct store *store)
{
	block_list_free(&store->found);
	array_free(&store->found_ports);
	store->has_found = false;
}

const char *store_trouble(const struct store *store, int64_t now_ns)
{
	if (store->has_found && now_ns - store->found_ns > MERGE_PATIENCE_NS)
		return "the state is not being saved: the blocks found in " STATE_DIR
		       " cannot be restored";
	return journal_trouble(&store->journal, now_ns);
}
