/* Holds the engine against a naive model of the evidence table and its four rules. */
#include "rig.h"

#include <stdio.h>
#include <stdlib.h>

#define RUNS 1500
#define STEPS 250
#define HOSTS 4
#define PORTS 15

/* The first ports are TCP. The others are UDP: of a service, and then of no service. */
#define TCP_PORTS 6
#define PEER_PORTS 2

struct model {
	unsigned threshold, block_threshold;
	bool local, outward;
	struct model_target {
		enum failure_class class;
		int64_t failed_s, answered_s; /* 0: never */
	} targets[HOSTS][PORTS];
	bool reported, blocked;
};

static int64_t now_s(void)
{
	return rig.now_ns / SECOND_NS;
}

static bool is_within(int64_t time_s, int64_t window_s)
{
	return time_s && now_s() - time_s < window_s;
}

static bool has_failed(const struct model_target *target, int64_t window_s)
{
	return is_within(target->failed_s, target->class == CLASS_STRAY ? MINUTE_S : window_s);
}

static unsigned less(unsigned count, unsigned cancelled)
{
	return count > cancelled ? count - cancelled : 0;
}

/* Judges one window, which takes @times the evidence. */
static void judge_window(struct model *model, int64_t window_s, unsigned times, bool may_block)
{
	unsigned of[CLASS_COUNT] = { 0 }, answers = 0, ordinary_ports = 0;

	for (unsigned port = 0; port < PORTS; port++) {
		unsigned before = of[CLASS_ORDINARY];

		for (unsigned host = 0; host < HOSTS; host++) {
			const struct model_target *target = &model->targets[host][port];

			of[target->class] += has_failed(target, window_s);
			answers += is_within(target->answered_s, DAY_S);
		}
		ordinary_ports += of[CLASS_ORDINARY] > before;
	}
	double threshold = model->threshold, enough = times - 1e-9;
	double certain = of[CLASS_IMPOSSIBLE] / 3.0 + of[CLASS_CRAFTED] / threshold;
	unsigned ordinary = less(model->local ? ordinary_ports : of[CLASS_ORDINARY], answers);

	model->blocked |=
		may_block && certain + (double)ordinary / model->block_threshold >= enough;
	model->reported |=
		model->blocked ||
		certain + less(of[CLASS_ORDINARY] + of[CLASS_PEER], answers) / threshold +
				of[CLASS_STRAY] / (6 * threshold) >=
			enough;
}

static void model_fail(struct model *model, struct model_target *target, enum failure_class class)
{
	bool held = has_failed(target, DAY_S);
	bool may_block = !model->outward && class >= CLASS_ORDINARY;
	bool is_repeat = has_failed(target, HOUR_S) && target->class == class;

	if ((is_within(target->answered_s, DAY_S) && class != CLASS_IMPOSSIBLE) ||
	    (held && target->class > class))
		return;
	target->class = class;
	target->failed_s = now_s();
	if (!is_repeat) {
		judge_window(model, HOUR_S, 1, may_block);
		judge_window(model, DAY_S, 2, may_block);
	}
}

static void model_answer(struct model_target *target)
{
	target->answered_s = now_s();
	if (target->class != CLASS_IMPOSSIBLE)
		target->failed_s = 0;
}

static struct probe probe_to(const struct model *model, unsigned host, unsigned port)
{
	struct probe probe =
		syn(addr(model->local ? "10.0.0.66" : SCANNER),
	            plus(addr(model->outward ? "198.51.100.1" : "10.0.0.1"), host), 2000 + port);

	if (port >= TCP_PORTS) {
		probe.kind = KIND_UDP;
		probe.protocol = IPPROTO_UDP;
		probe.content = CONTENT_DATA;
		probe.port += port < TCP_PORTS + PEER_PORTS ? 0 : 40000;
	}
	return probe;
}

/* How one source behaves, in percent of its probes. */
struct habits {
	unsigned answered, crafted, impossible;
	unsigned first_port, ports, longest_pause_s;
};

static void step(struct model *model, const struct habits *habits, uint64_t *seed)
{
	unsigned host = random_below(seed, HOSTS);
	unsigned port = (habits->first_port + random_below(seed, habits->ports)) % PORTS;
	struct model_target *target = &model->targets[host][port];
	struct probe probe = probe_to(model, host, port);
	enum failure_class class = port < TCP_PORTS + PEER_PORTS ? CLASS_PEER : CLASS_STRAY;

	if (random_below(seed, 100) < habits->answered) {
		observe(probe, PATH_ROUTED);
		reply_to(probe, KIND_ACCEPTANCE);
		model_answer(target);
		return;
	}
	if (port < TCP_PORTS) {
		probe.stateless = random_below(seed, 100) < habits->crafted;
		class = probe.stateless ? CLASS_CRAFTED : CLASS_ORDINARY;
	}
	if (port < TCP_PORTS && random_below(seed, 100) < habits->impossible) {
		probe.kind = KIND_XMAS;
		class = CLASS_IMPOSSIBLE;
	}
	for (unsigned repeats = 1 + random_below(seed, 3); repeats; repeats--) {
		observe(probe, PATH_ROUTED);
		reply_to(probe, KIND_REFUSAL);
	}
	model_fail(model, target, class);
}

