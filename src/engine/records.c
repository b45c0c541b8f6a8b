#include "engine/records.h"

#include <errno.h>
#include <stdlib.h>

/* A scan ends after this much silence, or after a few of its own gaps if it is slower. */
#define LEAST_IDLE_NS MINUTE_NS
#define IDLE_GAPS 4

/* Low enough that a scan outvotes whatever its source did before. */
#define LARGEST_LEAD 16

/* A flood's sources are young and have failed little, so such records give way first. */
static uint32_t keep_until_s(const struct records *records, const struct record *record)
{
	int64_t keep_ns = IDLE_GAPS * MIN(record->last_ns - record->first_ns, DAY_NS) +
	                  (int64_t)MIN(record->probes, 16) * 10 * SECOND_NS;

	if (records->kind == OF_NETWORKS && record->stage == STAGE_REPORTED)
		keep_ns = DAY_NS;
	return (record->last_ns + MIN(keep_ns, DAY_NS)) / SECOND_NS;
}

static void copy_record(struct records *to, const struct records *from, const struct record *old)
{
	struct record *copy = table_add(&to->table, old->hash, keep_until_s(from, old));

	*copy = *old;
	copy->evidence.failures = copy->failures;
	copy->evidence.capacity = to->capacity;
	copy->evidence.count = MIN(old->evidence.count, to->capacity);
	memcpy(copy->failures, old->failures, copy->evidence.count * sizeof(struct failure));
	to->due_s[table_place(&to->table, copy)] = from->due_s[table_place(&from->table, old)];
}

int records_resize(struct records *records, uint32_t capacity)
{
	size_t record_bytes = sizeof(struct record) + capacity * sizeof(struct failure);
	struct records resized = *records;

	if (capacity == records->capacity)
		return 0;
	if (table_init(&resized.table, records->size_bytes / records->shared->shards / record_bytes,
	               record_bytes))
		return -ENOMEM;
	resized.capacity = capacity;
	resized.due_s = calloc(table_capacity(&resized.table), sizeof(*resized.due_s));
	if (!resized.due_s) {
		records_free(&resized);
		return -ENOMEM;
	}
	TABLE_FOR_EACH(const struct record, record, &records->table)
		copy_record(&resized, records, record);
	records_free(records);
	*records = resized;
	return 0;
}

void records_free(struct records *records)
{
	table_free(&records->table);
	free(records->due_s);
}

static bool is_stale(const struct records *records, const struct record *record)
{
	return records->shared->now_ns - record->last_ns >= DAY_NS;
}

struct record *records_find(struct records *records, uint64_t hash)
{
	struct record *record = table_find(&records->table, hash);

	if (!record || record->hash != hash)
		return NULL;
	if (!is_stale(records, record))
		return record;
	records_remove(records, record);
	return NULL;
}

struct record *records_add(struct records *records, struct prefix source, uint64_t hash,
                           const struct failed_probe *failed)
{
	struct shared *shared = records->shared;
	struct record *record = table_victim(&records->table, hash);

	if (record) {
		shared->counters.of[COUNTER_sources_evicted] += !is_stale(records, record);
		records_remove(records, record);
	}
	record = table_add(&records->table, hash, shared->now_s);
	*record = (struct record){
		.hash = hash,
		.source = source,
		.evidence = { record->failures, .capacity = records->capacity },
		.local = failed->probe->local,
		.outward = failed->probe->outward,
		.first_ns = failed->came_ns,
		.last_ns = failed->came_ns,
		.named = source,
	};
	return record;
}

struct verdict record_verdict(const struct record *record, enum verdict_type type)
{
	struct verdict verdict = {
		.type = type,
		.source = record->named,
		.kind = record->kind.value,
		.tool = record->tool.value,
		.interface = record->interface,
		.probes = record->probes,
		.began_ns = record->first_ns,
		.last_ns = record->last_ns,
		.sample_count = record->sample_count,
		.scan_id = record->scan_id,
		.zone = record->zone,
		.is_outward = record->outward,
	};

	memcpy(verdict.mac, record->mac, sizeof(verdict.mac));
	memcpy(verdict.samples, record->samples, sizeof(verdict.samples));
	return verdict;
}

static void sum_up(struct records *records, const struct record *record)
{
	struct verdict verdict = record_verdict(record, VERDICT_END);

	verdict.is_network = records->kind == OF_NETWORKS;
	answers_list_reached(records->answers, record->source, record->outward, &verdict);
	records->shared->emit(records->shared->context, &verdict);
}

void records_remove(struct records *records, struct record *record)
{
	if (record->stage == STAGE_REPORTED)
		sum_up(records, record);
	records->due_s[table_place(&records->table, record)] = 0;
	table_remove(&records->table, record);
}

