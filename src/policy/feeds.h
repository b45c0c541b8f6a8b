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

/*
 * Fills an empty @request with the next slice of what makes the table @listed hold the sealed
 * @wanted, and says how many changes are @left after that. Fails with -ENOMEM.
 */
int feeds_next_changes(const struct block_table *listed, const struct prefix_set *wanted,
                       struct block_request *request, size_t *left);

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
