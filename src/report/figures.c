#include "report/figures.h"

#include <errno.h>

#include "events/format.h"
#include "sys/random.h"

#define V4_NETWORK_BITS (ADDR_V4_OFFSET_BITS + 24)
#define V6_NETWORK_BITS 48
#define V6_SOURCE_BITS 64

int figures_init(struct figures *figures, int64_t since_ms, struct error *error)
{
	struct hash_key secret = { 0 };
	int status = random_key(&secret, error);

	*figures = (struct figures){ .since_ms = since_ms,
		                     .sources = { sizeof(struct source_counts), secret },
		                     .things = { sizeof(struct thing), secret },
		                     .pairs = { sizeof(struct count_key), secret },
		                     .names = json_array(),
		                     .numbers = json_object() };
	return status;
}

void figures_free(struct figures *figures)
{
	counts_free(&figures->sources);
	counts_free(&figures->things);
	counts_free(&figures->pairs);
	array_free(&figures->moments);
	json_decref(figures->names);
	json_decref(figures->numbers);
}

static void *enter(struct figures *figures, struct count_table *table, struct count_key key)
{
	static union {
		struct source_counts source;
		struct thing thing;
	} spare;
	void *entry = counts_enter(table, key);

	figures->short_of_memory |= !entry;
	return entry ? entry : &spare;
}

static uint16_t number_of(struct figures *figures, const char *name)
{
	if (!name || !*name)
		return 0;
	json_t *number = json_object_get(figures->numbers, name);
	size_t next = json_array_size(figures->names) + 1;

	if (number || next > UINT16_MAX)
		return json_integer_value(number);
	figures->short_of_memory |=
		json_array_append_new(figures->names, event_string(name)) ||
		json_object_set_new_nocheck(figures->numbers, name, json_integer((json_int_t)next));
	return next;
}

json_t *figures_name(const struct figures *figures, uint16_t number)
{
	json_t *name = number ? json_array_get(figures->names, number - 1) : NULL;

	return name ? json_incref(name) : json_null();
}

static struct count_key key_of(struct prefix source, uint32_t detail)
{
	return (struct count_key){ source.addr, detail, source.length };
}

bool source_is_network(const struct source_counts *source)
{
	return source->key.length < (addr_is_v4(source->key.address) ? ADDR_BITS : V6_SOURCE_BITS);
}

/* A row that is being counted. */
struct counting {
	struct figures *figures;
	const struct report_row *row;
	enum period period;
	struct source_counts *source;
};

/* Most sources meet only a thing or two, and need no entry among the pairs. */
static bool is_first_meeting(const struct counting *counting, const struct thing *thing)
{
	struct figures *figures = counting->figures;
	const struct thing *things = figures->things.entries;
	uint32_t meeting = 1 + PERIOD_COUNT * (thing - things) + counting->period;
	uint32_t *met = counting->source->first_meetings;
	size_t pairs = figures->pairs.count;

	for (size_t i = 0; i < ARRAY_SIZE(counting->source->first_meetings); i++) {
		if (met[i] == meeting)
			return false;
		if (!met[i]) {
			met[i] = meeting;
			return true;
		}
	}
	enter(figures, &figures->pairs, key_of(counting->row->source, meeting));
	return figures->pairs.count > pairs;
}

static void count_source(const struct counting *counting, struct thing *thing)
{
	uint32_t *counts = source_is_network(counting->source) ? thing->networks : thing->sources;

	if (counting->figures->short_of_memory)
		return;
	counts[counting->period] += is_first_meeting(counting, thing);
	thing->last_ms = MAX(thing->last_ms, counting->row->time_ms);
}

static struct thing *count_target(const struct counting *counting, enum topic topic,
                                  struct target target)
{
	if (topic != TOPIC_TARGET_REACHED)
		target.address = (struct addr){ 0 };
	struct count_key key = { target.address, topic << 16 | target.port, target.protocol };
	struct thing *thing = enter(counting->figures, &counting->figures->things, key);

	thing->topic = topic;
	thing->target = target;
	count_source(counting, thing);
	return thing;
}

/* Puts the name's number in *@latest too, if there is a name. */
static void count_name(const struct counting *counting, enum topic topic, const char *name,
                       uint16_t *latest)
{
	struct figures *figures = counting->figures;
	uint16_t number = number_of(figures, name);

	if (!number)
		return;
	struct thing *thing = enter(figures, &figures->things,
	                            (struct count_key){ .detail = topic << 16 | number });

	thing->topic = topic;
	thing->name = *latest = number;
	count_source(counting, thing);
}

