#include "engine/suspects.h"

/* For all shards together. A server on the internet meets 50,000 suspects on a busy day. */
#define ENTRIES (128 * 1024)

#define REMINDER_INTERVAL_NS (10 * MILLISECOND_NS)
#define REMINDER_BURST 256

#define SUSPECT_PORT_COUNT 3
#define SMB_PORT 445

/* A source may have an entry as either. A suspect's that waits to be named has no named_s. */
enum role {
	AS_SUSPECT,
	AS_SCANNER,
};

int suspects_init(struct suspects *suspects)
{
	if (table_init(&suspects->named, ENTRIES / suspects->shared->shards,
	               sizeof(struct suspect)))
		return -ENOMEM;
	return waits_init(&suspects->waits, 2 * FLOOD_BURST, FLOOD_WAIT_NS);
}

void suspects_free(struct suspects *suspects)
{
	table_free(&suspects->named);
	waits_free(&suspects->waits);
}

static uint64_t hash_of(const struct suspects *suspects, const struct probe *probe, enum role role)
{
	/* Both roles share a set. */
	return shared_hash(suspects->shared, probe_source(probe), 0) ^ (uint64_t)role << 1;
}

void suspects_prefetch(const struct suspects *suspects, const struct probe *probe)
{
	table_prefetch(&suspects->named, hash_of(suspects, probe, AS_SUSPECT));
}

static bool is_live(const struct suspects *suspects, const struct suspect *entry)
{
	return suspects->shared->now_s - entry->last_s < DAY_S;
}

static struct suspect *find(const struct suspects *suspects, const struct probe *probe,
                            enum role role)
{
	struct suspect *entry = table_find(&suspects->named, hash_of(suspects, probe, role));

	return entry && is_live(suspects, entry) ? entry : NULL;
}

/* Fills the entry of @probe's source, and names its address alone. */
static struct suspect *enter(struct suspects *suspects, const struct probe *probe, enum role role)
{
	struct shared *shared = suspects->shared;
	uint64_t hash = hash_of(suspects, probe, role);
	struct suspect *entry = table_find(&suspects->named, hash);

	if (!entry) {
		const struct suspect *victim = table_victim(&suspects->named, hash);

		shared->counters.of[COUNTER_suspects_evicted] +=
			victim && is_live(suspects, victim);
		entry = table_add(&suspects->named, hash, shared->now_s);
	}
	table_keep(&suspects->named, entry, shared->now_s);
	*entry = (struct suspect){ .address = probe->source,
		                   .last_s = shared->now_s,
		                   .port = probe->port,
		                   .named_length = ADDR_BITS };
	return entry;
}

static bool names(const struct suspect *entry, const struct probe *probe)
{
	return entry && entry->named_s && prefix_has(suspect_source(entry), probe->source);
}

static const struct suspect *find_named(const struct suspects *suspects, const struct probe *probe)
{
	const struct suspect *entry = find(suspects, probe, AS_SUSPECT);

	if (!names(entry, probe))
		entry = find(suspects, probe, AS_SCANNER);
	return names(entry, probe) ? entry : NULL;
}

bool suspects_has(const struct suspects *suspects, const struct probe *probe)
{
	return find_named(suspects, probe);
}

static struct verdict verdict_on(const struct probe *probe, enum verdict_type type, int64_t time_ns)
{
	struct verdict verdict = {
		.type = type,
		.source = prefix_of(probe->source, ADDR_BITS),
		.kind = probe->kind,
		.interface = probe->interface,
		.probes = 1,
		.began_ns = time_ns,
		.last_ns = time_ns,
		.sample_count = 1,
		.samples = { target_of(probe) },
		.zone = probe->zone,
	};

	memcpy(verdict.mac, probe->mac, sizeof(verdict.mac));
	return verdict;
}

static bool is_untold(const struct suspects *suspects, const struct answer *answer)
{
	return answer->uses & ANSWER_REACHED &&
	       (!answer->told_s || suspects->shared->now_s - answer->told_s >= DAY_S);
}

static void tell_answer(struct suspects *suspects, const struct suspect *entry,
                        const struct probe *probe, struct answer *answer)
{
	const struct answer_list *list = answers_of(suspects->answers, probe_source(probe), false);
	const struct shared *shared = suspects->shared;
	struct verdict verdict = verdict_on(probe, VERDICT_ANSWERED, shared->now_ns);

	verdict.began_ns = list->began_ns ? list->began_ns : entry->named_s * SECOND_NS;
	verdict.samples[0] = answer_target(answer);
	answers_list_new(list, &verdict);
	answer->told_s = shared->now_s;
	shared->emit(shared->context, &verdict);
}

void suspects_note_answer(struct suspects *suspects, const struct probe *request,
                          struct answer *answer)
{
	const struct suspect *entry = !request->outward && is_untold(suspects, answer)
	                                      ? find_named(suspects, request)
	                                      : NULL;

	if (entry)
		tell_answer(suspects, entry, request, answer);
}

