#include "history/retention.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/statvfs.h>

#include "history/coverage.h"
#include "log/sink.h"
#include "sys/clock.h"

#define DAY_MS (DAY_NS / MILLISECOND_NS)
#define EVENT_BYTES 450   /* on average, with the indexes */
#define MOST_DELETED 2000 /* in one transaction */

/* Parts of the budget. The file leaves the rest to the write-ahead log and that log's index. */
#define FILE_PERCENT 80
#define FIXED_BYTES (64 << 10)
#define BATCH_SHARE 64
#define LOG_SHARE 16
#define LARGEST_BATCH_BYTES (256 << 10)
#define LARGEST_LOG_BYTES (4 << 20)
#define SMALLEST_BUDGET_BYTES (256 << 10)

/* Enough to write the state file anew with every table of blocks full. */
#define DISK_RESERVE_BYTES (64 << 20)

#define FLOOD_FACTOR 4
#define BURST_SHARE 32 /* of the file, which may come at once without being a flood */

/*
 * A wrong date looks like a host that has been off for long. The clock gains on the date at this
 * speed, and is set to one that has stood for a week.
 */
#define CLOCK_SPEED 10
#define DATE_BELIEVED_NS (7 * DAY_NS)

#define NOT_MANUAL "id NOT IN (SELECT id FROM manual_blocks)"

int64_t retention_batch_bytes(const struct retention *retention)
{
	return MIN(retention->budget_bytes / BATCH_SHARE, LARGEST_BATCH_BYTES);
}

int64_t retention_log_bytes(const struct retention *retention)
{
	return MIN(retention->budget_bytes / LOG_SHARE, LARGEST_LOG_BYTES);
}

static int64_t file_share(int64_t budget_bytes)
{
	return budget_bytes / 100 * FILE_PERCENT - FIXED_BYTES;
}

/* Each may change a page of an index, and all of those go through the log. */
static int events_at_once(const struct retention *retention)
{
	return (int)MIN(retention->budget_bytes / (32 << 10), MOST_DELETED);
}

static bool execute(sqlite3 *db, const char *sql)
{
	return !sqlite3_exec(db, sql, NULL, NULL, NULL);
}

/*
 * Deletes the first events of @choice, a query for ids, and notes that in the coverage. An event
 * dated ahead is of no period that could be reported. Returns how many went, or -1.
 */
static int delete_events(const struct retention *retention, sqlite3 *db, const char *choice,
                         bool are_oldest)
{
	int most = events_at_once(retention);

	if (!execute(db, "BEGIN IMMEDIATE"))
		return -1;
	int64_t last_ms = database_number(
		db, "SELECT max(time) FROM events WHERE id IN (%s LIMIT %d) AND +time <= %" PRId64,
		choice, most, clock_wall_ns() / MILLISECOND_NS);
	int count = last_ms < 0
	                    ? -1
	                    : database_change(db, "DELETE FROM events WHERE id IN (%s LIMIT %d)",
	                                      choice, most);

	if (count < 0 || (count && !coverage_note_loss(db, last_ms)))
		return -1;
	if (count && are_oldest &&
	    database_change(db, "UPDATE coverage SET begins = max(begins, %" PRId64 ")",
	                    last_ms + 1) < 0)
		return -1;
	return execute(db, "COMMIT") ? count : -1;
}

static int trim(struct retention *retention, sqlite3 *db)
{
	int count = delete_events(retention, db, "SELECT id FROM flood_events ORDER BY id", false);

	if (!count)
		count = delete_events(retention, db,
		                      "SELECT id FROM events WHERE " NOT_MANUAL " ORDER BY id",
		                      true);
	if (!count)
		count = delete_events(retention, db, "SELECT id FROM events ORDER BY id", true);
	retention->trimmed += MAX(count, 0);
	return MIN(count, 1);
}

/* Of the room that it could have, the history leaves the reserve, or half if that is less. */
static void measure_disk(struct retention *retention, int64_t file_bytes)
{
	int64_t log_bytes = database_log_bytes(retention->path);
	struct statvfs disk;

	retention->budget_bytes = retention->max_bytes;
	retention->log_takes_reserve = false;
	if (statvfs(retention->path, &disk) || !disk.f_blocks)
		return;
	int64_t free_bytes = (int64_t)(disk.f_bavail * disk.f_frsize);
	int64_t room_bytes = file_bytes + log_bytes + free_bytes;
	int64_t reserve_bytes = MIN(room_bytes / 2, DISK_RESERVE_BYTES);

	retention->budget_bytes =
		MIN(retention->max_bytes, MAX(room_bytes - reserve_bytes, SMALLEST_BUDGET_BYTES));
	retention->log_takes_reserve =
		free_bytes < reserve_bytes && log_bytes > 4 * retention_log_bytes(retention);
}

