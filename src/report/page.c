#include "report/page.h"

#include <string.h>

#include "history/targets.h"
#include "host/services.h"
#include "report/conclusion.h"
#include "report/words.h"

static void add_tile(json_t *tiles, long long count, const char *one, const char *several)
{
	json_array_append_new(tiles, json_pack("{ss ss}", "count", words_number(count).text, "name",
	                                       count == 1 ? one : several));
}

static json_t *tiles_of(const json_t *report)
{
	const json_t *defence = json_object_get(report, "defence");
	long long sources = field_number(json_object_get(report, "totals"), "sources");
	long long scanners = field_number(report, "scanners");
	json_t *tiles = json_array();

	add_tile(tiles, scanners, "scanner", "scanners");
	add_tile(tiles, sources - scanners, "suspect", "suspects");
	add_tile(tiles, field_number(report, "networks"), "scanning network", "scanning networks");
	if (json_is_object(defence)) {
		add_tile(tiles, field_number(defence, "hidden"), "attempt cloaked",
		         "attempts cloaked");
		add_tile(tiles, field_number(defence, "blocked"), "scanner or suspect blocked",
		         "scanners and suspects blocked");
	}
	return tiles;
}

static json_t *row_of(const char *name, long long count, const char *remark)
{
	return json_pack("{ss ss sI ss}", "name", name, "count", words_number(count).text, "weight",
	                 (json_int_t)count, "remark", remark);
}

static void mark_lower_bound(json_t *row)
{
	json_object_set_new(row, "count", json_sprintf("%s+", field_text(row, "count")));
}

static void add_table(json_t *tables, const char *title, const char *unit, json_t *rows)
{
	if (json_array_size(rows))
		json_array_append_new(tables, json_pack("{ss ss sO}", "title", title, "unit", unit,
		                                        "rows", rows));
	json_decref(rows);
}

/* For a target or a service. */
static struct phrase usual_name(const char *text)
{
	struct phrase name = { "" };
	struct target target;

	if (target_read(&text, &target) && target_has_port(&target))
		phrase_add(&name, "", service_name(target.port, target.protocol).text);
	return name;
}

static json_t *reached_rows(const json_t *report)
{
	json_t *rows = json_array();

	FIELD_FOR_EACH(reached, report, "reached") {
		bool is_public = json_is_true(json_object_get(reached, "public"));
		struct phrase remark = usual_name(field_text(reached, "target"));

		phrase_add(&remark, ", ", is_public ? "public" : "private");
		if (conclusion_compares(report) && !field_number(reached, "before"))
			phrase_add(&remark, ", ", "new in this period");
		json_t *row = row_of(field_text(reached, "target"),
		                     field_number(reached, "sources"), remark.text);

		/* An answer long before its source was named is not counted. */
		mark_lower_bound(row);
		json_object_set_new(row, "level", json_string(is_public ? "" : "act"));
		json_array_append_new(rows, row);
	}
	return rows;
}

static struct phrase remark_on(const json_t *source)
{
	struct phrase remark = { "" };

	if (json_object_get(source, "addresses")) {
		phrase_add(&remark, "", "network");
		if (field_number(source, "addresses"))
			phrase_add(&remark, ", from at least ",
			           words_count(field_number(source, "addresses"), "address",
			                       "addresses")
			                   .text);
	} else if (!field_number(source, "scans")) {
		phrase_add(&remark, "",
		           field_number(source, "suspects") ? "suspect"
		                                            : "the end of an earlier scan");
	}
	phrase_add(&remark, ", ", field_text(source, "label"));
	phrase_add(&remark, ", ", field_text(source, "tool"));
	phrase_add(&remark, ", ",
	           json_is_true(json_object_get(source, "seen_before")) ? "seen before" : "");
	phrase_add(&remark, ", ", field_text(source, "owner"));
	return remark;
}

/* How many probes a blocked source went on to send is not known, so they are not shown. */
static json_t *source_rows(const json_t *report, bool blocked)
{
	json_t *rows = json_array();

	FIELD_FOR_EACH(source, report, "sources") {
		if ((field_number(source, "blocks") > 0) != blocked)
			continue;
		json_t *row = row_of(field_text(source, "source"),
		                     field_number(source, blocked ? "blocks" : "probes"),
		                     remark_on(source).text);

		if (!blocked && json_is_true(json_object_get(source, "at_least")) &&
		    !field_is(report, "basis", "fleet"))
			mark_lower_bound(row);
		json_array_append_new(rows, row);
	}
	return rows;
}

static json_t *counted_rows(const json_t *report, const char *list, const char *key)
{
	json_t *rows = json_array();

	FIELD_FOR_EACH(each, report, list)
		json_array_append_new(rows,
		                      row_of(field_text(each, key), field_number(each, "sources"),
		                             usual_name(field_text(each, key)).text));
	return rows;
}

static json_t *tables_of(const json_t *report)
{
	json_t *tables = json_array(), *blocked = source_rows(report, true);
	const char *others = json_array_size(blocked) ? "Who else probed most" : "Who probed most";

	add_table(tables, "What answered them", "addresses", reached_rows(report));
	add_table(tables, "Who was blocked most", "blocks", blocked);
	add_table(tables, others, field_is(report, "basis", "fleet") ? "sightings" : "probes",
	          source_rows(report, false));
	add_table(tables, "What they tried first", "addresses",
	          counted_rows(report, "services", "service"));
	add_table(tables, "Which tools they used", "addresses",
	          counted_rows(report, "tools", "tool"));
	return tables;
}

json_t *page_of(const json_t *report)
{
	bool begins_late = strcmp(field_text(report, "begins"), field_text(report, "since")) > 0;
	bool is_of_files =
		field_is(report, "basis", "recording") || field_is(report, "basis", "firewall_log");
	json_t *title = json_sprintf("Port scans %s %s", is_of_files ? "in" : "against",
	                             field_text(report, "host"));
	struct phrase period = words_minute(report, begins_late ? "begins" : "since");
	struct phrase until = words_minute(report, "until");

	phrase_add(&period, " to ", strcmp(period.text, until.text) ? until.text : "");
	phrase_add(&period, " ", "UTC");

	return json_pack("{so ss so so so}", "title", title, "period", period.text, "conclusion",
	                 conclusion_of(report), "tiles", tiles_of(report), "tables",
	                 tables_of(report));
}
