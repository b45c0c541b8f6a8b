#include "history/counts.h"

#include <stdlib.h>

#include "base/hash.h"

#define FIRST_CAPACITY 1024

static size_t first_place(const struct count_table *table, struct count_key key)
{
	static const struct hash_key mix = { { 0x243f6a8885a308d3, 0x13198a2e03707344,
		                               0xa4093822299f31d0, 0x082efa98ec4e6c89 } };

	return hash_words(&mix, key.address.high, key.address.low, key.detail) &
	       (table->capacity - 1);
}

void counts_prefetch(const struct count_table *table, struct count_key key)
{
	if (table->capacity)
		__builtin_prefetch(&table->entries[first_place(table, key)]);
}

static struct count_entry *place_of(const struct count_table *table, struct count_key key)
{
	for (size_t place = first_place(table, key);; place++) {
		struct count_entry *entry = &table->entries[place & (table->capacity - 1)];

		if (!entry->key.detail || (entry->key.detail == key.detail &&
		                           addr_equal(entry->key.address, key.address)))
			return entry;
	}
}

static bool grow(struct count_table *table)
{
	struct count_table grown = { NULL, table->count, MAX(2 * table->capacity, FIRST_CAPACITY) };

	grown.entries = calloc(grown.capacity, sizeof(*grown.entries));
	if (!grown.entries)
		return false;
	for (size_t i = 0; i < table->capacity; i++)
		if (table->entries[i].key.detail)
			*place_of(&grown, table->entries[i].key) = table->entries[i];
	free(table->entries);
	*table = grown;
	return true;
}

struct count_entry *counts_enter(struct count_table *table, struct count_key key)
{
	if (4 * table->count >= 3 * table->capacity && !grow(table))
		return NULL;
	struct count_entry *entry = place_of(table, key);

	table->count += !entry->key.detail;
	entry->key = key;
	return entry;
}

static bool goes_before(const struct count_entry *a, const struct count_entry *b,
                        uint64_t (*rank)(const struct count_entry *))
{
	int order = addr_compare(a->key.address, b->key.address);

	if (rank(a) != rank(b))
		return rank(a) > rank(b);
	return order ? order < 0 : a->key.detail < b->key.detail;
}

size_t counts_rank(struct count_table *table, size_t most,
                   uint64_t (*rank)(const struct count_entry *))
{
	size_t count = 0;

	for (size_t i = 0; i < table->capacity; i++) {
		struct count_entry entry = table->entries[i];
		size_t place = count;

		if (!entry.key.detail || !rank(&entry))
			continue;
		for (; place && goes_before(&entry, &table->entries[place - 1], rank); place--)
			if (place < most)
				table->entries[place] = table->entries[place - 1];
		if (place < most)
			table->entries[place] = entry;
		count = MIN(count + 1, most);
	}
	return count;
}
