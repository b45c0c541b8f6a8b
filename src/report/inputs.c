#include "report/inputs.h"

#include <errno.h>
#include <stdio.h>

#include "events/format.h"
#include "history/targets.h"
#include "log/sink.h"

enum column {
	COLUMN_TIME,
	COLUMN_EVENT,
	COLUMN_ADDRESS,
	COLUMN_LENGTH,
	COLUMN_PROBES,
	COLUMN_TOOL,
	COLUMN_SERVICES,
	COLUMN_REACHED,
	COLUMN_JSON,
};

/* EVENT_TYPE_COUNT for a name that this version does not know. */
static enum event_type type_of(const char *name)
{
	enum event_type type = 0;

	while (type < EVENT_TYPE_COUNT && strcmp(name, event_type_name(type)) != 0)
		type++;
	return type;
}

/* Parsing every event would take most of a report's time. A label is a plain word. */
static void find_label(sqlite3_stmt *statement, char label[CONFIG_NAME_BYTES])
{
	static const char key[] = "\"label\":\"";
	const char *found = strstr(database_column_text(statement, COLUMN_JSON), key);

	*label = '\0';
	if (found)
		snprintf(label, CONFIG_NAME_BYTES, "%.*s", (int)strcspn(found + strlen(key), "\""),
		         found + strlen(key));
}

static void add_stored_event(struct figures *figures, sqlite3_stmt *statement)
{
	const char *services = database_column_text(statement, COLUMN_SERVICES);
	const char *reached = database_column_text(statement, COLUMN_REACHED);
	char label[CONFIG_NAME_BYTES];
	struct report_row row = {
		.time_ms = sqlite3_column_int64(statement, COLUMN_TIME),
		.type = type_of(database_column_text(statement, COLUMN_EVENT)),
		.probes = sqlite3_column_int64(statement, COLUMN_PROBES),
		.tool = database_column_text(statement, COLUMN_TOOL),
		.label = label,
	};
	json_t *whole = row.type == EVENT_EXPOSED || row.type == EVENT_CLOAKED
	                        ? json_loads(database_column_text(statement, COLUMN_JSON), 0, NULL)
	                        : NULL;

	database_column_source(statement, COLUMN_ADDRESS, &row.source);
	find_label(statement, label);
	row.process = json_string_value(json_object_get(whole, "process"));
	row.hidden = json_integer_value(json_object_get(whole, "count"));
	row.passed = json_integer_value(json_object_get(whole, "passed"));
	while (row.target_count < VERDICT_SAMPLES &&
	       target_read(&services, &row.targets[row.target_count]))
		row.target_count++;
	figures_add(figures, &row);

	/* What a trusted source reaches exposes nothing, and only its scan's end lists it. */
	if (row.type == EVENT_SCAN_END && figures_is_spared(figures, row.source))
		reached = "";
	row.type = EVENT_REACHED;
	row.target_count = 1;
	while (target_read(&reached, row.targets))
		figures_add(figures, &row);
	json_decref(whole);
}

int report_read_history(sqlite3 *db, struct figures *figures, struct report_scope *scope,
                        struct error *error)
{
	static const char query[] =
		"SELECT time, event, address, length, probes, tool, services, reached, json FROM events"
		" WHERE time BETWEEN ? AND ?";
	sqlite3_stmt *statement;
	int result;

	if (sqlite3_exec(db, "BEGIN", NULL, NULL, NULL) ||
	    sqlite3_prepare_v2(db, query, -1, &statement, NULL))
		return database_error(db, error);
	struct coverage coverage = coverage_read(db);
	int64_t before_ms = 2 * scope->since_ms - scope->until_ms;

	scope->basis = BASIS_HISTORY;
	scope->begins_ms = MIN(coverage.begins_ms, scope->until_ms);
	scope->complete_since_ms = scope->daemon_stopped && coverage.is_open
	                                   ? scope->until_ms
	                                   : MIN(coverage.complete_since_ms, scope->until_ms);
	figures->short_of_memory |=
		coverage_list_gaps(
			db, (struct gap){ MAX(before_ms, scope->begins_ms), scope->until_ms },
			&scope->gaps) != 0;
	snprintf(scope->host, sizeof(scope->host), "%s", sink_host_name().text);
	sqlite3_bind_int64(statement, 1, before_ms);
	sqlite3_bind_int64(statement, 2, scope->until_ms);
	while ((result = sqlite3_step(statement)) == SQLITE_ROW)
		add_stored_event(figures, statement);
	int status = result == SQLITE_DONE ? 0 : database_error(db, error);

