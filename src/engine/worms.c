#include "engine/worms.h"

/* Peer-to-peer programs try hundreds of addresses that are long gone, but on other ports. */
static bool may_be_worm(const struct shared *shared, const struct probe *probe)
{
	return probe->kind == KIND_SYN && probe->scope != SCOPE_SELF &&
	       (probe->stateless || probe->port < FIRST_UNPRIVILEGED_PORT ||
	        ports_has(&shared->traps, probe->port));
}

/* A mail server or a crawler fails in many networks too, but among its successes. */
static bool mostly_fails(const struct records *worms, const struct probe *probe)
{
	const struct answer_list *list =
		answers_of(worms->answers, probe_source(probe), probe->outward);

	return answers_count(list, probe->port, worms->shared->now_s) < WORM_NETWORKS / 4;
}

static uint64_t hash_of(const struct records *worms, const struct probe *probe)
{
	return shared_hash(worms->shared, probe_source(probe), probe->port);
}

void worms_prefetch(const struct records *worms, const struct probe *probe)
{
	if (may_be_worm(worms->shared, probe))
		records_prefetch(worms, hash_of(worms, probe));
}

void worms_add(struct records *worms, const struct failed_probe *failed)
{
	const struct shared *shared = worms->shared;
	const struct probe *probe = failed->probe;
	struct failure failure = failed->failure;

	if (!may_be_worm(shared, probe))
		return;
	struct prefix source = probe_source(probe);
	uint64_t hash = hash_of(worms, probe);
	struct record *worm = records_find(worms, hash);

	if (!worm) {
		worm = records_add(worms, source, hash, failed);
		worm->named = prefix_of(probe->source, ADDR_BITS);
	}
	if (worm->stage == STAGE_COUNTING && !prefix_has(worm->named, probe->source))
		worm->named = source;
	failure.target = shared_hash(shared, source, probe->scope);
	if (!evidence_add(&worm->evidence, failure, shared->now_s))
		return;
	records_note(worms, worm, failed);
	if (worm->stage != STAGE_COUNTING || worm->evidence.count < WORM_NETWORKS)
		return;
	struct weighing weighing = { &shared->zones[probe->zone].limits, shared->now_s,
		                     .sender = ANY_SENDER };
	struct window hour = evidence_weigh(&worm->evidence, &weighing).hour;

	if (hour.total == WORM_NETWORKS && mostly_fails(worms, probe)) {
		records_start_scan(worms, worm, &hour);
		records_emit(worms, worm, VERDICT_SCAN, false);
	}
}
