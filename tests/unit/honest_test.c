/* Honest traffic that looks like a scan, each kind beside the scans that look most like it. */
#include "rig.h"

#include <ctype.h>

#define CLIENT "203.0.113.9"
#define DESKTOP "10.0.0.66"

enum outcome {
	QUIET,
	REPORTED,
	BLOCKED,
};

static enum outcome outcome(void)
{
	wait_ns(5 * SECOND_NS);
	if (rig.blockable)
		return BLOCKED;
	return scans() ? REPORTED : QUIET;
}

static void start(uint64_t seed, unsigned shards)
{
	static struct prefix self;

	start_engine(seed, shards);
	self = prefix("192.0.2.0/24");
	rig.site.own = (struct prefix_set){ &self, 1 };
}

static int fresh(void **state __attribute__((unused)))
{
	start(1, 8);
	return 0;
}

static struct addr inside(unsigned number)
{
	return plus(addr("10.0.0.100"), number);
}

static struct probe datagram(struct addr destination, uint16_t port)
{
	return (struct probe){ addr(CLIENT), destination, 41612,    port,
		               IPPROTO_UDP,  64,          KIND_UDP, CONTENT_DATA };
}

static void try_routed(struct probe probe, enum probe_kind answer)
{
	observe(probe, PATH_ROUTED);
	reply_to(probe, answer);
}

/* Returns after how many closed ports of this host the client is blocked, or 0. */
static unsigned ports_until_blocked(void)
{
	for (unsigned sent = 1; sent <= 100; sent++) {
		observe(syn(addr(CLIENT), addr(HOST), 600 + sent), PATH_CLOSED);
		if (rig.blockable)
			return sent;
	}
	return 0;
}

TEST(hole_punching_is_never_blocked)
{
	for (uint64_t run = 0; run < 200; run++) {
		uint64_t seed = run;

		start(run, 64);
		for (unsigned n = 0; n < 256; n++) {
			struct probe probe =
				datagram(addr(HOST), 1024 + random_below(&seed, 64512));

			observe(probe, PATH_CLOSED);
			observe(probe, PATH_CLOSED);
		}
		assert_int_equal(outcome(), REPORTED);
		assert_int_equal(scans(), 1);
	}
}

TEST(a_udp_sweep_with_a_payload_blocks_only_on_privileged_ports)
{
	for (unsigned host = 0; host < 100; host++)
		observe(datagram(inside(host), 5060), PATH_ROUTED);
	assert_int_equal(outcome(), REPORTED);
	for (unsigned host = 0; host < 30; host++)
		observe(datagram(inside(host), 161), PATH_ROUTED);
	assert_int_equal(outcome(), BLOCKED);
}

TEST(tunnels_to_peers_that_are_down_are_strays)
{
	struct probe probe = { addr(CLIENT), .protocol = IPPROTO_ESP, .ttl = 64,
		               .kind = KIND_PROTOCOL };

	for (unsigned host = 0; host < 40; host++) {
		probe.destination = inside(host);
		observe(probe, PATH_ROUTED);
	}
	assert_true(outcome() == QUIET && !rig.suspects);
	for (probe.protocol = 200; probe.protocol < 210; probe.protocol++)
		observe(probe, PATH_ROUTED);
	assert_int_equal(outcome(), BLOCKED);
}

TEST(a_tracer_may_run_for_ever_on_client_ports)
{
	for (unsigned n = 0; n < 3000; n++) {
		struct probe probe = datagram(addr(HOST), 33000 + 9 * n);

		probe.ttl = 1;
		observe(probe, PATH_CLOSED);
		wait_ns(100 * MILLISECOND_NS);
	}
	assert_int_equal(outcome(), QUIET);
}

TEST(an_account_setup_is_at_most_reported)
{
	static const uint16_t ports[] = { 443, 80, 143, 993, 110, 995, 587, 465, 25 };

	for (unsigned host = 0; host < 3; host++)
		for (size_t n = 0; n < ARRAY_SIZE(ports); n++)
			try_routed(syn(addr(CLIENT), inside(host), ports[n]), KIND_REFUSAL);
	assert_true(outcome() == REPORTED && !rig.suspects);
}

