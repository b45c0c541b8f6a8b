#include "history/report.h"

#include <errno.h>
#include <stdlib.h>

#include "events/format.h"
#include "history/counts.h"
#include "log/sink.h"

#define MOST_LISTED 10
#define MOST_STEPS 60

enum period {
	NOW,
	BEFORE,
	PERIODS
};

enum figure {
	SCANS,
	SUSPECTS,
	BLOCKS,
	SOURCES,
	FIGURES
};

/* The counts of a source's entry. */
enum {
	OF_SCANS,
	OF_SUSPECTS,
	OF_PROBES_SEEN,
	OF_PROBES_SUMMED,
	OF_PERIODS,
	OF_TOOL
};

/* What is counted by distinct sources. Each thing is known by its name's place in a list. */
enum topic {
	SERVICES,
	TOOLS,
	REACHED,
	TOPICS
};

enum column {
	TIME,
	EVENT,
	ADDRESS,
	LENGTH,
	PROBES,
	TOOL,
	SERVICE_LIST,
	REACHED_LIST
};

struct gathering {
	int64_t since_ms, first_step_ms, step_ms;
	uint64_t figures[PERIODS][FIGURES];
	uint64_t steps[MOST_STEPS + 2][SOURCES];
	struct count_table sources;
	struct count_table pairs; /* of a source and a thing: the periods in which it was counted */
	struct count_table things[TOPICS]; /* sources in each period */
	json_t *numbers, *names;           /* of the things, from 1 */
	bool short_of_memory;
};

static struct count_entry *enter(struct gathering *gathering, struct count_table *table,
                                 struct count_key key)
{
	static struct count_entry spare;
	struct count_entry *entry = counts_enter(table, key);

	gathering->short_of_memory |= !entry;
	return entry ? entry : &spare;
}

static uint64_t number_of(struct gathering *gathering, const char *name, size_t length)
{
	json_t *number = json_object_getn(gathering->numbers, name, length);

	if (number)
		return json_integer_value(number);
	json_int_t next = (json_int_t)json_array_size(gathering->names) + 1;

	gathering->short_of_memory |=
		json_array_append_new(gathering->names, json_stringn_nocheck(name, length)) ||
		json_object_setn_new_nocheck(gathering->numbers, name, length, json_integer(next));
	return next;
}

static struct count_key key_of(struct prefix source, uint64_t number)
{
	return (struct count_key){ source.addr, number << 8 | source.length };
}

static void count_thing(struct gathering *gathering, enum topic topic, uint64_t number,
                        struct prefix source, enum period period)
{
	if (!enter(gathering, &gathering->pairs, key_of(source, number))->counts[period]++)
		enter(gathering, &gathering->things[topic], (struct count_key){ .detail = number })
			->counts[period]++;
}

/* @names has spaces between them. */
static void count_things(struct gathering *gathering, enum topic topic, const char *names,
                         struct prefix source, enum period period)
{
	for (size_t length; (length = strcspn(names += strspn(names, " "), " ")); names += length)
		count_thing(gathering, topic, number_of(gathering, names, length), source, period);
}

static void add_probes(uint32_t *sum, int64_t probes)
{
	*sum = MIN(*sum + (uint64_t)MAX(probes, 0), UINT32_MAX);
}

static void take_prober(struct gathering *gathering, const struct report_row *row,
                        enum figure figure, enum period period)
{
	struct prefix source = row->source;
	uint64_t tool = *row->tool ? number_of(gathering, row->tool, strlen(row->tool)) : 0;

	/* The tables outgrow the cache, and so the three misses overlap. */
	counts_prefetch(&gathering->sources, key_of(source, 1));
	counts_prefetch(&gathering->pairs, key_of(source, tool));
	count_things(gathering, figure == FIGURES ? REACHED : SERVICES,
	             figure == FIGURES ? row->reached : row->services, source, period);
	if (tool)
		count_thing(gathering, TOOLS, tool, source, period);
	uint32_t *counts = enter(gathering, &gathering->sources, key_of(source, 1))->counts;

	gathering->figures[period][SOURCES] += !(counts[OF_PERIODS] >> period & 1);
	counts[OF_PERIODS] |= 1U << period;
	if (period != NOW)
		return;
	counts[OF_SCANS] += figure == SCANS;
	counts[OF_SUSPECTS] += figure == SUSPECTS;
	add_probes(&counts[figure == SCANS ? OF_PROBES_SEEN : OF_PROBES_SUMMED], row->probes);
	counts[OF_TOOL] = tool ? tool : counts[OF_TOOL];
}

