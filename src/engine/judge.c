#include "engine/judge.h"

#include "engine/worms.h"

/* For all shards together. */
#define FIRST_FAILURES (256 * 1024)
#define SEEN_SOURCES (128 * 1024)
#define SOURCE_BYTES (20 << 20)
#define NETWORK_BYTES (6 << 20)
#define WORM_BYTES (2 << 20)

/* Shorter than the shortest block, so that a scan which outlasts its block gets the next. */
#define REMINDER_GAP_NS (500 * MILLISECOND_NS)

/* From a SYN to the client's next packet. */
#define HANDSHAKE_S 4

struct first_failure {
	struct failure failure;
	int64_t came_ns;
};

int judge_init(struct judge *judge, struct shared *shared)
{
	judge->shared = shared;
	judge->sources = (struct records){ shared, &judge->answers, SOURCE_BYTES, OF_SOURCES };
	judge->worms = (struct records){ shared, &judge->answers, WORM_BYTES, OF_WORMS };
	judge->networks.records =
		(struct records){ shared, &judge->answers, NETWORK_BYTES, OF_NETWORKS };
	judge->suspects = (struct suspects){ shared, &judge->answers, &judge->networks };
	if (table_init(&judge->first_failures, FIRST_FAILURES / shared->shards,
	               sizeof(struct first_failure)) ||
	    table_init(&judge->seen, SEEN_SOURCES / shared->shards, 0) ||
	    records_resize(&judge->worms, WORM_NETWORKS) || answers_init(&judge->answers, shared))
		return -ENOMEM;
	return suspects_init(&judge->suspects);
}

void judge_free(struct judge *judge)
{
	table_free(&judge->first_failures);
	table_free(&judge->seen);
	records_free(&judge->sources);
	records_free(&judge->worms);
	records_free(&judge->networks.records);
	table_free(&judge->answers.table);
	suspects_free(&judge->suspects);
}

int judge_resize(struct judge *judge, const struct zone_rules zones[MAX_ZONES + 1])
{
	uint32_t threshold = 0, failures = 0;

	for (const struct zone_rules *zone = zones; zone <= zones + MAX_ZONES; zone++) {
		const struct limits *limits = &zone->limits;

		threshold = MAX(threshold, limits->threshold);
		failures = MAX(failures, limits->report.failures[CLASS_STRAY]);
		failures = MAX(failures, DAY_FACTOR * limits->block.failures[CLASS_ORDINARY]);
	}
	if (records_resize(&judge->sources, failures + MOST_ANSWERS))
		return -ENOMEM;
	return networks_resize(&judge->networks, threshold);
}

/* Failures add up within one scope, so that is part of the key. */
static uint64_t hash_of(const struct judge *judge, const struct probe *probe)
{
	return shared_hash(judge->shared, probe_source(probe), probe->scope);
}

void judge_prefetch(const struct judge *judge, const struct probe *probe, enum judge_step step)
{
	if (step == STEP_ANSWER) {
		suspects_prefetch(&judge->suspects, probe);
		table_prefetch_entry(
			&judge->answers.table,
			answers_hash(&judge->answers, probe_source(probe), probe->outward),
			CACHE_LINE_BYTES);
		return;
	}
	uint64_t hash = hash_of(judge, probe);

	table_prefetch(&judge->sources.table, hash);
	if (step == STEP_HAS_SEEN) {
		table_prefetch(&judge->seen, hash);
		return;
	}
	table_prefetch_whole(&judge->first_failures, hash);
	if (flood_since(&judge->shared->flood, judge->shared->now_ns))
		return;
	if (table_find(&judge->sources.table, hash))
		records_prefetch(&judge->sources, hash);
	suspects_prefetch(&judge->suspects, probe);
	records_prefetch(&judge->networks.records, networks_hash(&judge->networks, probe));
	worms_prefetch(&judge->worms, probe);
}

