/* What a feed may do to this host, whatever it says. */
#pragma once

#include "base/prefix_set.h"
#include "blocks/request.h"
#include "config/config.h"

/* Removes the entries that are too wide to be meant, and returns how many. Seal @feed afterwards.
 */
size_t feed_leave_out_wide(struct prefix_set *feed, enum feed_action action);

/* Adds what @feed may block to @out: no private, local or multicast address. Fails with -ENOMEM. */
int feed_add_public(const struct prefix_set *feed, struct prefix_set *out);

/* Whether a feed may block all of @prefix. */
bool feed_may_block(struct prefix prefix);

/* What must change for the table of the feeds' blocks to hold a new list. All zeroes is nothing. */
struct feed_changes {
	struct source_queue {
		struct prefix_set sources;
		size_t taken;
	} blocks, lifts;
	size_t slice;
};

/* Replaces @changes, in linear time. @wanted is sealed. Fails with -ENOMEM. */
int feed_changes_find(struct feed_changes *changes, const struct block_table *listed,
                      const struct prefix_set *wanted);
void feed_changes_free(struct feed_changes *changes);

/* Moves the next slice to an empty @request. Fails with -ENOMEM. */
int feed_changes_take(struct feed_changes *changes, const struct block_table *listed,
                      struct block_request *request);

size_t feed_changes_left(const struct feed_changes *changes);

/* The feeds that only name their addresses. All zeroes is none. */
struct labels {
	size_t count;
	struct label {
		char name[CONFIG_NAME_BYTES];
		struct prefix_set prefixes;
	} each[CONFIG_MAX_NAMED];
};

/* Takes a copy of the sealed @prefixes. Fails with -ENOMEM. */
int labels_add(struct labels *labels, const char *name, const struct prefix_set *prefixes);
void labels_free(struct labels *labels);

/* The name of the first that has @source, or NULL. @labels may be NULL. */
const char *labels_find(const struct labels *labels, struct prefix source);
