/* Keeps the kernel's sets known4 and known6 in step with the table of known clients. */
#pragma once

#include "base/bucket.h"
#include "firewall/sets.h"
#include "known/table.h"

/* Start with the table alone. The owner frees @unsent. */
struct known_sets {
	const struct known_table *table;
	struct sets *sets; /* NULL while there are none */

	struct ARRAY_OF(struct known_client) unsent;
	size_t can_wait; /* of those: how many are not urgent */
	struct bucket pace;
	bool is_sending;
	struct error trouble; /* why the sets are behind; or empty */
};

/* @client has changed. A back end's copy takes no transaction, and is changed at once. */
void known_sets_queue(void *context, const struct known_client *client);

/* Begins to make the sets hold the table, whatever they held. */
void known_sets_refill(struct known_sets *known);

/* Sends a slice if that is due. Returns whether another is. */
bool known_sets_advance(struct known_sets *known, int64_t now_ns);

/* Sends at once what is queued between the first call and the last, and the sources' clients. */
void known_sets_begin_urgent(struct known_sets *known);
void known_sets_add_urgent(struct known_sets *known, struct prefix source);
void known_sets_send_urgent(struct known_sets *known);
