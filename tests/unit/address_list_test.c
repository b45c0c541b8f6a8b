#include "unit.h"

#include <errno.h>
#include <stdio.h>

#include "config/address_list.h"

#define MAX_COUNT 2000

static struct error error;

/* Returns the items with a space after each, or the message. The text holds until the next call. */
static const char *read_bytes(const char *bytes, size_t size_bytes)
{
	static char items[65536];
	struct prefix_set addresses = { 0 };
	size_t used = 0;

	int status = address_list_read(bytes, size_bytes, "list", MAX_COUNT, &addresses, &error);

	items[0] = '\0';
	for (size_t i = 0; i < addresses.count; i++)
		used += sprintf(items + used, "%s ", prefix_text(addresses.prefixes[i]).text);
	prefix_set_free(&addresses);
	return status ? error.text : items;
}

static const char *read_text(const char *text)
{
	return read_bytes(text, strlen(text));
}

TEST(lists_are_read_as_people_keep_them)
{
	static const struct {
		const char *text, *items;
	} cases[] = {
		{ "", "" },
		{ "; title\r\n\r\n192.0.2.0/24 ; SBL1\r::1#x", "192.0.2.0/24 ::1 " },
		{ "\"192.0.2.1\",'192.0.2.2',\t::1", "192.0.2.1 192.0.2.2 ::1 " },
		{ "\ufeff192.0.2.1 192.0.2.2 # B\xfcro \u2013 \u201cnew\u201d",
		  "192.0.2.1 192.0.2.2 " },
		{ "192.0.2.0 /24 198.51.100.0 / 24", "192.0.2.0/24 198.51.100.0/24 " },
		{ "192.0.2.0 255.255.255.0 ::1", "192.0.2.0/24 ::1 " },
		{ "192.0.2.0,255.255.255.128", "192.0.2.0/25 " },
		{ "192.0.2.7 255.255.255.255", "192.0.2.7 " },
		{ "2001:db8:: ffff:ffff::", "2001:db8::/32 " },
		{ "0.0.0.0, 255.255.255.255", "0.0.0.0 255.255.255.255 " },
		{ "192.0.2.0\n255.255.255.255", "192.0.2.0 255.255.255.255 " },
		{ "10.0.0.0 192.0.0.0 240.0.0.0/4", "10.0.0.0 192.0.0.0 240.0.0.0/4 " },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(read_text(cases[i].text), cases[i].items);
}

TEST(other_notations_get_the_right_spelling)
{
	static const struct {
		const char *text, *says;
	} cases[] = {
		{ "::1\n\nRemarks", "list, line 3: 'Remarks' is not an IP address or prefix" },
		{ "192.0.2.1;192.0.2.2", "line 1: '192.0.2.1;192.0.2.2' is not" },
		{ "192.0.2.7 255.255.255.0",
		  "write '192.0.2.0/24' for the network, or '192.0.2.7' for the host" },
		{ "192.0.2.0 255.255.225.0",
		  "'192.0.2.0 255.255.225.0': the netmask is not valid" },
		{ "192.0.2.0 0.0.0.255", "did you mean '192.0.2.0/24'?" },
		{ "192.0.2.0 - 192.0.2.127", "write a range as prefixes" },
		{ "::1\n192.0.2.1\u00a0",
		  "line 2: a character that is not ASCII, after '192.0.2.1'" },
		{ "\u201c::1\u201d", "line 1: a character that is not ASCII, at the start" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_row(error.text, strstr(read_text(cases[i].text), cases[i].says));
}

TEST(utf16_is_read_and_other_nul_bytes_are_refused)
{
	static const char wide[] = "\xff\xfe:\0:\0\x31\0\r\0\n\0:\0:\0\x32\0#\0\x3d\xd8\0\xde";

	assert_string_equal(read_bytes(wide, sizeof(wide) - 1), "::1 ::2 ");
	assert_non_null(strstr(read_bytes(wide, sizeof(wide) - 3), "list, line 2: "));
	assert_non_null(strstr(read_bytes("::1\n::2\0", 8), "list, line 2: a NUL byte"));
}

TEST(one_line_may_hold_the_whole_list)
{
	static char text[16 * MAX_COUNT];
	int used = 0;

	for (unsigned i = 1; i <= MAX_COUNT; i++)
		used += sprintf(text + used, "2001:db8::%x ", i);
	assert_string_equal(read_text(text), text);
	sprintf(text + used, "::1");
	assert_string_equal(read_text(text), "list, line 1: more than 2000 addresses");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lists_are_read_as_people_keep_them),
		cmocka_unit_test(other_notations_get_the_right_spelling),
		cmocka_unit_test(utf16_is_read_and_other_nul_bytes_are_refused),
		cmocka_unit_test(one_line_may_hold_the_whole_list),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
