/*
 * The set-associative table behind all that the engine remembers. Its memory is fixed, and is not
 * resident until it is used. A keyed hash picks a set of eight places, and each entry has a time
 * until which its owner would like to keep it. In a full set, the earliest such time gives way.
 *
 * Entries are told apart by about 45 bits of their hash, and the table never lets one expire.
 */
#pragma once

#include <stdbool.h>

#include "base/hash.h"
#include "base/util.h"

#define TABLE_WAYS 8

/* One cache line answers "not here", which is all that a flood asks. */
struct table_set {
	uint32_t tags[TABLE_WAYS]; /* 0 marks a free place */
	uint32_t keep_until_s[TABLE_WAYS];
};

struct table {
	struct table_set *sets;
	char *entries;
	uint32_t set_count, entry_bytes;
	void *memory;
};

/* With room for about @capacity entries, and for one set at least. Fails with -ENOMEM. */
int table_init(struct table *table, size_t capacity, size_t entry_bytes);
void table_free(struct table *table);

static inline uint32_t table_capacity(const struct table *table)
{
	return table->set_count * TABLE_WAYS;
}

/* Places count from 0 to the capacity. */
static inline void *table_at(const struct table *table, uint32_t place)
{
	return table->entries + (size_t)place * table->entry_bytes;
}

static inline uint32_t table_place(const struct table *table, const void *entry)
{
	return (uint32_t)((const char *)entry - table->entries) / table->entry_bytes;
}

/* Without the empty statement, GCC drops a function that does nothing but prefetch. */
static inline void prefetch(const void *address)
{
	__builtin_prefetch(address);
	__asm__ volatile("");
}

/* Starts to fetch the set of @hash. */
static inline void table_prefetch(const struct table *table, uint64_t hash)
{
	prefetch(&table->sets[hash_place(hash, table->set_count)]);
}

/* The same with the set's entries, if they are so small as to fit two cache lines. */
static inline void table_prefetch_whole(const struct table *table, uint64_t hash)
{
	uint32_t first = hash_place(hash, table->set_count) * TABLE_WAYS;

	table_prefetch(table, hash);
	prefetch(table_at(table, first));
	prefetch(table_at(table, first + TABLE_WAYS - 1));
}

/* NULL if there is no such entry. */
static inline void *table_find(const struct table *table, uint64_t hash)
{
	static const unsigned bits[TABLE_WAYS] = { 1, 2, 4, 8, 16, 32, 64, 128 };
	uint32_t set = hash_place(hash, table->set_count);
	unsigned matches = 0;

	/* Without a branch, so that all tags are compared at once. */
	for (size_t way = 0; way < TABLE_WAYS; way++)
		matches |= bits[way] & -(unsigned)(table->sets[set].tags[way] == hash_tag(hash));
	return matches ? table_at(table, set * TABLE_WAYS + __builtin_ctz(matches)) : NULL;
}

/* The entry that table_add() would overwrite, or NULL if there is room. */
void *table_victim(const struct table *table, uint64_t hash);

/* Reads the set, and starts to fetch the entry that has @hash, or would give way to it. */
void table_prefetch_entry(const struct table *table, uint64_t hash, size_t head_bytes);

/* For a @hash that has no entry. The caller fills the entry, which holds whatever it held. */
void *table_add(struct table *table, uint64_t hash, uint32_t keep_until_s);

static inline void table_keep(struct table *table, const void *entry, uint32_t keep_until_s)
{
	uint32_t place = table_place(table, entry);

	table->sets[place / TABLE_WAYS].keep_until_s[place % TABLE_WAYS] = keep_until_s;
}

void table_remove(struct table *table, const void *entry);

/* The entry after @entry, or the first after NULL. NULL at the end. */
void *table_next(const struct table *table, const void *entry);

/* The body may remove the entry. */
#define TABLE_FOR_EACH(type, entry, table) \
	for (type * (entry) = NULL; ((entry) = table_next(table, entry));)