void records_forget(struct records *records, const struct prefix_set *prefixes)
{
	TABLE_FOR_EACH(struct record, record, &records->table)
		if (!prefixes || prefix_set_overlap(prefixes, record->source))
			records_remove(records, record);
}

static void vote_for(struct vote *vote, uint8_t value, int weight)
{
	int lead = vote->lead + (value == vote->value ? weight : -weight);

	if (lead < 0)
		vote->value = value;
	vote->lead = MIN(abs(lead), LARGEST_LEAD);
}

/* The samples are the last targets before the report. */
static void sample(struct record *record, const struct probe *probe)
{
	if (record->sample_count == VERDICT_SAMPLES)
		memmove(record->samples, record->samples + 1,
		        --record->sample_count * sizeof(struct target));
	record->samples[record->sample_count++] = target_of(probe);
}

void records_note(struct records *records, struct record *record, const struct failed_probe *failed)
{
	const struct probe *probe = failed->probe;
	int weight = probe_is_impossible(probe) ? LARGEST_LEAD : failed->failure.class;

	record->first_ns = MIN(record->first_ns, failed->came_ns);
	record->last_ns = MAX(record->last_ns, failed->came_ns);
	record->probes++;
	record->interface = probe->interface;
	record->zone = probe->zone;
	memcpy(record->mac, probe->mac, sizeof(record->mac));
	vote_for(&record->kind, probe->kind, weight);
	vote_for(&record->tool, probe->tool, weight);
	if (record->stage == STAGE_COUNTING)
		sample(record, probe);
	table_keep(&records->table, record, keep_until_s(records, record));
}

void records_start_scan(struct records *records, struct record *record, const struct window *window)
{
	const struct shared *shared = records->shared;

	record->probes = MIN(record->probes, window->total);
	record->first_ns =
		MAX(record->first_ns, (int64_t)(shared->now_s - window->age_s) * SECOND_NS);
	record->idle_ns = MAX(LEAST_IDLE_NS,
	                      IDLE_GAPS * (record->last_ns - record->first_ns) / window->total);
	record->scan_id = hash_words(&shared->key, record->hash, shared->now_ns, 0) | 1;
}

/* A network is reported once a day, so its scan lasts for that day. */
static int64_t end_of_scan_ns(const struct records *records, const struct record *record)
{
	return records->kind == OF_NETWORKS ? record->verdict_ns + DAY_NS
	                                    : record->last_ns + record->idle_ns;
}

void records_emit(struct records *records, struct record *record, enum verdict_type type,
                  bool blockable)
{
	struct shared *shared = records->shared;
	struct verdict verdict = record_verdict(record, type);

	verdict.is_network = records->kind == OF_NETWORKS;
	verdict.blockable = blockable;
	if (records->kind != OF_NETWORKS)
		answers_list_new(answers_of(records->answers, record->source, record->outward),
		                 &verdict);
	record->blockable |= blockable;
	record->verdict_ns = shared->now_ns;
	if (type == VERDICT_SCAN) {
		record->stage = STAGE_REPORTED;
		records_schedule(records, record, end_of_scan_ns(records, record));
		table_keep(&records->table, record, keep_until_s(records, record));
		shared->counters.of[COUNTER_scans]++;
	}
	shared->emit(shared->context, &verdict);
}

void records_schedule(struct records *records, const struct record *record, int64_t time_ns)
{
	uint32_t due_s = time_ns / SECOND_NS + 1;

	records->due_s[table_place(&records->table, record)] = due_s;
	records->next_due_ns = MIN(records->next_due_ns, due_s * SECOND_NS);
}

/* A source that has earned no block keeps its evidence, or a pause would put the block off. */
static void end_scan(struct records *records, struct record *record)
{
	if (records->kind != OF_SOURCES || record->blockable) {
		records_remove(records, record);
		return;
	}
	sum_up(records, record);
	record->stage = STAGE_COUNTING;
	record->probes = 0;
}

void records_run_due(struct records *records, void (*decide)(void *context, struct record *record),
                     void *context)
{
	const struct shared *shared = records->shared;

	if (shared->now_ns < records->next_due_ns)
		return;
	records->next_due_ns = NEVER_NS;
	for (uint32_t place = 0; place < table_capacity(&records->table); place++) {
		struct record *record = table_at(&records->table, place);
		uint32_t due_s = records->due_s[place];

		if (!due_s)
			continue;
		if (due_s > shared->now_s) {
			records->next_due_ns = MIN(records->next_due_ns, due_s * SECOND_NS);
			continue;
		}
		records->due_s[place] = 0;
		if (record->stage == STAGE_WAITING)
			decide(context, record);
		else if (shared->now_ns >= end_of_scan_ns(records, record))
			end_scan(records, record);
		else
			records_schedule(records, record, end_of_scan_ns(records, record));
	}
}
