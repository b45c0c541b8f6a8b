/* The text of the state file. */
#include "unit.h"

#include <errno.h>
#include <stdlib.h>

#include "blocks/state.h"

#define NOW_NS (100 * DAY_NS)

static const struct state_clock saved_at = { "first-boot", NOW_NS, 20000 * DAY_NS };
static struct block_table table;
static struct error error;

static int fresh(void **state)
{
	(void)state;
	blocks_free(&table);
	return 0;
}

static int read_text(const char *text, size_t size_bytes, const struct state_clock *now)
{
	struct state_file file = { 0 };
	struct block_list blocks = { 0 };

	fresh(NULL);
	state_begin_reading(&file, *now);
	int status = sealed_read_file(&state_format, &file, text, size_bytes, &error);

	assert_int_equal(state_end_reading(&file, &blocks, &(struct kept_ports){ 0 }), 0);
	ARRAY_FOR_EACH(block, &blocks)
		blocks_put(&table, block);
	block_list_free(&blocks);
	return status;
}

static char *text_of(struct block *all, size_t count, struct block_list changed,
                     size_t *appended_at)
{
	struct state_file file = { saved_at, { all, count } };
	struct state_clock later = { "first-boot", saved_at.steady_ns + MINUTE_NS,
		                     saved_at.wall_ns + MINUTE_NS };
	struct state_writer writer;
	char *text;
	size_t size_bytes;
	FILE *out = open_memstream(&text, &size_bytes);

	sealed_write_file(&state_format, &file, out);
	if (appended_at) {
		*appended_at = ftell(out);
		state_write_clock(&writer, later, out);
		ARRAY_FOR_EACH(block, &changed)
			state_write_block(&writer, block, out);
		sealed_write_end(out);
	}
	fclose(out);
	return text;
}

/* Three entries. With @appended_at, a minute later two are forgotten and another is made. */
static char *saved_text(size_t *appended_at)
{
	struct block all[] = {
		{ prefix("203.0.113.1"), NOW_NS + 10 * MINUTE_NS, NOW_NS + DAY_NS, .offences = 1 },
		{ prefix("2001:db8:1::/64"), .forget_ns = NOW_NS + DAY_NS, .offences = 1 },
		{ prefix("198.51.100.0/24"), NOW_NS + HOUR_NS, .origin = ORIGIN_COMMAND },
	};
	struct block changed[] = { { all[0].source },
		                   { all[2].source },
		                   { prefix("192.0.2.1"), NOW_NS + HOUR_NS } };

	return text_of(all, ARRAY_SIZE(all), (struct block_list){ changed, ARRAY_SIZE(changed) },
	               appended_at);
}

TEST(time_away_is_taken_off_by_the_clock_that_can_be_trusted)
{
	static const struct {
		const char *label;
		struct state_clock now;
		int64_t left_ns;
	} cases[] = {
		{ "a restart",
		  { "first-boot", NOW_NS + MINUTE_NS, 20000 * DAY_NS + MINUTE_NS },
		  9 * MINUTE_NS },
		{ "the date set ahead",
		  { "first-boot", NOW_NS + MINUTE_NS, 30000 * DAY_NS },
		  9 * MINUTE_NS },
		{ "a reboot",
		  { "second-boot", SECOND_NS, 20000 * DAY_NS + 2 * MINUTE_NS },
		  8 * MINUTE_NS },
		{ "a reboot into 1970", { "second-boot", SECOND_NS, SECOND_NS }, 10 * MINUTE_NS },
		{ "a long time off",
		  { "second-boot", SECOND_NS, 20000 * DAY_NS + HOUR_NS / 2 },
		  0 },
	};
	char *text = saved_text(NULL);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *label = cases[i].label;

		assert_row(label, read_text(text, strlen(text), &cases[i].now) == 0);
		const struct block *block = blocks_find(&table, prefix("203.0.113.1"));

		assert_row(label, block->until_ns == (cases[i].left_ns ? cases[i].now.steady_ns +
		                                                                 cases[i].left_ns
		                                                       : 0));
		assert_row(label, blocks_find(&table, prefix("2001:db8:1::/64"))->offences == 1);
		assert_row(label, block->offences == 1 && table.in_force[ORIGIN_COMMAND] == 1);
	}
	free(text);
}

