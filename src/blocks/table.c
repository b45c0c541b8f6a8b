#include "blocks/table.h"

struct block_entry {
	struct block block; /* first, so that its address is the entry's */
	RB_ENTRY(block_entry) by_source, by_time;
	TAILQ_ENTRY(block_entry) by_age;
};

static int compare_sources(const struct block_entry *a, const struct block_entry *b)
{
	return prefix_compare(&a->block.source, &b->block.source);
}

/* When it leaves the tree that it is in. */
static int64_t time_of(const struct block *block)
{
	if (block->until_ns)
		return block->until_ns;
	return block->forget_ns ? block->forget_ns : INT64_MIN;
}

static int compare_times(const struct block_entry *a, const struct block_entry *b)
{
	int64_t left_ns = time_of(&a->block), right_ns = time_of(&b->block);

	return left_ns == right_ns ? compare_sources(a, b) : left_ns < right_ns ? -1 : 1;
}

/* The analyzer cannot tell that a freed entry has left its trees. NOLINTBEGIN(*unix.Malloc) */
RB_GENERATE_INTERNAL(source_tree, block_entry, by_source, compare_sources,
                     __attribute__((unused)) static)
RB_GENERATE_INTERNAL(time_tree, block_entry, by_time, compare_times, __attribute__((unused)) static)
/* NOLINTEND(*unix.Malloc) */

void blocks_init(struct block_table *table)
{
	*table = (struct block_table){ 0 };
	TAILQ_INIT(&table->by_age);
}

void blocks_free(struct block_table *table)
{
	struct block_entry *entry, *next;

	TAILQ_FOREACH_SAFE(entry, &table->by_age, by_age, next) {
		comment_release(entry->block.comment);
		free(entry);
	}
	blocks_init(table);
}

static struct block_entry *find(const struct block_table *table, struct prefix source)
{
	struct source_tree tree = table->by_source;

	return RB_FIND(source_tree, &tree, &(struct block_entry){ { source } });
}

const struct block *blocks_find(const struct block_table *table, struct prefix source)
{
	return (struct block *)find(table, source);
}

const struct block *blocks_from(const struct block_table *table, struct prefix source)
{
	struct source_tree tree = table->by_source;

	return (struct block *)RB_NFIND(source_tree, &tree, &(struct block_entry){ { source } });
}

const struct block *blocks_after(const struct block *block)
{
	return (struct block *)RB_NEXT(source_tree, NULL, (struct block_entry *)block);
}

const struct block *blocks_cover(const struct block_table *table, struct prefix source)
{
	unsigned family_bits = addr_is_v4(source.addr) ? ADDR_V4_OFFSET_BITS : 0;

	for (unsigned length = family_bits; length <= source.length; length++) {
		const struct block *block =
			table->of_length[length]
				? blocks_find(table, prefix_of(source.addr, length))
				: NULL;

		if (block && block->until_ns)
			return block;
	}
	return NULL;
}

const struct block *blocks_next_to_end(const struct block_table *table, const struct block *block)
{
	struct time_tree tree = table->by_expiry;

	return (struct block *)(block ? RB_NEXT(time_tree, NULL, (struct block_entry *)block)
	                              : RB_MIN(time_tree, &tree));
}

static struct time_tree *tree_for(struct block_table *table, const struct block *block)
{
	if (block->until_ns)
		return &table->by_expiry;
	/* What was unblocked by hand lasts as well as these, or the fleet would block it again. */
	bool lasts = block->offences > 1 || (!block->offences && block->forget_ns);

	return lasts ? &table->repeat_offenders : &table->first_offenders;
}

static void count(struct block_table *table, const struct block *block, int step)
{
	table->count += step;
	if (block->until_ns) {
		table->in_force[block->origin] += step;
		table->of_length[block->source.length] += step;
	} else {
		table->history_count += step;
	}
}

int blocks_put(struct block_table *table, const struct block *block)
{
	struct block_entry *entry = find(table, block->source);

	if (entry) {
		RB_REMOVE(time_tree, tree_for(table, &entry->block), entry);
		count(table, &entry->block, -1);
		comment_hold(block->comment);
		comment_release(entry->block.comment);
		entry->block = *block;
	} else {
		if (!(entry = malloc(sizeof(*entry))))
			return -ENOMEM;
		comment_hold(block->comment);
		entry->block = *block;
		RB_INSERT(source_tree, &table->by_source, entry);
		TAILQ_INSERT_TAIL(&table->by_age, entry, by_age);
	}
	RB_INSERT(time_tree, tree_for(table, block), entry);
	count(table, block, 1);
	return 0;
}

/* First offenders give way first, since forgeries make those by the thousand. */
static struct block_entry *next_to_prune(struct block_table *table, int64_t now_ns)
{
	struct block_entry *first = RB_MIN(time_tree, &table->first_offenders),
			   *repeated = RB_MIN(time_tree, &table->repeat_offenders);

	if (first && time_of(&first->block) <= now_ns)
		return first;
	if (repeated && time_of(&repeated->block) <= now_ns)
		return repeated;
	if (table->history_count <= BLOCKS_MAX_HISTORY)
		return NULL;
	return first ? first : repeated;
}

size_t blocks_prune(struct block_table *table, int64_t now_ns, size_t most)
{
	size_t pruned = 0;

	for (struct block_entry *entry; pruned < most && (entry = next_to_prune(table, now_ns));
	     pruned++) {
		RB_REMOVE(time_tree, tree_for(table, &entry->block), entry);
		RB_REMOVE(source_tree, &table->by_source, entry);
		TAILQ_REMOVE(&table->by_age, entry, by_age);
		count(table, &entry->block, -1);
		free(entry);
	}
	return pruned;
}

size_t blocks_in_force(const struct block_table *table)
{
	return table->count - table->history_count;
}

int blocks_copy(const struct block_table *table, struct block_list *copy)
{
	const struct block_entry *entry;

	TAILQ_FOREACH(entry, &table->by_age, by_age)
		if (block_list_add(copy, &entry->block))
			return -ENOMEM;
	return 0;
}
