#include "history/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "events/format.h"
#include "history/coverage.h"
#include "history/retention.h"
#include "history/targets.h"
#include "sys/clock.h"

#define RETRY_NS SECOND_NS
#define STALL_NS (5 * SECOND_NS)
#define READER_WAIT_MS 1000
#define PAGE_BYTES 4096

/* The log does not follow a file that is moved or copied, so no event stays in it for longer. */
#define LONGEST_IN_LOG_NS SECOND_NS

struct history_writer {
	const char *path;
	_Atomic uint32_t keep_s, max_size_kib;
	_Atomic uint64_t lost, trimmed;
	_Atomic int64_t last_lost_ms;
	_Atomic int64_t busy_since_ns; /* 0 while it rests */
	pthread_mutex_t lock;
	struct history_state state;

	/* The sink's alone. */
	sqlite3 *db;
	sqlite3_stmt *insertion;
	struct retention retention;
	struct stat file; /* that is open, or that was found damaged */
	bool damaged, failing, log_is_held;
	bool has_written;
	uint64_t lost_on_record;
	int64_t noted_ms; /* when this file was last told that the writer runs */
	int64_t retry_ns, expire_ns;
	int64_t empty_log_ns; /* NEVER_NS while the log is empty */
	size_t batch_events;
	int64_t batch_bytes;
};

struct history_writer *history_writer_new(const char *path)
{
	struct history_writer *writer = calloc(1, sizeof(*writer));

	if (writer) {
		writer->path = writer->retention.path = path;
		pthread_mutex_init(&writer->lock, NULL);
	}
	return writer;
}

void history_writer_configure(struct history_writer *writer, const struct config *config)
{
	writer->keep_s = config->history.keep_s;
	writer->max_size_kib = config->history.max_size_kib;
}

void history_writer_count(struct history_writer *writer, struct counters *totals)
{
	totals->of[COUNTER_history_lost] = writer->lost;
	totals->of[COUNTER_history_trimmed] = writer->trimmed;
}

struct history_state history_writer_state(struct history_writer *writer, int64_t now_ns)
{
	int64_t since_ns = writer->busy_since_ns;

	pthread_mutex_lock(&writer->lock);
	struct history_state state = writer->state;

	pthread_mutex_unlock(&writer->lock);
	state.complete_since_ns =
		MAX(state.complete_since_ns, writer->last_lost_ms * MILLISECOND_NS);
	if (since_ns && now_ns - since_ns > STALL_NS)
		error_set(&state.trouble, 0, "no history is kept: %s: the disk does not answer",
		          writer->path);
	return state;
}

static void lose(struct history_writer *writer, size_t events)
{
	if (events)
		writer->last_lost_ms = clock_wall_ns() / MILLISECOND_NS;
	writer->lost += events;
}

static void miss(void *context)
{
	lose(context, 1);
}

/* After a write that has succeeded. */
static void publish_state(struct history_writer *writer)
{
	const struct retention *retention = &writer->retention;
	struct history_state state = { coverage_read(writer->db).complete_since_ms *
		                       MILLISECOND_NS };
	int64_t days_ahead = retention->date_ahead_ms / (DAY_NS / MILLISECOND_NS);

	if (retention->held_by_disk)
		error_set(
			&state.trouble, 0,
			"the disk is nearly full, so %s cannot grow, and new events push out others",
			writer->path);
	if (days_ahead)
		error_set(&state.remark, 0,
		          "the date is %" PRId64
		          " days %s than expected, so old events are kept for now",
		          imaxabs(days_ahead), days_ahead > 0 ? "later" : "earlier");
	writer->trimmed = retention->trimmed;
	writer->failing = false;
	pthread_mutex_lock(&writer->lock);
	writer->state = state;
	pthread_mutex_unlock(&writer->lock);
}

static void close_file(struct history_writer *writer)
{
	sqlite3_finalize(writer->insertion);
	sqlite3_close(writer->db);
	writer->insertion = NULL;
	writer->db = NULL;
}

/* Nothing more is written to a damaged file, so that it can still be salvaged. */
static void give_up(struct history_writer *writer, int status, const struct error *error)
{
	pthread_mutex_lock(&writer->lock);
	error_set(&writer->state.trouble, 0, "no history is kept: %s", error->text);
	pthread_mutex_unlock(&writer->lock);
	lose(writer, writer->batch_events);
	writer->batch_events = 0;
	writer->failing = true;
	writer->damaged = status == -EBADMSG;
	writer->retry_ns = clock_steady_ns() + RETRY_NS;
	close_file(writer);
}

static void fail(struct history_writer *writer)
{
	struct error error;

	give_up(writer, database_error(writer->db, &error), &error);
}

