/* Counts by key, in a table that grows. */
#pragma once

#include "base/addr.h"
#include "base/hash.h"

/* Each entry starts with one. */
struct count_key {
	struct addr address;
	uint32_t detail; /* never 0, which marks a free entry */
	uint8_t length;
};

/* Start with the first two fields alone. The owner frees the entries. */
struct count_table {
	size_t entry_bytes;
	struct hash_key secret;
	void *entries;
	size_t count, capacity;
};

#define COUNTS_FOR_EACH(type, entry, table)                                          \
	for (type *entry = (table)->entries;                                         \
	     entry && entry < (type *)(table)->entries + (table)->capacity; entry++) \
		if (entry->key.detail)

/* The entry for @key, or NULL. It holds until the next is entered. */
void *counts_find(const struct count_table *table, struct count_key key);

/* The same, but a new entry is made, of zeroes. NULL without memory. */
void *counts_enter(struct count_table *table, struct count_key key);

void counts_prefetch(const struct count_table *table, struct count_key key);
