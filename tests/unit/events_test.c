/* What is said, and when: events, losses and SYN floods, with the clock handed in. */
#include "unit.h"

#include <netinet/in.h>
#include <stdlib.h>

#include "events/format.h"
#include "events/health.h"
#include "events/synwatch.h"

static struct health health;
static struct synwatch synwatch;
static struct counters totals;
static int64_t now_ns;
static char said[1024];

static int fresh(void **state)
{
	(void)state;
	health = (struct health){ 0 };
	synwatch = (struct synwatch){ .checked_ns = DAY_NS };
	totals = (struct counters){ 0 };
	now_ns = DAY_NS;
	*said = '\0';
	return 0;
}

/* Appends the event to what was said, without its advice. */
static void hear(void *context, const struct event *event)
{
	json_t *object = event_object(event);

	(void)context;
	json_object_del(object, "advice");
	char *line = event_syslog(object);
	size_t used = strlen(said);

	snprintf(said + used, sizeof(said) - used, "%s;", line);
	free(line);
	json_decref(object);
}

/* What is said while a counter gains @each_second beside 100 probes. */
static const char *rising(enum counter counter, uint64_t each_second, unsigned seconds)
{
	*said = '\0';
	while (seconds--) {
		totals.of[counter] += each_second;
		totals.of[COUNTER_probes] += 100;
		health_check(&health, &totals, now_ns += SECOND_NS, hear, NULL);
	}
	return said;
}

static const char *losing(uint64_t each_second, unsigned seconds)
{
	return rising(COUNTER_rate_limited, each_second, seconds);
}

TEST(a_loss_is_said_at_once_and_so_is_its_end)
{
	assert_string_equal(losing(0, 10), "");
	assert_string_equal(losing(300, 1),
	                    "degraded counter=rate_limited count=300 lost_percent=75;");
	assert_string_equal(losing(0, 4), "");
	assert_true(health_is_degraded(&health, COUNTER_rate_limited));
	assert_string_equal(losing(0, 100), "recovered counter=rate_limited count=300;");
	assert_false(health_is_degraded(&health, COUNTER_rate_limited));
}

TEST(a_lasting_loss_is_said_once_an_hour)
{
	losing(1000000, 1);
	assert_string_equal(losing(1, 3599), "");
	assert_string_equal(losing(1, 3600),
	                    "degraded counter=rate_limited count=1003600 lost_percent=1;");
}

TEST(a_loss_that_comes_and_goes_is_said_once_an_hour)
{
	losing(1000, 1);
	losing(0, 59);
	for (int minute = 1; minute < 60; minute++) {
		assert_string_equal(losing(10, 1), "");
		assert_string_equal(losing(0, 59), "");
	}
	assert_string_equal(losing(10, 1),
	                    "degraded counter=rate_limited count=10 lost_percent=10;");
}

TEST(tenfold_growth_is_said_sooner)
{
	losing(100, 1);
	assert_string_equal(losing(100, 8), "");
	assert_string_equal(losing(100, 90),
	                    "degraded counter=rate_limited count=1000 lost_percent=50;");
	assert_string_equal(losing(100, 1),
	                    "degraded counter=rate_limited count=10000 lost_percent=50;");
}

TEST(a_failure_to_read_is_said_and_passes_for_no_recovery)
{
	losing(100, 1);
	assert_string_equal(rising(COUNTER_read_failures, 1, 9),
	                    "degraded counter=read_failures count=1;");
	assert_string_equal(
		losing(0, 5),
		"recovered counter=rate_limited count=100;recovered counter=read_failures count=9;");
}

TEST(only_what_costs_others_is_said)
{
	static const enum counter losses[] = { COUNTER_rate_limited,   COUNTER_overflow_limited,
		                               COUNTER_set_full,       COUNTER_ringbuf_full,
		                               COUNTER_kernel_dropped, COUNTER_queue_dropped };

	assert_string_equal(rising(COUNTER_source_rate_limited, 100000, 10), "");
	for (size_t i = 0; i < ARRAY_SIZE(losses); i++)
		assert_non_null(strstr(rising(losses[i], 1, 1), counter_info[losses[i]].name));
}

static const char *syns(struct port_count *port, uint64_t each_second, unsigned seconds)
{
	*said = '\0';
	while (seconds--) {
		port->count += each_second;
		synwatch_check(&synwatch, port, port->count > 0, 1000, now_ns += SECOND_NS, hear,
		               NULL);
	}
	return said;
}

TEST(a_syn_flood_is_said_once_with_its_rate_and_its_end)
{
	struct port_count web = { 443 };

	assert_string_equal(syns(&web, 1000, 60), "");
	assert_string_equal(syns(&web, 5000, 3), "synflood port=443 rate=5000;");
	assert_string_equal(syns(&web, 10, 4), "");
	assert_string_equal(syns(&web, 9000, 3), "");
	web.count = 0;
	assert_string_equal(syns(&web, 0, 60), "synflood_end port=443 rate=9000 seconds=10;");
	assert_int_equal(synwatch_floods(&synwatch), 0);
}

