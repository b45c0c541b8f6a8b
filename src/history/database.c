#include "history/database.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#define SCHEMA_VERSION 1
#define BUSY_WAIT_MS 2000

/* A quote within a value has a backslash before it, so no comment can pass for the reason. */
#define IS_MANUAL_BLOCK(row) row ".event = 'block' AND instr(" row ".json, '\"reason\":\"manual\"')"
#define BLOCK_END(row) row ".time + 1000 * json_extract(" row ".json, '$.seconds')"

/* doc/reports.md describes the columns. Those before "json" repeat what a report needs of it. */
static const char schema[] =
	"PRAGMA auto_vacuum = INCREMENTAL;"
	"BEGIN IMMEDIATE;"
	"CREATE TABLE events (id INTEGER PRIMARY KEY, time INTEGER NOT NULL, event TEXT NOT NULL,"
	" source TEXT, address BLOB, length INTEGER, probes INTEGER, tool TEXT, services TEXT,"
	" reached TEXT, json TEXT NOT NULL);"
	"CREATE INDEX events_by_time ON events (time);"
	"CREATE INDEX events_by_address ON events (address) WHERE address IS NOT NULL;"
	"PRAGMA user_version = 1;"
	"COMMIT;";

/*
 * What the history covers, and what the writer needs in order to choose the events that give way. A
 * file of version 1 may lack these tables, and the readers do without them.
 */
/* clang-format off */
static const char bookkeeping[] =
	"BEGIN IMMEDIATE;"
	"CREATE TABLE coverage (begins INTEGER, complete_since INTEGER, is_open INTEGER, clock INTEGER);"
	"INSERT INTO coverage VALUES (0, 0, 0, (SELECT time FROM events ORDER BY id DESC LIMIT 1));"
	"CREATE TABLE runs (since INTEGER, until INTEGER);"
	"CREATE TABLE flood_events (id INTEGER PRIMARY KEY);"
	"CREATE TABLE manual_blocks (id INTEGER PRIMARY KEY, source TEXT UNIQUE, until INTEGER);"
	"REPLACE INTO manual_blocks SELECT id, source, " BLOCK_END("events") " FROM events"
	" WHERE " IS_MANUAL_BLOCK("events") " ORDER BY id;"
	"DELETE FROM manual_blocks WHERE id IN (SELECT manual_blocks.id FROM events"
	" JOIN manual_blocks USING (source) WHERE event = 'unblock' AND events.id > manual_blocks.id);"
	"CREATE TRIGGER on_block AFTER INSERT ON events WHEN " IS_MANUAL_BLOCK("new") " BEGIN"
	" REPLACE INTO manual_blocks VALUES (new.id, new.source, " BLOCK_END("new") "); END;"
	"CREATE TRIGGER on_unblock AFTER INSERT ON events WHEN new.event = 'unblock' BEGIN"
	" DELETE FROM manual_blocks WHERE source = new.source; END;"
	"CREATE TRIGGER on_delete AFTER DELETE ON events BEGIN"
	" DELETE FROM flood_events WHERE id = old.id;"
	" DELETE FROM manual_blocks WHERE id = old.id; END;"
	"COMMIT;";
/* clang-format on */

/* A crash may lose the last events, and cannot damage the file. */
static const char writing_settings[] =
	"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 0;"
	"PRAGMA cache_size = -512; PRAGMA temp_store = MEMORY;";

int database_error(sqlite3 *db, struct error *error)
{
	int code = sqlite3_errcode(db);

	if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
		return error_set(error, -EBADMSG,
		                 "%s is damaged (%s); move it away, and a new one is begun",
		                 sqlite3_db_filename(db, "main"), sqlite3_errmsg(db));
	return error_set(error, -EIO, "%s: %s", sqlite3_db_filename(db, "main"),
	                 sqlite3_errmsg(db));
}

/* Returns SQLite's result of the first step. */
PRINTF_LIKE(3, 0)
static int step_once(sqlite3 *db, int64_t *number, const char *format, va_list args)
{
	sqlite3_stmt *statement;
	char sql[512];

	vsnprintf(sql, sizeof(sql), format, args);
	int result = sqlite3_prepare_v2(db, sql, -1, &statement, NULL);

	if (!result && (result = sqlite3_step(statement)) == SQLITE_ROW)
		*number = sqlite3_column_int64(statement, 0);
	sqlite3_finalize(statement);
	return result;
}

int64_t database_number(sqlite3 *db, const char *format, ...)
{
	int64_t number = -1;
	va_list args;

	va_start(args, format);
	step_once(db, &number, format, args);
	va_end(args);
	return number;
}

int database_change(sqlite3 *db, const char *format, ...)
{
	int64_t unused;
	va_list args;

	va_start(args, format);
	int result = step_once(db, &unused, format, args);

	va_end(args);
	return result == SQLITE_DONE ? sqlite3_changes(db) : -1;
}

