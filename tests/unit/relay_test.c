#include "unit.h"

#include <stdlib.h>

#include "policy/feeds.h"
#include "relay/feed_text.h"
#include "relay/outbox.h"

static struct error error;

static size_t entries_of(const char *text)
{
	struct prefix_set prefixes = { 0 };
	char *copy = strdup(text);
	size_t count =
		feed_text_read(copy, strlen(copy), 3, &prefixes, &error) ? 0 : prefixes.count;

	prefix_set_free(&prefixes);
	free(copy);
	return count;
}

#define DROP_LINE "{\"cidr\":\"192.0.2.0/24\",\"sblid\":\"SBL1\"}\n"

TEST(feeds_are_read_as_they_are_published)
{
	assert_int_equal(
		entries_of(
			"#\n# Entries         : 2 subnets, 257 unique IPs\n#\n192.0.2.0/24\n203.0.113.7\n"),
		2);
	assert_int_equal(
		entries_of(
			"\xef\xbb\xbf; Expires: soon\r\n192.0.2.0/24 ; SBL1\r\n\r\n2001:DB8::/32 ; SBL2"),
		2);
	assert_int_equal(entries_of("203.0.113.7/24\n192.0.2.0/24"), 2);
	assert_int_equal(entries_of(DROP_LINE DROP_LINE "{\"type\":\"metadata\",\"records\":2}\n"),
	                 2);
}

TEST(anything_but_a_whole_list_is_refused)
{
	static const char *const cases[][2] = {
		{ "", "empty" },
		{ "# nothing\n", "empty" },
		{ "\n <!DOCTYPE html>\n192.0.2.1\n", "HTML" },
		{ "192.0.2.0/24\n203.0.1", "line 2" },
		{ "#\n# Entries : 3 unique IPs\n192.0.2.1\n192.0.2.2\n", "2 of 3" },
		{ DROP_LINE "{\"cidr\":\"203.0", "line 2" },
		{ "192.0.2.0/24\n203.0.113.7/3", "within its last prefix" },
		{ "2001:db8::/1", "within its last prefix" },
		{ DROP_LINE DROP_LINE, "before its count" },
		{ DROP_LINE "{\"records\":2}\n", "1 of 2" },
		{ "{\"error\":\"too many requests\"}", "line 1" },
		{ "192.0.2.1 192.0.2.2 192.0.2.3 192.0.2.4", "more than 3" },
		{ DROP_LINE DROP_LINE DROP_LINE DROP_LINE, "more than 3" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_row(cases[i][0],
		           !entries_of(cases[i][0]) && strstr(error.text, cases[i][1]));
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
		cmocka_unit_test(a_feed_blocks_just_its_public_addresses),
		cmocka_unit_test(every_event_is_told_once_and_a_long_burst_in_few_notifications),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
