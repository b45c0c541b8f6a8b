#include "firewall/sync.h"

#include "firewall/nftables.h"
#include "firewall/set_dump.h"

#define DUMP_ATTEMPTS 5

/* Reading and writing a timeout each take a moment. */
#define SLACK_NS SECOND_NS

static int compare_set(struct sync *sync, struct mnl_socket *socket, enum set set,
                       struct elements wanted)
{
	struct elements present = { 0 };
	size_t first = sync->changes.count;
	int status = -EBADMSG;

	/* Ranges that the kernel collects during a dump can spoil it. */
	for (int attempt = 0;
	     attempt < DUMP_ATTEMPTS && status == -EBADMSG && !(sync->unsound >> set & 1);
	     attempt++) {
		present.count = 0;
		status = set_dump(socket, set, &present);
	}
	if (status == -EBADMSG) {
		sync->unsound |= 1U << set;
		array_free(&present);
	}
	if (!status || status == -EBADMSG)
		status = elements_diff(&present, &wanted, SLACK_NS, &sync->changes);
	for (size_t i = first; i < sync->changes.count; i++)
		sync->changes.items[i].absent =
			!array_search(&present, &sync->changes.items[i], element_compare);
	array_free(&present);
	/* A missing set is repaired, or reported, as any missing part is. */
	return status == -ENOENT ? 0 : status;
}

/* A scanner's /64 is named by any of its addresses, but a range is lifted only as a whole. */
static bool is_in_scope(struct sync *sync, const struct element *change)
{
	const struct sync_scope *scope = sync->scope;
	bool range = set_key_flags(change->set) & KEY_RANGE;

	if (sync->unsound >> change->set & 1)
		return true;
	if (!element_overlaps(change, &scope->prefixes))
		return false;
	if (!scope->unblocking || !range)
		return scope->unblocking || range;
	if (element_is_within(change, &scope->prefixes))
		return true;
	if (!change->until_ns)
		error_set(&sync->wider, 0, "it stays blocked as part of %s-%s",
		          addr_text(change->address).text, addr_text(change->last).text);
	return false;
}

static void keep_to_scope(struct sync *sync)
{
	size_t kept = 0;

	ARRAY_FOR_EACH(change, &sync->changes) {
		if (is_in_scope(sync, change))
			sync->changes.items[kept++] = *change;
		else
			sync->left_some |= !change->until_ns;
	}
	sync->changes.count = kept;
}

static void compare(void *context)
{
	struct sync *sync = context;
	struct elements *all = &sync->wanted;
	struct mnl_socket *socket = NULL;
	int status = netlink_open(&socket, NETLINK_NETFILTER, 0);
	size_t end = 0;

	elements_sort(all);
	for (enum set set = 0; set <= SET_LAST_BLOCK && !status; set++) {
		size_t start = end;

		while (end < all->count && all->items[end].set == set)
			end++;
		status = compare_set(
			sync, socket, set,
			(struct elements){ end > start ? all->items + start : NULL, end - start });
	}
	if (status)
		sync->status =
			error_system(&sync->error, status, "cannot read the blocks in the kernel");
	if (sync->scope)
		keep_to_scope(sync);
	netlink_close(&socket);
	array_free(all);
}

void sync_start(struct sync *sync, const struct blocks *blocks, const struct sync_scope *scope)
{
	sync->scope = scope;
	sync->removed = sync->done = 0;
	sync->left_some = false;
	sync->wider = (struct error){ "" };
	sync->slice = SIZE_MAX;
	sync->status = blocks_list_elements(blocks, &sync->wanted);
	sync->running = !sync->status;
	if (sync->running) {
		job_start(&sync->job, compare, sync);
		return;
	}
	error_system(&sync->error, sync->status, "cannot restore the blocks");
	array_free(&sync->wanted);
}

static void empty_unsound_sets(struct sync *sync, struct sets *sets)
{
	struct error ignored;

	for (enum set set = 0; set <= SET_LAST_BLOCK; set++)
		if (sync->unsound >> set & 1)
			sets_flush(sets, set, &ignored);
	sync->unsound = 0;
}

static void write_slice(struct sync *sync, const struct blocks *blocks, struct sets *sets)
{
	struct element *slice = sync->changes.items + sync->done;
	size_t left = sync->changes.count - sync->done;
	size_t wanted = MIN(sync->slice, request_slice(sync->changes.count));
	size_t count = elements_slice(slice, left, wanted);
	struct error error;

	/* A scan may have been blocked since the job began. */
	for (size_t i = 0; i < count; i++)
		if (!(set_key_flags(slice[i].set) & KEY_RANGE))
			slice[i].until_ns = element_wanted_until(&blocks->table, &slice[i]);
	int status = sets_commit(sets, slice, count, &error);

	/* Halving finds what the kernel refuses, which then costs the others nothing. */
	if (status && count > elements_slice(slice, left, 1)) {
		sync->slice = MIN(wanted, count) / 2;
		return;
	}
	if (status && !sync->status) {
		sync->status = status;
		sync->error = error;
	}
	if (status && set_key_flags(slice->set) & KEY_RANGE)
		sync->unsound |= 1U << slice->set;
	for (size_t i = 0; i < count && !status; i++)
		sync->removed += !slice[i].until_ns && !(set_key_flags(slice[i].set) & KEY_PORT);
	sync->slice = status ? 1 : 2 * wanted;
	sync->done += count;
}

bool sync_has_yet_to_add(const struct sync *sync, struct prefix source)
{
	const struct prefix_set only = { &source, 1 };

	for (size_t i = sync->done; !sync->job.running && i < sync->changes.count; i++) {
		const struct element *change = &sync->changes.items[i];

		if (change->absent && element_overlaps(change, &only))
			return true;
	}
	return false;
}

void sync_wait(struct sync *sync, struct sets *sets)
{
	if (job_wait(&sync->job))
		empty_unsound_sets(sync, sets);
}

bool sync_step(struct sync *sync, const struct blocks *blocks, struct sets *sets)
{
	if (job_poll(&sync->job))
		empty_unsound_sets(sync, sets);
	if (sync->job.running)
		return false;
	if (sync->done < sync->changes.count)
		write_slice(sync, blocks, sets);
	if (sync->done == sync->changes.count)
		sync_stop(sync);
	return true;
}

void sync_stop(struct sync *sync)
{
	job_wait(&sync->job);
	array_free(&sync->changes);
	sync->running = false;
}
