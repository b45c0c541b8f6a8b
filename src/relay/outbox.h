/*
 * The notifications that wait for one receiver, in bounded memory. A few go singly. A burst, and
 * whatever could not be delivered, is summed up in a digest, and those come ever more seldom.
 */
#pragma once

#include <jansson.h>

#include "base/bucket.h"

#define OUTBOX_SINGLES 10
#define DIGEST_ITEMS 20 /* of sources, and of exposed targets */

/* All zeroes is empty. */
struct outbox {
	size_t count;
	json_t *singles[OUTBOX_SINGLES];
	struct bucket pace;

	json_t *digest; /* NULL while there is nothing to sum up */
	int64_t digest_due_ns;
	int64_t gap_ns, gap_holds_until_ns;
};

/* Neither changes @event, or keeps a reference to it. */
void outbox_add(struct outbox *outbox, const json_t *event, int64_t now_ns);
void outbox_add_undelivered(struct outbox *outbox, const json_t *event, int64_t now_ns);

/* A new reference to the next that is due; or NULL, and then *@due_ns says when one will be. */
json_t *outbox_take(struct outbox *outbox, int64_t now_ns, int64_t *due_ns);
