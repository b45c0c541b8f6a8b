#include "unit.h"

#include <stdlib.h>

#include "events/format.h"
#include "policy/feeds.h"
#include "relay/feed_text.h"
#include "relay/outbox.h"
#include "relay/sentence.h"

static struct error error;

/* The entries, with a space after each; or nothing if the list is refused. */
static const char *entries_of(const char *text)
{
	struct prefix_set prefixes = { 0 };
	static char entries[512];
	size_t count = feed_text_read(text, strlen(text), 5, &prefixes, &error) ? 0
	                                                                        : prefixes.count,
	       used = 0;

	*entries = '\0';
	for (size_t i = 0; i < count; i++)
		used += snprintf(entries + used, sizeof(entries) - used, "%s ",
		                 prefix_text(prefixes.prefixes[i]).text);
	prefix_set_free(&prefixes);
	return entries;
}

#define DROP_LINE "{\"cidr\":\"192.0.2.0/24\",\"sblid\":\"SBL1\"}\n"
#define BOTH "192.0.2.0/24 203.0.113.7 "

TEST(feeds_are_read_as_they_are_published)
{
	static const char *const cases[][2] = {
		{ "#\n# Entries   : 2 subnets, 257 unique IPs\n#\n192.0.2.0/24\n203.0.113.7\n",
		  BOTH },
		{ "\xef\xbb\xbf; Expires: soon\r\n192.0.2.0/24 ; SBL1\r\n\r\n2001:DB8::/32 ; SBL2",
		  "192.0.2.0/24 2001:db8::/32 " },
		{ "192.0.2.7/24\r203.0.113.7", BOTH },
		{ "192.0.2.0 255.255.255.0, \"203.0.113.7\"\n", BOTH },
		{ "192.0.2.4 192.0.2.7 #office\n", "192.0.2.4 192.0.2.7 " },
		{ "192.0.2.0\t192.0.2.255\t#N/A\t7\n198.51.100.0\t198.51.100.15\t#N/A\t3\n",
		  "192.0.2.0/24 198.51.100.0/28 " },
		{ "from,to,name\n2001:db8::,2001:db8::ffff,\n", "2001:db8::/112 " },
		{ "203.0.113.7\n192.0.2.7/24", "203.0.113.7 192.0.2.0/24 " },
		{ "2001:db8::7/64", "2001:db8::/64 " },
		{ "# IP\tnumber of lists\n192.0.2.0/24\t10\n203.0.113.7\t-\t9\n", BOTH },
		{ "address;seen\n\"192.0.2.0/24\";2026-01-31\n203.0.113.7;12:00:00 caf\xe9\n",
		  BOTH },
		{ "Start\tEnd\tNetblock\n192.0.2.0\t192.0.2.255\t24\t7\t-\t-\n"
		  "198.051.100.000\t198.051.100.255\t24\t3\tA, Inc.\tZZ\ta@example.org\n",
		  "192.0.2.0/24 198.51.100.0/24 " },
		{ DROP_LINE "{\"type\":\"metadata\",\"records\":1}\n", "192.0.2.0/24 " },
		{ "{\"description\":\"a \\\"[\\\" of 192.0.2.1\",\"version\":20260131,\n"
		  "\"list\":[\"192.0.2.0\\/24\",\n\"203.0.113.7\"],\"matching\":[\"ip-src\"]}",
		  BOTH },
		{ "{\"createDate\":\"2026-01-31-12-00-00\",\"prefixes\":[{\"ip_prefix\":\"192.0.2.0/24\"}],"
		  "\"ipv6_prefixes\":[{\"ipv6_prefix\":\"2001:db8::/32\",\"at\":\"12:00:00\"}]}",
		  "192.0.2.0/24 2001:db8::/32 " },
		{ "[\"192.0.2.0/24\", \"203.0.113.7\"]", BOTH },
		{ "[\"caf\xc3\xa9\\u0000\",\"192.0.2.0\\u002f24\",\"\",\"203.0.113.7\"]", BOTH },
		{ DROP_LINE DROP_LINE DROP_LINE DROP_LINE DROP_LINE DROP_LINE "{\"records\":6}",
		  "192.0.2.0/24 " },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_row(cases[i][0],
		           !strcmp(entries_of(cases[i][0]), cases[i][1]) && !*error.text);
}

TEST(a_few_faulty_entries_are_left_out_and_named)
{
	static const char *const cases[] = {
		"192.0.2.0/24\n198.18.42.32198.18.140.223\n203.0.113.7\n",
		"# Entries : 3 subnets\n198.18.0.0/33\n192.0.2.0/24\n203.0.113.7\n",
		"192.0.2.0/24\n203.0.113.7 203.0.113.300\n",
		"192.0.2.0/24\n198.18.0.1 - 198.18.0.9\n203.0.113.7\n",
		"192.0.2.0 192.0.2.255 24\n198.18.0.1 198.18.0.9 #N/A\n203.0.113.7\n",
		"\nmonitor.example.org\n192.0.2.0/24\n203.0.113.7\n",
		"[\"192.0.2.0/24\",\n\"198.18.0.256\", \"203.0.113.7\"]",
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_row(cases[i],
		           !strcmp(entries_of(cases[i]), BOTH) &&
		                   strstr(error.text, "1 faulty entry is left out; line 2"));
}

TEST(anything_but_a_whole_list_is_refused)
{
	static const char *const cases[][2] = {
		{ "", "empty" },
		{ "# nothing\n", "empty" },
		{ "Too many requests\n", "names no address" },
		{ "\n <!DOCTYPE html>\n192.0.2.1\n", "HTML" },
		{ "192.0.2.0/24\n203.0.1", "cut off in line 2" },
		{ "#\r# Entries : 3 unique IPs\r192.0.2.1\r192.0.2.2\r", "2 of 3" },
		{ "192.0.2.1\nwe have\nmoved\n", "2 of its 3 entries are faulty, as in line 2" },
		{ "::1 ::2 ::3 ::4 ::5\na\nb\nc\nd\n", "4 of its 9" },
		{ DROP_LINE "{\"cidr\":\"203.0", "line 2" },
		{ "{\"list\":[\"192.0.2.1\",", "cut off" },
		{ "192.0.2.0/24\n203.0.113.7/3", "within its last prefix" },
		{ "192.0.2.0/24\r203.0.113.7/3", "within its last prefix" },
		{ "192.0.2.0/24, 203.0.113.7/3", "within its last prefix" },
		{ "2001:db8::/1", "within its last prefix" },
		{ "2001:db8::7/12", "within its last prefix" },
		{ DROP_LINE DROP_LINE, "before its count" },
		{ DROP_LINE "{\"records\":2}\n", "1 of 2" },
		{ "{\"error\":\"too many requests\"}", "names no address" },
		{ "::1 ::2 ::3 ::4 ::5 ::6", "more than 5" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_row(cases[i][0],
		           !*entries_of(cases[i][0]) && strstr(error.text, cases[i][1]));
}

static void assert_sentence(json_t *event, const char *wanted)
{
	char *sentence = sentence_of(event);

	assert_string_equal(sentence, wanted);
	free(sentence);
	json_decref(event);
}

TEST(an_event_is_told_in_one_plain_sentence)
{
	static const char *const cases[][2] = {
		{ "{\"event\":\"scan\",\"source\":\"2001:db8:1::/64\",\"tool\":\"nmap\",\"host\":\"web_1\","
		  "\"targets\":[\"[2001:db8::10]:22/tcp\",\"b\",\"c\",\"d\",\"e\"]}",
		  "web_1: 2001:db8:1::/64 is scanning with nmap, and has tried "
		  "[2001:db8::10]:22/tcp, b, c and others." },
		{ "{\"event\":\"block\",\"source\":\"a\",\"seconds\":86399,\"reason\":\"fleet\","
		  "\"members\":[\"b\",\"c\"]}",
		  "a is blocked for 24 hours, since b and c saw it scan." },
		{ "{\"event\":\"scan_end\",\"source\":\"a\",\"probes\":12,\"reached\":[]}",
		  "a has stopped scanning, after 12 probes." },
		{ "{\"event\":\"block\",\"source\":\"a\",\"seconds\":3600,\"reason\":\"manual\",\"comment\":"
		  "\"@all <!here> <@1> *b* _i_ ~s~ `c` [l](http://x) ||s|| &lt;\\r\\n# \\u202ef\\u00fcr\"}",
		  "a is blocked for 1 hour, by hand: all !here 1 b i s c [l] http: /x) s lt; f\xc3\xbcr." },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_sentence(json_loads(cases[i][0], 0, NULL), cases[i][1]);
}

TEST(every_event_has_a_wording_of_its_own_with_nothing_missing)
{
	for (enum event_type type = 0; type < EVENT_TYPE_COUNT; type++) {
		struct event event = { type };

		if (type == EVENT_REACHED ||
		    type == EVENT_CLOAKED) /* only the history gets these */
			continue;
		if (type == EVENT_READY)
			event.ready.backend = event.ready.mode = "x";
		else if (type == EVENT_UNBLOCK || type == EVENT_SPARED)
			event.release.reason = "x";
		else if (type == EVENT_SUSPECT)
			event.scan.reason = SUSPECT_NONE + 1;
		json_t *object = event_object(&event);
		char *sentence = sentence_of(object);

		assert_row(event_type_name(type),
		           object && !strstr(sentence, "unknown") &&
		                   strncmp(sentence, event_type_name(type),
		                           strlen(event_type_name(type))) != 0);
		free(sentence);
		json_decref(object);
	}
}

TEST(a_digest_still_names_what_is_exposed)
{
	json_t *scan = json_pack("{ss ss ss}", "time", "2026-01-31T06:12:00.000Z", "event", "scan",
	                         "source", "a");
	json_t *exposed = json_pack("{ss ss ss}", "event", "exposed", "source", "b", "target",
	                            "192.0.2.10:6379/tcp");
	struct outbox outbox = { 0 };
	int64_t due_ns;

	outbox_add_undelivered(&outbox, scan, 0);
	outbox_add_undelivered(&outbox, exposed, 0);
	json_t *undelivered = outbox_take(&outbox, HOUR_NS, &due_ns);

	outbox_add_undelivered(&outbox, undelivered, HOUR_NS);
	outbox_add(&outbox, scan, HOUR_NS);
	assert_sentence(
		outbox_take(&outbox, DAY_NS, &due_ns),
		"since 06:12 UTC there was more to tell: 2 scan events and 1 exposed event, "
		"about a and b; suspected scanners reached 192.0.2.10:6379/tcp.");
	json_decref(undelivered);
	json_decref(exposed);
	json_decref(scan);
}

TEST(a_feed_blocks_just_its_public_addresses)
{
	uint64_t seed = 1;

	for (int round = 0; round < 2000; round++) {
		struct prefix entry = prefix_of(addr_from_v4(random_next(&seed)),
		                                ADDR_V4_OFFSET_BITS + 3 + random_next(&seed) % 12);
		struct prefix_set admitted = { 0 };

		assert_int_equal(feed_add_public(&(struct prefix_set){ &entry, 1 }, &admitted), 0);
		prefix_set_seal(&admitted);
		for (int sample = 0; sample < 50; sample++) {
			uint32_t number = (uint32_t)entry.addr.low ^
			                  (uint32_t)random_next(&seed) >>
			                          (entry.length - ADDR_V4_OFFSET_BITS - 1);
			struct prefix one = prefix_of(addr_from_v4(number), ADDR_BITS);

			assert_int_equal(!!prefix_set_cover(&admitted, one),
			                 prefix_covers(entry, one) && feed_may_block(one));
		}
		prefix_set_free(&admitted);
	}
	assert_false(feed_may_block(prefix("172.31.0.1")) || feed_may_block(prefix("fd00::1")));
	assert_true(feed_may_block(prefix("172.32.0.1")) && feed_may_block(prefix("2001:db8::1")));

	struct prefix entries[] = { prefix("0.0.0.0/0"), prefix("224.0.0.0/3"), prefix("2000::/3"),
		                    prefix("192.0.2.0/24") };
	struct prefix_set feed = { entries, ARRAY_SIZE(entries) };

	assert_int_equal(feed_leave_out_wide(&feed, FEED_BLOCK), 2);
	assert_int_equal(feed_leave_out_wide(&feed, FEED_ALLOW), 1);
	assert_true(feed.count == 1 && prefix_equal(*entries, prefix("192.0.2.0/24")));
}

static size_t stands_for(const json_t *notification)
{
	const json_t *count = json_object_get(notification, "count");

	return count ? json_integer_value(count) : 1;
}

TEST(every_event_is_told_once_and_a_long_burst_in_few_notifications)
{
	json_t *event =
		json_pack("{ss ss ss}", "time", "now", "event", "scan", "source", "192.0.2.1");
	size_t added = 0, told = 0, notifications = 0;
	struct outbox outbox = { 0 };
	uint64_t seed = 1;
	int64_t due_ns;

	for (int64_t now_ns = DAY_NS; now_ns < DAY_NS + 2 * HOUR_NS; now_ns += SECOND_NS) {
		for (uint64_t more = now_ns < DAY_NS + HOUR_NS ? random_next(&seed) % 20 : 0; more;
		     more--, added++)
			outbox_add(&outbox, event, now_ns);
		for (json_t *next; (next = outbox_take(&outbox, now_ns, &due_ns));
		     json_decref(next)) {
			bool fails = now_ns < DAY_NS + HOUR_NS && random_next(&seed) % 4 == 0;

			if (fails)
				outbox_add_undelivered(&outbox, next, now_ns);
			told += fails ? 0 : stands_for(next);
			notifications++;
		}
	}
	assert_int_equal(told, added);
	assert_in_range(notifications, 10, 100);
	assert_true(due_ns == NEVER_NS);
	json_decref(event);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(feeds_are_read_as_they_are_published),
		cmocka_unit_test(anything_but_a_whole_list_is_refused),
		cmocka_unit_test(a_few_faulty_entries_are_left_out_and_named),
		cmocka_unit_test(an_event_is_told_in_one_plain_sentence),
		cmocka_unit_test(every_event_has_a_wording_of_its_own_with_nothing_missing),
		cmocka_unit_test(a_digest_still_names_what_is_exposed),
		cmocka_unit_test(a_feed_blocks_just_its_public_addresses),
		cmocka_unit_test(every_event_is_told_once_and_a_long_burst_in_few_notifications),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
