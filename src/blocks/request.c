#include "blocks/request.h"

#define MOST_SLICES 32

/* Until a transaction ends, the kernel keeps a page for the notification of each element in it. */
#define LARGEST_SLICE 8192

/* Changes that go to the kernel in one transaction. */
struct slice {
	struct blocks *blocks;
	struct block_table *table;
	enum origin origin;
	struct block_change *changes;
	size_t count;
	int64_t now_ns;

	struct prefix_set ranges; /* the widest prefixes in which ranges may change */
	struct elements present, wanted;
};

int blocks_list_elements(const struct blocks *blocks, struct elements *out)
{
	int status = elements_of_table(&blocks->table, out);

	return status ? status : elements_of_table(&blocks->listed, out);
}

size_t blocks_count_of(const struct blocks *blocks, enum origin origin)
{
	return blocks->table.in_force[origin] + blocks->listed.in_force[origin];
}

size_t blocks_count(const struct blocks *blocks)
{
	return blocks_in_force(&blocks->table) + blocks_in_force(&blocks->listed);
}

size_t request_slice(size_t count)
{
	size_t slice = REQUEST_SLICE;

	while (slice * MOST_SLICES < count && slice < LARGEST_SLICE)
		slice *= 2;
	return slice;
}

int request_add(struct block_request *request, struct block_change change)
{
	return array_add(&request->changes, change);
}

static struct block entry_for(const struct block_table *table, struct prefix source)
{
	const struct block *block = blocks_find(table, source);

	return block ? *block : (struct block){ source };
}

static struct block lifted(struct block block)
{
	block.until_ns = 0;
	block.seconds = 0;
	block.comment = NULL;
	return block;
}

static bool yields(const struct block *block, enum origin origin, int64_t until_ns)
{
	return origin == ORIGIN_COMMAND ||
	       (origin == ORIGIN_SCAN && block->origin == ORIGIN_SUSPECT) ||
	       (origin == ORIGIN_FLEET && block_yields_to_fleet(block, until_ns));
}

static struct block blocked(struct block block, enum origin origin, const struct block *terms,
                            int64_t now_ns)
{
	if (block.until_ns <= now_ns)
		block = lifted(block);
	else if (!yields(&block, origin, terms->until_ns))
		return block;
	block.origin = origin;
	block.until_ns = terms->until_ns;
	block.seconds = terms->seconds;
	if (terms->comment)
		block.comment = terms->comment;
	if (origin == ORIGIN_SCAN) {
		block.offences = MIN(block_offences(&block, now_ns), UINT32_MAX - 1) + 1;
		block.forget_ns = block.until_ns + BLOCK_HISTORY_NS;
	}
	return block;
}

static struct block shortened(struct block block, int64_t until_ns, int64_t now_ns)
{
	int64_t scan_until_ns = block_scan_until_ns(&block);

	if (block.origin != ORIGIN_FLEET || until_ns >= block.until_ns)
		return block;
	if (scan_until_ns > MAX(until_ns, now_ns)) {
		block.origin = ORIGIN_SCAN;
		until_ns = scan_until_ns;
	}
	block.until_ns = until_ns;
	return block;
}

/* The block that ends later holds, but one for a scan never replaces one made by hand. */
static struct block merged(struct block present, const struct block *saved)
{
	bool replaces = saved->until_ns > present.until_ns &&
	                (block_is_manual(saved) || !block_is_manual(&present));
	struct block block = replaces ? *saved : present;

	block.offences = MAX(present.offences, saved->offences);
	block.forget_ns = MAX(present.forget_ns, saved->forget_ns);
	return block;
}

static struct block outcome_of(const struct slice *slice, const struct block_change *change)
{
	struct block before = change->before;

	switch (change->type) {
	case CHANGE_BLOCK:
		return blocked(before, slice->origin, &change->block, slice->now_ns);
	case CHANGE_SHORTEN:
		return shortened(before, change->block.until_ns, slice->now_ns);
	case CHANGE_EXPIRE:
		return before.until_ns <= slice->now_ns ? lifted(before) : before;
	case CHANGE_LIFT:
		return lifted(before);
	case CHANGE_FORGET:
		return (struct block){ before.source, .forget_ns = change->block.forget_ns };
	default:
		return merged(before, &change->block);
	}
}

static bool differ(const struct block *a, const struct block *b)
{
	return a->until_ns != b->until_ns || (a->until_ns && a->origin != b->origin) ||
	       a->offences != b->offences || a->forget_ns != b->forget_ns;
}