/* Returns whether all that was written is in the file itself. A reader is waited for only once. */
static bool empty_log(struct history_writer *writer)
{
	writer->log_is_held =
		!database_empty_log(writer->db, writer->log_is_held ? 0 : READER_WAIT_MS);
	writer->empty_log_ns = writer->log_is_held ? clock_steady_ns() + RETRY_NS : NEVER_NS;
	return !writer->log_is_held;
}

/* SQLite calls it after each transaction. */
static int note_log_size(void *context, sqlite3 *db, const char *name, int pages)
{
	struct history_writer *writer = context;

	(void)db;
	(void)name;
	writer->empty_log_ns = MIN(writer->empty_log_ns, clock_steady_ns() + LONGEST_IN_LOG_NS);
	if ((int64_t)pages * PAGE_BYTES >= retention_log_bytes(&writer->retention))
		empty_log(writer);
	return SQLITE_OK;
}

static bool is_same_file(const struct history_writer *writer)
{
	struct stat named;

	return !stat(writer->path, &named) && named.st_dev == writer->file.st_dev &&
	       named.st_ino == writer->file.st_ino && named.st_size;
}

/*
 * The file may have been moved away, or a folder mounted over it. It is left once it has all of its
 * log, which a reader may put off.
 */
static bool open_file(struct history_writer *writer)
{
	static const char insertion[] =
		"INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
	struct error error;

	if ((writer->db || writer->damaged) && is_same_file(writer))
		return !writer->damaged;
	if (writer->db && !empty_log(writer) && sqlite3_errcode(writer->db) == SQLITE_BUSY)
		return true;
	close_file(writer);
	if (!writer->damaged && clock_steady_ns() < writer->retry_ns)
		return false;
	int status = database_open(&writer->db, writer->path, true, &error);

	stat(writer->path, &writer->file);
	writer->damaged = false;
	writer->empty_log_ns = writer->expire_ns = writer->noted_ms = 0;
	if (status)
		give_up(writer, status, &error);
	else if (sqlite3_prepare_v2(writer->db, insertion, -1, &writer->insertion, NULL))
		fail(writer);
	else
		sqlite3_wal_hook(writer->db, note_log_size, writer);
	return writer->db;
}

/* Returns whether the file is open, and has room for a transaction. */
static bool make_room(struct history_writer *writer)
{
	struct retention *retention = &writer->retention;
	struct error error;
	int more = 1;

	if (!open_file(writer))
		return false;
	retention->max_bytes = (int64_t)writer->max_size_kib << 10;
	retention->keep_ms = writer->keep_s * INT64_C(1000);
	while (more > 0) {
		writer->busy_since_ns = clock_steady_ns();
		more = retention_make_room(retention, writer->db);
	}
	if (more < 0) {
		fail(writer);
	} else if (retention->log_takes_reserve && !empty_log(writer)) {
		error_set(
			&error, 0,
			"%s: the disk is too full for the write-ahead log, which a reader may be holding",
			writer->path);
		give_up(writer, -ENOSPC, &error);
	}
	return writer->db;
}

static bool note_coverage(struct history_writer *writer, bool goes_on)
{
	int64_t now_ms = clock_wall_ns() / MILLISECOND_NS;

	/* The writer before this one has crashed, or could not write in the end. */
	if (!writer->has_written && coverage_read(writer->db).is_open &&
	    !coverage_note_loss(writer->db, now_ms))
		return false;
	if (writer->lost > writer->lost_on_record &&
	    !coverage_note_loss(writer->db, writer->last_lost_ms))
		return false;
	if (goes_on && imaxabs(now_ms - writer->noted_ms) < MINUTE_NS / MILLISECOND_NS)
		return true;
	writer->noted_ms = now_ms;
	return coverage_note_writer(writer->db, now_ms, goes_on);
}

static void commit(struct history_writer *writer)
{
	uint64_t lost = writer->lost;

	if (!note_coverage(writer, true) || sqlite3_exec(writer->db, "COMMIT", NULL, NULL, NULL)) {
		fail(writer);
		return;
	}
	writer->has_written = true;
	writer->lost_on_record = lost;
	writer->batch_events = 0;
	publish_state(writer);
}

static bool begin(struct history_writer *writer)
{
	writer->batch_bytes = 0;
	if (make_room(writer) && sqlite3_exec(writer->db, "BEGIN IMMEDIATE", NULL, NULL, NULL))
		fail(writer);
	return writer->db;
}

