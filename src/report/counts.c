#include "report/counts.h"

#include <stdlib.h>

#define FIRST_CAPACITY 256

static struct count_key *entry_at(const struct count_table *table, size_t place)
{
	return (void *)((char *)table->entries +
	                (place & (table->capacity - 1)) * table->entry_bytes);
}

static size_t first_place(const struct count_table *table, struct count_key key)
{
	return hash_words(&table->secret, key.address.high, key.address.low,
	                  (uint64_t)key.detail << 8 | key.length);
}

void counts_prefetch(const struct count_table *table, struct count_key key)
{
	if (table->capacity)
		__builtin_prefetch(entry_at(table, first_place(table, key)));
}

/* The entry that has @key, or the free one that would. */
static struct count_key *place_of(const struct count_table *table, struct count_key key)
{
	for (size_t place = first_place(table, key);; place++) {
		struct count_key *entry = entry_at(table, place);

		if (!entry->detail || (entry->detail == key.detail && entry->length == key.length &&
		                       addr_equal(entry->address, key.address)))
			return entry;
	}
}

static bool grow(struct count_table *table)
{
	struct count_table grown = *table;

	grown.capacity = MAX(2 * table->capacity, FIRST_CAPACITY);
	grown.entries = calloc(grown.capacity, table->entry_bytes);
	if (!grown.entries)
		return false;
	for (size_t i = 0; i < table->capacity; i++) {
		const struct count_key *entry = entry_at(table, i);

		if (entry->detail)
			memcpy(place_of(&grown, *entry), entry, table->entry_bytes);
	}
	free(table->entries);
	*table = grown;
	return true;
}

void *counts_find(const struct count_table *table, struct count_key key)
{
	struct count_key *entry = table->capacity ? place_of(table, key) : NULL;

	return entry && entry->detail ? entry : NULL;
}

void *counts_enter(struct count_table *table, struct count_key key)
{
	if (4 * table->count >= 3 * table->capacity && !grow(table))
		return NULL;
	struct count_key *entry = place_of(table, key);

	table->count += !entry->detail;
	*entry = key;
	return entry;
}
