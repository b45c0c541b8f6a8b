/*
 * What the history can speak for. An event may be missing because it was lost or deleted, or
 * because no daemon was writing at its time. A call that returns false has left the cause in the
 * database's error.
 */
#pragma once

#include "base/array.h"
#include "base/units.h"
#include "history/database.h"

/* The writer must note at least this often that it runs. Twice as long a silence is a gap. */
#define COVERAGE_BEAT_NS (5 * MINUTE_NS)

struct coverage {
	int64_t begins_ms;         /* before it there are manual blocks and wrong dates at most */
	int64_t complete_since_ms; /* no later event has been lost or deleted */
	bool is_open;              /* a writer runs, or has ended without writing all that it had */
};

struct gap {
	int64_t since_ms, until_ms;
};

struct gaps ARRAY_OF(struct gap);

struct coverage coverage_read(sqlite3 *db);

/* Adds the parts of @period in which no writer ran, oldest first. Fails with -ENOMEM. */
int coverage_list_gaps(sqlite3 *db, struct gap period, struct gaps *gaps);

/* An event of that time is missing. */
bool coverage_note_loss(sqlite3 *db, int64_t time_ms);

/* A writer has run until now. Unless it @goes_on, it has noted all that it has lost. */
bool coverage_note_writer(sqlite3 *db, int64_t now_ms, bool goes_on);