/* The targets with spaces between, or without their addresses: "23/tcp icmp". */
static char *join_targets(const json_t *targets, bool with_addresses)
{
	sqlite3_str *joined = sqlite3_str_new(NULL);

	for (size_t i = 0; i < json_array_size(targets); i++) {
		const char *text = json_string_value(json_array_get(targets, i));

		if (text)
			sqlite3_str_appendf(joined, "%s%s", i ? " " : "",
			                    with_addresses ? text : target_service_part(text));
	}
	return sqlite3_str_finish(joined);
}

static void bind_text(sqlite3_stmt *statement, int parameter, const json_t *object, const char *key)
{
	sqlite3_bind_text(statement, parameter, json_string_value(json_object_get(object, key)), -1,
	                  NULL);
}

static bool insert(sqlite3_stmt *statement, const struct event *event, const json_t *object,
                   const char *line, int64_t wall_ns)
{
	const char *name = json_string_value(json_object_get(object, "source"));
	const json_t *probes = json_object_get(object, "probes");
	struct prefix source;
	struct error ignored;

	sqlite3_bind_int64(statement, 1, wall_ns / MILLISECOND_NS);
	bind_text(statement, 2, object, "event");
	bind_text(statement, 3, object, "source");
	if (name && !prefix_parse(name, &source, &ignored)) {
		database_bind_address(statement, 4, source.addr);
		sqlite3_bind_int(statement, 5, source.length);
	}
	if (probes)
		sqlite3_bind_int64(statement, 6, json_integer_value(probes));
	bind_text(statement, 7, object, "tool");
	sqlite3_bind_text(statement, 8, join_targets(json_object_get(object, "targets"), false), -1,
	                  sqlite3_free);
	/* What a scan of the internet has found is no service of this site. */
	if (event->type == EVENT_SCAN_END && !event->scan.is_outward)
		sqlite3_bind_text(statement, 9,
		                  join_targets(json_object_get(object, "reached"), true), -1,
		                  sqlite3_free);
	if (json_object_get(object, "target"))
		bind_text(statement, 9, object, "target");
	sqlite3_bind_text(statement, 10, line, -1, NULL);
	bool done = sqlite3_step(statement) == SQLITE_DONE;

	sqlite3_reset(statement);
	sqlite3_clear_bindings(statement);
	return done;
}

static void write_event(void *context, const struct event *event, int64_t wall_ns)
{
	struct history_writer *writer = context;

	writer->busy_since_ns = clock_steady_ns();
	if (!writer->batch_events && !begin(writer)) {
		lose(writer, 1);
		return;
	}
	json_t *object = event_object(event);
	char *line = event_json(object, wall_ns, sink_host_name().text);

	writer->batch_events++;
	if (!line)
		lose(writer, 1);
	else if (!insert(writer->insertion, event, object, line, wall_ns) ||
	         !retention_note_event(&writer->retention, writer->db, event))
		fail(writer);
	else if ((writer->batch_bytes += (int64_t)strlen(line)) >
	         retention_batch_bytes(&writer->retention))
		commit(writer);
	free(line);
	json_decref(object);
}

/* It always writes, and so ends a trouble without waiting for the next event. */
static void expire(struct history_writer *writer)
{
	int more = make_room(writer) ? retention_expire(&writer->retention, writer->db) : 0;
	int64_t gap_ns = MIN(MAX(writer->keep_s * SECOND_NS / 100, SECOND_NS), COVERAGE_BEAT_NS);

	/* So that status soon tells that the date is right again. */
	if (writer->retention.date_ahead_ms)
		gap_ns = MIN(gap_ns, MINUTE_NS);
	writer->expire_ns = clock_steady_ns() + (more ? 0 : gap_ns);
	if (more < 0)
		fail(writer);
	else if (writer->db && begin(writer))
		commit(writer);
}

static int64_t rest(void *context)
{
	struct history_writer *writer = context;
	int64_t now_ns = clock_steady_ns();

	writer->busy_since_ns = now_ns;
	if (writer->batch_events)
		commit(writer);
	if (writer->db ? now_ns >= writer->expire_ns ||
	                         writer->retention.keep_ms != writer->keep_s * INT64_C(1000)
	               : writer->failing)
		expire(writer);
	if (writer->db && now_ns >= writer->empty_log_ns)
		empty_log(writer);
	writer->busy_since_ns = 0;
	if (writer->db)
		return MIN(writer->expire_ns, writer->empty_log_ns);
	return writer->failing ? now_ns + 2 * RETRY_NS : NEVER_NS;
}

static void end(void *context)
{
	struct history_writer *writer = context;

	if (writer->db) {
		note_coverage(writer, false);
		/* SQLite would not do so for a file that has been moved. */
		empty_log(writer);
	}
	close_file(writer);
	free(writer);
}

const struct sink_calls history_writer_calls = {
	.write = write_event, .rest = rest, .end = end, .miss = miss, .takes_details = true
};
