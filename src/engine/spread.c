#include "engine/spread.h"

#define CROWD_BURST 512
#define CROWD_INTERVAL_NS SECOND_NS
#define LEAST_SHARE 8 /* one in so many */
#define DEFERRAL_NS SECOND_NS
#define LONGEST_DEFERRAL_NS (5 * MINUTE_NS)

static int64_t now_of(const struct spread *spread)
{
	return spread->networks.court->now_ns;
}

static struct prefix network_of(const struct probe *probe)
{
	if (addr_is_v4(probe->source))
		return prefix_of(probe->source, ADDR_V4_OFFSET_BITS + 24);
	return prefix_of(probe->source, probe->on_link ? 64 : 48);
}

static struct suspect *find(struct spread *spread, const struct probe *probe)
{
	struct prefix network = network_of(probe);

	return docket_find(&spread->networks, network,
	                   docket_hash(&spread->networks, network, probe->zone));
}

static bool stands_out(const struct spread *spread, const struct suspect *network)
{
	return network->probes * LEAST_SHARE >= spread->findings - network->crowd_mark;
}

static void weigh(struct spread *spread, struct suspect *network)
{
	struct docket *docket = &spread->networks;

	if (network->bound < docket_needed(docket))
		return;
	struct score score = docket_score(docket, network);

	network->bound = score.weight;
	if (score.weight < docket_needed(docket))
		return;
	if (!stands_out(spread, network)) {
		suspects_remove(&docket->table, network);
		return;
	}
	network->stage = STAGE_DEFERRED;
	network->verdict_ns = now_of(spread);
	docket_open_scan(docket, network, &score);
	network->crowd_mark = spread->findings - network->probes;
	suspects_schedule(&docket->table, network, now_of(spread) + DEFERRAL_NS);
}

/* Returns whether the network is one of the crowd: it has not had enough evidence yet. */
static bool charge(struct spread *spread, const struct probe *probe, struct finding finding)
{
	struct suspect *network = find(spread, probe);

	if (!network) {
		network = docket_admit(&spread->networks, network_of(probe), probe);
		network->crowd_mark = spread->findings;
	}
	bool watched = network->stage == STAGE_WATCHED;

	if (docket_record(&spread->networks, network, probe, finding)) {
		spread->findings++;
		if (watched)
			weigh(spread, network);
	}
	return watched;
}

/* Many clients make an outage look like a spread scan, so what goes out is left out. */
static bool counts(const struct probe *probe, struct finding finding)
{
	return finding.grade >= GRADE_UNSURE && !probe->outward;
}

void spread_charge(struct spread *spread, const struct probe *probe, struct finding finding)
{
	if (counts(probe, finding))
		charge(spread, probe, finding);
}

void spread_greet(struct spread *spread, const struct probe *probe, struct finding finding)
{
	int64_t now_ns = now_of(spread);
	bool crowded = spread->crowded_ns && now_ns - spread->crowded_ns < DEFERRAL_NS;

	if (!counts(probe, finding))
		return;
	spread->greeted_ns = now_ns;
	finding.grade = GRADE_PASSING;
	if ((crowded || charge(spread, probe, finding)) &&
	    !bucket_take(&spread->newcomers, now_ns, CROWD_INTERVAL_NS, CROWD_BURST))
		spread->crowded_ns = now_ns;
}

void spread_retract(struct spread *spread, const struct probe *probe, uint32_t target)
{
	struct suspect *network = find(spread, probe);

	if (network)
		evidence_retract(suspects_evidence(&spread->networks.table, network), target);
}

void spread_acquit(struct spread *spread, const struct probe *probe)
{
	struct suspect *network = find(spread, probe);

	if (network && network->stage != STAGE_REPORTED)
		suspects_remove(&spread->networks.table, network);
}

static bool rests_on_newcomers(struct spread *spread, struct suspect *network)
{
	return docket_score(&spread->networks, network).firm_weight <
	       docket_needed(&spread->networks);
}

static void settle(struct spread *spread, struct suspect *network)
{
	bool in_crowd = spread->crowded_ns >= network->verdict_ns;

	if (!stands_out(spread, network) || (in_crowd && rests_on_newcomers(spread, network)))
		suspects_remove(&spread->networks.table, network);
	else
		docket_pronounce(&spread->networks, network, VERDICT_SCAN, false);
}

static void look_again(void *context, struct suspect *network)
{
	struct spread *spread = context;
	bool calm = now_of(spread) - spread->greeted_ns >= DEFERRAL_NS;
	bool overdue = now_of(spread) - network->verdict_ns >= LONGEST_DEFERRAL_NS;

	if (network->stage == STAGE_REPORTED)
		docket_end_if_silent(&spread->networks, network);
	else if (calm || overdue || !rests_on_newcomers(spread, network))
		settle(spread, network);
	else
		suspects_schedule(&spread->networks.table, network, now_of(spread));
}

void spread_advance(struct spread *spread)
{
	suspects_run_due(&spread->networks.table, now_of(spread), look_again, spread);
}

void spread_finish(struct spread *spread)
{
	struct suspect *network;

	for (size_t cursor = 0; (network = suspects_next(&spread->networks.table, &cursor));)
		if (network->stage == STAGE_DEFERRED)
			settle(spread, network);
}
