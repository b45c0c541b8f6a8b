#include "rig.h"

#define FORGED UINT32_C(0xf0000000)

static int fresh(void **state __attribute__((unused)))
{
	start_engine(1, 1);
	return 0;
}

static void knock(struct addr source, uint16_t port)
{
	observe(crafted(source, addr(HOST), port), PATH_CLOSED);
}

/* From @pool addresses, or from that many chosen among 2^28. */
static void flood(size_t packets, int64_t per_second, uint32_t pool)
{
	struct probe probe = syn(addr(SCANNER), addr(HOST), 0);
	uint64_t seed = 1;

	probe.stateless = true;
	for (size_t sent = 0; sent < packets; sent++) {
		uint64_t random = random_next(&seed);

		probe.source = addr_from_v4(FORGED + (uint32_t)random % pool);
		probe.port = 1 + (random >> 32) % UINT16_MAX;
		observe(probe, PATH_CLOSED);
		if (sent % 100 == 0)
			wait_ns(100 * SECOND_NS / per_second);
	}
}

TEST(a_forged_flood_makes_no_suspects_and_no_spread_scan)
{
	static const struct {
		const char *label;
		size_t packets;
		int64_t per_second;
		uint32_t pool;
		size_t most_suspects;
	} cases[] = {
		{ "ten million SYNs", 10000000, 100000, 1 << 28, 0 },
		{ "a slow flood", 200000, 1000, 1 << 28, 0 },
		{ "a slower one", 100000, 100, 1 << 28, 400 },
		{ "one that repeats its addresses", 500000, 100000, 1 << 20, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		start_engine(i, 1);
		flood(cases[i].packets, cases[i].per_second, cases[i].pool);
		engine_finish(rig.engine);
		assert_row(cases[i].label, rig.suspects <= cases[i].most_suspects && !scans());
		assert_row(cases[i].label,
		           engine_counters(rig.engine)->of[COUNTER_suspects_withheld] >
		                   cases[i].packets * 99 / 100);
	}
}

/* The sampler passes a burst of half of total_rate, and as much again each second. */
TEST(a_flood_shows_in_the_few_sources_that_a_low_total_rate_passes)
{
	static const struct {
		const char *setting;
		unsigned strangers;
	} cases[] = { { "capture.total_rate=8", 4 },
		      { "capture.total_rate=32", 16 },
		      { "capture.total_rate=256", 128 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		start_engine(i, 1);
		configure(cases[i].setting);
		for (unsigned n = 0; n < 20 * cases[i].strangers; n++) {
			knock(addr_from_v4(FORGED + (n << 8)), 22);
			if (n >= cases[i].strangers)
				wait_ns(SECOND_NS / cases[i].strangers);
		}
		wait_ns(MINUTE_NS);
		assert_row(cases[i].setting, !rig.suspects);
		knock(addr(SCANNER), 22);
		wait_ns(MINUTE_NS);
		assert_row(cases[i].setting, rig.suspects == 1);
	}
}

TEST(one_packet_counts_again_after_the_flood)
{
	flood(100000, 100000, 1 << 28);
	knock(addr("198.51.100.1"), 22);
	wait_ns(5 * SECOND_NS);
	assert_int_equal(rig.suspects, 0);
	knock(addr("198.51.100.2"), 22);
	wait_ns(5 * SECOND_NS);
	assert_int_equal(rig.suspects, 1);
}

TEST(one_packet_waits_a_moment_and_a_second_does_not)
{
	knock(addr(SCANNER), 22);
	wait_ns(engine_next_due(rig.engine) - rig.now_ns - 1);
	assert_int_equal(rig.suspects, 0);
	wait_ns(1);
	assert_int_equal(rig.suspects, 1);

	knock(addr("198.51.100.1"), 22);
	knock(addr("198.51.100.1"), 22);
	assert_int_equal(rig.suspects, 2);
	engine_finish(rig.engine);
	assert_int_equal(rig.suspects, 2);
}

TEST(one_source_in_many_networks_is_no_flood)
{
	rig.site.networks.count = 0;
	for (uint64_t n = 0; n < 5000; n++)
		observe(crafted(addr(SCANNER), plus(addr("240.0.0.1"), n << 8), 80), PATH_RECORDED);
	engine_finish(rig.engine);
	assert_int_equal(engine_counters(rig.engine)->of[COUNTER_suspects_withheld], 0);
	assert_true(rig.suspects == 1 && scans() == 1);
}

static void reach(const char *source, uint16_t port)
{
	observe(syn(addr(source), addr(addr_is_v4(addr(source)) ? HOST : "2001:db8::10"), port),
	        PATH_OPEN);
}

TEST(what_a_suspect_reaches_is_told_once_a_day)
{
	reach(SCANNER, 21);
	wait_ns(2 * MINUTE_NS);
	reach(SCANNER, 22);
	reach("203.0.113.67", 22);
	knock(addr(SCANNER), 23);
	assert_int_equal(rig.answered, 0);
	wait_ns(2 * SECOND_NS);
	assert_true(rig.answered == 1 && rig.last_answered.samples[0].port == 22);

	for (unsigned hour = 0; hour < 30; hour++) {
		reach(SCANNER, 6379);
		knock(addr(SCANNER), 23);
		wait_ns(HOUR_NS);
		assert_int_equal(rig.answered, hour < 24 ? 2 : 3);
	}
	assert_true(prefix_equal(rig.last_answered.source, prefix(SCANNER)));
	wait_ns(DAY_NS);
	reach(SCANNER, 5432);
	assert_int_equal(rig.answered, 3);
}

TEST(a_scanner_is_not_credited_with_what_its_neighbour_reaches)
{
	reach("2001:db8:7::b", 22);
	for (uint16_t port = 40000; port < 40012; port++)
		observe(syn(addr("2001:db8:7::a"), addr("2001:db8::10"), port), PATH_CLOSED);
	reach("2001:db8:7::b", 21);
	assert_true(scans() == 1 && !rig.suspects && !rig.answered);
	reach("2001:db8:7::a", 22);
	assert_int_equal(rig.answered, 1);
}

TEST(an_answer_that_the_cloak_hides_is_not_reached)
{
	struct probe request = syn(addr(SCANNER), addr("10.0.0.1"), 22);
	struct probe reply = { request.destination, request.source, 22, 40000, IPPROTO_TCP, 64,
		               KIND_ACCEPTANCE };

	knock(addr(SCANNER), 23);
	observe(request, PATH_ROUTED);
	observe(reply, PATH_INNER);
	wait_ns(2 * SECOND_NS);
	assert_int_equal(rig.answered, 0);
	observe(request, PATH_ROUTED);
	observe(reply, PATH_REPLY);
	assert_int_equal(rig.answered, 1);
}

TEST(a_verdict_lists_what_first_answered_after_the_first_failure)
{
	reach(SCANNER, 22);
	knock(addr(SCANNER), 1);
	reach(SCANNER, 5432);
	wait_ns(2 * SECOND_NS);
	reach(SCANNER, 22);
	for (uint16_t port = 2; port <= 10; port++)
		knock(addr(SCANNER), port);
	assert_true(rig.last.blockable && rig.last.reached_count == 1 &&
	            rig.last.reached[0].port == 5432);
}

TEST(a_source_is_named_once_a_day)
{
	for (int hour = 0; hour < 36; hour++) {
		knock(addr(SCANNER), 22);
		wait_ns(HOUR_NS);
	}
	assert_int_equal(rig.suspects, 2);
	assert_int_equal(rig.reminders, 34);
}

TEST(a_64_is_named_once_a_second_address_shows_a_sign)
{
	knock(addr("2001:db8:1::1"), 22);
	wait_ns(2 * SECOND_NS);
	assert_true(prefix_equal(rig.last_suspect.source, prefix("2001:db8:1::1")));
	for (uint64_t host = 1; host <= 100; host++)
		knock(plus(addr("2001:db8:1::1"), host), 22);
	assert_true(prefix_equal(rig.last_suspect.source, prefix("2001:db8:1::/64")));
	assert_int_equal(rig.suspects, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(a_forged_flood_makes_no_suspects_and_no_spread_scan, fresh),
		cmocka_unit_test_setup(
			a_flood_shows_in_the_few_sources_that_a_low_total_rate_passes, fresh),
		cmocka_unit_test_setup(one_packet_counts_again_after_the_flood, fresh),
		cmocka_unit_test_setup(one_packet_waits_a_moment_and_a_second_does_not, fresh),
		cmocka_unit_test_setup(one_source_in_many_networks_is_no_flood, fresh),
		cmocka_unit_test_setup(what_a_suspect_reaches_is_told_once_a_day, fresh),
		cmocka_unit_test_setup(a_scanner_is_not_credited_with_what_its_neighbour_reaches,
		                       fresh),
		cmocka_unit_test_setup(an_answer_that_the_cloak_hides_is_not_reached, fresh),
		cmocka_unit_test_setup(a_verdict_lists_what_first_answered_after_the_first_failure,
		                       fresh),
		cmocka_unit_test_setup(a_source_is_named_once_a_day, fresh),
		cmocka_unit_test_setup(a_64_is_named_once_a_second_address_shows_a_sign, fresh),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