int retention_make_room(struct retention *retention, sqlite3 *db)
{
	int64_t page_bytes = database_number(db, "PRAGMA page_size");
	int64_t file_bytes = page_bytes * database_number(db, "PRAGMA page_count");
	int64_t unused_bytes = page_bytes * database_number(db, "PRAGMA freelist_count");

	if (page_bytes <= 0 || file_bytes < 0 || unused_bytes < 0)
		return -1;
	measure_disk(retention, file_bytes);
	retention->span_ms = clock_wall_ns() / MILLISECOND_NS - coverage_read(db).begins_ms;

	/* A disk that others fill stops the file's growth, and does not make it shrink. */
	int64_t most_bytes = file_share(retention->max_bytes);
	int64_t limit_bytes = MIN(most_bytes, MAX(file_share(retention->budget_bytes), file_bytes));
	int64_t batch_bytes = 3 * retention_batch_bytes(retention) + 6 * page_bytes;
	bool could_grow = limit_bytes > file_bytes + 4 * batch_bytes;

	retention->held_by_disk &= limit_bytes < most_bytes && !could_grow;
	if (retention->log_takes_reserve)
		return 0;
	if (file_bytes > most_bytes && !execute(db, "PRAGMA incremental_vacuum"))
		return -1;
	if (file_bytes - unused_bytes + batch_bytes <= limit_bytes)
		return 0;
	retention->held_by_disk = limit_bytes + batch_bytes < most_bytes;
	return trim(retention, db);
}

bool retention_note_event(struct retention *retention, sqlite3 *db, const struct event *event)
{
	int64_t capacity = file_share(retention->budget_bytes) / EVENT_BYTES;
	int64_t span_ms = MAX(MIN(retention->span_ms, retention->keep_ms), DAY_MS);
	int64_t interval_ns = span_ms * MILLISECOND_NS / (FLOOD_FACTOR * capacity);
	bool by_stranger = sink_may_flood(event);

	if ((event->type == EVENT_BLOCK && !by_stranger) ||
	    bucket_take(by_stranger ? &retention->strangers_events : &retention->own_events,
	                clock_steady_ns(), interval_ns, capacity / BURST_SHARE))
		return true;
	return database_change(db, "INSERT INTO flood_events VALUES (last_insert_rowid())") > 0;
}

/* The time by which events age, or -1. */
static int64_t advance_clock(struct retention *retention, sqlite3 *db)
{
	int64_t date_ms = clock_wall_ns() / MILLISECOND_NS, now_ns = clock_steady_ns();
	int64_t clock_ms =
		database_number(db, "SELECT ifnull(clock, %" PRId64 ") FROM coverage", date_ms);

	if (clock_ms < 0)
		return -1;
	if (!retention->looked_ns)
		retention->looked_ns = retention->agreed_ns = now_ns;
	int64_t reach_ms =
		clock_ms + CLOCK_SPEED * (now_ns - retention->looked_ns) / MILLISECOND_NS;

	if ((date_ms >= clock_ms && date_ms <= reach_ms) ||
	    now_ns - retention->agreed_ns > DATE_BELIEVED_NS) {
		clock_ms = date_ms;
		retention->agreed_ns = now_ns;
	} else if (date_ms > reach_ms) {
		clock_ms = reach_ms;
	}
	retention->looked_ns = now_ns;
	retention->date_ahead_ms = date_ms - clock_ms;

	/* A gap that was noted by a wrong date lies in the past all the same. */
	if (database_change(db,
	                    "UPDATE coverage SET clock = %" PRId64 ", begins = min(begins, %" PRId64
	                    "), complete_since = min(complete_since, %" PRId64 ")",
	                    clock_ms, MAX(clock_ms, date_ms), MAX(clock_ms, date_ms)) < 0)
		return -1;
	return MIN(clock_ms, date_ms);
}

int retention_expire(struct retention *retention, sqlite3 *db)
{
	int64_t now_ms = advance_clock(retention, db);
	char old[160];

	if (now_ms < 0 ||
	    database_change(db, "DELETE FROM manual_blocks WHERE until < %" PRId64, now_ms) < 0)
		return -1;
	snprintf(old, sizeof(old),
	         "SELECT id FROM events WHERE time < %" PRId64 " AND " NOT_MANUAL " ORDER BY time",
	         now_ms - retention->keep_ms);
	int count = delete_events(retention, db, old, true);

	if (count < 0 || (count && !execute(db, "PRAGMA incremental_vacuum")))
		return -1;
	return count == events_at_once(retention);
}
