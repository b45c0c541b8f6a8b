/* Counts by key, in a table that grows. */
#pragma once

#include "base/addr.h"
#include "base/hash.h"

/* Each entry starts with one. */
struct count_key {
	struct addr address;
	uint32_t detail;
	uint8_t length;
};

/* Start with the first two fields alone. */
struct count_table {
	size_t entry_bytes;
	struct hash_key secret;

	void *entries; /* in the order in which they came */
	size_t count, capacity;
	struct count_slot *slots;
	size_t slot_count;
};

#define COUNTS_FOR_EACH(type, entry, table)              \
	for (__typeof__(type) *entry = (table)->entries; \
	     entry && entry < (__typeof__(type) *)(table)->entries + (table)->count; entry++)

void counts_free(struct count_table *table);

/* The entry for @key, or NULL. It holds until the next is entered. */
void *counts_find(const struct count_table *table, struct count_key key);

/* The same, but a new entry is made, of zeroes. NULL without memory. */
void *counts_enter(struct count_table *table, struct count_key key);
