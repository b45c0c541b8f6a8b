#include "engine/table.h"

#include <errno.h>
#include <stdlib.h>

int table_init(struct table *table, size_t capacity, size_t entry_bytes)
{
	size_t set_count = MAX(1, capacity / TABLE_WAYS);
	size_t set_bytes = sizeof(struct table_set) + TABLE_WAYS * entry_bytes;
	char *memory = calloc(1, set_count * set_bytes + CACHE_LINE_BYTES);

	if (!memory)
		return -ENOMEM;
	struct table_set *sets = (void *)(memory + -(uintptr_t)memory % CACHE_LINE_BYTES);

	*table = (struct table){ .sets = sets,
		                 .entries = (char *)(sets + set_count),
		                 .set_count = set_count,
		                 .entry_bytes = entry_bytes,
		                 .memory = memory };
	return 0;
}

void table_free(struct table *table)
{
	free(table->memory);
}

static uint32_t *tag_at(const struct table *table, uint32_t place)
{
	return &table->sets[place / TABLE_WAYS].tags[place % TABLE_WAYS];
}

/* A free place is kept until time 0, and so comes first. */
static uint32_t cheapest_place(const struct table *table, uint64_t hash)
{
	uint32_t set = hash_place(hash, table->set_count);
	uint64_t least = UINT64_MAX;

#pragma GCC unroll 8
	for (uint64_t way = 0; way < TABLE_WAYS; way++)
		least = MIN(least, (uint64_t)table->sets[set].keep_until_s[way] * TABLE_WAYS + way);
	return set * TABLE_WAYS + least % TABLE_WAYS;
}

void *table_victim(const struct table *table, uint64_t hash)
{
	uint32_t place = cheapest_place(table, hash);

	return *tag_at(table, place) ? table_at(table, place) : NULL;
}

void table_prefetch_entry(const struct table *table, uint64_t hash, size_t head_bytes)
{
	const char *entry = table_find(table, hash);

	if (!entry)
		entry = table_at(table, cheapest_place(table, hash));
	for (size_t offset = 0; offset <= head_bytes; offset += CACHE_LINE_BYTES)
		prefetch(entry + offset);
}

void *table_add(struct table *table, uint64_t hash, uint32_t keep_until_s)
{
	uint32_t place = cheapest_place(table, hash);

	*tag_at(table, place) = hash_tag(hash);
	table->sets[place / TABLE_WAYS].keep_until_s[place % TABLE_WAYS] = keep_until_s;
	return table_at(table, place);
}

void table_remove(struct table *table, const void *entry)
{
	*tag_at(table, table_place(table, entry)) = 0;
	table_keep(table, entry, 0);
}

void *table_next(const struct table *table, const void *entry)
{
	for (uint32_t place = entry ? table_place(table, entry) + 1 : 0;
	     place < table_capacity(table); place++)
		if (*tag_at(table, place))
			return table_at(table, place);
	return NULL;
}
