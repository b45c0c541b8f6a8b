#include "engine/tracker.h"

/* A scan ends after this much silence, or after a few of its own gaps if it is slower. */
#define LEAST_IDLE_TIMEOUT_NS MINUTE_NS
#define IDLE_GAPS 4

/* Low enough that a scan outvotes whatever its source did before. */
#define LARGEST_LEAD (5 * FAILURE_WEIGHT)

int tracker_resize(struct tracker *tracker, uint32_t threshold)
{
	struct record_table fitted;

	if (evidence_buckets(threshold) == tracker->table.evidence_buckets)
		return 0;
	int status = records_init(&fitted, tracker->size_bytes, threshold);

	if (!status)
		records_copy(&fitted, &tracker->table);
	records_free(status ? &fitted : &tracker->table);
	if (!status)
		tracker->table = fitted;
	return status;
}

uint32_t tracker_needed(const struct tracker *tracker, const struct record *record)
{
	return zone_threshold(tracker->shared, record->zone) * FAILURE_WEIGHT * tracker->factor;
}

struct score tracker_score(struct tracker *tracker, struct record *record)
{
	return evidence_score(records_evidence(&tracker->table, record), record->excuses,
	                      evidence_time(tracker->shared->now_ns));
}

static struct verdict verdict_on(const struct record *record, enum verdict_type type)
{
	struct verdict verdict = {
		.type = type,
		.source = type == VERDICT_END ? record->reported : record->named,
		.kind = record->kind.value,
		.tool = record->tool.value,
		.interface = record->interface,
		.probes = record->probes,
		.began_ns = record->first_ns,
		.last_ns = record->last_ns,
		.sample_count = record->sample_count,
		.scan_id = record->scan_id,
		.zone = record->zone,
	};

	memcpy(verdict.mac, record->mac, sizeof(verdict.mac));
	memcpy(verdict.samples, record->samples, sizeof(verdict.samples));
	return verdict;
}

void tracker_emit(struct tracker *tracker, struct record *record, enum verdict_type type,
                  bool blockable)
{
	struct engine_shared *shared = tracker->shared;

	if (!record->scan_id)
		record->scan_id = hash_words(&shared->key, record->hash, shared->now_ns, 0) | 1;
	struct verdict verdict = verdict_on(record, type);

	verdict.is_network = tracker->factor > 1;
	verdict.blockable = blockable;
	record->blockable |= blockable;
	record->verdict_ns = shared->now_ns;
	if (type == VERDICT_SCAN) {
		record->stage = STAGE_REPORTED;
		record->reported = record->named;
		records_schedule(&tracker->table, record,
		                 record->last_ns + record->idle_timeout_ns);
		shared->counters.of[COUNTER_scans]++;
	}
	if (type == VERDICT_END)
		open_targets_list(&shared->open_targets, record->source, tracker->factor > 1,
		                  record->outward, &verdict);
	shared->emit(shared->context, &verdict);
}

static void end_and_remove(struct tracker *tracker, struct record *record)
{
	if (record->stage == STAGE_REPORTED)
		tracker_emit(tracker, record, VERDICT_END, false);
	records_remove(&tracker->table, record);
}

static bool is_stale(const struct tracker *tracker, const struct record *record)
{
	return tracker->shared->now_ns - record->last_ns >= LONG_WINDOW_NS;
}

struct record *tracker_find(struct tracker *tracker, struct prefix source, uint64_t hash)
{
	struct record *record = records_find(&tracker->table, hash, source);

	if (record && is_stale(tracker, record)) {
		end_and_remove(tracker, record);
		return NULL;
	}
	return record;
}

struct record *tracker_add(struct tracker *tracker, struct prefix source, const struct probe *probe)
{
	uint64_t hash = tracker_hash(tracker, source, probe->scope);
	struct record *record = records_victim(&tracker->table, hash);

	if (record) {
		tracker->shared->counters.of[COUNTER_sources_evicted] += !is_stale(tracker, record);
		end_and_remove(tracker, record);
	}
	record = records_add(&tracker->table, hash, source);
	record->named = prefix_of(probe->source, ADDR_BITS);
	record->first_ns = tracker->shared->now_ns;
	record->outward = probe->outward;
	return record;
}

