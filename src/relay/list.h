/*
 * One list that the relay follows: a feed, or the addresses of a host name. What came from the
 * network is kept in the relay's folder, so that a restart neither asks again nor forgets.
 */
#pragma once

#include "config/config.h"
#include "control/request.h"
#include "relay/transfer.h"

#define FEED_MAX_BYTES (32 << 20)

enum list_kind {
	LIST_FROM_URL,
	LIST_FROM_FILE,
	LIST_FROM_DNS,
};

struct list_source {
	char name[LIST_NAME_BYTES], place[CONFIG_TEXT_BYTES];
	enum list_kind kind;
	bool allows;
};

/* Start with the first two fields alone. */
struct followed_list {
	struct list_source source;
	int folder; /* or -1 */

	struct contents request; /* the last good addresses, as REQUEST_RELAY_LIST has them */
	bool is_new;             /* set when those change */
	struct error faults;     /* of their entries that were left out */
	char etag[ETAG_BYTES];

	struct attempt {
		bool is_made, was_answered;
		int64_t ended_ns, retry_after_ns;
		unsigned failures; /* in a row */
		struct error failure;
	} attempt;
	struct error unsaved;

	struct download download;
};

/* Takes up what was saved of the same source. */
void list_restore(struct followed_list *list);
void list_free(struct followed_list *list);

/* When to make the next attempt, for a list that should be refreshed every @gap_ns. */
int64_t list_due_ns(const struct followed_list *list, int64_t gap_ns);

/* Makes an attempt, or for a URL completes one whose download has ended. This may take long. */
void list_refresh(struct followed_list *list);

/* Empty if there is none. */
struct error list_trouble(const struct followed_list *list);