static bool have_same_terms(const struct block *a, const struct block *b)
{
	return a->seconds == b->seconds &&
	       !strcmp(comment_text(a->comment), comment_text(b->comment));
}

static bool exceeds_cap(const struct block_table *table, const struct block_change *change,
                        const struct block *after)
{
	const struct block *before = &change->before;

	return change->type != CHANGE_SHORTEN && after->until_ns &&
	       !(before->until_ns && before->origin == after->origin) &&
	       table->in_force[after->origin] >= block_cap(after->origin);
}

/* What the kernel should hold for the slice's sources. One that is named twice is listed twice. */
static int list_elements(const struct slice *slice, struct elements *out)
{
	const struct block_table *table = slice->table;
	size_t kept = 0;
	int status = 0;

	for (size_t i = 0; i < slice->count && !status; i++) {
		const struct block *block = blocks_find(table, slice->changes[i].block.source);

		status = block ? elements_of_block(block, out) : 0;
	}
	for (size_t i = 0; i < slice->ranges.count && !status; i++)
		status = elements_of_ranges(table, slice->ranges.prefixes[i], out);
	elements_sort(out);
	for (size_t i = 0; i < out->count; i++)
		if (!kept || element_compare(&out->items[kept - 1], &out->items[i]))
			out->items[kept++] = out->items[i];
	out->count = kept;
	return status;
}

/* Whether it may add or remove a range, when it is applied or undone. */
static bool touches_ranges(const struct slice *slice, const struct block_change *change)
{
	const struct block *here = blocks_find(slice->table, change->block.source);
	struct block made = change->block;

	if (change->type == CHANGE_BLOCK)
		made.origin = slice->origin;
	return (here && block_is_range(here)) || block_is_range(&made) ||
	       (change->changed && block_is_range(&change->before));
}

/* Before the table changes. A range depends on every block that it overlaps, and on no other. */
static int open_slice(struct slice *slice)
{
	int status = 0;

	if (!slice->blocks->commit)
		return 0;
	for (size_t i = 0; i < slice->count && !status; i++) {
		struct prefix source = slice->changes[i].block.source;

		if (!touches_ranges(slice, &slice->changes[i]))
			continue;
		const struct block *widest = blocks_cover(slice->table, source);

		status = prefix_set_add(&slice->ranges, widest ? widest->source : source);
	}
	prefix_set_seal(&slice->ranges);
	return status ? status : list_elements(slice, &slice->present);
}

/* An element that has timed out needs no transaction, unless it is a range: its end stays behind.
 */
static void mark_expired(struct slice *slice, struct elements *changes)
{
	ARRAY_FOR_EACH(change, changes) {
		const struct element *old = array_search(&slice->present, change, element_compare);

		change->expired = old && !change->until_ns && old->until_ns <= slice->now_ns &&
		                  !(set_key_flags(change->set) & KEY_RANGE);
	}
}

/* After the table has changed. */
static int send_difference(struct slice *slice, struct error *error)
{
	struct blocks *blocks = slice->blocks;
	struct elements changes = { 0 };
	int status = 0;

	if (!blocks->commit)
		return 0;
	if (list_elements(slice, &slice->wanted) ||
	    elements_diff(&slice->present, &slice->wanted, 0, &changes))
		status = error_system(error, -ENOMEM, "cannot change the blocks");
	mark_expired(slice, &changes);
	if (!status && changes.count)
		status = blocks->commit(blocks->context, changes.items, changes.count, error);
	array_free(&changes);
	return status;
}

static void close_slice(struct slice *slice)
{
	prefix_set_free(&slice->ranges);
	array_free(&slice->present);
	array_free(&slice->wanted);
}

/* The entries are there, so this cannot fail. */
static void revert(struct slice *slice)
{
	for (size_t i = slice->count; i--;) {
		struct block_change *change = &slice->changes[i];

		if (!change->changed)
			continue;
		blocks_put(slice->table, &change->before);
		comment_release(change->before.comment);
		change->changed = false;
	}
}

/* With @skip_excess, a change past the cap gets a status and is left out. */
static int change_table(struct slice *slice, struct block *outcomes, bool skip_excess,
                        struct error *error)
{
	struct block_table *table = slice->table;

