/* The history's SQLite file: its place, its schema and its version. */
#pragma once

#include <sqlite3.h>

#include "base/addr.h"

#define HISTORY_PATH STATE_DIR "/history.db"

/*
 * With @writing, a file that is missing or empty gets the schema. Fails with -ENOENT, -EBADMSG for
 * a damaged file or one of another version, or -EIO. *@db is NULL then.
 */
int database_open(sqlite3 **db, const char *path, bool writing, struct error *error);

/* Words the last failure on @db, and returns -EBADMSG if the file is damaged, else -EIO. */
int database_error(sqlite3 *db, struct error *error);

/* Each runs one statement, and gives -1 if that fails. */
int64_t database_number(sqlite3 *db, const char *format, ...) PRINTF_LIKE(2, 3); /* the first */
int database_change(sqlite3 *db, const char *format, ...) PRINTF_LIKE(2, 3);     /* how many rows */

/* Moves the write-ahead log into the file, as far as readers allow within @wait_ms. */
bool database_empty_log(sqlite3 *db, int wait_ms);
int64_t database_log_bytes(const char *path);

/* An address is stored as 16 bytes, IPv4 mapped, so that a prefix is a range. */
void database_bind_address(sqlite3_stmt *statement, int parameter, struct addr address);

/* From the columns "address" and "length", which must be @column and the next. False without one.
 */
bool database_column_source(sqlite3_stmt *statement, int column, struct prefix *source);

/* "" for NULL. */
const char *database_column_text(sqlite3_stmt *statement, int column);
