#include "report/counts.h"

#include "base/array.h"

#define FIRST_SLOT_COUNT 256

/* The slots are small enough to stay in the cache, and most searches need no more than them. */
struct count_slot {
	uint32_t hash;
	uint32_t number; /* of the entry, from 1; 0 in a free slot */
};

void counts_free(struct count_table *table)
{
	free(table->entries);
	free(table->slots);
}

static struct count_key *entry_of(const struct count_table *table, const struct count_slot *slot)
{
	return (void *)((char *)table->entries + (slot->number - 1) * table->entry_bytes);
}

static uint32_t hash_of(const struct count_table *table, struct count_key key)
{
	return hash_words(&table->secret, key.address.high, key.address.low,
	                  (uint64_t)key.detail << 8 | key.length);
}

static bool keys_equal(const struct count_key *a, const struct count_key *b)
{
	return a->detail == b->detail && a->length == b->length &&
	       addr_equal(a->address, b->address);
}

/* The slot that has @key, or the free one that would. Without a key, the free one. */
static struct count_slot *slot_for(const struct count_table *table, uint32_t hash,
                                   const struct count_key *key)
{
	for (size_t place = hash;; place++) {
		struct count_slot *slot = &table->slots[place & (table->slot_count - 1)];

		if (!slot->number ||
		    (key && slot->hash == hash && keys_equal(entry_of(table, slot), key)))
			return slot;
	}
}

static bool add_slots(struct count_table *table)
{
	struct count_table grown = *table;

	grown.slot_count = MAX(2 * table->slot_count, FIRST_SLOT_COUNT);
	grown.slots = calloc(grown.slot_count, sizeof(*grown.slots));
	if (!grown.slots)
		return false;
	for (size_t i = 0; i < table->slot_count; i++)
		if (table->slots[i].number)
			*slot_for(&grown, table->slots[i].hash, NULL) = table->slots[i];
	free(table->slots);
	table->slots = grown.slots;
	table->slot_count = grown.slot_count;
	return true;
}

void *counts_find(const struct count_table *table, struct count_key key)
{
	const struct count_slot *slot =
		table->count ? slot_for(table, hash_of(table, key), &key) : NULL;

	return slot && slot->number ? entry_of(table, slot) : NULL;
}

void *counts_enter(struct count_table *table, struct count_key key)
{
	if (4 * table->count >= 3 * table->slot_count && !add_slots(table))
		return NULL;
	uint32_t hash = hash_of(table, key);
	struct count_slot *slot = slot_for(table, hash, &key);

	if (slot->number)
		return entry_of(table, slot);
	if (table->count == UINT32_MAX ||
	    array_make_room(&table->entries, table->count, &table->capacity, table->entry_bytes))
		return NULL;
	*slot = (struct count_slot){ hash, ++table->count };
	struct count_key *entry = memset(entry_of(table, slot), 0, table->entry_bytes);

	*entry = key;
	return entry;
}