/* The end of a scan is no figure of its own. */
static void take_row(struct gathering *gathering, const struct report_row *row)
{
	const char *event = row->event;
	enum figure figure = !strcmp(event, "suspect") ? SUSPECTS
	                     : !strcmp(event, "scan")  ? SCANS
	                     : !strcmp(event, "block") ? BLOCKS
	                                               : FIGURES;
	int64_t time_ms = row->time_ms;
	enum period period = time_ms >= gathering->since_ms ? NOW : BEFORE;

	if (figure == FIGURES && strcmp(event, "scan_end") != 0)
		return;
	if (figure != FIGURES)
		gathering->figures[period][figure]++;
	if (figure != FIGURES && period == NOW)
		gathering->steps[MIN((time_ms - gathering->first_step_ms) / gathering->step_ms,
		                     MOST_STEPS)][figure]++;
	if (figure != BLOCKS && row->source.length)
		take_prober(gathering, row, figure, period);
}

static int gather(const struct report_input *input, struct gathering *gathering, int64_t until_ms,
                  struct error *error)
{
	int64_t from_ms =
		gathering->since_ms - (input->has_before ? until_ms - gathering->since_ms : 0);
	struct report_row row;
	int status;

	while ((status = input->next(input->context, &row, error)) > 0)
		if (row.time_ms >= from_ms)
			take_row(gathering, &row);
	return status;
}

static json_t *time_string(int64_t time_ms)
{
	return json_string(time_text(time_ms * MILLISECOND_NS).text);
}

static json_t *name_of(const struct gathering *gathering, uint64_t number)
{
	const char *name = json_string_value(json_array_get(gathering->names, number - 1));

	return name ? event_string(name) : json_null();
}

/* A scan that has not ended has only the probes that it was reported with. */
static uint64_t probes_of(const struct count_entry *source)
{
	const uint32_t *counts = source->counts;

	return MAX(MAX(counts[OF_PROBES_SEEN], counts[OF_PROBES_SUMMED]), counts[OF_SUSPECTS]);
}

static json_t *list_sources(struct gathering *gathering, struct owners *owners)
{
	size_t count = counts_rank(&gathering->sources, MOST_LISTED, probes_of);
	json_t *list = json_array();

	for (const struct count_entry *entry = gathering->sources.entries; count--; entry++)
		json_array_append_new(
			list, json_pack("{ss sI sI sI so so sb}", //
		                        "source",
		                        prefix_text(prefix_of(entry->key.address,
		                                              (uint8_t)entry->key.detail))
		                                .text,                                      //
		                        "probes", (json_int_t)probes_of(entry),             //
		                        "scans", (json_int_t)entry->counts[OF_SCANS],       //
		                        "suspects", (json_int_t)entry->counts[OF_SUSPECTS], //
		                        "tool", name_of(gathering, entry->counts[OF_TOOL]), //
		                        "owner", owners_find(owners, entry->key.address),   //
		                        "seen_before", entry->counts[OF_PERIODS] >> BEFORE & 1));
	return list;
}

static uint64_t sources_of(const struct count_entry *thing)
{
	return thing->counts[NOW];
}

static json_t *list_things(struct gathering *gathering, enum topic topic, const char *key)
{
	size_t count = counts_rank(&gathering->things[topic], MOST_LISTED, sources_of);
	json_t *list = json_array();

	for (const struct count_entry *entry = gathering->things[topic].entries; count--; entry++)
		json_array_append_new(list, json_pack("{so sI sI}", key,
		                                      name_of(gathering, entry->key.detail),     //
		                                      "sources", (json_int_t)entry->counts[NOW], //
		                                      "before", (json_int_t)entry->counts[BEFORE]));
	return list;
}

static json_t *figures_of(const uint64_t *figures)
{
	return json_pack("{sI sI sI}", "scans", (json_int_t)figures[SCANS], "suspects",
	                 (json_int_t)figures[SUSPECTS], "blocks", (json_int_t)figures[BLOCKS]);
}

static json_t *totals_of(const uint64_t *figures)
{
	json_t *totals = figures_of(figures);

	json_object_set_new(totals, "sources", json_integer((json_int_t)figures[SOURCES]));
	return totals;
}

