/* An engine in a test rig: probes go in by hand, and its verdicts are kept. */
#pragma once

#include "unit.h"

#include <netinet/in.h>

#include "engine/engine.h"
#include "policy/site.h"

#define HOST "192.0.2.10"
#define SCANNER "203.0.113.66"
#define MAX_VERDICTS 512

static struct {
	struct engine *engine;
	struct site site;
	int64_t now_ns;
	size_t count[VERDICT_END + 1];
	size_t blockable;
	struct verdict scans[MAX_VERDICTS];
	struct verdict last;
	size_t suspects, reminders;
	struct verdict last_suspect;
	size_t answered;
	struct verdict last_answered;
} rig;

static struct config rig_config;

static inline void keep_verdict(void *context, const struct verdict *verdict)
{
	(void)context;
	if (verdict->type == VERDICT_ANSWERED) {
		rig.answered++;
		rig.last_answered = *verdict;
		return;
	}
	if (verdict->reason != SUSPECT_NONE) {
		++*(verdict->type == VERDICT_SUSPECT ? &rig.suspects : &rig.reminders);
		rig.last_suspect = *verdict;
		return;
	}
	if (verdict->type == VERDICT_SCAN && rig.count[VERDICT_SCAN] < MAX_VERDICTS)
		rig.scans[rig.count[VERDICT_SCAN]] = *verdict;
	rig.count[verdict->type]++;
	rig.blockable += verdict->blockable;
	rig.last = *verdict;
}

static inline void wait_ns(int64_t duration_ns)
{
	rig.now_ns += duration_ns;
	engine_advance(rig.engine, rig.now_ns, rig.now_ns);
}

/* The defaults, but for @setting, which is "SECTION.KEY=VALUE" or NULL. */
static inline void read_settings(const char *setting)
{
	char text[64], *overrides[] = { text };
	struct error error;

	snprintf(text, sizeof(text), "%s", setting ? setting : "");
	assert_int_equal(config_parse(&rig_config,
	                              &(struct config_input){ .overrides = overrides,
	                                                      .override_count = setting != NULL },
	                              &error),
	                 0);
}

static inline void configure(const char *setting)
{
	read_settings(setting);
	assert_int_equal(engine_configure(rig.engine, &rig_config), 0);
}

/* More shards make smaller tables. The network 10.0.0.0/24 lies behind the host. */
static inline void start_engine(uint64_t seed, unsigned shards)
{
	static struct config defaults;
	static struct prefix inside;
	struct engine_setup setup = { .shards = shards, .config = &defaults, .emit = keep_verdict };

	if (!defaults.detect.threshold) {
		read_settings(NULL);
		defaults = rig_config;
	}
	for (size_t i = 0; i < ARRAY_SIZE(setup.key.words); i++)
		setup.key.words[i] = random_next(&seed);
	engine_free(rig.engine);
	memset(&rig, 0, sizeof(rig));
	inside = prefix("10.0.0.0/24");
	rig.site.networks = (struct prefix_set){ &inside, 1 };
	assert_int_equal(engine_new(&rig.engine, &setup), 0);
	wait_ns(DAY_NS);
}

static inline struct probe syn(struct addr source, struct addr destination, uint16_t port)
{
	return (struct probe){ source, destination, 40000, port, IPPROTO_TCP, 64, KIND_SYN };
}

/* One that no stack would send. */
static inline struct probe crafted(struct addr source, struct addr destination, uint16_t port)
{
	struct probe probe = syn(source, destination, port);

	probe.stateless = true;
	return probe;
}

static inline void observe(struct probe probe, enum probe_path path)
{
	probe.path = path;
	site_locate(&rig.site, &probe);
	engine_observe(rig.engine, &probe, 1);
}

static inline void reply_to(struct probe probe, enum probe_kind kind)
{
	observe((struct probe){ probe.destination, probe.source, probe.port, probe.source_port,
	                        probe.protocol, 64, kind },
	        PATH_REPLY);
}

static inline struct addr plus(struct addr base, uint64_t offset)
{
	return (struct addr){ base.high, base.low + offset };
}

static inline size_t scans(void)
{
	return rig.count[VERDICT_SCAN];
}
