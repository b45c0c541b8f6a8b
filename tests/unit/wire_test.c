/* The engine on the wire, behind a pre-filter that the tests work by hand. */
#include "rig.h"

static bool sockets_open, untranslated;
static enum counter fate;
static unsigned spent;

static bool is_open(void *context __attribute__((unused)),
                    const struct probe *probe __attribute__((unused)),
                    int64_t now_ns __attribute__((unused)))
{
	return sockets_open;
}

static enum counter spend(void *context __attribute__((unused)),
                          const struct probe *probe __attribute__((unused)),
                          int64_t now_ns __attribute__((unused)))
{
	spent++;
	return fate;
}

static bool is_final(void *context __attribute__((unused)))
{
	return untranslated;
}

static int fresh(void **state __attribute__((unused)))
{
	static struct prefix self;

	start_engine(1, 8);
	self = prefix(HOST);
	rig.site.own = (struct prefix_set){ &self, 1 };
	engine_set_prefilter(rig.engine, (struct prefilter){ is_open, spend, NULL, is_final });
	sockets_open = untranslated = false;
	fate = COUNTER_probes;
	spent = 0;
	return 0;
}

static void probe_ports(const char *target)
{
	for (uint16_t port = 1; port <= 20; port++)
		observe(syn(addr(SCANNER), addr(target), port), PATH_RECEIVED);
}

static void accept_all(const char *target)
{
	for (uint16_t port = 1; port <= 20; port++)
		observe((struct probe){ addr(target), addr(SCANNER), port, 40000, IPPROTO_TCP, 64,
		                        KIND_ACCEPTANCE },
		        PATH_SENT);
}

static size_t scans_after_the_wait(void)
{
	wait_ns(5 * SECOND_NS);
	return scans();
}

TEST(answers_and_answered_flows_spend_nothing)
{
	probe_ports(HOST);
	fate = COUNTER_rate_limited;
	accept_all(HOST);
	probe_ports(HOST);
	assert_int_equal(spent, 20);
	assert_int_equal(scans_after_the_wait(), 0);
}

TEST(a_busy_public_port_leaves_room_for_what_scanners_reach)
{
	struct probe visit = syn(addr(SCANNER), addr(HOST), 6379);

	probe_ports(HOST);
	assert_int_equal(scans_after_the_wait(), 1);
	for (unsigned i = 0; i < 5000; i++)
		observe(syn(plus(addr("198.18.0.0"), i), addr(HOST), 443), PATH_OPEN);
	observe(visit, PATH_OPEN);
	assert_int_equal(rig.answered, 1);
}

TEST(a_refused_probe_is_counted_and_not_judged)
{
	fate = COUNTER_overflow_limited;
	probe_ports(HOST);
	assert_int_equal(scans_after_the_wait(), 0);
	assert_int_equal(engine_counters(rig.engine)->of[COUNTER_overflow_limited], 20);
	assert_int_equal(engine_counters(rig.engine)->of[COUNTER_probes], 0);
}

static void send_datagrams(void)
{
	for (uint16_t port = 1; port <= 20; port++)
		observe((struct probe){ addr(SCANNER), addr(HOST), 40000, port, IPPROTO_UDP, 64,
		                        KIND_UDP },
		        PATH_RECEIVED);
}

TEST(a_socket_opens_only_targets_on_this_host)
{
	sockets_open = true;
	send_datagrams();
	probe_ports(HOST);
	accept_all(HOST);
	assert_int_equal(spent, 0);
	assert_int_equal(scans_after_the_wait(), 0);
	for (uint16_t port = 101; port <= 120; port++)
		observe(crafted(addr(SCANNER), addr("10.0.0.10"), port), PATH_RECEIVED);
	assert_int_equal(scans_after_the_wait(), 1);
}

TEST(a_listener_that_does_not_answer_is_behind_the_firewall)
{
	sockets_open = true;
	probe_ports(HOST);
	assert_int_equal(scans_after_the_wait(), 1);
}

TEST(a_socket_that_is_learnt_of_during_the_wait_counts_too)
{
	send_datagrams();
	sockets_open = true;
	assert_int_equal(scans_after_the_wait(), 0);
}

TEST(forgetting_a_source_ends_its_waits)
{
	struct prefix scanner = prefix(SCANNER), other = prefix("198.51.100.1");

	probe_ports(HOST);
	engine_forget(rig.engine, &(struct prefix_set){ &scanner, 1 });
	assert_int_equal(scans_after_the_wait(), 0);
	probe_ports(HOST);
	engine_forget(rig.engine, &(struct prefix_set){ &other, 1 });
	assert_int_equal(scans_after_the_wait(), 1);
}