/* @entry, for @probe, has just been named. */
static void tell_earlier_answers(struct suspects *suspects, const struct suspect *entry,
                                 const struct probe *probe, int64_t began_ns)
{
	const struct shared *shared = suspects->shared;
	struct answer_list *list = answers_of(suspects->answers, probe_source(probe), false);
	uint8_t sender = sender_of(&shared->key, probe->source.low);

	if (!list)
		return;
	answers_watch(suspects->answers, list);
	list->began_ns = began_ns;
	for (struct answer *answer = list->each; answer < list->each + list->count; answer++)
		if (is_untold(suspects, answer) &&
		    shared->now_s - answer->time_s <= REACHED_BEFORE_S &&
		    (answer->sender == sender || entry->named_length < ADDR_BITS))
			tell_answer(suspects, entry, probe, answer);
}

void suspects_note_scanner(struct suspects *suspects, const struct probe *probe,
                           struct prefix named, int64_t began_ns)
{
	struct suspect *entry = enter(suspects, probe, AS_SCANNER);

	entry->named_s = entry->last_s;
	entry->named_length = named.length;
	tell_earlier_answers(suspects, entry, probe, began_ns);
}

static void emit(struct suspects *suspects, enum verdict_type type, const struct suspect *suspect,
                 const struct probe *probe, const struct record *record, int64_t time_ns)
{
	struct verdict verdict = verdict_on(probe, type, time_ns);

	verdict.source = suspect_source(suspect);
	verdict.reason = suspect->reason;
	verdict.tool = suspect->tool;
	if (record) {
		verdict.probes = record->probes;
		verdict.began_ns = MIN(record->first_ns, time_ns);
	}
	if (record && suspect->reason == SUSPECT_PORTS) {
		verdict.sample_count = record->sample_count;
		memcpy(verdict.samples, record->samples, sizeof(verdict.samples));
	}
	answers_list_new(answers_of(suspects->answers, probe_source(probe), false), &verdict);
	suspects->shared->emit(suspects->shared->context, &verdict);
}

static void name(struct suspects *suspects, struct suspect *suspect, const struct probe *probe,
                 const struct record *record, int64_t time_ns)
{
	suspect->named_s = suspects->shared->now_s;
	suspects->shared->counters.of[COUNTER_suspects]++;
	emit(suspects, VERDICT_SUSPECT, suspect, probe, record, time_ns);
	tell_earlier_answers(suspects, suspect, probe,
	                     record ? MIN(record->first_ns, time_ns) : time_ns);
}

static void remind(struct suspects *suspects, struct suspect *suspect,
                   const struct failed_probe *failed, const struct record *record)
{
	const struct shared *shared = suspects->shared;

	if (!bucket_take(&suspects->reminders, shared->now_ns, REMINDER_INTERVAL_NS,
	                 REMINDER_BURST))
		return;
	suspect->last_s = shared->now_s;
	table_keep(&suspects->named, suspect, shared->now_s);
	emit(suspects, VERDICT_SUSPECT_AGAIN, suspect, failed->probe, record, failed->came_ns);
}

/* Windows tries SMB on whatever it finds on its own network. */
static bool is_trapped(const struct shared *shared, const struct probe *probe)
{
	return probe->kind == KIND_SYN && ports_has(&shared->traps, probe->port) &&
	       !(probe->port == SMB_PORT && probe->local);
}

enum suspect_reason suspects_sign_of(const struct shared *shared, const struct probe *probe)
{
	if (is_trapped(shared, probe))
		return SUSPECT_TRAP;
	return probe->stateless ? SUSPECT_STATELESS : SUSPECT_NONE;
}

/* The different ports of services. The public ones count as one: a mail client tries them all. */
static uint32_t count_ports(const struct shared *shared, const struct evidence *evidence,
                            int sender)
{
	struct ports seen = { 0 };
	uint32_t count = 0;

	EVIDENCE_FOR_EACH(failure, evidence) {
		uint16_t port = failure_port(*failure);

		if (failure->class < CLASS_ORDINARY || !port || port >= FIRST_CLIENT_PORT ||
		    (sender != ANY_SENDER && sender != failure->sender))
			continue;
		port = ports_has(&shared->public_ports, port) ? 0 : port;
		count += !ports_has(&seen, port);
		ports_add(&seen, port);
	}
	return count;
}

/*
 * The length of the prefix that has failed at enough ports, or 0. In a /64, they are one address's,
 * or are spread over as many addresses.
 */
static uint8_t who_tries_ports(const struct shared *shared, const struct record *record,
                               uint8_t sender, uint32_t answers)
{
	static const uint64_t weights[CLASS_COUNT] = {
		[CLASS_ORDINARY] = 1, [CLASS_CRAFTED] = 1, [CLASS_IMPOSSIBLE] = 1
	};
	const struct evidence *evidence = &record->evidence;
	uint32_t needed = SUSPECT_PORT_COUNT + answers;

	if (evidence->count < needed)
		return 0;
	if (count_ports(shared, evidence, sender) >= needed)
		return ADDR_BITS;
	if (record->source.length == ADDR_BITS ||
	    count_ports(shared, evidence, ANY_SENDER) < needed)
		return 0;
	struct spread spread = evidence_spread(evidence, weights, ANY_SENDER, shared->now_s);

	return spread.senders >= SUSPECT_PORT_COUNT && spread.is_even ? record->source.length : 0;
}

