#include "engine/engine.h"

#include "base/sampling.h"
#include "engine/outcomes.h"

struct engine {
	struct shared shared;
	struct judge judge;
	struct outcomes outcomes;
};

int engine_new(struct engine **engine, const struct engine_setup *setup)
{
	struct engine *made = calloc(1, sizeof(*made));

	if (!made)
		return -ENOMEM;
	made->shared.key = setup->key;
	made->shared.shards = setup->shards;
	made->shared.emit = setup->emit;
	made->shared.context = setup->context;
	made->outcomes = (struct outcomes){ &made->shared, &made->judge };
	if (judge_init(&made->judge, &made->shared) ||
	    flows_init(&made->outcomes.flows, &made->shared) ||
	    engine_configure(made, setup->config)) {
		engine_free(made);
		return -ENOMEM;
	}
	*engine = made;
	return 0;
}

void engine_free(struct engine *engine)
{
	if (!engine)
		return;
	judge_free(&engine->judge);
	flows_free(&engine->outcomes.flows);
	free(engine);
}

void engine_set_prefilter(struct engine *engine, struct prefilter prefilter)
{
	engine->outcomes.prefilter = prefilter;
}

static struct zone_rules rules_of(const struct config *config, const struct zone *zone)
{
	enum block_mode mode = zone ? zone->mode : config->block.mode;

	return (struct zone_rules){
		.limits = zone ? class_limits(zone->threshold, zone->block_threshold)
		               : class_limits(config->detect.threshold,
		                              config->detect.block_threshold),
		.ignored = mode == BLOCK_IGNORE,
		.cloak = mode == BLOCK_ENFORCE ? config->block.cloak : CLOAK_NO,
	};
}

_Static_assert(CONFIG_MAX_NAMED <= MAX_ZONES, "each zone needs its rules");

int engine_configure(struct engine *engine, const struct config *config)
{
	struct shared *shared = &engine->shared;
	struct zone_rules zones[ARRAY_SIZE(shared->zones)];

	for (unsigned number = 0; number < ARRAY_SIZE(zones); number++)
		zones[number] = rules_of(config, config_zone(config, number));
	if (judge_resize(&engine->judge, zones))
		return -ENOMEM;
	memcpy(shared->zones, zones, sizeof(zones));
	flood_configure(&shared->flood, shared->shards,
	                sampling_stranger_rate(config->capture.total_rate));
	shared->ignore_ports = config->detect.ignore_ports;
	shared->traps = config->detect.traps;
	shared->public_ports = config->block.public_ports;
	return 0;
}

void engine_prefetch(const struct engine *engine, const struct probe *probe)
{
	outcomes_prefetch(&engine->outcomes, probe);
}

void engine_observe(struct engine *engine, const struct probe *probes, size_t count)
{
	outcomes_observe(&engine->outcomes, probes, count);
}

void engine_advance(struct engine *engine, int64_t now_ns, int64_t heard_ns)
{
	outcomes_fail_silent(&engine->outcomes, heard_ns, now_ns);
	shared_set_time(&engine->shared, now_ns);
	judge_advance(&engine->judge);
}

int64_t engine_next_due(const struct engine *engine)
{
	return MIN(flows_next_due(&engine->outcomes.flows), judge_next_due(&engine->judge));
}

void engine_note_answered(struct engine *engine, const struct probe *request, int64_t now_ns)
{
	shared_set_time(&engine->shared, now_ns);
	outcomes_note_answered(&engine->outcomes, request);
}

void engine_note_loss(struct engine *engine)
{
	engine->outcomes.loss_ns = engine->shared.now_ns;
}

void engine_finish(struct engine *engine)
{
	outcomes_fail_silent(&engine->outcomes, NEVER_NS, engine->shared.now_ns);
	judge_finish(&engine->judge);
}

void engine_forget(struct engine *engine, const struct prefix_set *prefixes)
{
	flows_forget(&engine->outcomes.flows, prefixes);
	judge_forget(&engine->judge, prefixes);
}

size_t engine_explain(struct engine *engine, struct prefix prefix, int64_t now_ns,
                      struct evidence_summary *summaries, size_t capacity)
{
	shared_set_time(&engine->shared, now_ns);
	return judge_explain(&engine->judge, prefix, summaries, capacity);
}

size_t engine_list_suspects(struct engine *engine, struct prefix prefix, int64_t now_ns,
                            struct suspect *found, size_t capacity)
{
	shared_set_time(&engine->shared, now_ns);
	return suspects_list(&engine->judge.suspects, prefix, found, capacity);
}

const struct counters *engine_counters(const struct engine *engine)
{
	return &engine->shared.counters;
}