	sqlite3_finalize(statement);
	sqlite3_exec(db, "COMMIT", NULL, NULL, NULL);
	return status;
}

static enum event_type type_of_verdict(const struct verdict *verdict)
{
	switch (verdict->type) {
	case VERDICT_SCAN:
		return EVENT_SCAN;
	case VERDICT_END:
		return EVENT_SCAN_END;
	case VERDICT_SUSPECT:
		return EVENT_SUSPECT;
	case VERDICT_ANSWERED:
		return EVENT_REACHED;
	default:
		return EVENT_TYPE_COUNT;
	}
}

struct reading {
	const struct report_files *files;
	struct figures *figures;
};

static bool is_allowed(const struct allow_list *allow, struct prefix source)
{
	for (const struct prefix *each = allow->prefixes; each < allow->prefixes + allow->count;
	     each++)
		if (each->length <= source.length && prefix_overlaps(*each, source))
			return true;
	return false;
}

/* As in the daemon, neither a trusted source nor a scan of the internet exposes anything. */
static void add_verdict(void *context, const struct verdict *verdict)
{
	const struct reading *reading = context;
	struct report_row row = { .time_ms = verdict->last_ns / MILLISECOND_NS,
		                  .type = type_of_verdict(verdict),
		                  .source = verdict->source,
		                  .probes = verdict->probes,
		                  .tool = probe_tool_name(verdict->tool),
		                  .target_count = verdict->sample_count };

	row.label = labels_find(reading->files->labels, verdict->source);
	memcpy(row.targets, verdict->samples, sizeof(row.targets));
	bool is_spared = is_allowed(&reading->files->config->block.allow, verdict->source);

	if (!is_spared || row.type != EVENT_REACHED)
		figures_add(reading->figures, &row);
	if (is_spared) {
		row.type = EVENT_SPARED;
		figures_add(reading->figures, &row);
	} else if (verdict->type == VERDICT_END && !verdict->is_outward) {
		row.type = EVENT_REACHED;
		row.target_count = 1;
		for (size_t i = 0; i < verdict->reached_count; i++) {
			*row.targets = verdict->reached[i];
			figures_add(reading->figures, &row);
		}
	}
}

static void name_files(const struct report_files *files, struct report_scope *scope)
{
	const char *first = strcmp(*files->paths, "-") ? basename(*files->paths) : "standard input";

	if (files->count == 1)
		snprintf(scope->host, sizeof(scope->host), "%.96s", first);
	else
		snprintf(scope->host, sizeof(scope->host), "%.96s and %zu more", first,
		         files->count - 1);
}

int report_read_files(const struct report_files *files, struct figures *figures,
                      struct report_scope *scope, struct error *error)
{
	struct replay_setup setup = { .config = files->config,
		                      .homes = files->homes,
		                      .take_verdict = add_verdict,
		                      .context = &(struct reading){ files, figures } };
	struct replay_summary summary = { 0 };
	int status = replay_files(&setup, files->paths, files->count, &summary, error);

	scope->basis = summary.shows_answers ? BASIS_RECORDING : BASIS_FIREWALL_LOG;
	scope->begins_ms = scope->complete_since_ms = summary.first_ns / MILLISECOND_NS;
	scope->since_ms = MAX(scope->since_ms, scope->begins_ms);
	scope->until_ms = summary.last_ns / MILLISECOND_NS;
	name_files(files, scope);
	/* A page on no packets would give an all-clear. */
	if (!status && !summary.packets)
		return error_set(error, -ENODATA, "there is no packet in %s", scope->host);
	if (!status && summary.malformed == summary.packets)
		return error_set(error, -ENODATA, "every packet in %s is cut short or damaged",
		                 scope->host);
	if (!status && scope->until_ms < scope->since_ms)
		return error_set(error, -ENODATA, "the last packet in %s is of %s, before --since",
		                 scope->host, time_text(summary.last_ns).text);
	return status;
}