TEST(only_syns_that_end_at_this_host_wait_briefly)
{
	static const struct {
		const char *label, *target;
		bool untranslated, answered;
		size_t want_soon, want_later;
	} cases[] = {
		{ "this host", HOST, true, false, 1, 1 },
		{ "this host, answered", HOST, true, true, 0, 0 },
		{ "this host, with NAT", HOST, false, false, 0, 1 },
		{ "a routed host", "10.0.0.10", true, false, 0, 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		fresh(NULL);
		untranslated = cases[i].untranslated;
		/* A long wait that began earlier must not hold the brief ones up. */
		observe(syn(addr("198.51.100.1"), addr("10.0.0.11"), 1), PATH_RECEIVED);
		probe_ports(cases[i].target);
		wait_ns(90 * MILLISECOND_NS);
		if (cases[i].answered)
			accept_all(cases[i].target);
		assert_row(cases[i].label, !scans());
		wait_ns(20 * MILLISECOND_NS);
		assert_row(cases[i].label, scans() == cases[i].want_soon);
		assert_row(cases[i].label, scans_after_the_wait() == cases[i].want_later);
	}
}

TEST(brief_waits_that_find_no_room_wait_long)
{
	untranslated = true;
	for (uint32_t i = 0; i < 2000; i++)
		observe(syn(plus(addr("240.0.0.1"), i << 8), addr(HOST), 9), PATH_RECEIVED);
	probe_ports(HOST);
	wait_ns(SECOND_NS);
	assert_int_equal(scans(), 0);
	assert_int_equal(scans_after_the_wait(), 1);
}

TEST(a_syn_that_the_cloak_drops_at_an_open_port_is_no_failure)
{
	static const struct {
		const char *label;
		enum cloak_mode cloak;
		const char *target;
		bool stateless, suspect, repeats;
		size_t want_scans;
	} cases[] = {
		{ "a first-time client", CLOAK_YES, HOST },
		{ "a tool", CLOAK_YES, HOST, true, .want_scans = 1 },
		{ "a half-open monitor", CLOAK_AUTO, HOST, true },
		{ "a suspect", CLOAK_AUTO, HOST, .suspect = true },
		{ "a client that is not cloaked", CLOAK_AUTO, HOST, .want_scans = 1 },
		{ "a stack that repeats after 3 s", CLOAK_YES, "10.0.0.10", .repeats = true },
		{ "one that is never answered", CLOAK_YES, "10.0.0.10", .want_scans = 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct probe probe = syn(addr(SCANNER), addr(cases[i].target), 0);

		fresh(NULL);
		read_settings(NULL);
		rig_config.block.cloak = cases[i].cloak;
		assert_int_equal(engine_configure(rig.engine, &rig_config), 0);
		for (unsigned n = 0; n < 2 && cases[i].suspect; n++)
			observe(crafted(addr(SCANNER), addr(HOST), 23), PATH_CLOSED);
		sockets_open = untranslated = true;
		probe.stateless = cases[i].stateless;
		for (probe.port = 1; probe.port <= 20; probe.port++)
			observe(probe, PATH_RECEIVED);
		wait_ns(3100 * MILLISECOND_NS);
		if (cases[i].repeats)
			accept_all(cases[i].target);
		assert_row(cases[i].label, scans_after_the_wait() == cases[i].want_scans);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(answers_and_answered_flows_spend_nothing, fresh),
		cmocka_unit_test_setup(a_busy_public_port_leaves_room_for_what_scanners_reach,
		                       fresh),
		cmocka_unit_test_setup(a_refused_probe_is_counted_and_not_judged, fresh),
		cmocka_unit_test_setup(a_socket_opens_only_targets_on_this_host, fresh),
		cmocka_unit_test_setup(a_listener_that_does_not_answer_is_behind_the_firewall,
		                       fresh),
		cmocka_unit_test_setup(a_socket_that_is_learnt_of_during_the_wait_counts_too,
		                       fresh),
		cmocka_unit_test_setup(forgetting_a_source_ends_its_waits, fresh),
		cmocka_unit_test_setup(only_syns_that_end_at_this_host_wait_briefly, fresh),
		cmocka_unit_test_setup(brief_waits_that_find_no_room_wait_long, fresh),
		cmocka_unit_test_setup(a_syn_that_the_cloak_drops_at_an_open_port_is_no_failure,
		                       fresh),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
