#include "rig.h"

static int fresh(void **state)
{
	(void)state;
	start_engine(1, 1);
	return 0;
}

static void probe_ports(const char *source, unsigned first_port, unsigned count, int64_t gap_ns)
{
	struct addr from = addr(source), to = addr(addr_is_v4(from) ? HOST : "2001:db8::10");

	for (unsigned i = 0; i < count; i++) {
		wait_ns(gap_ns);
		observe(crafted(from, to, first_port + i), PATH_CLOSED);
	}
}

static void assert_one_scan(const char *source, bool blockable)
{
	assert_int_equal(scans(), 1);
	assert_string_equal(prefix_text(rig.scans[0].source).text, source);
	assert_int_equal(rig.scans[0].blockable, blockable);
}

TEST(each_class_has_its_limits)
{
	static const struct {
		const char *label;
		enum probe_kind kind;
		uint16_t source_port, first_port;
		enum probe_content content;
		unsigned reported_at, blocked_at; /* 0: never */
		uint8_t ttl;
		bool stateless;
	} cases[] = {
		{ "a stack's SYN", KIND_SYN, 40000, 1, CONTENT_DATA, 10, 30 },
		{ "the same from 53 to high ports", KIND_SYN, 53, 50000, CONTENT_DATA, 10, 30 },
		{ "a tool's SYN", KIND_SYN, 40000, 1, CONTENT_EMPTY, 10, 10, .stateless = true },
		{ "the same with a low TTL", KIND_SYN, 40000, 1, CONTENT_EMPTY, 10, 10, 1, true },
		{ "impossible flags", KIND_XMAS, 443, 50000, CONTENT_EMPTY, 3, 3 },
		{ "bare ACK to services", KIND_ACK, 40000, 2000, CONTENT_EMPTY, 10, 10 },
		{ "ACK of no stream", KIND_ACK, 40000, 50000, CONTENT_UNRELATED, 10, 10 },
		{ "late ACK", KIND_ACK, 443, 50000, CONTENT_EMPTY },
		{ "late FIN to a client behind NAT", KIND_MAIMON, 443, 2000, CONTENT_DATA, 60 },
		{ "backscatter", KIND_ACCEPTANCE, 80, 1 },
		{ "RST", KIND_REFUSAL, 40000, 1 },
		{ "UDP to privileged ports", KIND_UDP, 40000, 1, CONTENT_DATA, 10, 30 },
		{ "UDP to other services", KIND_UDP, 40000, 2000, CONTENT_DATA, 10 },
		{ "DNS answers to services", KIND_UDP, 53, 1, CONTENT_FAMILIAR, 10, 30 },
		{ "UDP that poses as DNS", KIND_UDP, 53, 2000, CONTENT_DATA, 10, 10 },
		{ "empty UDP from 53 to high ports", KIND_UDP, 53, 50000, CONTENT_EMPTY, 10, 10 },
		{ "late DNS answers", KIND_UDP, 53, 2000, CONTENT_FAMILIAR },
		{ "the same in a log", KIND_UDP, 53, 2000, CONTENT_UNSEEN },
		{ "other late answers", KIND_UDP, 443, 50000, CONTENT_DATA },
		{ "hole punching", KIND_UDP, 41641, 50000, CONTENT_DATA, 60 },
		{ "tiny keep-alives", KIND_UDP, 5004, 10000, CONTENT_SCRAP, 10 },
		{ "traceroute", KIND_UDP, 40000, 33434, CONTENT_EMPTY, .ttl = 3 },
		{ "the same with SYNs", KIND_SYN, 40000, 33434, CONTENT_EMPTY, .ttl = 3 },
		{ "the same from port 53 up", KIND_UDP, 40000, 53, CONTENT_TRACEROUTE, .ttl = 3 },
		{ "mtr", KIND_UDP, 40000, 34000, CONTENT_DATA, .ttl = 12 },
		{ "another tracer from port 53 up", KIND_UDP, 40000, 53, CONTENT_DATA, 10,
		  .ttl = 3 },
		{ "traceroute's ports, from afar", KIND_UDP, 40000, 33434, CONTENT_EMPTY, 10, 10 },
		{ "a low TTL elsewhere", KIND_UDP, 40000, 1, CONTENT_EMPTY, 10, 10, 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct probe probe = syn(addr(SCANNER), addr(HOST), cases[i].first_port);
		unsigned reported_at = 0, blocked_at = 0;

		start_engine(i, 8);
		probe.kind = cases[i].kind;
		probe.source_port = cases[i].source_port;
		probe.content = cases[i].content;
		probe.ttl = cases[i].ttl ? cases[i].ttl : 64;
		probe.stateless = cases[i].stateless;
		for (unsigned sent = 1; sent <= 200 && !blocked_at; sent++, probe.port++) {
			observe(probe, PATH_CLOSED);
			reported_at = reported_at || !scans() ? reported_at : sent;
			blocked_at = rig.blockable ? sent : 0;
		}
		assert_row(cases[i].label, reported_at == cases[i].reported_at);
		assert_row(cases[i].label, blocked_at == cases[i].blocked_at);
		assert_row(cases[i].label, scans() <= 1);
	}
}

TEST(a_zone_has_its_own_block_threshold)
{
	static const struct {
		const char *label;
		uint32_t threshold, block_threshold;
		uint16_t blocked_at;
	} cases[] = {
		{ "three times the zone's threshold", 5, 0, 15 },
		{ "as it is set", 5, 7, 7 },
		{ "below the threshold", 20, 4, 4 },
		{ "the highest", 1000, 3000, 3000 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct probe probe = syn(addr(SCANNER), addr(HOST), 0);

		start_engine(i, 8);
		read_settings("zone.lan.interfaces=lan");
		rig_config.zones.each[0].threshold = cases[i].threshold;
		rig_config.zones.each[0].block_threshold = cases[i].block_threshold;
		assert_int_equal(engine_configure(rig.engine, &rig_config), 0);
		for (probe.zone = 1; !rig.blockable && probe.port++ < 4000;)
			observe(probe, PATH_CLOSED);
		assert_row(cases[i].label, probe.port == cases[i].blocked_at && scans() == 1);
	}
}

TEST(each_pace_has_its_window)
{
	static const struct {
		const char *label;
		int64_t gap_ns;
		unsigned probes; /* until the report; 0: never */
	} cases[] = {
		{ "every 15 seconds", 15 * SECOND_NS, 10 },
		{ "every 5 minutes", 5 * MINUTE_NS, 10 },
		{ "every 7 minutes", 7 * MINUTE_NS, 20 },
		{ "every hour", HOUR_NS, 20 },
		{ "every 75 minutes", 75 * MINUTE_NS, 20 },
		{ "every 76 minutes, for two months", 76 * MINUTE_NS, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		unsigned sent = 0;

		start_engine(i, 8);
		while (sent < 1200 && !scans())
			probe_ports(SCANNER, ++sent, 1, cases[i].gap_ns);
		assert_row(cases[i].label, (scans() ? sent : 0) == cases[i].probes);
		/* And it is one scan for as long as it goes on. */
		probe_ports(SCANNER, 2000, 50, cases[i].gap_ns);
		assert_row(cases[i].label,
		           scans() == (cases[i].probes > 0) && !rig.count[VERDICT_END]);
	}
}

TEST(ten_ports_in_a_row_are_a_scan_whatever_the_key)
{
	for (uint64_t seed = 0; seed < 5000; seed++) {
		start_engine(seed, 4096);
		probe_ports(SCANNER, 601, 10, 0);
		assert_int_equal(scans(), 1);
	}
}

TEST(a_scan_is_reported_once_and_summed_up)
{
	probe_ports(SCANNER, 1, 60000, MILLISECOND_NS);
	assert_one_scan(SCANNER, true);
	assert_int_equal(rig.scans[0].probes, 10);
	assert_int_equal(rig.scans[0].samples[VERDICT_SAMPLES - 1].port, 10);
	assert_in_range(rig.count[VERDICT_GOES_ON], 100, 120);
	assert_int_equal(rig.count[VERDICT_END], 0);

	wait_ns(engine_next_due(rig.engine) - rig.now_ns + MINUTE_NS);
	assert_int_equal(rig.last.type, VERDICT_END);
	assert_int_equal(rig.last.probes, 60000);
	assert_int_equal(engine_next_due(rig.engine), NEVER_NS);
}

TEST(pauses_do_not_put_off_a_block)
{
	for (unsigned port = 1; port <= 30; port++) {
		assert_int_equal(rig.blockable, 0);
		observe(syn(addr(SCANNER), addr(HOST), port), PATH_CLOSED);
		wait_ns(port % 12 ? 0 : 10 * MINUTE_NS);
	}
	engine_finish(rig.engine);
	assert_true(rig.blockable == 1 && scans() == 3 && rig.count[VERDICT_END] == 3);
	assert_true(rig.scans[1].probes == 10 && rig.scans[2].probes == 6);
}

TEST(strays_do_not_block_and_do_not_hide_a_scan)
{
	struct probe stray = syn(addr(SCANNER), addr(HOST), 0);

	stray.kind = KIND_UDP;
	stray.protocol = IPPROTO_UDP;
	stray.content = CONTENT_DATA;
	for (unsigned i = 0; i < 9000; i++) {
		stray.port = 40000 + i;
		observe(stray, PATH_CLOSED);
		if (i % 1000 == 0)
			probe_ports(SCANNER, 1 + i, 1, 0);
	}
	assert_one_scan(SCANNER, false);
	assert_false(rig.last.blockable);
	probe_ports(SCANNER, 22, 1, 0);
	assert_true(rig.last.blockable);
}

TEST(a_flood_does_not_evict_a_slow_scanner)
{
	uint64_t seed = 7;

	/* Each forged source comes twice, so that it is no longer new and competes for a record. */
	for (unsigned sent = 1; sent <= 20; sent++) {
		probe_ports(SCANNER, sent, 1, HOUR_NS);
		for (unsigned i = 0; i < (sent < 2 ? 5000 : 40000); i++) {
			struct addr forged = plus(addr("240.0.0.0"), random_below(&seed, 1 << 27));

			observe(syn(forged, addr(HOST), 23), PATH_CLOSED);
			observe(syn(forged, addr(HOST), 2323), PATH_CLOSED);
		}
	}
	assert_one_scan(SCANNER, true);
	assert_true(engine_counters(rig.engine)->of[COUNTER_sources_evicted] > 100000);
}

TEST(an_ipv6_source_widens_to_its_64_when_it_moves)
{
	probe_ports("2001:db8:1::5", 1, 10, 0);
	assert_one_scan("2001:db8:1::5", true);
	probe_ports("2001:db8:1::6", 11, 10, 0);
	assert_int_equal(scans(), 2);
	assert_string_equal(prefix_text(rig.last.source).text, "2001:db8:1::/64");
	assert_true(rig.last.blockable);
}

TEST(neighbours_are_judged_apart)
{
	probe_ports("2001:db8::5", 1, 9, 0);
	probe_ports("2001:db8::6", 11, 9, 0);
	wait_ns(MINUTE_NS);
	assert_int_equal(scans(), 0);
}

TEST(a_spread_scan_is_told_from_a_flood)
{
	static const struct {
		const char *label;
		unsigned addresses, ports_each;
		int64_t gap_ns;
		bool scattered, same_ports;
		const char *reported;
	} cases[] = {
		{ "40 addresses, two ports each", 40, 2, MILLISECOND_NS,
		  .reported = "10.1.0.0/24" },
		{ "the same over half an hour", 40, 2, 20 * SECOND_NS, .reported = "10.1.0.0/24" },
		{ "200 addresses, one port each", 200, 1, MILLISECOND_NS,
		  .reported = "10.1.0.0/24" },
		{ "20 addresses, one port each, in a day", 20, 1, HOUR_NS,
		  .reported = "10.1.0.0/24" },
		{ "19 of them", 19, 1, HOUR_NS },
		{ "two addresses, 19 ports each", 2, 19, 10 * MINUTE_NS },
		{ "three, 7 ports each", 3, 7, MILLISECOND_NS, .reported = "10.1.0.0/24" },
		{ "200 peers of one port pair", 200, 2, MILLISECOND_NS, .same_ports = true },
		{ "a quick flood, in order", 100000, 1, MILLISECOND_NS / 100 },
		{ "a slow flood, in order", 100000, 1, SECOND_NS / 300 },
		{ "a flood over 512 networks", 30000, 1, MILLISECOND_NS, true },
		{ "the same, whose sources return", 30000, 2, MILLISECOND_NS, true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct addr first = addr("10.1.0.0"), host = addr(HOST);
		uint64_t seed = i;

		start_engine(i, 1);
		for (unsigned n = 0; n < cases[i].addresses; n++) {
			struct addr source =
				plus(first, cases[i].scattered ? n * 40503 % (1 << 17) : n);

			for (unsigned k = 0; k < cases[i].ports_each; k++) {
				observe(syn(source, host,
				            cases[i].same_ports ? k : random_next(&seed)),
				        PATH_CLOSED);
				wait_ns(cases[i].gap_ns);
			}
		}
		wait_ns(3 * SECOND_NS);
		assert_row(cases[i].label, scans() == (cases[i].reported != NULL));
		if (cases[i].reported)
			assert_one_scan(cases[i].reported, false);
	}
}

static void spread_scan(const char *first, unsigned first_port, unsigned probes, int64_t gap_ns)
{
	for (unsigned n = 0; n < probes; n++) {
		observe(syn(plus(addr(first), n / 2), addr(HOST), first_port + n), PATH_CLOSED);
		wait_ns(gap_ns);
	}
}

TEST(no_address_has_more_than_half_of_a_spread_scan)
{
	probe_ports("203.0.113.200", 1, 15, 10 * MINUTE_NS);
	spread_scan("203.0.113.1", 100, 14, MINUTE_NS);
	assert_int_equal(scans(), 0);
	spread_scan("203.0.113.20", 200, 1, MINUTE_NS);
	assert_one_scan("203.0.113.0/24", false);
	assert_true(rig.last.is_network);
}

TEST(a_network_is_reported_once_a_day_and_summed_up)
{
	spread_scan("203.0.113.1", 1, 20, SECOND_NS);
	spread_scan("203.0.113.21", 100, 140, 10 * MINUTE_NS);
	assert_true(scans() == 1 && !rig.count[VERDICT_END]);
	wait_ns(HOUR_NS);
	assert_true(rig.last.type == VERDICT_END && rig.last.is_network);
	assert_int_equal(rig.last.probes, 160);
	spread_scan("203.0.113.101", 1, 20, 10 * SECOND_NS);
	assert_int_equal(scans(), 2);
}

TEST(a_local_network_scans_only_within_a_minute)
{
	spread_scan("10.0.0.1", 1, 100, 10 * SECOND_NS);
	assert_int_equal(scans(), 0);
	spread_scan("10.0.0.101", 1000, 30, SECOND_NS);
	assert_one_scan("10.0.0.0/24", false);
}

TEST(a_spread_scan_is_seen_within_a_flood)
{
	uint64_t seed = 1;

	for (unsigned n = 0; n < 50000; n++) {
		observe(crafted(plus(addr("240.0.0.0"), random_below(&seed, 1 << 27)), addr(HOST),
		                n),
		        PATH_CLOSED);
		wait_ns(MILLISECOND_NS / 10);
		if (n == 10000)
			spread_scan("203.0.113.1", 1, 80, 0);
	}
	assert_one_scan("203.0.113.0/24", false);
}

TEST(scanners_do_not_count_against_their_network)
{
	for (unsigned n = 0; n < 8; n++)
		probe_ports(addr_text(plus(addr(SCANNER), n)).text, 100 * n, 20, MILLISECOND_NS);
	engine_finish(rig.engine);
	assert_int_equal(scans(), 8);
}

static void sweep(const char *first, enum probe_kind answer)
{
	for (unsigned n = 0; n < 40; n++) {
		struct probe probe = crafted(addr(SCANNER), plus(addr(first), n), 22);

		observe(probe, PATH_ROUTED);
		if (answer != KIND_COUNT)
			reply_to(probe, answer);
	}
}

#define SILENCE KIND_COUNT

TEST(silence_is_a_failure_after_the_wait)
{
	sweep("10.0.0.1", SILENCE);
	wait_ns(ANSWER_WAIT_NS);
	assert_int_equal(scans(), 0);
	wait_ns(MILLISECOND_NS);
	assert_one_scan(SCANNER, true);
}

TEST(a_refusal_is_a_failure_at_once)
{
	sweep("10.0.0.1", KIND_REFUSAL);
	assert_one_scan(SCANNER, true);
}

TEST(an_outage_is_no_scan)
{
	sweep("10.0.0.1", KIND_ACCEPTANCE);
	wait_ns(HOUR_NS);
	sweep("10.0.0.1", SILENCE);
	wait_ns(HOUR_NS);
	sweep("10.0.0.1", KIND_REFUSAL);
	assert_int_equal(scans(), 0);
}

TEST(what_goes_out_is_never_blocked)
{
	sweep("198.51.100.1", SILENCE);
	wait_ns(MINUTE_NS / 2);
	assert_one_scan(SCANNER, false);
	assert_int_equal(rig.count[VERDICT_GOES_ON], 0);
}

TEST(silence_is_no_evidence_while_answers_are_lost)
{
	sweep("10.0.0.1", SILENCE);
	engine_note_loss(rig.engine);
	wait_ns(MINUTE_NS);
	assert_int_equal(scans(), 0);
	sweep("10.0.0.1", SILENCE);
	wait_ns(MINUTE_NS / 2);
	assert_int_equal(scans(), 1);
}

TEST(a_reader_who_is_behind_neither_reports_nor_forgets)
{
	int64_t heard_ns = rig.now_ns;

	sweep("10.0.0.1", SILENCE);
	sweep("10.0.0.101", SILENCE);
	engine_advance(rig.engine, rig.now_ns += MINUTE_NS, heard_ns);
	for (unsigned n = 0; n < 40; n++)
		reply_to(syn(addr(SCANNER), plus(addr("10.0.0.1"), n), 22), KIND_ACCEPTANCE);
	assert_int_equal(scans(), 0);

	engine_finish(rig.engine);
	assert_int_equal(rig.last.probes, 40);
}

TEST(a_late_answer_takes_the_failure_back)
{
	/* Two that stay failed, so that the source has a record and its network has one too. */
	observe(syn(addr(SCANNER), addr("10.0.0.201"), 22), PATH_ROUTED);
	observe(syn(addr(SCANNER), addr("10.0.0.202"), 22), PATH_ROUTED);
	for (unsigned n = 0; n < 40; n++) {
		struct probe probe = syn(addr(SCANNER), plus(addr("10.0.0.1"), n), 22);

		observe(probe, PATH_ROUTED);
		wait_ns(3 * SECOND_NS);
		reply_to(probe, KIND_ACCEPTANCE);
	}
	engine_finish(rig.engine);
	assert_int_equal(scans(), 0);
}

TEST(a_new_threshold_keeps_the_evidence)
{
	probe_ports(SCANNER, 1, 9, 0);
	configure("detect.threshold=300");
	probe_ports(SCANNER, 1, 299, 0);
	assert_int_equal(scans(), 0);
	configure("detect.threshold=301");
	probe_ports(SCANNER, 300, 2, 0);
	assert_one_scan(SCANNER, true);
}

TEST(ignored_ports_never_count)
{
	configure("detect.ignore_ports=5");
	probe_ports(SCANNER, 1, 10, 0);
	assert_int_equal(scans(), 0);
}

TEST(evidence_is_explained_until_it_is_forgotten)
{
	struct prefix scanner = prefix(SCANNER);
	struct evidence_summary summaries[4];

	probe_ports(SCANNER, 1, 6, 0);
	assert_int_equal(engine_explain(rig.engine, scanner, rig.now_ns, summaries, 4), 2);
	assert_int_equal(summaries[0].percent, 60);
	assert_int_equal(summaries[0].failures[CLASS_CRAFTED], 6);
	assert_true(summaries[1].is_network);

	engine_forget(rig.engine, &(struct prefix_set){ &scanner, 1 });
	assert_int_equal(engine_explain(rig.engine, scanner, rig.now_ns, summaries, 4), 0);
	probe_ports(SCANNER, 7, 9, 0);
	assert_int_equal(scans(), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(each_class_has_its_limits, fresh),
		cmocka_unit_test_setup(a_zone_has_its_own_block_threshold, fresh),
		cmocka_unit_test_setup(each_pace_has_its_window, fresh),
		cmocka_unit_test_setup(ten_ports_in_a_row_are_a_scan_whatever_the_key, fresh),
		cmocka_unit_test_setup(a_scan_is_reported_once_and_summed_up, fresh),
		cmocka_unit_test_setup(pauses_do_not_put_off_a_block, fresh),
		cmocka_unit_test_setup(strays_do_not_block_and_do_not_hide_a_scan, fresh),
		cmocka_unit_test_setup(a_flood_does_not_evict_a_slow_scanner, fresh),
		cmocka_unit_test_setup(an_ipv6_source_widens_to_its_64_when_it_moves, fresh),
		cmocka_unit_test_setup(neighbours_are_judged_apart, fresh),
		cmocka_unit_test_setup(a_spread_scan_is_told_from_a_flood, fresh),
		cmocka_unit_test_setup(no_address_has_more_than_half_of_a_spread_scan, fresh),
		cmocka_unit_test_setup(a_network_is_reported_once_a_day_and_summed_up, fresh),
		cmocka_unit_test_setup(a_local_network_scans_only_within_a_minute, fresh),
		cmocka_unit_test_setup(a_spread_scan_is_seen_within_a_flood, fresh),
		cmocka_unit_test_setup(scanners_do_not_count_against_their_network, fresh),
		cmocka_unit_test_setup(silence_is_a_failure_after_the_wait, fresh),
		cmocka_unit_test_setup(a_refusal_is_a_failure_at_once, fresh),
		cmocka_unit_test_setup(an_outage_is_no_scan, fresh),
		cmocka_unit_test_setup(what_goes_out_is_never_blocked, fresh),
		cmocka_unit_test_setup(silence_is_no_evidence_while_answers_are_lost, fresh),
		cmocka_unit_test_setup(a_reader_who_is_behind_neither_reports_nor_forgets, fresh),
		cmocka_unit_test_setup(a_late_answer_takes_the_failure_back, fresh),
		cmocka_unit_test_setup(a_new_threshold_keeps_the_evidence, fresh),
		cmocka_unit_test_setup(ignored_ports_never_count, fresh),
		cmocka_unit_test_setup(evidence_is_explained_until_it_is_forgotten, fresh),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
