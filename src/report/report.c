#include "report/report.h"

#include <errno.h>
#include <netinet/in.h>

#include "events/format.h"
#include "history/targets.h"
#include "host/services.h"
#include "policy/feeds.h"
#include "report/conclusion.h"

#define MOST_STEPS 60
#define SSH_PORT 22

struct making {
	struct figures *figures;
	const struct report_scope *scope;
	const struct report_options *options;
};

/* An entry of a table, and what puts it ahead of others. */
struct ranked {
	uint64_t rank;
	const struct count_key *entry;
};

struct ranking {
	struct ranked *items;
	size_t count, capacity;
	struct ranked least; /* what does not beat this one is not among the best */
};

static int compare_ranks(const void *one, const void *other)
{
	const struct ranked *a = one, *b = other;
	int order = addr_compare(a->entry->address, b->entry->address);

	if (a->rank != b->rank)
		return a->rank > b->rank ? -1 : 1;
	if (order || a->entry->detail == b->entry->detail)
		return order ? order : a->entry->length - b->entry->length;
	return a->entry->detail < b->entry->detail ? -1 : 1;
}

static void keep_best(struct ranking *ranking, size_t most)
{
	array_sort(ranking, compare_ranks);
	ranking->count = MIN(ranking->count, most);
}

/* Sorting now and then keeps the work in proportion to the entries. */
static void enter_ranking(struct figures *figures, struct ranking *ranking, size_t most,
                          struct ranked entry)
{
	if (ranking->count > most && ranking->count - most > most) {
		keep_best(ranking, most);
		ranking->least = ranking->items[most - 1];
	}
	if (!ranking->least.entry || compare_ranks(&entry, &ranking->least) < 0)
		figures->short_of_memory |= array_add(ranking, entry) != 0;
}

static json_t *count_of(uint64_t count)
{
	return json_integer((json_int_t)count);
}

static json_t *time_of(int64_t time_ms)
{
	return json_string(time_text(time_ms * MILLISECOND_NS).text);
}

static json_t *source_row(const struct making *making, const struct source_counts *source)
{
	struct prefix prefix = { source->key.address, source->key.length };
	json_t *addresses = source_is_network(source) ? count_of(source->addresses) : NULL;

	return json_pack("{ss so sb so so so so* so so so sb}",                      //
	                 "source", prefix_text(prefix).text,                         //
	                 "probes", count_of(source->probes),                         //
	                 "at_least", source->is_lower_bound,                         //
	                 "scans", count_of(source->scans),                           //
	                 "suspects", count_of(source->suspicions),                   //
	                 "blocks", count_of(source->blocks),                         //
	                 "addresses", addresses,                                     //
	                 "tool", figures_name(making->figures, source->tool),        //
	                 "label", figures_name(making->figures, source->label),      //
	                 "owner", owners_find(making->options->owners, prefix.addr), //
	                 "seen_before", (source->roles[PERIOD_BEFORE] & ROLES_THAT_PROBE) != 0);
}

/*
 * A block hides the rest of a scan, so blocked sources cannot be ranked with the others. They come
 * first, by their blocks, and each kind has half of the rows if it needs them.
 */
static json_t *list_sources(const struct making *making)
{
	struct ranking blocked = { 0 }, others = { 0 };
	size_t top = making->options->top;
	json_t *list = json_array();

	COUNTS_FOR_EACH(struct source_counts, source, &making->figures->sources)
		if (!source->is_part && source->probes)
			enter_ranking(
				making->figures, source->blocks ? &blocked : &others, top,
				(struct ranked){ (uint64_t)source->blocks << 32 | source->probes,
			                         &source->key });
	keep_best(&blocked, top - MIN(others.count, top / 2));
	keep_best(&others, top - blocked.count);
	ARRAY_FOR_EACH(each, &blocked)
		json_array_append_new(list, source_row(making, (const void *)each->entry));
	ARRAY_FOR_EACH(each, &others)
		json_array_append_new(list, source_row(making, (const void *)each->entry));
	array_free(&blocked);
	array_free(&others);
	return list;
}

/* Private addresses are those that no feed may block. */
static json_t *list_inside_scanners(const struct making *making)
{
	json_t *list = json_array();

	COUNTS_FOR_EACH(struct source_counts, source, &making->figures->sources) {
		struct prefix prefix = { source->key.address, source->key.length };

		if (source->roles[PERIOD_NOW] & ROLE_SCANNER && !feed_may_block(prefix) &&
		    !figures_is_spared(making->figures, prefix))
			json_array_append_new(list, json_string(prefix_text(prefix).text));
	}
	return list;
}

static bool is_private(const struct making *making, const struct thing *thing)
{
	return (thing->topic == TOPIC_TARGET_REACHED || thing->topic == TOPIC_SERVICE_REACHED) &&
	       target_has_port(&thing->target) &&
	       !ports_has(making->options->public_ports, thing->target.port);
}

