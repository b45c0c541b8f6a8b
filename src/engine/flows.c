#include "engine/flows.h"

/* For all shards together. */
#define ENTRIES (256 * 1024)

static const struct {
	int64_t length_ns;
	uint32_t capacity;
} rings[WAIT_LENGTHS] = {
	[WAIT_BRIEF] = { 100 * MILLISECOND_NS, 8 * 1024 },
	[WAIT_NORMAL] = { ANSWER_WAIT_NS, 64 * 1024 },
	[WAIT_LONG] = { 4 * SECOND_NS, 8 * 1024 },
};

int flows_init(struct flows *flows, const struct shared *shared)
{
	flows->shared = shared;
	for (size_t i = 0; i < WAIT_LENGTHS; i++)
		if (waits_init(&flows->waits[i], rings[i].capacity / shared->shards,
		               rings[i].length_ns))
			return -ENOMEM;
	return table_init(&flows->table, ENTRIES / shared->shards, sizeof(struct flow));
}

void flows_free(struct flows *flows)
{
	table_free(&flows->table);
	for (size_t i = 0; i < WAIT_LENGTHS; i++)
		waits_free(&flows->waits[i]);
}

/* By what is lost with it: a verdict, what prevents a block, what prevents a report. */
static void keep(struct flows *flows, const struct flow *flow)
{
	uint32_t keep_s = 0;

	if (flow->waiting)
		keep_s = 2 * DAY_S;
	else if (flow->answered)
		keep_s = flow->asked && !flow->outward ? DAY_S : HOUR_S;
	table_keep(&flows->table, flow, flows->shared->now_s + keep_s);
}

struct flow *flows_add(struct flows *flows, uint64_t key)
{
	struct flow *flow = table_find(&flows->table, key);

	if (!flow)
		flow = table_add(&flows->table, key, flows->shared->now_s);
	*flow = (struct flow){ .time_s = flows->shared->now_s };
	return flow;
}

void flows_set_answered(struct flows *flows, struct flow *flow)
{
	if (flow->waiting)
		flows_wait_of(flows, flow)->ended = true;
	flow->waiting = false;
	flow->answered = true;
	flow->time_s = flows->shared->now_s;
	keep(flows, flow);
}

struct wait *flows_wait(struct flows *flows, struct flow *flow, const struct probe *probe,
                        enum wait_length length)
{
	flow->length = waits_are_full(&flows->waits[length]) ? WAIT_NORMAL : length;
	struct waits *waits = &flows->waits[flow->length];
	struct wait *wait = waits_add(waits, probe, flows->shared->now_ns);

	flow->place = wait - waits->ring;
	flow->time_s = flows->shared->now_s;
	flow->waiting = true;
	keep(flows, flow);
	return wait;
}

struct wait *flows_end_wait(struct flows *flows, struct flow *flow)
{
	struct wait *wait = flows_wait_of(flows, flow);

	wait->ended = true;
	flow->waiting = false;
	flow->has_failed = true;
	keep(flows, flow);
	return wait;
}

const struct probe *flows_request(const struct flows *flows, const struct flow *flow, uint64_t key)
{
	const struct probe *probe = &flows_wait_of(flows, flow)->probe;

	return flow->waiting || flows_key(flows, probe) == key ? probe : NULL;
}

/* NULL if @wait has ended, or if its flow was overwritten and may have missed the answer. */
static struct flow *flow_of(const struct flows *flows, const struct wait *wait)
{
	struct flow *flow = wait->ended ? NULL : flows_find(flows, flows_key(flows, &wait->probe));

	return flow && flow->waiting && flows_wait_of(flows, flow) == wait ? flow : NULL;
}

int64_t flows_next_due(const struct flows *flows)
{
	int64_t due_ns = NEVER_NS;

	for (size_t i = 0; i < WAIT_LENGTHS; i++)
		due_ns = MIN(due_ns, waits_next_due(&flows->waits[i]));
	return due_ns;
}

const struct wait *flows_take_silent(struct flows *flows, int64_t heard_ns, int64_t *due_ns)
{
	while ((*due_ns = flows_next_due(flows)) <= heard_ns && *due_ns != NEVER_NS) {
		struct waits *waits = flows->waits;

		while (waits_next_due(waits) != *due_ns)
			waits++;
		struct flow *flow = flow_of(flows, waits_take(waits));

		if (flow)
			return flows_end_wait(flows, flow);
	}
	return NULL;
}

void flows_forget(struct flows *flows, const struct prefix_set *prefixes)
{
	for (const struct waits *waits = flows->waits; waits < flows->waits + WAIT_LENGTHS;
	     waits++) {
		for (uint32_t i = 0; i < waits->count; i++) {
			const struct wait *wait = waits_at(waits, i);
			struct flow *flow = prefix_set_overlap(prefixes, probe_source(&wait->probe))
			                            ? flow_of(flows, wait)
			                            : NULL;

			if (flow)
				flows_end_wait(flows, flow);
		}
	}
}