	for (size_t i = 0; i < slice->count; i++) {
		struct block_change *change = &slice->changes[i];

		change->before = entry_for(table, change->block.source);
		outcomes[i] = outcome_of(slice, change);
		change->status = exceeds_cap(table, change, &outcomes[i]) ? -ENOSPC : 0;
		if (change->status && !skip_excess && change->type != CHANGE_RESTORE)
			return error_set(error, -ENOSPC, "the limit of %zu blocks is reached",
			                 block_cap(outcomes[i].origin));
		if (change->status || !differ(&change->before, &outcomes[i]))
			continue;
		/* It is held until the change can no longer be undone. */
		comment_hold(change->before.comment);
		/* Only a new entry can fail, and then none is held. */
		if (blocks_put(table, &outcomes[i]))
			return error_system(error, -ENOMEM, "cannot change the blocks");
		change->changed = true;
		change->renewed = block_is_manual(&outcomes[i]) &&
		                  change->before.until_ns > slice->now_ns &&
		                  have_same_terms(&change->before, &outcomes[i]);
	}
	return 0;
}

/* All of it or nothing. */
static int apply_slice(struct slice slice, bool skip_excess, struct error *error)
{
	struct block *outcomes = calloc(slice.count, sizeof(*outcomes));
	int status = -ENOMEM;

	if (!outcomes || open_slice(&slice))
		error_system(error, status, "cannot change the blocks");
	else
		status = change_table(&slice, outcomes, skip_excess, error);
	if (!status)
		status = send_difference(&slice, error);
	if (status)
		revert(&slice);
	for (size_t i = 0; i < slice.count && !status; i++)
		if (slice.changes[i].changed)
			slice.changes[i].block = outcomes[i];
	close_slice(&slice);
	free(outcomes);
	return status;
}

/* The table goes back whatever the kernel says. */
static void undo_slice(struct slice slice)
{
	struct error ignored;
	int status = open_slice(&slice);

	revert(&slice);
	if (!status)
		send_difference(&slice, &ignored);
	close_slice(&slice);
}

static struct slice slice_of(struct block_request *request, struct blocks *blocks, size_t count,
                             int64_t now_ns)
{
	return (struct slice){ .blocks = blocks,
		               .table = origin_rows[request->origin].saved ? &blocks->table
		                                                           : &blocks->listed,
		               .origin = request->origin,
		               .changes = request->changes.items + request->applied,
		               .count = count,
		               .now_ns = now_ns };
}

static void end_request(struct block_request *request)
{
	ARRAY_FOR_EACH(change, &request->changes) {
		if (change->changed)
			comment_release(change->before.comment);
		change->before.comment = NULL;
	}
}

static void apply_next(struct block_request *request, struct blocks *blocks, int64_t now_ns)
{
	size_t count = MIN(request->changes.count - request->applied, request->slice);
	int status = apply_slice(slice_of(request, blocks, count, now_ns), false, &request->error);

	if (!status)
		request->applied += count;
	/* In a user namespace, the socket's buffer may be too small for a large slice. */
	else if (status == -EMSGSIZE && request->slice > REQUEST_SLICE)
		request->slice /= 2;
	else
		request->status = status;
}

bool request_step(struct block_request *request, struct blocks *blocks, int64_t now_ns)
{
	if (!request->slice)
		request->slice = request_slice(request->changes.count);
	if (request->status && request->applied) {
		size_t count = MIN(request->applied, request->slice);

		request->applied -= count;
		undo_slice(slice_of(request, blocks, count, now_ns));
	} else if (!request->status && request->applied < request->changes.count) {
		apply_next(request, blocks, now_ns);
	}
	if (request->applied != (request->status ? 0 : request->changes.count))
		return false;
	end_request(request);
	return true;
}

void request_apply_each(struct block_request *request, struct blocks *blocks, int64_t now_ns)
{
	size_t stride = REQUEST_SLICE;
	struct error error;

	while (request->applied < request->changes.count) {
		struct slice slice =
			slice_of(request, blocks,
		                 MIN(stride, request->changes.count - request->applied), now_ns);
		int status = apply_slice(slice, true, &error);

		/* Halving finds the one that the kernel refuses. */
		stride = status ? MAX(slice.count / 2, 1) : MIN(2 * stride, REQUEST_SLICE);
		if (status && slice.count > 1)
			continue;
		if (status)
			slice.changes->status = status;
		if (status && !request->status) {
			request->status = status;
			request->error = error;
		}
		request->applied += slice.count;
	}
	end_request(request);
}
