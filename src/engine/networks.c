#include "engine/networks.h"

#define THRESHOLD_FACTOR 2
#define LEAST_SENDERS 3

/* In a flood, a network needs one in so many of all networks' failures since its last pause. */
#define LEAST_SHARE 8
#define PAUSE_NS MINUTE_NS

/*
 * Every failure weighs the same here, and its class says only how long it counts. Those in a flood
 * may be forged. And the desktops of a local network fail at many targets between them on any day.
 */
#define FOR_A_DAY CLASS_ORDINARY
#define FOR_A_MINUTE CLASS_STRAY

static const uint64_t every_failure[CLASS_COUNT] = { [FOR_A_DAY] = 1, [FOR_A_MINUTE] = 1 };
static const uint64_t lasting_failures[CLASS_COUNT] = { [FOR_A_DAY] = 1 };
static const uint64_t brief_failures[CLASS_COUNT] = { [FOR_A_MINUTE] = 1 };

uint32_t networks_needed(const struct limits *limits)
{
	return THRESHOLD_FACTOR * limits->threshold;
}

/* Room for twice what is needed, so that one busy address cannot crowd out the others. */
int networks_resize(struct networks *networks, uint32_t threshold)
{
	return records_resize(&networks->records, 2 * THRESHOLD_FACTOR * threshold);
}

static struct prefix network_of(const struct probe *probe)
{
	if (addr_is_v4(probe->source))
		return prefix_of(probe->source, ADDR_V4_OFFSET_BITS + 24);
	return prefix_of(probe->source, probe->on_link ? 64 : 48);
}

uint64_t networks_hash(const struct networks *networks, const struct probe *probe)
{
	return shared_hash(networks->records.shared, network_of(probe), probe->scope);
}

static struct record *find(struct networks *networks, const struct probe *probe)
{
	return records_find(&networks->records, networks_hash(networks, probe));
}

static uint8_t member_of(const struct networks *networks, const struct probe *probe)
{
	bool is_address = probe_source(probe).length == ADDR_BITS;

	return sender_of(&networks->records.shared->key,
	                 is_address ? probe->source.low : probe->source.high);
}

static bool is_spread_scan(const struct shared *shared, const struct record *network,
                           const uint64_t *weights)
{
	uint32_t needed = networks_needed(&shared->zones[network->zone].limits);

	if (network->evidence.count < needed)
		return false;
	struct spread spread =
		evidence_spread(&network->evidence, weights, ANY_SENDER, shared->now_s);

	return spread.failures >= needed && spread.senders >= LEAST_SENDERS && spread.is_even;
}

static void start_waiting(struct networks *networks, struct record *network)
{
	const struct shared *shared = networks->records.shared;
	struct window window = { .total = network->evidence.count };

	EVIDENCE_FOR_EACH(failure, &network->evidence)
		window.age_s = MAX(window.age_s, failure_age_s(*failure, shared->now_s));
	records_start_scan(&networks->records, network, &window);
	network->stage = STAGE_WAITING;
	network->verdict_ns = shared->now_ns;
	records_schedule(&networks->records, network, shared->now_ns + FLOOD_WAIT_NS);
}

static void count_in_run(struct networks *networks, struct record *network)
{
	if (!network->run || networks->records.shared->now_ns - network->last_ns >= PAUSE_NS) {
		network->run = 0;
		network->all_before_run = networks->failures;
	}
	network->run++;
	networks->failures++;
}

void networks_add(struct networks *networks, const struct failed_probe *failed)
{
	const struct shared *shared = networks->records.shared;
	const struct probe *probe = failed->probe;
	struct record *network = find(networks, probe);
	struct failure failure = failed->failure;
	bool is_brief =
		probe->local || probe->on_link || flood_since(&shared->flood, shared->now_ns);

	if (!network)
		network = records_add(&networks->records, network_of(probe),
		                      networks_hash(networks, probe), failed);
	failure.class = is_brief ? FOR_A_MINUTE : FOR_A_DAY;
	failure.sender = member_of(networks, probe);
	if (network->stage != STAGE_REPORTED) {
		evidence_add(&network->evidence, failure, shared->now_s);
		count_in_run(networks, network);
	}
	records_note(&networks->records, network, failed);
	if (network->stage == STAGE_COUNTING && is_spread_scan(shared, network, every_failure))
		start_waiting(networks, network);
}

void networks_retract(struct networks *networks, const struct probe *probe, uint32_t target)
{
	struct record *network = find(networks, probe);
	struct failure *failure = network ? evidence_find(&network->evidence, target) : NULL;

	if (failure)
		evidence_remove(&network->evidence, failure);
}

void networks_discount(struct networks *networks, const struct probe *probe)
{
	struct record *network = find(networks, probe);

	if (network)
		evidence_remove_sender(&network->evidence, member_of(networks, probe));
}

bool networks_is_reported(struct networks *networks, const struct probe *probe)
{
	const struct record *network = find(networks, probe);

	return network && network->stage == STAGE_REPORTED;
}

bool networks_others_scan(struct networks *networks, const struct probe *probe)
{
	const struct shared *shared = networks->records.shared;
	const struct record *network =
		probe->local || probe->on_link ? NULL : find(networks, probe);
	uint32_t threshold = shared->zones[probe->zone].limits.threshold;

	if (!network || network->stage == STAGE_REPORTED)
		return network;
	if (network->evidence.count < threshold)
		return false;
	struct spread others = evidence_spread(&network->evidence, lasting_failures,
	                                       member_of(networks, probe), shared->now_s);

	return others.failures >= threshold && others.is_even;
}

/*
 * In a flood every network seems to scan. Then only the failures since it showed count, which are
 * from sources that came back, and the network must stand out among the others.
 */
static void decide(void *context, struct record *network)
{
	struct networks *networks = context;
	const struct shared *shared = networks->records.shared;
	bool in_flood = flood_since(&shared->flood, network->verdict_ns);
	bool stands_out = (uint64_t)network->run * LEAST_SHARE >=
	                  networks->failures - network->all_before_run;

	if (is_spread_scan(shared, network, in_flood ? brief_failures : every_failure) &&
	    (!in_flood || stands_out))
		records_emit(&networks->records, network, VERDICT_SCAN, false);
	else if (in_flood)
		records_remove(&networks->records, network);
	else
		network->stage = STAGE_COUNTING;
}

void networks_advance(struct networks *networks)
{
	records_run_due(&networks->records, decide, networks);
}

void networks_finish(struct networks *networks)
{
	TABLE_FOR_EACH(struct record, network, &networks->records.table)
		if (network->stage == STAGE_WAITING)
			decide(networks, network);
}