bool database_empty_log(sqlite3 *db, int wait_ms)
{
	sqlite3_busy_timeout(db, wait_ms);
	int result = sqlite3_wal_checkpoint_v2(db, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);

	sqlite3_busy_timeout(db, BUSY_WAIT_MS);
	return result == SQLITE_OK;
}

int64_t database_log_bytes(const char *path)
{
	char name[PATH_MAX];
	struct stat log;

	snprintf(name, sizeof(name), "%s-wal", path);
	return stat(name, &log) ? 0 : log.st_size;
}

static int prepare_for_writing(sqlite3 *db, bool is_new, struct error *error)
{
	if ((is_new && sqlite3_exec(db, schema, NULL, NULL, NULL)) ||
	    sqlite3_exec(db, writing_settings, NULL, NULL, NULL))
		return database_error(db, error);
	/* A log that a crash has left may hold the room that the rest needs. */
	database_empty_log(db, 0);
	if (!database_number(db, "SELECT count(*) FROM sqlite_master WHERE name = 'coverage'") &&
	    sqlite3_exec(db, bookkeeping, NULL, NULL, NULL))
		return database_error(db, error);
	return 0;
}

static int prepare(sqlite3 *db, const char *path, bool writing, struct error *error)
{
	sqlite3_busy_timeout(db, BUSY_WAIT_MS);
	sqlite3_db_config(db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
	int64_t tables = database_number(db, "SELECT count(*) FROM sqlite_master");
	int64_t version = tables < 0 ? -1 : database_number(db, "PRAGMA user_version");

	if (version < 0)
		return database_error(db, error);
	if (!tables && !writing)
		return error_set(error, -ENOENT, "%s holds no history yet", path);
	if (tables && version != SCHEMA_VERSION)
		return error_set(error, -EBADMSG,
		                 "%s has the unknown version %" PRId64
		                 "; move it away, and a new one is begun",
		                 path, version);
	return writing ? prepare_for_writing(db, !tables, error) : 0;
}

/*
 * Readers of a write-ahead log share an index file, which cannot be made on a full or read-only
 * disk. No daemon has the history open then, so it is read without locks, and the index of a log
 * that a crash has left is kept in memory.
 */
static int open_unshared(sqlite3 **db, const char *path, struct error *error)
{
	char uri[PATH_MAX + 32];

	snprintf(uri, sizeof(uri), "file:%s?%s", path,
	         database_log_bytes(path) ? "vfs=unix-none" : "immutable=1");
	sqlite3_close(*db);
	if (sqlite3_open_v2(uri, db, SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_READONLY | SQLITE_OPEN_URI,
	                    NULL) ||
	    sqlite3_db_config(*db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL) ||
	    sqlite3_exec(*db, "PRAGMA locking_mode = EXCLUSIVE", NULL, NULL, NULL))
		return database_error(*db, error);
	return prepare(*db, path, false, error);
}

int database_open(sqlite3 **db, const char *path, bool writing, struct error *error)
{
	int flags = SQLITE_OPEN_NOMUTEX |
	            (writing ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY);
	struct stat found;
	int status;

	*db = NULL;
	if (!lstat(path, &found) && !S_ISREG(found.st_mode))
		return error_set(error, -EIO, "%s is not a plain file", path);
	if (sqlite3_open_v2(path, db, flags, NULL)) {
		status = error_system(error,
		                      sqlite3_system_errno(*db) ? -sqlite3_system_errno(*db) : -EIO,
		                      "cannot open %s", path);
	} else {
		status = prepare(*db, path, writing, error);
		if (status == -EIO && !writing && sqlite3_errcode(*db) != SQLITE_BUSY)
			status = open_unshared(db, path, error);
	}
	if (status) {
		sqlite3_close(*db);
		*db = NULL;
	}
	return status;
}

void database_bind_address(sqlite3_stmt *statement, int parameter, struct addr address)
{
	uint64_t halves[] = { htobe64(address.high), htobe64(address.low) };

	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	sqlite3_bind_blob(statement, parameter, halves, sizeof(halves), SQLITE_TRANSIENT);
}

bool database_column_source(sqlite3_stmt *statement, int column, struct prefix *source)
{
	const void *bytes = sqlite3_column_blob(statement, column);
	unsigned length = sqlite3_column_int(statement, column + 1);

	if (sqlite3_column_bytes(statement, column) != sizeof(struct addr) || length > ADDR_BITS)
		return false;
	*source = prefix_of(addr_from_bytes(bytes, sizeof(struct addr)), length);
	return true;
}

const char *database_column_text(sqlite3_stmt *statement, int column)
{
	const char *text = (const char *)sqlite3_column_text(statement, column);

	return text ? text : "";
}