/*
 * A suspect's targets are all that it had tried. A scan's are samples, which say little unless they
 * are all of one service.
 */
static void count_services_tried(const struct counting *counting)
{
	const struct report_row *row = counting->row;
	const struct target *first = row->targets, *end = first + row->target_count;

	for (const struct target *other = first; other < end && row->type != EVENT_SUSPECT; other++)
		if (other->port != first->port || other->protocol != first->protocol) {
			counting->source->scans_many_ports = true;
			return;
		}
	for (const struct target *target = first; target < end; target++)
		count_target(counting, TOPIC_SERVICE_TRIED, *target);
}

static void count_answer(const struct counting *counting)
{
	const struct report_row *row = counting->row;
	uint16_t process = number_of(counting->figures, row->process);

	count_target(counting, TOPIC_SERVICE_REACHED, *row->targets);
	struct thing *target = count_target(counting, TOPIC_TARGET_REACHED, *row->targets);

	target->name = process ? process : target->name;
}

static uint32_t sum_of(uint32_t count, uint64_t more)
{
	return MIN(count + MIN(more, UINT32_MAX), UINT32_MAX);
}

static enum role role_of(const struct report_row *row)
{
	switch (row->type) {
	case EVENT_SUSPECT:
		return ROLE_SUSPECT;
	case EVENT_SCAN:
	case EVENT_SCAN_END:
		return ROLE_SCANNER;
	case EVENT_REACHED:
	case EVENT_EXPOSED:
		return row->target_count ? ROLE_ANSWERED : 0;
	case EVENT_BLOCK:
		return ROLE_BLOCKED;
	case EVENT_SPARED:
		return ROLE_SPARED;
	case EVENT_WOULD_BLOCK:
		return ROLE_WOULD_BE_BLOCKED;
	default:
		return 0;
	}
}

static void count_event(struct source_counts *source, const struct report_row *row)
{
	source->scans += row->type == EVENT_SCAN;
	source->ends += row->type == EVENT_SCAN_END;
	source->suspicions += row->type == EVENT_SUSPECT;
	source->blocks += row->type == EVENT_BLOCK;
	if (row->type == EVENT_SCAN_END)
		source->probes = sum_of(source->probes, row->probes);
	else if (row->type == EVENT_SCAN)
		source->reported_probes = sum_of(source->reported_probes, row->probes);
	else if (row->type == EVENT_SUSPECT)
		source->parts_probes = sum_of(source->parts_probes, row->target_count);
}

void figures_add(struct figures *figures, const struct report_row *row)
{
	enum period period = row->time_ms >= figures->since_ms ? PERIOD_NOW : PERIOD_BEFORE;
	struct totals *totals = &figures->totals[period];
	enum role role = role_of(row);

	totals->scans += row->type == EVENT_SCAN;
	totals->blocks += row->type == EVENT_BLOCK;
	totals->degradations += row->type == EVENT_DEGRADED;
	totals->hidden += row->hidden;
	totals->passed += row->passed;
	if (!role || !row->source.length)
		return;
	struct source_counts *source = enter(figures, &figures->sources, key_of(row->source, 0));
	struct counting counting = { figures, row, period, source };

	if (role == ROLE_ANSWERED) {
		count_answer(&counting);
	} else if (role & ROLES_THAT_PROBE) {
		count_services_tried(&counting);
		count_name(&counting, TOPIC_TOOL, row->tool, &source->tool);
		count_name(&counting, TOPIC_LABEL, row->label, &source->label);
	}
	source->roles[period] |= role;
	if (period != PERIOD_NOW)
		return;
	count_event(source, row);
	if (row->type == EVENT_SCAN || row->type == EVENT_SUSPECT || row->type == EVENT_BLOCK)
		figures->short_of_memory |=
			array_add(&figures->moments,
		                  (struct moment_of_row){ row->time_ms, row->type }) != 0;
}

bool figures_is_spared(const struct figures *figures, struct prefix source)
{
	const struct source_counts *found = counts_find(&figures->sources, key_of(source, 0));

	return found && (found->roles[PERIOD_NOW] | found->roles[PERIOD_BEFORE]) & ROLE_SPARED;
}