/* Sets *@length if more than the address is to be named. */
static enum suspect_reason reason_for(struct suspects *suspects, const struct probe *probe,
                                      struct failure failure, const struct record *record,
                                      bool cancelled, uint8_t *length)
{
	const struct shared *shared = suspects->shared;
	const struct answer_list *answers =
		answers_of(suspects->answers, probe_source(probe), false);
	enum suspect_reason sign = suspects_sign_of(shared, probe);

	/* A monitor, or the client of a service that has moved. */
	if (!probe->stateless && answers_count(answers, probe->port, shared->now_s))
		return SUSPECT_NONE;
	if (sign || cancelled)
		return sign;
	uint8_t who = record ? who_tries_ports(shared, record, failure.sender,
	                                       answers_count(answers, ANY_PORT, shared->now_s))
	                     : 0;

	if (who) {
		*length = who;
		return SUSPECT_PORTS;
	}
	return networks_others_scan(suspects->networks, probe) ? SUSPECT_NETWORK : SUSPECT_NONE;
}

void suspects_judge(struct suspects *suspects, const struct failed_probe *failed,
                    const struct record *record, bool cancelled)
{
	struct shared *shared = suspects->shared;
	const struct probe *probe = failed->probe;
	struct failure failure = failed->failure;

	/* Some tracers send no TCP options, and any may aim at a trap. */
	if (failure.class < CLASS_ORDINARY || may_be_trace(probe))
		return;
	struct suspect *known = find(suspects, probe, AS_SUSPECT);
	bool named_today = known && known->named_s && shared->now_s - known->named_s < DAY_S;
	bool is_named = named_today && names(known, probe);
	uint8_t length = ADDR_BITS;

	if (is_named && known->last_s == shared->now_s)
		return;
	enum suspect_reason reason =
		reason_for(suspects, probe, failure, record, cancelled, &length);

	if (reason == SUSPECT_NONE)
		return;
	if (is_named) {
		remind(suspects, known, failed, record);
		return;
	}
	bool must_wait = !known && !record;

	if (flood_since(&shared->flood, shared->now_ns) ||
	    (must_wait && waits_are_full(&suspects->waits))) {
		shared->counters.of[COUNTER_suspects_withheld]++;
		return;
	}
	/* As with scans, a /64 is named only once several of its addresses have taken part. */
	if (known && (named_today || !known->named_s) && !addr_equal(known->address, probe->source))
		length = probe_source(probe).length;
	struct suspect *suspect = enter(suspects, probe, AS_SUSPECT);

	suspect->reason = reason;
	suspect->tool = probe->stateless || probe->kind != KIND_SYN ? probe->tool : TOOL_UNKNOWN;
	suspect->named_length = length;
	if (must_wait)
		waits_add(&suspects->waits, probe, shared->now_ns);
	else
		name(suspects, suspect, probe, record, failed->came_ns);
}

void suspects_retract(struct suspects *suspects, const struct probe *probe)
{
	struct suspect *suspect = find(suspects, probe, AS_SUSPECT);

	if (suspect && !suspect->named_s && suspect->port == probe->port)
		table_remove(&suspects->named, suspect);
}

void suspects_advance(struct suspects *suspects, int64_t time_ns)
{
	struct shared *shared = suspects->shared;

	while (suspects->waits.count && waits_next_due(&suspects->waits) <= time_ns) {
		const struct wait *wait = waits_take(&suspects->waits);
		struct suspect *suspect =
			table_find(&suspects->named, hash_of(suspects, &wait->probe, AS_SUSPECT));

		if (!suspect || suspect->named_s)
			continue;
		if (flood_since(&shared->flood, wait->since_ns)) {
			shared->counters.of[COUNTER_suspects_withheld]++;
			table_remove(&suspects->named, suspect);
		} else {
			name(suspects, suspect, &wait->probe, NULL, wait->since_ns);
		}
	}
}

void suspects_forget(struct suspects *suspects, const struct prefix_set *prefixes)
{
	TABLE_FOR_EACH(struct suspect, entry, &suspects->named)
		if (prefix_set_overlap(prefixes, suspect_source(entry)))
			table_remove(&suspects->named, entry);
}

size_t suspects_list(const struct suspects *suspects, struct prefix prefix, struct suspect *found,
                     size_t capacity)
{
	size_t count = 0;

	TABLE_FOR_EACH(const struct suspect, entry, &suspects->named)
		if (count < capacity && entry->reason && entry->named_s &&
		    is_live(suspects, entry) && prefix_overlaps(suspect_source(entry), prefix))
			found[count++] = *entry;
	return count;
}
