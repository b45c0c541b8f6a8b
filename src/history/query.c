#include "history/query.h"

#include "base/array.h"
#include "base/event_type.h"

#define FIRST_WIDER_PARAMETER 5
#define EVENTS_AT_ONCE 512

struct ids ARRAY_OF(int64_t);

/* A wider source that covers the prefix starts at one of a few addresses. */
static int prepare_for_source(sqlite3 *db, struct prefix source, sqlite3_stmt **statement)
{
	unsigned widest = addr_is_v4(source.addr) ? ADDR_V4_OFFSET_BITS : 0;
	sqlite3_str *text = sqlite3_str_new(db);

	sqlite3_str_appendall(text,
	                      "SELECT id FROM events WHERE +time BETWEEN ?1 AND ?2 AND id IN ("
	                      "SELECT id FROM events WHERE address BETWEEN ?3 AND ?4 UNION ALL "
	                      "SELECT id FROM events WHERE address IN (?3");
	for (unsigned length = widest; length < source.length; length++)
		sqlite3_str_appendf(text, ", ?%u", FIRST_WIDER_PARAMETER + length);
	sqlite3_str_appendall(text, ")) ORDER BY id");
	char *sql = sqlite3_str_finish(text);
	int result = sqlite3_prepare_v2(db, sql, -1, statement, NULL);

	sqlite3_free(sql);
	if (result)
		return result;
	database_bind_address(*statement, 3, source.addr);
	database_bind_address(*statement, 4, prefix_last(source));
	for (unsigned length = widest; length < source.length; length++)
		database_bind_address(*statement, (int)(FIRST_WIDER_PARAMETER + length),
		                      prefix_of(source.addr, length).addr);
	return SQLITE_OK;
}

static int find_ids(sqlite3 *db, const struct history_query *query, struct ids *ids,
                    struct error *error)
{
	static const char by_time[] =
		"SELECT id FROM events WHERE time BETWEEN ?1 AND ?2 ORDER BY time, id";
	sqlite3_stmt *statement;
	int status = 0, result = query->source
	                                 ? prepare_for_source(db, *query->source, &statement)
	                                 : sqlite3_prepare_v2(db, by_time, -1, &statement, NULL);

	if (result)
		return database_error(db, error);
	sqlite3_bind_int64(statement, 1, query->since_ms);
	sqlite3_bind_int64(statement, 2, query->until_ms ? query->until_ms : INT64_MAX);
	while (!status && (result = sqlite3_step(statement)) == SQLITE_ROW)
		status = array_add(ids, sqlite3_column_int64(statement, 0));
	if (status)
		error_system(error, status, "cannot read the history");
	else if (result != SQLITE_DONE)
		status = database_error(db, error);
	sqlite3_finalize(statement);
	return status;
}

static bool is_wanted(const struct history_query *query, sqlite3_stmt *row)
{
	bool is_of_type = !query->events;
	struct prefix source;

	for (int type = 0; type < EVENT_TYPE_COUNT && !is_of_type; type++)
		is_of_type = query->events >> type & 1 &&
		             !strcmp(event_type_name(type), database_column_text(row, 1));
	return is_of_type && (!query->source || (database_column_source(row, 2, &source) &&
	                                         prefix_overlaps(source, *query->source)));
}

/* Appends the wanted events to @lines, each with a NUL. One that has gone since is left out. */
static int read_lines(sqlite3_stmt *row, const struct history_query *query, const int64_t *ids,
                      size_t count, sqlite3_str *lines, struct error *error)
{
	sqlite3 *db = sqlite3_db_handle(row);
	int status = sqlite3_exec(db, "BEGIN", NULL, NULL, NULL) ? database_error(db, error) : 0;

	for (size_t i = 0; i < count && !status; i++) {
		sqlite3_bind_int64(row, 1, ids[i]);
		int result = sqlite3_step(row);

		if (result == SQLITE_ROW && is_wanted(query, row)) {
			sqlite3_str_appendall(lines, database_column_text(row, 0));
			sqlite3_str_appendchar(lines, 1, '\0');
		} else if (result != SQLITE_ROW && result != SQLITE_DONE) {
			status = database_error(db, error);
		}
		sqlite3_reset(row);
	}
	sqlite3_exec(db, "COMMIT", NULL, NULL, NULL);
	if (!status && sqlite3_str_errcode(lines))
		return error_system(error, -ENOMEM, "cannot read the history");
	return status;
}

int history_each(sqlite3 *db, struct history_query query, history_fn *each, void *context,
                 struct error *error)
{
	static const char by_id[] = "SELECT json, event, address, length FROM events WHERE id = ?";
	sqlite3_str *lines = sqlite3_str_new(db);
	sqlite3_stmt *row = NULL;
	struct ids ids = { 0 };
	int status = find_ids(db, &query, &ids, error);

	if (!status && sqlite3_prepare_v2(db, by_id, -1, &row, NULL))
		status = database_error(db, error);
	for (size_t first = 0; first < ids.count && !status; first += EVENTS_AT_ONCE) {
		status = read_lines(row, &query, ids.items + first,
		                    MIN(ids.count - first, EVENTS_AT_ONCE), lines, error);
		const char *text = sqlite3_str_value(lines);

		for (size_t at = 0; at < (size_t)sqlite3_str_length(lines);
		     at += strlen(text + at) + 1)
			each(context, text + at);
		sqlite3_str_reset(lines);
	}
	sqlite3_free(sqlite3_str_finish(lines));
	sqlite3_finalize(row);
	array_free(&ids);
	return status;
}
