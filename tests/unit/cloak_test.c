#include "unit.h"

#include "cloak/cloak_count.h"
#include "cloak/doubts.h"

static struct doubts doubts;
static struct doubt evicted;

static int start(void **state __attribute__((unused)))
{
	struct hash_key key;
	uint64_t seed = 1;

	for (size_t i = 0; i < ARRAY_SIZE(key.words); i++)
		key.words[i] = random_next(&seed);
	doubts_free(&doubts);
	return doubts_init(&doubts, &key);
}

static struct prefix source(uint32_t number)
{
	return prefix_of(addr_from_v4(0xf0000000 + number), ADDR_BITS);
}

TEST(a_doubt_lapses_a_day_after_its_last_renewal)
{
	assert_non_null(doubts_add(&doubts, source(1), DOUBT_SUSPECT, 0, &evicted));
	assert_null(doubts_add(&doubts, source(1), DOUBT_SCANNER, MINUTE_NS, &evicted));
	assert_int_equal(doubts_find(&doubts, source(1), DAY_NS - 1)->reason, DOUBT_SCANNER);
	assert_null(doubts_find(&doubts, source(1), DAY_NS));

	assert_non_null(doubts_add(&doubts, source(1), DOUBT_SUSPECT, 2 * HOUR_NS, &evicted));
	assert_int_equal(doubts_find(&doubts, source(1), DAY_NS)->reason, DOUBT_SCANNER);
	assert_null(doubts_find(&doubts, source(2), DAY_NS));
}

TEST(suspects_push_out_only_suspects_and_each_is_named)
{
	unsigned held = 0;

	for (unsigned i = 0; i < 1000; i++)
		doubts_add(&doubts, source(i), DOUBT_SCANNER, 0, &evicted);
	for (unsigned i = 1000; i < 4 * DOUBTS_CAPACITY; i++) {
		held += doubts_add(&doubts, source(i), DOUBT_SUSPECT, i, &evicted) != NULL;
		held -= evicted.until_ns != 0;
		assert_null(doubts_find(&doubts, evicted.source, i));
	}
	assert_in_range(held, DOUBTS_CAPACITY - 1100, DOUBTS_CAPACITY - 1000);
	for (unsigned i = 0; i < 1000; i++)
		assert_non_null(doubts_find(&doubts, source(i), SECOND_NS));
}

struct sum {
	uint64_t events, hidden, passed;
};

static void add_event(void *context, const struct event *event)
{
	struct sum *sum = context;

	sum->events++;
	sum->hidden += event->cloaked.count;
	sum->passed += event->cloaked.passed;
}

TEST(few_events_add_up_to_the_counters)
{
	struct cloak_count count = { 0 };
	struct counters totals = { 0 };
	struct sum sum = { 0 };

	for (int second = 1; second <= 3600; second++) {
		totals.of[COUNTER_cloaked] += 3;
		totals.of[COUNTER_cloak_passed] += second % 100 == 0;
		cloak_count_check(&count, &totals, second * SECOND_NS, add_event, &sum);
		assert_int_equal(sum.events, (second + 539) / 600);
	}
	for (int i = 0; i < 2; i++)
		cloak_count_tell(&count, &totals, HOUR_NS, add_event, &sum);
	assert_int_equal(sum.events, 7);
	assert_int_equal(sum.hidden, 3 * 3600);
	assert_int_equal(sum.passed, 36);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(a_doubt_lapses_a_day_after_its_last_renewal, start),
		cmocka_unit_test_setup(suspects_push_out_only_suspects_and_each_is_named, start),
		cmocka_unit_test(few_events_add_up_to_the_counters),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