static void uncount_sample(struct figures *figures, const struct source_counts *source,
                           uint32_t meeting)
{
	if (!meeting || !source || !source->scans_many_ports)
		return;
	struct thing *thing =
		(struct thing *)figures->things.entries + (meeting - 1) / PERIOD_COUNT;

	if (thing->topic == TOPIC_SERVICE_TRIED)
		(source_is_network(source) ? thing->networks
		                           : thing->sources)[(meeting - 1) % PERIOD_COUNT]--;
}

/* A scan of many ports makes a suspect first, for targets that turn out to be mere samples. */
static void uncount_samples(struct figures *figures)
{
	COUNTS_FOR_EACH(struct source_counts, source, &figures->sources)
		for (size_t i = 0; i < ARRAY_SIZE(source->first_meetings); i++)
			uncount_sample(figures, source, source->first_meetings[i]);
	COUNTS_FOR_EACH(struct count_key, pair, &figures->pairs)
		uncount_sample(figures,
		               counts_find(&figures->sources,
		                           (struct count_key){ pair->address, 0, pair->length }),
		               pair->detail);
}

/* The source of @length bits around @source, if that is wider and has probed. */
static struct source_counts *wider(const struct figures *figures,
                                   const struct source_counts *source, unsigned length)
{
	struct source_counts *found =
		length < source->key.length
			? counts_find(&figures->sources,
	                              key_of(prefix_of(source->key.address, length), 0))
			: NULL;

	return found && found->roles[PERIOD_NOW] & ROLES_THAT_PROBE ? found : NULL;
}

static void make_part(struct source_counts *part, struct source_counts *whole)
{
	part->is_part = true;
	whole->parts_probes =
		sum_of(whole->parts_probes,
	               MAX(part->probes, MAX(part->reported_probes, part->parts_probes)));
}

/* One source may be named now by its address and now by its /64. */
static void merge_addresses(struct figures *figures)
{
	COUNTS_FOR_EACH(struct source_counts, source, &figures->sources) {
		struct source_counts *whole = addr_is_v4(source->key.address)
		                                      ? NULL
		                                      : wider(figures, source, V6_SOURCE_BITS);

		if (!whole)
			continue;
		make_part(source, whole);
		whole->tool = whole->tool ? whole->tool : source->tool;
		whole->label = whole->label ? whole->label : source->label;
		whole->scans += source->scans;
		whole->ends += source->ends;
		whole->suspicions += source->suspicions;
		whole->blocks += source->blocks;
		for (int period = 0; period < PERIOD_COUNT; period++) {
			whole->roles[period] |= source->roles[period];
			source->roles[period] = 0;
		}
	}
}

static void add_to_totals(struct totals *totals, const struct source_counts *source, unsigned roles)
{
	if (source_is_network(source)) {
		totals->networks += (roles & ROLE_SCANNER) != 0;
	} else if (roles & ROLES_THAT_PROBE) {
		totals->sources++;
		totals->suspects += (roles & ROLE_SUSPECT) != 0;
		totals->scanners += (roles & ROLE_SCANNER) != 0;
		totals->blocked += (roles & ROLE_BLOCKED) != 0;
		totals->would_be_blocked += (roles & ROLE_WOULD_BE_BLOCKED) != 0;
	}
}

void figures_finish(struct figures *figures)
{
	uncount_samples(figures);
	merge_addresses(figures);
	COUNTS_FOR_EACH(struct source_counts, source, &figures->sources) {
		unsigned length =
			addr_is_v4(source->key.address) ? V4_NETWORK_BITS : V6_NETWORK_BITS;
		struct source_counts *network = wider(figures, source, length);

		for (int period = 0; period < PERIOD_COUNT; period++)
			add_to_totals(&figures->totals[period], source, source->roles[period]);
		if (network && source->roles[PERIOD_NOW] & ROLES_THAT_PROBE) {
			make_part(source, network);
			network->addresses++;
		}
	}
	/* A network stands for at least one address, which may have been counted already. */
	COUNTS_FOR_EACH(struct thing, thing, &figures->things)
		for (int period = 0; period < PERIOD_COUNT; period++)
			thing->sources[period] =
				MAX(thing->sources[period], thing->networks[period]);
	/*
	 * Only scans that have ended, with no block to hide their rest, have been counted whole. A
	 * network's first probes may have been forgotten before it stood out.
	 */
	COUNTS_FOR_EACH(struct source_counts, source, &figures->sources) {
		uint32_t others = MAX(source->reported_probes, source->parts_probes);

		source->is_lower_bound = !source->ends || source->ends < source->scans ||
		                         source->blocks || source_is_network(source) ||
		                         others > source->probes;
		source->probes = MAX(source->probes, others);
	}
}