/* Gives a source that fails at a second target its record, with what is known of the first. */
static struct record *promote(struct judge *judge, const struct failed_probe *failed, uint64_t hash,
                              const struct first_failure *first)
{
	struct record *record =
		records_add(&judge->sources, probe_source(failed->probe), hash, failed);
	struct answer_list *answers = answers_of(&judge->answers, record->source, record->outward);
	struct probe earlier = *failed->probe;

	earlier.port = failure_port(first->failure);
	if (failure_of(&judge->shared->key, &earlier, CLASS_NONE, 0).target ==
	    first->failure.target)
		record->samples[record->sample_count++] = target_of(&earlier);
	record->first_ns = first->came_ns;
	record->probes = 1;
	/* Or a scan that goes port by port over many hosts would never meet rule 3. */
	record->evidence.keeps_ports = record->local;
	evidence_add(&record->evidence, first->failure, judge->shared->now_s);
	table_remove(&judge->first_failures, first);
	if (answers)
		answers_watch(&judge->answers, answers);
	return record;
}

/*
 * For a source without a record: keeps the failure if it is at the source's only target, and sets
 * *@is_new. At a second target it returns a new record instead.
 */
static struct record *add_first_failure(struct judge *judge, const struct failed_probe *failed,
                                        uint64_t hash, bool *is_new)
{
	uint32_t now_s = judge->shared->now_s;
	struct first_failure *first = table_find(&judge->first_failures, hash);

	*is_new = !first || !failure_is_live(first->failure, now_s);
	if (!*is_new && first->failure.target != failed->failure.target)
		return promote(judge, failed, hash, first);
	if (first)
		table_keep(&judge->first_failures, first, now_s);
	else
		first = table_add(&judge->first_failures, hash, now_s);
	if (*is_new || first->failure.class <= failed->failure.class)
		*first = (struct first_failure){ failed->failure, failed->came_ns };
	return NULL;
}

static struct weighing weighing_of(const struct judge *judge, const struct record *record,
                                   bool may_block)
{
	const struct shared *shared = judge->shared;
	const struct answer_list *answers =
		answers_of(&judge->answers, record->source, record->outward);

	return (struct weighing){
		.limits = &shared->zones[record->zone].limits,
		.now_s = shared->now_s,
		.answers = answers_count(answers, ANY_PORT, shared->now_s),
		.local = record->local,
		.may_block = may_block,
		.sender = ANY_SENDER,
	};
}

struct accusation {
	struct prefix named;
	bool blockable;
};

/*
 * One scanner may own an IPv6 /64, or many customers of a hosting company may share it. So an
 * address is blocked only for its own failures, and the /64 only if no address has most of them.
 */
static struct accusation accuse_in_64(const struct record *record, const struct probe *probe,
                                      uint8_t sender, struct weighing weighing,
                                      const struct score *score)
{
	struct prefix address = prefix_of(probe->source, ADDR_BITS);

	weighing.sender = sender;
	struct score own = evidence_weigh(&record->evidence, &weighing);

	if (own.block >= WEIGHT_ENOUGH) {
		/* A second scan from elsewhere in the /64 shows that the scanner has all of it. */
		bool has_moved = record->blockable && !prefix_equal(record->named, address);

		return (struct accusation){ has_moved ? record->source : address, true };
	}
	if (score->block >= WEIGHT_ENOUGH &&
	    evidence_spread(&record->evidence, weighing.limits->block.weights, ANY_SENDER,
	                    weighing.now_s)
	            .is_even)
		return (struct accusation){ record->source, true };
	return (struct accusation){ 2 * own.report > score->report ? address : record->source };
}

static void report(struct judge *judge, struct record *record, const struct probe *probe,
                   enum verdict_type type, struct accusation accusation)
{
	record->named = accusation.named;
	records_emit(&judge->sources, record, type, accusation.blockable);
	if (!record->outward)
		suspects_note_scanner(&judge->suspects, probe, record->named, record->first_ns);
}

/* Gives the verdict, if any, that the evidence calls for after a new @failure. */
static void weigh(struct judge *judge, struct record *record, const struct probe *probe,
                  struct failure failure)
{
	const struct limits *limits = &judge->shared->zones[record->zone].limits;
	bool reported = record->stage == STAGE_REPORTED;
	/* After a scan has ended, its evidence counts only towards a block. */
	bool may_report = !reported && (!record->scan_id || record->probes >= limits->threshold);
	/* Rule 4: what leaves by the default route is at most reported. */
	bool may_block = !record->outward && limits->block.failures[failure.class];

	if (record->evidence.count < limits->fewest[record->evidence.heaviest] ||
	    (!may_report && !may_block))
		return;
	struct weighing weighing = weighing_of(judge, record, may_block);
	struct score score = evidence_weigh(&record->evidence, &weighing);
	struct accusation accusation = { record->source, score.block >= WEIGHT_ENOUGH };

