#include "history/coverage.h"

#include <inttypes.h>

#include "sys/clock.h"

#define SHORTEST_GAP_MS (2 * COVERAGE_BEAT_NS / MILLISECOND_NS)

/* An event dated long before the first that was written came while the clock was behind. */
static int64_t first_event_ms(sqlite3 *db)
{
	int64_t written_ms = database_number(db, "SELECT time FROM events ORDER BY id LIMIT 1");
	bool is_ahead = written_ms > clock_wall_ns() / MILLISECOND_NS;

	return database_number(db, "SELECT min(time) FROM events WHERE time >= %" PRId64,
	                       is_ahead ? 0 : MAX(written_ms, 0) - SHORTEST_GAP_MS);
}

struct coverage coverage_read(sqlite3 *db)
{
	int64_t first_ms = first_event_ms(db);
	int64_t begins_ms = database_number(db, "SELECT begins FROM coverage");
	int64_t complete_ms = database_number(db, "SELECT complete_since FROM coverage");

	begins_ms = MAX(begins_ms, MAX(first_ms, 0));
	return (struct coverage){ begins_ms, MAX(begins_ms, complete_ms),
		                  database_number(db, "SELECT is_open FROM coverage") > 0 };
}

static int add_gap(struct gaps *gaps, struct gap period, struct gap silence)
{
	struct gap gap = { MAX(silence.since_ms, period.since_ms),
		           MIN(silence.until_ms, period.until_ms) };

	return gap.until_ms - SHORTEST_GAP_MS > gap.since_ms ? array_add(gaps, gap) : 0;
}

/* Version 0.1.0 noted no runs, so the time before the first is no gap. */
int coverage_list_gaps(sqlite3 *db, struct gap period, struct gaps *gaps)
{
	int64_t covered_ms = database_number(db, "SELECT min(since) FROM runs");
	sqlite3_stmt *run;
	int status = 0;

	if (covered_ms <= 0 ||
	    sqlite3_prepare_v2(db, "SELECT since, until FROM runs ORDER BY since", -1, &run, NULL))
		return 0;
	while (!status && sqlite3_step(run) == SQLITE_ROW) {
		status = add_gap(gaps, period,
		                 (struct gap){ covered_ms, sqlite3_column_int64(run, 0) });
		covered_ms = MAX(covered_ms, sqlite3_column_int64(run, 1));
	}
	sqlite3_finalize(run);
	return status ? status : add_gap(gaps, period, (struct gap){ covered_ms, INT64_MAX });
}

bool coverage_note_loss(sqlite3 *db, int64_t time_ms)
{
	return database_change(db,
	                       "UPDATE coverage SET complete_since = %" PRId64
	                       " WHERE complete_since <= %" PRId64,
	                       time_ms + 1, time_ms) >= 0;
}

/* A silence or a jump of the date begins a new run, so a wrong date covers no time but its own. */
bool coverage_note_writer(sqlite3 *db, int64_t now_ms, bool goes_on)
{
	int count = database_change(db,
	                            "UPDATE runs SET until = max(until, %" PRId64 ")"
	                            " WHERE rowid = (SELECT max(rowid) FROM runs)"
	                            " AND %" PRId64 " BETWEEN since AND until + %" PRId64,
	                            now_ms, now_ms, SHORTEST_GAP_MS);

	if (!count)
		count = database_change(db, "INSERT INTO runs VALUES (%" PRId64 ", %" PRId64 ")",
		                        now_ms, now_ms);
	return count > 0 && database_change(db, "UPDATE coverage SET is_open = %d", goes_on) >= 0;
}