static void vote_for(struct vote *vote, uint8_t value, int weight)
{
	int lead = vote->lead + (value == vote->value ? weight : -weight);

	if (lead < 0)
		vote->value = value;
	vote->lead = (uint8_t)MIN(lead < 0 ? -lead : lead, LARGEST_LEAD);
}

/* The samples are the last targets before the verdict. */
static void sample(struct record *record, const struct probe *probe)
{
	if (record->sample_count == VERDICT_SAMPLES)
		memmove(record->samples, record->samples + 1,
		        --record->sample_count * sizeof(struct target));
	record->samples[record->sample_count++] =
		(struct target){ probe->destination, probe->port, probe->protocol };
}

uint32_t tracker_add_failure(struct tracker *tracker, struct record *record,
                             const struct probe *probe, struct failure failure)
{
	uint32_t weight = evidence_add(records_evidence(&tracker->table, record), failure);
	int64_t now_ns = tracker->shared->now_ns;

	record->last_ns = now_ns;
	if (!weight)
		return 0;
	record->bound += weight;
	record->probes++;
	record->interface = probe->interface;
	record->zone = probe->zone;
	memcpy(record->mac, probe->mac, sizeof(record->mac));
	if (!addr_equal(record->named.addr, probe->source))
		record->named = record->source;
	vote_for(&record->kind, probe->kind, (int)weight);
	vote_for(&record->tool, probe->tool, (int)weight);
	if (record->stage == STAGE_COUNTING)
		sample(record, probe);

	/* A flood's sources are young, so the longer one has been at it the longer it is kept. */
	int64_t keep_ns = IDLE_GAPS * MIN(now_ns - record->first_ns, LONG_WINDOW_NS) +
	                  MIN(record->bound, tracker_needed(tracker, record)) * SECOND_NS;
	records_keep_until(&tracker->table, record, now_ns + MIN(keep_ns, LONG_WINDOW_NS));
	return weight;
}

void tracker_date_scan(struct tracker *tracker, struct record *record, uint32_t targets,
                       int64_t age_ns)
{
	record->probes = targets;
	record->first_ns = tracker->shared->now_ns - age_ns;
	record->idle_timeout_ns = MAX(LEAST_IDLE_TIMEOUT_NS, IDLE_GAPS * age_ns / targets);
}

void tracker_start_scan(struct tracker *tracker, struct record *record, const struct score *score)
{
	bool quick = score->recent.weight >= tracker_needed(tracker, record);
	const struct tally *tally = quick ? &score->recent : &score->day;

	tracker_date_scan(tracker, record, tally->targets, tally->age_ms * MILLISECOND_NS);
}

void tracker_end_if_idle(struct tracker *tracker, struct record *record)
{
	int64_t end_ns = record->last_ns + record->idle_timeout_ns;

	if (tracker->shared->now_ns >= end_ns)
		end_and_remove(tracker, record);
	else
		records_schedule(&tracker->table, record, end_ns);
}

void tracker_forget(struct tracker *tracker, const struct prefix_set *prefixes)
{
	struct record *record;

	for (size_t cursor = 0; (record = records_next(&tracker->table, &cursor));)
		if (!prefixes || prefix_set_overlap(prefixes, record->source))
			end_and_remove(tracker, record);
}

size_t tracker_explain(struct tracker *tracker, struct prefix prefix,
                       struct evidence_summary *summaries, size_t capacity)
{
	struct record *record;
	size_t count = 0;

	for (size_t cursor = 0;
	     count < capacity && (record = records_next(&tracker->table, &cursor));) {
		if (!prefix_overlaps(record->source, prefix) || is_stale(tracker, record))
			continue;
		struct score score = tracker_score(tracker, record);

		summaries[count++] = (struct evidence_summary){
			.source = record->source,
			.is_network = tracker->factor > 1,
			.scanning = record->stage == STAGE_REPORTED,
			.recent_targets = score.recent.targets,
			.day_targets = score.day.targets,
			.percent = 100 * score.weight / tracker_needed(tracker, record),
			.so_far = verdict_on(record, VERDICT_SCAN),
		};
	}
	return count;
}
