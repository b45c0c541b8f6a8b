/* Finds past events. */
#pragma once

#include "history/database.h"

struct history_query {
	const struct prefix *source; /* those whose source overlaps it; NULL for all events */
	int64_t since_ms, until_ms;  /* both count; an until_ms of 0 sets no end */
	unsigned events;             /* a bit for each enum event_type; 0 for all */
};

/* @line is the event as "run --json" wrote it. */
typedef void history_fn(void *context, const char *line);

/* Oldest first. No read is open while @each runs, so that may wait as long as it likes. */
int history_each(sqlite3 *db, struct history_query query, history_fn *each, void *context,
                 struct error *error);
