#include "engine/budget.h"

#include <errno.h>
#include <stdlib.h>

#include "base/sampling.h"

/*
 * For all shards together. A flood of a million strangers a second overwrites half of the seen
 * sources in 0.2 s, so a scanner is held after a few probes, and from then on needs no sighting.
 */
#define SEEN_ENTRIES (256 * 1024)
#define TRIED_ENTRIES (32 * 1024)
#define METER_WAYS 4

/* With the strangers' half, it leaves a quarter of the aggregate to the sources that are held. */
#define OVERFLOW_PART 4

struct sighting {
	uint32_t tag, time_ms;
};

struct meter {
	uint64_t source; /* its hash */
	int64_t held_until_ns;
	struct bucket of[SAMPLING_CLASSES];
};

int budget_init(struct budget *budget, const struct hash_key *key, unsigned shards)
{
	*budget = (struct budget){
		.key = *key,
		.shards = shards,
		.seen = calloc(SEEN_ENTRIES / shards, sizeof(struct sighting)),
		.tried = calloc(TRIED_ENTRIES / shards, sizeof(struct sighting)),
		.meters = calloc(BUDGET_METERS / shards, sizeof(struct meter)),
	};
	return budget->seen && budget->tried && budget->meters ? 0 : -ENOMEM;
}

void budget_free(struct budget *budget)
{
	free(budget->seen);
	free(budget->tried);
	free(budget->meters);
}

static enum sampling_class class_of(const struct probe *probe)
{
	if (probe->kind == KIND_SYN)
		return SAMPLING_SYN;
	if (probe_is_ack(probe))
		return SAMPLING_ACK;
	return probe_is_impossible(probe) ? SAMPLING_IMPOSSIBLE : SAMPLING_OTHER;
}

static struct sighting sighting_of(uint64_t hash, int64_t now_ns)
{
	return (struct sighting){ hash_tag(hash), (uint32_t)(now_ns / MILLISECOND_NS) };
}

static bool follows(struct sighting later, struct sighting earlier, int64_t within_ns)
{
	return later.tag == earlier.tag &&
	       later.time_ms - earlier.time_ms < within_ns / MILLISECOND_NS;
}

static bool take(struct bucket *bucket, uint32_t rate, int64_t now_ns)
{
	return bucket_take(bucket, now_ns, SECOND_NS / rate, rate);
}

static enum counter spend_total(struct budget *budget, struct budget_rates rates, int64_t now_ns)
{
	return take(&budget->total, rates.total, now_ns) ? COUNTER_probes : COUNTER_rate_limited;
}

/* The source's own meter if it has one, else the one among its slots that is free soonest. */
static struct meter *meter_for(const struct budget *budget, uint64_t source)
{
	uint32_t place = hash_place(source, BUDGET_METERS / METER_WAYS / budget->shards);
	struct meter *slots = budget->meters + (size_t)place * METER_WAYS, *oldest = slots;

	for (struct meter *meter = slots; meter < slots + METER_WAYS; meter++) {
		if (meter->source == source)
			return meter;
		if (meter->held_until_ns < oldest->held_until_ns)
			oldest = meter;
	}
	return oldest;
}

static bool has_returned(struct budget *budget, uint64_t source, int64_t now_ns)
{
	struct sighting *seen = &budget->seen[hash_place(source, SEEN_ENTRIES / budget->shards)];
	struct sighting earlier = *seen;

	*seen = sighting_of(source, now_ns);
	return follows(*seen, earlier, SAMPLING_SEEN_NS);
}

/* @meter is NULL for a source that found its slots taken. */
static enum counter spend_returning(struct budget *budget, const struct probe *probe,
                                    uint64_t source, struct meter *meter, struct budget_rates rates,
                                    int64_t now_ns)
{
	uint64_t what =
		(uint64_t)class_of(probe) << 24 | (uint64_t)probe->protocol << 16 | probe->port;
	uint64_t target = hash_words(&budget->key, probe->destination.high, probe->destination.low,
	                             source ^ what);
	struct sighting *tried = &budget->tried[hash_place(target, TRIED_ENTRIES / budget->shards)];
	struct sighting attempt = sighting_of(target, now_ns);

	if (follows(attempt, *tried, SAMPLING_TRIED_NS))
		return COUNTER_repeats;
	if (meter && !take(&meter->of[class_of(probe)], rates.source, now_ns))
		return COUNTER_source_rate_limited;
	if (!meter && !take(&budget->overflow, MAX(rates.total / OVERFLOW_PART, 1), now_ns))
		return COUNTER_overflow_limited;
	enum counter fate = spend_total(budget, rates, now_ns);

	if (fate == COUNTER_probes)
		*tried = attempt;
	return fate;
}

enum counter budget_spend(struct budget *budget, const struct probe *probe,
                          struct budget_rates rates, int64_t now_ns)
{
	struct prefix name = probe_source(probe);
	uint64_t source = hash_words(&budget->key, name.addr.high, name.addr.low, name.length);
	struct meter *meter = meter_for(budget, source);
	bool taken = now_ns < meter->held_until_ns, held = taken && meter->source == source;

	if (!held && !has_returned(budget, source, now_ns))
		return take(&budget->strangers, sampling_stranger_rate(rates.total), now_ns)
		               ? spend_total(budget, rates, now_ns)
		               : COUNTER_rate_limited;
	if (!held && taken)
		return spend_returning(budget, probe, source, NULL, rates, now_ns);
	if (!held)
		*meter = (struct meter){ .source = source };
	meter->held_until_ns = now_ns + SAMPLING_SEEN_NS;
	return spend_returning(budget, probe, source, meter, rates, now_ns);
}
