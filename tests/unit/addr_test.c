#include "base/ports.h"
#include "unit.h"

TEST(prefixes_are_read_and_written)
{
	static const struct {
		const char *typed, *written;
	} cases[] = {
		{ "192.0.2.1", "192.0.2.1" },
		{ "192.0.2.1/32", "192.0.2.1" },
		{ "192.0.2.77/24", "192.0.2.0/24" },
		{ "192.0.2.0/255.255.255.128", "192.0.2.0/25" },
		{ "0.0.0.0/0", "0.0.0.0/0" },
		{ "2001:DB8:0::1", "2001:db8::1" },
		{ "2001:db8::1/64", "2001:db8::/64" },
		{ "::/0", "::/0" },
		{ "::ffff:192.0.2.1", "192.0.2.1" },
		{ "::ffff:192.0.2.0/120", "192.0.2.0/24" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(prefix_text(prefix(cases[i].typed)).text, cases[i].written);
}

TEST(bad_prefixes_are_named)
{
	static const char *const cases[] = {
		"192.0.2",
		"192.0.2.256",
		"192.0.2.0/33",
		"192.0.2.0/",
		"192.0.2.0/-1",
		"192.0.2.0/2x",
		"host.example",
		"2001:db8::/129",
		"::ffff:192.0.2.0/24",
		"192.0.2.010",
		"192.0.2.0/255.0.255.0",
		"192.0.2.0/0.0.0.0",
		"2001:db8::/255.255.0.0",
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct prefix parsed;
		struct error error;

		assert_row(cases[i], prefix_parse(cases[i], &parsed, &error) < 0);
		assert_row(cases[i], strstr(error.text, cases[i]));
	}
}

TEST(other_notations_get_the_right_spelling)
{
	static const struct {
		const char *typed, *hint;
	} cases[] = {
		{ "203.0.113.*", "192.0.2.* as 192.0.2.0/24" },
		{ "10.x.x.x", "192.0.2.* as" },
		{ "2001:db8:1:*", "2001:db8::/32" },
		{ "172.16.", "in full" },
		{ "172.16/12", "in full" },
		{ "192.000.002.010", "leading zeroes" },
		{ "192.0.2.1:22", "the port" },
		{ "192.0.2.1-6", "a range" },
		{ "2001:db8::-2001:db8::ff", "a range" },
		{ "[2001:db8::1]:22", "brackets" },
		{ "fe80::1%eth0", "zone" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct prefix parsed;
		struct error error;

		assert_row(cases[i].typed, prefix_parse(cases[i].typed, &parsed, &error) < 0);
		assert_row(error.text, strstr(error.text, cases[i].hint));
	}
}

TEST(families_do_not_mix)
{
	assert_true(prefix_has(prefix("0.0.0.0/0"), addr("192.0.2.1")));
	assert_true(prefix_has(prefix("::/0"), addr("2001:db8::1")));
	assert_false(prefix_has(prefix("::/0"), addr("192.0.2.1")));
	assert_false(prefix_has(prefix("0.0.0.0/0"), addr("2001:db8::1")));
}

TEST(runs_of_ports_are_found_whole)
{
	uint64_t seed = 1;

	for (int round = 0; round < 200; round++) {
		struct ports ports = { 0 }, found = { 0 };
		struct port_range range;

		for (int runs = round % 8; runs > 0; runs--) {
			uint32_t first =
				64 * random_below(&seed, 1024) + random_below(&seed, 3) * 31;
			uint32_t last = first + random_below(&seed, 130);

			ports_add_range(&ports,
			                (struct port_range){ first, MIN(last, UINT16_MAX) });
		}
		for (unsigned cursor = 0; ports_next(&ports, &cursor, &range);) {
			assert_false(range.first && ports_has(&ports, range.first - 1));
			ports_add_range(&found, range);
		}
		assert_memory_equal(&found, &ports, sizeof(ports));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(prefixes_are_read_and_written),
		cmocka_unit_test(bad_prefixes_are_named),
		cmocka_unit_test(other_notations_get_the_right_spelling),
		cmocka_unit_test(families_do_not_mix),
		cmocka_unit_test(runs_of_ports_are_found_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