/* SSH is built to face strangers, so any other private service that has answered comes before it.
 */
static bool is_urgent(const struct making *making, const struct thing *thing)
{
	return is_private(making, thing) &&
	       (thing->target.port != SSH_PORT || thing->target.protocol != IPPROTO_TCP);
}

static json_t *service_of(struct target target)
{
	json_t *whole = event_target(&target);
	json_t *service = whole ? json_string(target_service_part(json_string_value(whole))) : NULL;

	json_decref(whole);
	return service;
}

static json_t *name_of(struct target target)
{
	struct service_name name = { "" };

	if (target_has_port(&target))
		name = service_name(target.port, target.protocol);
	return event_string(*name.text ? name.text : "unknown");
}

typedef json_t *row_fn(const struct making *making, const struct thing *thing);

static json_t *counted_row(const struct making *making, const struct thing *thing)
{
	json_t *row = json_object();

	if (thing->topic == TOPIC_SERVICE_TRIED)
		json_object_set_new(row, "service", service_of(thing->target));
	else if (thing->topic == TOPIC_TARGET_REACHED)
		json_object_update_new(row,
		                       json_pack("{so sb}", "target", event_target(&thing->target),
		                                 "public", !is_private(making, thing)));
	else
		json_object_set_new(row, thing->topic == TOPIC_TOOL ? "tool" : "label",
		                    figures_name(making->figures, thing->name));
	json_object_set_new(row, "sources", count_of(thing->sources[PERIOD_NOW]));
	json_object_set_new(row, "before", count_of(thing->sources[PERIOD_BEFORE]));
	return row;
}

static json_t *exposed_row(const struct making *making, const struct thing *thing)
{
	return json_pack("{so so so so so}",                                    //
	                 "target", event_target(&thing->target),                //
	                 "service", name_of(thing->target),                     //
	                 "process", figures_name(making->figures, thing->name), //
	                 "sources", count_of(thing->sources[PERIOD_NOW]),       //
	                 "last", time_of(thing->last_ms));
}

static json_t *exposed_port_row(const struct making *making, const struct thing *thing)
{
	return json_pack("{so so so sb}",                                 //
	                 "port", service_of(thing->target),               //
	                 "service", name_of(thing->target),               //
	                 "sources", count_of(thing->sources[PERIOD_NOW]), //
	                 "urgent", is_urgent(making, thing));
}