static unsigned often_none(uint64_t *seed, unsigned most)
{
	return random_below(seed, 2) * random_below(seed, most);
}

TEST(verdicts_agree_with_the_model_after_every_probe)
{
	static const unsigned pauses_s[] = { 1, 3, 20, 600, 6000 };
	unsigned quiet = 0, blocked = 0;

	for (uint64_t run = 0; run < RUNS; run++) {
		uint64_t seed = run;
		struct model model = { .threshold = 3 + random_below(&seed, 6) };
		struct habits habits = { 0 };

		model.block_threshold = 3 + random_below(&seed, 18);
		model.local = run % 3 == 0;
		model.outward = run % 7 == 0;
		habits.answered = often_none(&seed, 30);
		habits.crafted = often_none(&seed, 40);
		habits.impossible = often_none(&seed, 6);
		habits.first_port = random_below(&seed, PORTS);
		habits.ports = 1 + random_below(&seed, PORTS);
		habits.longest_pause_s = pauses_s[random_below(&seed, ARRAY_SIZE(pauses_s))];

		start_engine(run, 256);
		read_settings(NULL);
		rig_config.detect.threshold = model.threshold;
		rig_config.detect.block_threshold = model.block_threshold;
		assert_int_equal(engine_configure(rig.engine, &rig_config), 0);
		for (unsigned n = 0; n < STEPS && !model.blocked; n++) {
			step(&model, &habits, &seed);
			if ((scans() > 0) != model.reported || rig.blockable != model.blocked)
				fail_msg("run %u, step %u: %zu reports and %zu blocks",
				         (unsigned)run, n, scans(), rig.blockable);
			wait_ns(random_below(&seed, habits.longest_pause_s + 1) * SECOND_NS);
		}
		quiet += !model.reported;
		blocked += model.blocked;
	}
	assert_in_range(quiet, RUNS / 10, RUNS / 2);
	assert_in_range(blocked, RUNS / 10, RUNS / 2);
}

/* The others are its neighbours and a flood large enough to overflow every table. */
TEST(others_never_get_a_source_reported)
{
	struct addr host = addr(HOST), source = addr(SCANNER);
	uint64_t seed = 1;

	start_engine(1, 8);
	for (unsigned n = 0; n < 2000; n++) {
		wait_ns(random_below(&seed, 60) * SECOND_NS);
		observe(crafted(source, host, n % 9), PATH_CLOSED);
		observe(crafted(plus(source, 1 + n % 16), host, 100 + n), PATH_CLOSED);
		for (unsigned i = 0; i < 100; i++) {
			struct addr other = addr_from_v4(0xf0000000 + random_below(&seed, 1 << 24));

			for (unsigned port = 0; port < 4; port++)
				observe(crafted(other, host, port), PATH_CLOSED);
		}
	}
	engine_finish(rig.engine);
	assert_true(engine_counters(rig.engine)->of[COUNTER_sources_evicted] > 0);
	assert_in_range(scans(), 1, MAX_VERDICTS);
	for (size_t i = 0; i < scans(); i++)
		assert_false(prefix_equal(rig.scans[i].source, prefix(SCANNER)));
}

static void write_limit(FILE *out, struct class_limit limit, int64_t life_s)
{
	if (limit.fixed)
		fprintf(out, " %u", limit.fixed);
	if (limit.thresholds > 1)
		fprintf(out, " %u times", limit.thresholds);
	if (limit.thresholds)
		fputs(life_s == MINUTE_S ? " `threshold` in a minute" : " `threshold`", out);
	if (limit.block_thresholds)
		fputs(" `block_threshold`", out);
	fputs(limit.fixed || limit.thresholds || limit.block_thresholds ? " |" : " never |", out);
}

TEST(the_manual_has_the_same_table)
{
	static char manual[1 << 16];
	char text[256];
	const char *top = getenv("srcdir");

	snprintf(text, sizeof(text), "%s/doc/detection.md", top ? top : "..");
	FILE *file = fopen(text, "r");

	assert_non_null(file);
	assert_in_range(fread(manual, 1, sizeof(manual), file), 1, sizeof(manual) - 1);
	fclose(file);
	for (const struct class_row *row = class_table; row < class_table + CLASS_COUNT; row++) {
		FILE *out = fmemopen(text, sizeof(text), "w");

		fprintf(out, "\n| %s |", row->name);
		write_limit(out, row->report, row->life_s);
		write_limit(out, row->block, row->life_s);
		fclose(out);
		assert_row(text, strstr(manual, text));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(verdicts_agree_with_the_model_after_every_probe),
		cmocka_unit_test(others_never_get_a_source_reported),
		cmocka_unit_test(the_manual_has_the_same_table),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
