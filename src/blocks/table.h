/*
 * The blocks in force, and the history of sources that had one. Each call takes logarithmic time.
 * The running daemon changes its table only through blocks/request.h.
 */
#pragma once

#include <bsd/sys/queue.h>
#include <bsd/sys/tree.h>

#include "blocks/block.h"

#define BLOCKS_MAX_HISTORY 65536

struct block_table {
	RB_HEAD(source_tree, block_entry) by_source;
	RB_HEAD(time_tree, block_entry) by_expiry, first_offenders, repeat_offenders;
	TAILQ_HEAD(, block_entry) by_age;
	size_t count, history_count;
	size_t in_force[ORIGIN_COUNT];
	size_t of_length[ADDR_BITS + 1]; /* in force */
};

/* Visits the entries that @prefix covers, each before those that it covers in turn. */
#define BLOCKS_FOR_EACH_WITHIN(each, table, prefix)                 \
	for (const struct block *each = blocks_from(table, prefix); \
	     each && prefix_covers(prefix, each->source); each = blocks_after(each))

/* The table must not be moved afterwards. */
void blocks_init(struct block_table *table);
void blocks_free(struct block_table *table);

/* A pointer into the table holds until blocks_prune(). Each of these may return NULL. */
const struct block *blocks_find(const struct block_table *table, struct prefix source);

/* In the order of prefix_compare(): the first entry from @source on, and the one after @block. */
const struct block *blocks_from(const struct block_table *table, struct prefix source);
const struct block *blocks_after(const struct block *block);

/* The widest block in force that covers @source. */
const struct block *blocks_cover(const struct block_table *table, struct prefix source);

/* The block in force that ends first after @block, or first of all if that is NULL. */
const struct block *blocks_next_to_end(const struct block_table *table, const struct block *block);

/* Adds an entry, or replaces the one for that source. Only adding can fail, with -ENOMEM. */
int blocks_put(struct block_table *table, const struct block *block);

/* Drops up to @most entries whose history is out of date or over the limit. Returns how many. */
size_t blocks_prune(struct block_table *table, int64_t now_ns, size_t most);

size_t blocks_in_force(const struct block_table *table);

/* Appends all entries to @copy, oldest first. Fails with -ENOMEM. */
int blocks_copy(const struct block_table *table, struct block_list *copy);