/* The lists of what is exposed have all that is private, and the others the top rows. */
static json_t *list_things(const struct making *making, enum topic topic, row_fn *row_of)
{
	bool is_exposed = row_of != counted_row;
	size_t most = is_exposed ? SIZE_MAX : making->options->top;
	struct ranking ranking = { 0 };
	json_t *list = json_array();

	COUNTS_FOR_EACH(struct thing, thing, &making->figures->things) {
		uint64_t weight = is_private(making, thing) + is_urgent(making, thing);

		if (thing->topic == topic && thing->sources[PERIOD_NOW] && (weight || !is_exposed))
			enter_ranking(making->figures, &ranking, most,
			              (struct ranked){ weight << 32 | thing->sources[PERIOD_NOW],
			                               &thing->key });
	}
	keep_best(&ranking, most);
	ARRAY_FOR_EACH(each, &ranking)
		json_array_append_new(list, row_of(making, (const void *)each->entry));
	array_free(&ranking);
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

static int64_t unrecorded_ms(const struct report_scope *scope, int64_t since_ms, int64_t until_ms)
{
	int64_t sum_ms = 0;

	ARRAY_FOR_EACH(gap, &scope->gaps)
		sum_ms += MAX(MIN(gap->until_ms, until_ms) - MAX(gap->since_ms, since_ms), 0);
	return sum_ms;
}

static json_t *list_gaps(const struct report_scope *scope)
{
	json_t *list = json_array();

	ARRAY_FOR_EACH(gap, &scope->gaps) {
		int64_t since_ms = MAX(gap->since_ms, scope->since_ms);

		if (since_ms < gap->until_ms)
			json_array_append_new(
				list, json_pack("{so so so}", "since", time_of(since_ms), "until",
			                        time_of(gap->until_ms), "seconds",
			                        count_of((gap->until_ms - since_ms) / 1000)));
	}
	return list;
}

/* Gaps of under a hundredth of a period hardly change a comparison. */
static bool can_compare(const struct report_scope *scope)
{
	int64_t period_ms = scope->until_ms - scope->since_ms,
		before_ms = scope->since_ms - period_ms;

	return scope->complete_since_ms <= before_ms &&
	       unrecorded_ms(scope, before_ms, scope->until_ms) <= period_ms / 100;
}

/* It leaves out the time before the first records, which would look like a quiet one. */
static void add_timeline(const struct making *making, json_t *report)
{
	const struct report_scope *scope = making->scope;
	int64_t from_ms = MIN(MAX(scope->since_ms, scope->begins_ms), scope->until_ms);
	int64_t step_ms = step_for(scope->until_ms - from_ms);
	/* A sliver at the end would look like a sudden calm, so it joins the last step. */
	int64_t last = MAX(scope->until_ms - from_ms - step_ms / 10, 0) / step_ms;
	json_int_t counts[MOST_STEPS][EVENT_TYPE_COUNT] = { 0 };
	json_t *list = json_array();

	ARRAY_FOR_EACH(moment, &making->figures->moments)
		counts[MIN(MAX(moment->time_ms - from_ms, 0) / step_ms, last)][moment->type]++;
	for (int64_t step = 0; step <= last; step++) {
		int64_t time_ms = from_ms + step * step_ms;
		bool has_gap = unrecorded_ms(scope, time_ms,
		                             step < last ? time_ms + step_ms : scope->until_ms);

		json_array_append_new(list, json_pack("{sI sI sI so sb}",                      //
		                                      "scans", counts[step][EVENT_SCAN],       //
		                                      "suspects", counts[step][EVENT_SUSPECT], //
		                                      "blocks", counts[step][EVENT_BLOCK],     //
		                                      "time", time_of(time_ms),                //
		                                      "has_gap", has_gap));
	}
	json_object_set_new(report, "step_seconds", json_integer(step_ms / 1000));
	json_object_set_new(report, "timeline", list);
}

static json_t *totals_of(const struct totals *totals)
{
	return json_pack("{so so so so}", "scans", count_of(totals->scans), "suspects",
	                 count_of(totals->suspects), "blocks", count_of(totals->blocks), "sources",
	                 count_of(totals->sources));
}

static void add_totals(const struct making *making, json_t *report)
{
	const struct report_scope *scope = making->scope;
	const struct totals *now = &making->figures->totals[PERIOD_NOW];
	json_t *before = json_null(), *defence = json_null();

	if (scope->basis == BASIS_HISTORY) {
		before = totals_of(&making->figures->totals[PERIOD_BEFORE]);
		json_object_set_new(before, "complete", json_boolean(can_compare(scope)));
		defence = json_pack("{so so so so}",                   //
		                    "hidden", count_of(now->hidden),   //
		                    "passed", count_of(now->passed),   //
		                    "blocked", count_of(now->blocked), //
		                    "would_block", count_of(now->would_be_blocked));
	}
	json_object_update_new(report, json_pack("{so so so so so}",                  //
	                                         "totals", totals_of(now),            //
	                                         "before", before,                    //
	                                         "scanners", count_of(now->scanners), //
	                                         "networks", count_of(now->networks), //
	                                         "defence", defence));
}

int report_make(struct figures *figures, const struct report_scope *scope,
                const struct report_options *options, json_t **report, struct error *error)
{
	static const char *const bases[] = { [BASIS_HISTORY] = "history",
		                             [BASIS_RECORDING] = "recording",
		                             [BASIS_FIREWALL_LOG] = "firewall_log",
		                             [BASIS_FLEET] = "fleet" };
	struct making making = { figures, scope, options };

	figures_finish(figures);
	json_t *made = json_pack(
		"{sn so so so ss so so so so}", "conclusion",                                   //
		"exposed", list_things(&making, TOPIC_TARGET_REACHED, exposed_row),             //
		"exposed_ports", list_things(&making, TOPIC_SERVICE_REACHED, exposed_port_row), //
		"host", event_string(scope->host),                                              //
		"basis", bases[scope->basis],                                                   //
		"since", time_of(scope->since_ms),                                              //
		"until", time_of(scope->until_ms),                                              //
		"begins", time_of(scope->begins_ms),                                            //
		"complete_since", time_of(scope->complete_since_ms));

	json_object_set_new(made, "gaps", list_gaps(scope));
	json_object_set_new(made, "degraded", count_of(figures->totals[PERIOD_NOW].degradations));
	json_object_set_new(made, "daemon_stopped", json_boolean(scope->daemon_stopped));
	add_totals(&making, made);
	json_object_set_new(made, "inside", list_inside_scanners(&making));
	json_object_set_new(made, "sources", list_sources(&making));
	json_object_set_new(made, "services",
	                    list_things(&making, TOPIC_SERVICE_TRIED, counted_row));
	json_object_set_new(made, "tools", list_things(&making, TOPIC_TOOL, counted_row));
	json_object_set_new(made, "labels", list_things(&making, TOPIC_LABEL, counted_row));
	json_object_set_new(made, "reached",
	                    list_things(&making, TOPIC_TARGET_REACHED, counted_row));
	add_timeline(&making, made);
	if (figures->short_of_memory ||
	    json_object_set_new(made, "conclusion", conclusion_sentences(made))) {
		json_decref(made);
		return error_system(error, -ENOMEM, "cannot make the report");
	}
	*report = made;
	return 0;
}
