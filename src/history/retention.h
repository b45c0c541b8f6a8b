/*
 * Which events give way, and when.
 *
 * For room: first those that came as a flood, then the oldest, and last the records of manual
 * blocks in force. Events are a flood when they come four times faster than the rate at which the
 * file would last as long as it has. The history also leaves room on the disk for the blocks.
 *
 * For age: those older than "keep", by a clock that follows a jump of the date only slowly.
 *
 * A call that returns false has left the cause in the database's error.
 */
#pragma once

#include "base/bucket.h"
#include "events/event.h"
#include "history/database.h"

/* The caller keeps the first three up to date. The rest starts as zeroes. */
struct retention {
	const char *path;
	int64_t max_bytes, keep_ms;

	/* Set by retention_make_room(). */
	int64_t budget_bytes; /* for all of the history's files: max_bytes, or what the disk allows
	                       */
	bool held_by_disk;    /* events have had to go because the disk allows less */
	bool log_takes_reserve;
	int64_t span_ms;
	uint64_t trimmed; /* events that went for room */

	struct bucket strangers_events, own_events;

	/* Set by retention_expire(). */
	int64_t date_ahead_ms;        /* of the clock by which events age */
	int64_t looked_ns, agreed_ns; /* when the two were last compared, and last the same */
};

/* How many bytes of JSON one transaction may add, and how long the write-ahead log may get. */
int64_t retention_batch_bytes(const struct retention *retention);
int64_t retention_log_bytes(const struct retention *retention);

/* Deletes until one more transaction fits, or for one turn. Returns 1 if more must go, or -1. */
int retention_make_room(struct retention *retention, sqlite3 *db);

/* Right after @event has been inserted. */
bool retention_note_event(struct retention *retention, sqlite3 *db, const struct event *event);

/* Deletes old events, for one turn. Returns 1 if more may have to go, or -1. */
int retention_expire(struct retention *retention, sqlite3 *db);