TEST(a_port_that_rises_among_the_busiest_brings_no_flood_of_its_past)
{
	struct port_count counts[SYNWATCH_PORTS];

	for (unsigned second = 0; second < 200; second++) {
		/* All are under the rate, and the last ones overtake the others. */
		for (uint16_t i = 0; i < SYNWATCH_PORTS; i++)
			counts[i] = (struct port_count){ i + 1, i < SYNWATCH_PORTS / 2
				                                        ? 500 * MIN(second, 10)
				                                        : 100 * second };
		synwatch_check(&synwatch, counts, SYNWATCH_PORTS, 1000, now_ns += SECOND_NS, hear,
		               NULL);
		assert_string_equal(said, "");
	}
}

/* As a sink gets it: from a copy of only the bytes in use. */
static void assert_lines(struct event typed, const char *syslog, const char *json)
{
	struct event copy;

	memset(&copy, 0xff, sizeof(copy));
	json_t *event = event_object(memcpy(&copy, &typed, event_size_bytes(&typed)));
	char *lines[] = { event_syslog(event), event_json(event, 1500 * MILLISECOND_NS, NULL) };

	assert_string_equal(lines[0], syslog);
	assert_string_equal(lines[1], json);
	free(lines[0]);
	free(lines[1]);
	json_decref(event);
}

TEST(a_scan_reads_the_same_in_syslog_and_json)
{
	struct verdict verdict = {
		VERDICT_SCAN,
		prefix("2001:db8:1::/64"),
		true,
		SUSPECT_NONE,
		KIND_SYN,
		TOOL_NMAP,
		2,
		10,
		0,
		1100 * MILLISECOND_NS,
		2,
		{ { addr("2001:db8::1"), 22, IPPROTO_TCP },
		  { addr("2001:db8::2"), 22, IPPROTO_TCP } },
	};

	static const struct config config;
	struct event event = event_of_verdict(&verdict, &config);

	strcpy(event.sighting.interface, "eth0");
	assert_lines(
		event,
		"scan source=2001:db8:1::/64 kind=syn probes=10 seconds=1.1 "
		"targets=[2001:db8::1]:22/tcp,[2001:db8::2]:22/tcp sweep=true interface=eth0 tool=nmap",
		"{\"time\":\"1970-01-01T00:00:01.500Z\",\"event\":\"scan\",\"source\":\"2001:db8:1::/64\","
		"\"kind\":\"syn\",\"probes\":10,\"seconds\":1.1,"
		"\"targets\":[\"[2001:db8::1]:22/tcp\",\"[2001:db8::2]:22/tcp\"],\"sweep\":true,"
		"\"interface\":\"eth0\",\"tool\":\"nmap\"}");
}

TEST(a_block_names_its_open_ports_once_each)
{
	struct block block = { prefix("203.0.113.1"), .offences = 2 };
	struct event event = event_of_block(&block, 1200);
	struct ports known = { 0 }, public = { 0 };

	for (uint16_t port = 80; port <= 85; port++)
		if (port != 82)
			ports_add(&public, port);
	ports_add(&known, 22);
	ports_add(&known, 80);
	event_list_open_ports(&event.block, &known, &public);
	assert_lines(
		event,
		"block source=203.0.113.1 seconds=1200 reason=scan offences=2 open_ports=22,80,81,83-85",
		"{\"time\":\"1970-01-01T00:00:01.500Z\",\"event\":\"block\",\"source\":\"203.0.113.1\","
		"\"seconds\":1200,\"reason\":\"scan\",\"offences\":2,\"open_ports\":[22,80,81,\"83-85\"]}");
}

TEST(foreign_text_stays_text)
{
	assert_lines(
		(struct event){ EVENT_ERROR, .message = "a\" b=c\n\xff" },
		"error message=\"a\\\" b=c\\n?\"",
		"{\"time\":\"1970-01-01T00:00:01.500Z\",\"event\":\"error\",\"message\":\"a\\\" b=c\\n?\"}");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(a_loss_is_said_at_once_and_so_is_its_end, fresh),
		cmocka_unit_test_setup(a_lasting_loss_is_said_once_an_hour, fresh),
		cmocka_unit_test_setup(a_loss_that_comes_and_goes_is_said_once_an_hour, fresh),
		cmocka_unit_test_setup(tenfold_growth_is_said_sooner, fresh),
		cmocka_unit_test_setup(a_failure_to_read_is_said_and_passes_for_no_recovery, fresh),
		cmocka_unit_test_setup(only_what_costs_others_is_said, fresh),
		cmocka_unit_test_setup(a_syn_flood_is_said_once_with_its_rate_and_its_end, fresh),
		cmocka_unit_test_setup(
			a_port_that_rises_among_the_busiest_brings_no_flood_of_its_past, fresh),
		cmocka_unit_test(a_scan_reads_the_same_in_syslog_and_json),
		cmocka_unit_test(a_block_names_its_open_ports_once_each),
		cmocka_unit_test(foreign_text_stays_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