	if (!accusation.blockable && score.report < WEIGHT_ENOUGH)
		return;
	if (record->source.length < ADDR_BITS)
		accusation = accuse_in_64(record, probe, failure.sender, weighing, &score);
	if (!accusation.blockable && !may_report)
		return;

	if (!reported) {
		bool is_quick = MAX(score.hour.report, score.hour.block) >= WEIGHT_ENOUGH;

		records_start_scan(&judge->sources, record, is_quick ? &score.hour : &score.day);
		networks_discount(&judge->networks, probe);
		report(judge, record, probe, VERDICT_SCAN, accusation);
	} else if (!prefix_equal(accusation.named, record->named)) {
		report(judge, record, probe, VERDICT_SCAN, accusation);
	} else if (!record->blockable ||
	           judge->shared->now_ns - record->verdict_ns >= REMINDER_GAP_NS) {
		report(judge, record, probe, VERDICT_GOES_ON, accusation);
	}
	/* The next block takes as much evidence again. */
	if (accusation.blockable)
		record->evidence.count = record->evidence.heaviest = 0;
}

/* Rule 2, for networks and suspects: whether the source has as many answers as failures. */
static bool is_cancelled(const struct judge *judge, const struct probe *probe,
                         enum failure_class class, const struct record *record)
{
	uint32_t failures = record ? 0 : 1;
	uint32_t answers = answers_count(answers_of(&judge->answers, probe_source(probe), false),
	                                 ANY_PORT, judge->shared->now_s);

	if (!answers || !class_table[class].cancellable)
		return false;
	if (record)
		EVIDENCE_FOR_EACH(failure, &record->evidence)
			failures += class_table[failure->class].cancellable;
	return failures <= answers;
}

/* What a failure of a source that is no scanner says beyond that source's own evidence. */
static void pass_on(struct judge *judge, const struct failed_probe *failed,
                    const struct record *record, bool is_new)
{
	struct shared *shared = judge->shared;
	const struct probe *probe = failed->probe;

	/* Many clients make an outage of the uplink look like a flood, or like a spread scan. */
	if (!probe->outward) {
		bool came_back =
			flood_note(&shared->flood, shared_hash(shared, probe_source(probe), 0),
		                   shared->now_ns);

		/* In a flood, no further table is touched for a stranger. */
		if (!record && !came_back && flood_since(&shared->flood, shared->now_ns)) {
			shared->counters.of[COUNTER_suspects_withheld] +=
				suspects_sign_of(shared, probe) != SUSPECT_NONE;
			return;
		}
		bool cancelled = is_cancelled(judge, probe, failed->failure.class, record);

		suspects_judge(&judge->suspects, failed, record, cancelled);
		if (is_new && !cancelled)
			networks_add(&judge->networks, failed);
	}
	if (is_new)
		worms_add(&judge->worms, failed);
}

void judge_failure(struct judge *judge, const struct probe *probe, enum failure_class class,
                   int64_t came_ns)
{
	const struct shared *shared = judge->shared;
	struct failed_probe failed = { probe,
		                       failure_of(&shared->key, probe, class, came_ns / SECOND_NS),
		                       came_ns };
	uint64_t hash = hash_of(judge, probe);
	struct record *record = records_find(&judge->sources, hash);
	bool is_new = false;

	if (!record)
		record = add_first_failure(judge, &failed, hash, &is_new);
	if (record) {
		record->last_ns = MAX(record->last_ns, came_ns);
		is_new = evidence_add(&record->evidence, failed.failure, shared->now_s);
	}
	if (record && is_new) {
		records_note(&judge->sources, record, &failed);
		weigh(judge, record, probe, failed.failure);
	}
	if (class >= CLASS_PEER && (!record || record->stage == STAGE_COUNTING))
		pass_on(judge, &failed, record, is_new);
}

void judge_answer(struct judge *judge, const struct probe *request, unsigned uses)
{
	suspects_note_answer(&judge->suspects, request,
	                     answers_add(&judge->answers, request, uses));
}