TEST(a_local_source_may_look_for_its_peers)
{
	static const struct {
		const char *label, *source;
		uint16_t ports[3];
		unsigned hosts;
		enum outcome want;
	} cases[] = {
		{ "one port", DESKTOP, { 7680 }, 100, REPORTED },
		{ "two ports", DESKTOP, { 17500, 22000 }, 100, REPORTED },
		{ "three ports", DESKTOP, { 7680, 17500, 22000 }, 100, REPORTED },
		{ "a monitor whose hosts are down", DESKTOP, { 22 }, 35, REPORTED },
		{ "the same from the internet", CLIENT, { 22 }, 29, REPORTED },
		{ "a sweep from the internet", CLIENT, { 7680 }, 30, BLOCKED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		start(i, 8);
		for (unsigned host = 0; host < cases[i].hosts; host++)
			for (size_t n = 0; n < ARRAY_SIZE(cases[i].ports) && cases[i].ports[n]; n++)
				observe(syn(addr(cases[i].source), inside(host), cases[i].ports[n]),
				        PATH_ROUTED);
		assert_row(cases[i].label, outcome() == cases[i].want);
	}
}

/* nmap tries one port on all of its hosts, and then the next. */
TEST(a_local_scan_is_blocked_at_its_30th_port)
{
	static const unsigned host_counts[] = { 1, 4, 5, 20, 150 };

	for (size_t i = 0; i < ARRAY_SIZE(host_counts); i++) {
		start(i, 8);
		for (unsigned ports = 1; ports <= 30; ports++) {
			for (unsigned host = 0; host < host_counts[i]; host++)
				observe(syn(addr(DESKTOP), inside(host), 7680 + ports),
				        PATH_ROUTED);
			assert_int_equal(outcome() == BLOCKED, ports == 30);
		}
	}
}

/* It may be a path trace, but nmap's own TTL falls as low on a long path. */
TEST(payloads_with_a_low_ttl_are_only_reported)
{
	for (unsigned port = 1; port <= 100; port++) {
		struct probe probe = datagram(addr(HOST), port);

		probe.ttl = 30;
		observe(probe, PATH_CLOSED);
		assert_int_equal(outcome(), port < 10 ? QUIET : REPORTED);
	}
}

TEST(each_target_that_answers_cancels_one_failure)
{
	static const struct {
		const char *label;
		uint16_t first_port;
		unsigned ports, hosts, repeats;
		unsigned want_until_blocked;
	} cases[] = {
		{ "nothing", 0, 0, 0, 0, 30 },
		{ "a thousand fetches", 443, 1, 1, 1000, 31 },
		{ "one port of twenty hosts", 443, 1, 20, 1, 50 },
		{ "twelve ports, again and again", 8000, 12, 1, 50, 42 },
		{ "a thousand ports", 8000, 1000, 1, 1, 94 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		start(i, 8);
		for (unsigned n = 0; n < cases[i].ports * cases[i].hosts * cases[i].repeats; n++) {
			observe(syn(addr(CLIENT), plus(addr(HOST), n % cases[i].hosts),
			            cases[i].first_port + n % cases[i].ports),
			        PATH_OPEN);
			wait_ns(SECOND_NS);
		}
		assert_row(cases[i].label, ports_until_blocked() == cases[i].want_until_blocked);
	}
}

TEST(answers_cancel_no_impossible_flags_and_last_a_day)
{
	for (unsigned n = 0; n < 17; n++)
		observe(syn(addr(CLIENT), addr(HOST), 8000 + n), PATH_OPEN);
	for (unsigned n = 0; n < 3; n++) {
		struct probe probe = syn(addr(CLIENT), addr(HOST), 8000 + n);

		probe.kind = KIND_XMAS;
		observe(probe, PATH_CLOSED);
	}
	assert_true(rig.blockable);

	wait_ns(DAY_NS);
	rig.blockable = 0;
	assert_int_equal(ports_until_blocked(), 30);
}

TEST(what_a_client_reaches_outside_cancels_nothing_inside)
{
	for (unsigned n = 0; n < 17; n++)
		try_routed(syn(addr(CLIENT), addr("198.51.100.1"), 8000 + n), KIND_ACCEPTANCE);
	assert_int_equal(ports_until_blocked(), 30);
}

TEST(a_monitor_may_find_hosts_down)
{
	static const struct {
		const char *label;
		unsigned up, down;
		enum outcome want;
	} cases[] = {
		{ "30 up, 39 down", 30, 39, QUIET },
		{ "5 up, 15 down", 5, 15, REPORTED },
		{ "5 up, 35 down", 5, 35, BLOCKED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		start(i, 8);
		for (unsigned round = 0; round < 100; round++) {
			for (unsigned n = 0; n < cases[i].down; n++)
				observe(syn(addr(CLIENT), inside(n), 22), PATH_ROUTED);
			for (unsigned n = 0; n < cases[i].up; n++)
				try_routed(syn(addr(CLIENT), inside(100 + n), 22), KIND_ACCEPTANCE);
			wait_ns(HOUR_NS);
		}
		assert_row(cases[i].label, outcome() == cases[i].want);
	}
}

TEST(a_scanning_tool_earns_nothing_and_has_nothing_cancelled)
{
	for (unsigned n = 0; n < 20; n++)
		try_routed(crafted(addr(CLIENT), inside(n), 22), KIND_ACCEPTANCE);
	assert_int_equal(ports_until_blocked(), 30);

	for (unsigned n = 0; n < 20; n++)
		try_routed(syn(addr(SCANNER), inside(n), 22), KIND_ACCEPTANCE);
	for (unsigned n = 0; n < 10; n++)
		try_routed(crafted(addr(SCANNER), inside(n), 23), KIND_REFUSAL);
	assert_int_equal(rig.blockable, 2);
}

TEST(a_cluster_member_tries_three_ports_on_each_host)
{
	for (unsigned host = 0; host < 9; host++)
		for (uint16_t port = 5701; port <= 5703; port++)
			try_routed(syn(addr(CLIENT), inside(host), port),
			           port == 5701 ? KIND_ACCEPTANCE : KIND_REFUSAL);
	assert_true(outcome() == QUIET && !rig.suspects);
}

TEST(an_ftp_client_may_find_the_data_ports_closed)
{
	observe(syn(addr(CLIENT), addr(HOST), 21), PATH_OPEN);
	for (unsigned n = 0; n < 30; n++)
		observe(syn(addr(CLIENT), addr(HOST), 30000 + 7 * n), PATH_CLOSED);
	assert_int_equal(outcome(), REPORTED);
}

TEST(a_client_that_goes_on_shows_an_answer_that_nobody_saw)
{
	static const struct {
		const char *label;
		enum probe_path path;
		unsigned targets;
		enum probe_content ack;
		enum outcome want;
		bool stateless;
	} cases[] = {
		{ "ports that IPVS serves", PATH_CLOSED, 40, CONTENT_DATA, QUIET },
		{ "replies that take another way", PATH_ROUTED, 40, CONTENT_DATA, QUIET },
		{ "the same without timestamps", PATH_ROUTED, 40, CONTENT_EMPTY, QUIET },
		{ "the same on the wire", PATH_RECEIVED, 40, CONTENT_EMPTY, QUIET },
		{ "a scan that poses as such a client", PATH_CLOSED, 60, CONTENT_DATA, REPORTED },
		{ "a tool's SYN", PATH_CLOSED, 10, CONTENT_DATA, BLOCKED, true },
		{ "the same, routed", PATH_ROUTED, 10, CONTENT_DATA, BLOCKED, true },
		{ "a scanner's ACK", PATH_CLOSED, 10, CONTENT_UNRELATED, BLOCKED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		start(i, 8);
		for (unsigned n = 0; n < cases[i].targets; n++) {
			struct probe probe = syn(addr(CLIENT), inside(1), 8000 + n);

			probe.stateless = cases[i].stateless;
			observe(probe, cases[i].path);
			probe.stateless = false;
			probe.kind = KIND_ACK;
			probe.content = cases[i].ack;
			for (unsigned segment = 0; segment < 3; segment++)
				observe(probe, cases[i].path);
		}
		assert_row(cases[i].label, outcome() == cases[i].want);
		assert_row(cases[i].label, cases[i].want != QUIET || !rig.suspects);
	}
}

TEST(this_hosts_ports_that_used_to_answer_do_not_count)
{
	for (unsigned n = 0; n < 40; n++)
		observe(syn(addr(CLIENT), addr(HOST), 50000 + n), PATH_OPEN);
	wait_ns(HOUR_NS);
	for (unsigned n = 0; n < 40; n++)
		observe(syn(addr(CLIENT), addr(HOST), 50000 + n), PATH_CLOSED);
	assert_int_equal(outcome(), QUIET);
	assert_int_equal(engine_counters(rig.engine)->of[COUNTER_probes], 40);

	for (unsigned n = 0; n < 10; n++)
		observe(crafted(addr(SCANNER), addr(HOST), 50000 + n), PATH_CLOSED);
	assert_int_equal(outcome(), BLOCKED);
}

static struct probe answer_to(struct probe request, enum probe_kind kind)
{
	return (struct probe){ request.destination,
		               request.source,
		               request.port,
		               request.source_port,
		               IPPROTO_TCP,
		               64,
		               kind };
}

/* Twelve of this host's ports from 50000 up lead to @container's from @first_port up. */
static void try_published(struct addr container, uint16_t first_port, enum probe_kind answer)
{
	for (unsigned n = 0; n < 12; n++) {
		struct probe translated = syn(addr(CLIENT), container, first_port + n);

		observe(translated, PATH_ROUTED);
		observe(answer_to(translated, answer), PATH_INNER);
		observe(answer_to(syn(addr(CLIENT), addr(HOST), 50000 + n), answer), PATH_OUTER);
	}
}

TEST(published_ports_that_used_to_answer_do_not_count)
{
	try_published(inside(1), 40000, KIND_ACCEPTANCE);

	/* The rule is gone. */
	for (unsigned n = 0; n < 12; n++)
		observe(syn(addr(CLIENT), addr(HOST), 50000 + n), PATH_CLOSED);
	assert_int_equal(outcome(), QUIET);

	/* It leads to a new container, which is silent. */
	for (unsigned n = 0; n < 12; n++)
		observe(syn(addr(CLIENT), inside(2), 40000 + n), PATH_ROUTED);
	assert_int_equal(outcome(), QUIET);

	/* And to one that refuses, on other ports. */
	try_published(inside(3), 41000, KIND_REFUSAL);
	assert_int_equal(outcome(), QUIET);
}

TEST(a_refusal_from_behind_dnat_names_what_was_asked_for)
{
	try_published(inside(1), 40000, KIND_REFUSAL);

	assert_int_equal(scans(), 1);
	assert_true(addr_equal(rig.scans[0].samples[VERDICT_SAMPLES - 1].address, addr(HOST)));
	assert_int_equal(rig.scans[0].samples[VERDICT_SAMPLES - 1].port, 50009);
}

TEST(half_a_translated_refusal_leaves_the_request_to_silence)
{
	for (unsigned n = 0; n < 10; n++) {
		struct probe translated = syn(addr(CLIENT), inside(1), 40000 + n);

		observe(translated, PATH_ROUTED);
		observe(answer_to(translated, KIND_REFUSAL), PATH_INNER);
	}
	assert_int_equal(scans(), 0);
	wait_ns(ANSWER_WAIT_NS + MILLISECOND_NS);
	assert_int_equal(scans(), 1);
}

TEST(a_neighbour_is_not_blocked_for_a_slow_scanners_failures)
{
	for (unsigned n = 0; n < 12; n++) {
		observe(crafted(addr(n < 9 ? "2001:db8:7::bad" : "2001:db8:7::b"),
		                addr("2001:db8::10"), 601 + n),
		        PATH_CLOSED);
		wait_ns(n < 9 ? 5 * MINUTE_NS : 0);
	}
	assert_int_equal(outcome(), REPORTED);
	assert_string_equal(prefix_text(rig.last.source).text, "2001:db8:7::/64");
}

TEST(a_shared_64_is_blocked_only_for_a_scan_from_many_addresses)
{
	static const struct {
		const char *label;
		/* The last digit of each sender. A capital pings, and a number has a real stack. */
		const char *probes;
		const char *want_last_named;
		size_t want_scans;
	} cases[] = {
		{ "a neighbour pings first", "Baaaaaaaaaa", "2001:db8:7::a", 1 },
		{ "or in between", "aaaaaaaaBaa", "2001:db8:7::a", 1 },
		{ "a neighbour errs once", "baaaaaaaaaa", "2001:db8:7::a", 1 },
		{ "or nine times, with a real stack", "111111111aaaaaaaaaa", "2001:db8:7::a", 2 },
		{ "three neighbours err", "123aaaaaaaaaa", "2001:db8:7::a", 1 },
		{ "one errs after the report", "aaaaaaaaaaaaabaaaaaaaaaaaa", "2001:db8:7::a", 1 },
		{ "or thrice after a scan", "aaaaaaaaaaaaaaaaaaabbb", "2001:db8:7::a", 1 },
		{ "a second scan from elsewhere", "aaaaaaaaaacccccccccc", "2001:db8:7::/64", 2 },
		{ "two addresses take turns", "ababababab", "2001:db8:7::/64", 1 },
		{ "in pairs", "aabbccddee", "2001:db8:7::/64", 1 },
		{ "in fours", "aaaabbbbccccddddeeeeffff", "2001:db8:7::/64", 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		start(i, 8);
		for (unsigned n = 0; cases[i].probes[n]; n++) {
			char sender = cases[i].probes[n];
			unsigned number =
				isdigit(sender) ? sender - '0' : tolower(sender) - 'a' + 10;
			struct probe probe = syn(plus(addr("2001:db8:7::"), number),
			                         addr("2001:db8::10"), 601 + n);

			probe.kind = isupper(sender) ? KIND_PING : KIND_SYN;
			probe.stateless = islower(sender);
			observe(probe, PATH_CLOSED);
		}
		assert_row(cases[i].label, rig.blockable && scans() == cases[i].want_scans);
		assert_row(cases[i].label,
		           !strcmp(prefix_text(rig.last.source).text, cases[i].want_last_named));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(hole_punching_is_never_blocked, fresh),
		cmocka_unit_test_setup(a_udp_sweep_with_a_payload_blocks_only_on_privileged_ports,
		                       fresh),
		cmocka_unit_test_setup(tunnels_to_peers_that_are_down_are_strays, fresh),
		cmocka_unit_test_setup(a_tracer_may_run_for_ever_on_client_ports, fresh),
		cmocka_unit_test_setup(an_account_setup_is_at_most_reported, fresh),
		cmocka_unit_test_setup(a_local_source_may_look_for_its_peers, fresh),
		cmocka_unit_test_setup(a_local_scan_is_blocked_at_its_30th_port, fresh),
		cmocka_unit_test_setup(payloads_with_a_low_ttl_are_only_reported, fresh),
		cmocka_unit_test_setup(each_target_that_answers_cancels_one_failure, fresh),
		cmocka_unit_test_setup(answers_cancel_no_impossible_flags_and_last_a_day, fresh),
		cmocka_unit_test_setup(what_a_client_reaches_outside_cancels_nothing_inside, fresh),
		cmocka_unit_test_setup(a_monitor_may_find_hosts_down, fresh),
		cmocka_unit_test_setup(a_scanning_tool_earns_nothing_and_has_nothing_cancelled,
		                       fresh),
		cmocka_unit_test_setup(a_cluster_member_tries_three_ports_on_each_host, fresh),
		cmocka_unit_test_setup(an_ftp_client_may_find_the_data_ports_closed, fresh),
		cmocka_unit_test_setup(a_client_that_goes_on_shows_an_answer_that_nobody_saw,
		                       fresh),
		cmocka_unit_test_setup(this_hosts_ports_that_used_to_answer_do_not_count, fresh),
		cmocka_unit_test_setup(published_ports_that_used_to_answer_do_not_count, fresh),
		cmocka_unit_test_setup(a_refusal_from_behind_dnat_names_what_was_asked_for, fresh),
		cmocka_unit_test_setup(half_a_translated_refusal_leaves_the_request_to_silence,
		                       fresh),
		cmocka_unit_test_setup(a_neighbour_is_not_blocked_for_a_slow_scanners_failures,
		                       fresh),
		cmocka_unit_test_setup(a_shared_64_is_blocked_only_for_a_scan_from_many_addresses,
		                       fresh),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