static json_t *list_steps(const struct gathering *gathering, int64_t until_ms)
{
	json_t *list = json_array();

	for (int64_t step = 0, time_ms = gathering->first_step_ms;
	     time_ms <= until_ms && step <= MOST_STEPS; step++, time_ms += gathering->step_ms) {
		json_t *figures = figures_of(gathering->steps[step]);

		json_object_set_new(figures, "time", time_string(time_ms));
		json_array_append_new(list, figures);
	}
	return list;
}

static int64_t step_for(int64_t period_ms)
{
	static const int64_t steps_s[] = { 1, 60, 600, 3600, 21600, 86400 };
	int64_t step_ms = 0;

	for (size_t i = 0; step_ms * MOST_STEPS < period_ms || !step_ms; i++)
		step_ms = i < ARRAY_SIZE(steps_s) ? 1000 * steps_s[i] : 7 * step_ms;
	return step_ms;
}

int report_make_from(const struct report_input *input, int64_t since_ms, int64_t until_ms,
                     struct owners *owners, json_t **report, struct error *error)
{
	int64_t step_ms = step_for(until_ms - since_ms);
	struct gathering gathering = { since_ms, since_ms - since_ms % step_ms, step_ms,
		                       .numbers = json_object(), json_array() };
	int status = gather(input, &gathering, until_ms, error);

	*report = status || gathering.short_of_memory
	                  ? NULL
	                  : json_pack("{so so so so so so so so so sI so}",        //
	                              "host", event_string(input->host),           //
	                              "since", time_string(since_ms),              //
	                              "until", time_string(until_ms),              //
	                              "totals", totals_of(gathering.figures[NOW]), //
	                              "before",
	                              input->has_before ? totals_of(gathering.figures[BEFORE])
	                                                : json_null(),                          //
	                              "sources", list_sources(&gathering, owners),              //
	                              "services", list_things(&gathering, SERVICES, "service"), //
	                              "tools", list_things(&gathering, TOOLS, "tool"),          //
	                              "reached", list_things(&gathering, REACHED, "target"),    //
	                              "step_seconds", (json_int_t)(step_ms / 1000),             //
	                              "timeline", list_steps(&gathering, until_ms));
	free(gathering.sources.entries);
	free(gathering.pairs.entries);
	for (int topic = 0; topic < TOPICS; topic++)
		free(gathering.things[topic].entries);
	json_decref(gathering.numbers);
	json_decref(gathering.names);
	return status || *report ? status : error_system(error, -ENOMEM, "cannot make the report");
}

static int next_in_history(void *context, struct report_row *row, struct error *error)
{
	sqlite3_stmt *statement = context;
	int result = sqlite3_step(statement);

	if (result == SQLITE_DONE)
		return 0;
	if (result != SQLITE_ROW) {
		database_error(sqlite3_db_handle(statement), error);
		return -EIO;
	}
	*row = (struct report_row){
		.time_ms = sqlite3_column_int64(statement, TIME),
		.probes = sqlite3_column_int64(statement, PROBES),
		.event = database_column_text(statement, EVENT),
		.tool = database_column_text(statement, TOOL),
		.services = database_column_text(statement, SERVICE_LIST),
		.reached = database_column_text(statement, REACHED_LIST),
	};
	database_column_source(statement, ADDRESS, &row->source);
	return 1;
}

int report_make(sqlite3 *db, int64_t since_ms, int64_t until_ms, struct owners *owners,
                json_t **report, struct error *error)
{
	sqlite3_stmt *statement;

	if (sqlite3_prepare_v2(
		    db,
		    "SELECT time, event, address, length, probes, tool, services, reached FROM events WHERE time BETWEEN ? AND ?",
		    -1, &statement, NULL))
		return database_error(db, error);
	sqlite3_bind_int64(statement, 1, 2 * since_ms - until_ms);
	sqlite3_bind_int64(statement, 2, until_ms);
	int status = report_make_from(
		&(struct report_input){ next_in_history, statement, sink_host_name().text, true },
		since_ms, until_ms, owners, report, error);

	if (!status)
		json_object_set_new(*report, "complete_since",
		                    time_string(database_coverage(db).complete_since_ms));
	sqlite3_finalize(statement);
	return status;
}