TEST(damage_is_noticed_and_costs_only_its_lines)
{
	char *text = saved_text(NULL);
	size_t size_bytes = strlen(text);

	for (size_t at = 0; at < size_bytes - 1; at++) {
		assert_int_not_equal(read_text(text, at, &saved_at), 0);

		text[at] ^= 0x01;
		int status = read_text(text, size_bytes, &saved_at);

		text[at] ^= 0x01;
		assert_true(status == -EBADMSG || (status == -EPROTONOSUPPORT && !table.count));
		assert_true(status != -EBADMSG || table.count >= (text[at] == '\n' ? 1 : 2));
		for (const struct block *block = blocks_from(&table, PREFIX_ALL_V4); block;
		     block = blocks_after(block))
			assert_non_null(strstr(text, prefix_text(block->source).text));
	}
	free(text);
}

TEST(appended_changes_count_whole_or_not_at_all)
{
	struct state_clock now = { "first-boot", NOW_NS + 2 * MINUTE_NS };
	size_t appended_at;
	char *text = saved_text(&appended_at);

	for (size_t size_bytes = appended_at; size_bytes < strlen(text); size_bytes++) {
		assert_int_equal(read_text(text, size_bytes, &now), 0);
		assert_int_equal(table.count, 3);
		assert_non_null(blocks_find(&table, prefix("203.0.113.1")));
	}
	assert_int_equal(read_text(text, strlen(text), &now), 0);
	assert_int_equal(table.count, 2);
	assert_int_equal(blocks_find(&table, prefix("192.0.2.1"))->until_ns, NOW_NS + HOUR_NS);
	free(text);
}

TEST(a_comment_comes_back_as_it_was_and_damage_gives_it_to_no_other_block)
{
	char all_bytes[COMMENT_BYTES] = "";
	const char *const texts[] = { "ticket 7", "ticket 7", "", all_bytes, " end\n%41" };
	struct block all[ARRAY_SIZE(texts)];

	for (size_t i = 1; i < COMMENT_BYTES; i++)
		all_bytes[i - 1] = (char)i;
	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		all[i] = (struct block){ prefix_of(addr_from_v4(0xc0000201 + i), ADDR_BITS),
			                 NOW_NS + HOUR_NS, .origin = ORIGIN_COMMAND,
			                 .seconds = 3600, .comment = comment_new(texts[i]) };
	char *text = text_of(all, ARRAY_SIZE(all), (struct block_list){ 0 }, NULL);
	size_t size_bytes = strlen(text);

	/* The last round damages nothing. */
	for (size_t at = 0; at <= size_bytes; at++) {
		text[at] ^= 0x40;
		read_text(text, size_bytes, &saved_at);
		text[at] ^= 0x40;
		for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
			const struct block *block = blocks_find(&table, all[i].source);

			if (at < size_bytes && (!block || !block->comment))
				continue;
			assert_string_equal(comment_text(block->comment), texts[i]);
			assert_int_equal(block->seconds, 3600);
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		comment_release(all[i].comment);
	free(text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(time_away_is_taken_off_by_the_clock_that_can_be_trusted,
		                          fresh),
		cmocka_unit_test_teardown(damage_is_noticed_and_costs_only_its_lines, fresh),
		cmocka_unit_test_teardown(
			a_comment_comes_back_as_it_was_and_damage_gives_it_to_no_other_block,
			fresh),
		cmocka_unit_test_teardown(appended_changes_count_whole_or_not_at_all, fresh),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