bool judge_retract(struct judge *judge, const struct probe *probe, enum proof proof)
{
	const struct shared *shared = judge->shared;
	uint64_t hash = hash_of(judge, probe);
	uint32_t target = failure_of(&shared->key, probe, CLASS_NONE, 0).target;
	struct record *record = records_find(&judge->sources, hash);
	struct first_failure *first = record ? NULL : table_find(&judge->first_failures, hash);
	struct evidence only = { first ? &first->failure : NULL, first != NULL };
	struct evidence *evidence = record ? &record->evidence : &only;
	struct failure *failure = evidence_find(evidence, target);

	if (!failure || failure->class == CLASS_IMPOSSIBLE)
		return false;
	if (proof == PROOF_GOING_ON && (failure->class != CLASS_ORDINARY ||
	                                failure_age_s(*failure, shared->now_s) > HANDSHAKE_S))
		return false;
	evidence_remove(evidence, failure);
	if (first)
		table_remove(&judge->first_failures, first);
	networks_retract(&judge->networks, probe, target);
	suspects_retract(&judge->suspects, probe);
	return true;
}

bool judge_has_seen(struct judge *judge, const struct probe *probe)
{
	uint64_t hash = hash_of(judge, probe);
	const struct record *record = records_find(&judge->sources, hash);

	if (record || table_find(&judge->seen, hash))
		return !record || record->stage == STAGE_COUNTING;
	table_add(&judge->seen, hash, judge->shared->now_s);
	return false;
}

bool judge_has_named(struct judge *judge, const struct probe *probe)
{
	return suspects_has(&judge->suspects, probe) ||
	       networks_is_reported(&judge->networks, probe);
}

int64_t judge_next_due(const struct judge *judge)
{
	return MIN(
		MIN(judge->sources.next_due_ns, judge->worms.next_due_ns),
		MIN(judge->networks.records.next_due_ns, waits_next_due(&judge->suspects.waits)));
}

void judge_advance(struct judge *judge)
{
	if (judge->shared->now_ns < judge_next_due(judge))
		return;
	suspects_advance(&judge->suspects, judge->shared->now_ns);
	records_run_due(&judge->sources, NULL, NULL);
	records_run_due(&judge->worms, NULL, NULL);
	networks_advance(&judge->networks);
}

void judge_finish(struct judge *judge)
{
	suspects_advance(&judge->suspects, NEVER_NS);
	networks_finish(&judge->networks);
	judge_forget(judge, NULL);
}

void judge_forget(struct judge *judge, const struct prefix_set *prefixes)
{
	records_forget(&judge->sources, prefixes);
	records_forget(&judge->worms, prefixes);
	records_forget(&judge->networks.records, prefixes);
	if (prefixes)
		suspects_forget(&judge->suspects, prefixes);
}

static struct evidence_summary summarise(const struct judge *judge, const struct record *record,
                                         bool is_network)
{
	struct weighing weighing = weighing_of(judge, record, !record->outward);
	struct score score = evidence_weigh(&record->evidence, &weighing);
	struct evidence_summary summary = {
		.source = record->source,
		.is_network = is_network,
		.scanning = record->stage == STAGE_REPORTED,
		.recent_targets = score.hour.total,
		.day_targets = score.day.total,
		.so_far = record_verdict(record, VERDICT_SCAN),
	};

	if (is_network) {
		summary.percent = MIN(99, 100 * score.day.total / networks_needed(weighing.limits));
		return summary;
	}
	summary.percent = 100 * score.report / WEIGHT_ENOUGH;
	summary.block_percent = 100 * score.block / WEIGHT_ENOUGH;
	summary.answers = weighing.answers;
	summary.limits = *weighing.limits;
	memcpy(summary.failures, score.day.of, sizeof(summary.failures));
	return summary;
}

size_t judge_explain(struct judge *judge, struct prefix prefix, struct evidence_summary *summaries,
                     size_t capacity)
{
	const struct records *all[] = { &judge->sources, &judge->worms, &judge->networks.records };
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		TABLE_FOR_EACH(const struct record, record, &all[i]->table) {
			bool is_shown = all[i]->kind != OF_WORMS || record->stage == STAGE_REPORTED;

			if (count < capacity && is_shown &&
			    prefix_overlaps(record->source, prefix) &&
			    judge->shared->now_ns - record->last_ns < DAY_NS)
				summaries[count++] =
					summarise(judge, record, all[i]->kind == OF_NETWORKS);
		}
	return count;
}
