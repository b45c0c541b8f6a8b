#include "unit.h"

#include <fcntl.h>
#include <stdlib.h>

#include "firewall/ruleset.h"
#include "firewall/sets.h"
#include "sys/file.h"

/* Freed by the next call. */
static const char *ruleset(char *const *overrides, size_t count, unsigned workers, unsigned parts)
{
	static struct config config;
	static char *text;
	struct config_input input = { .overrides = overrides, .override_count = count };
	struct error error;
	size_t size_bytes;

	free(text);
	FILE *out = open_memstream(&text, &size_bytes);

	assert_int_equal(config_parse(&config, &input, &error), 0);
	struct ruleset_plan plan = ruleset_plan(&config, workers, parts);

	plan.offer = (struct tcp_offer){
		.window_scaling = true, .window_shift = 7, .timestamps = true, .sack = true
	};
	ruleset_write(out, &plan);
	fclose(out);
	return text;
}

/* The daemon spells "::" in full. Run it in the build directory. */
TEST(the_installed_files_hold_the_defaults)
{
	static const char *const paths[] = { "nft/block.nft", "nft/prefilter.nft",
		                             "nft/synguard.nft", "nft/nflog.nft",
		                             "nft/nfqueue.nft" };
	char *overrides[] = { (char[]){ "block.public_ports=" } };
	const char *text = ruleset(overrides, 1, 1, ~(unsigned)RULES_XDP);

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		struct contents file = { 0 };
		char *rest;

		assert_row(paths[i], !file_read(AT_FDCWD, paths[i], 1 << 20, &file));
		for (char *line = strtok_r(file.bytes, "\n", &rest); line;
		     line = strtok_r(NULL, "\n", &rest))
			assert_row(line, strstr(text, line) || strstr(line, "& :: == :: ") ||
			                         strstr(line, "set guarded"));
		free(file.bytes);
	}
}

TEST(no_default_is_left_when_the_settings_differ)
{
	static const char *const defaults[] = { "256/",       "2048/", "4096/", "16384/",
		                                "burst 2048", "7226",  "1000/" };
	char *overrides[] = { (char[]){ "capture.source_rate=7" },
		              (char[]){ "capture.total_rate=90" }, (char[]){ "capture.group=300" },
		              (char[]){ "synguard.rate=50" } };
	const char *text =
		ruleset(overrides, ARRAY_SIZE(overrides), 4, RULES_PREFILTER | RULES_COOKIES);

	for (size_t i = 0; i < ARRAY_SIZE(defaults); i++)
		assert_row(defaults[i], !strstr(text, defaults[i]));
	assert_non_null(strstr(text, "ip saddr & 0.0.3.0 == 0.0.2.0 log group 302 "));
	assert_non_null(
		strstr(text, "ip6 daddr & 0:0:3:: == 0:0:1:: log prefix \"reply\" group 301 "));
}

TEST(every_set_that_the_daemon_uses_is_declared)
{
	const char *text = ruleset(NULL, 0, 1, ~0U);
	char declaration[64];

	for (enum set set = 0; set <= SET_syns; set++) {
		snprintf(declaration, sizeof(declaration), "\tset %s {", set_name(set));
		assert_row(declaration, strstr(text, declaration));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_installed_files_hold_the_defaults),
		cmocka_unit_test(no_default_is_left_when_the_settings_differ),
		cmocka_unit_test(every_set_that_the_daemon_uses_is_declared),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
