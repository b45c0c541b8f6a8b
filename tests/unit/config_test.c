#include "unit.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "config/setting.h"
#include "events/event.h"

static struct config got, want;
static struct error error;

static int parse_bytes(struct config *config, const char *text, size_t size_bytes,
                       const char *override)
{
	char *overrides[] = { (char *) override };
	struct config_file file = { "test.conf", text, size_bytes };
	struct config_input input = { &file, !!text, overrides, !!override };

	error.text[0] = '\0';
	return config_parse(config, &input, &error);
}

static int parse(struct config *config, const char *text, const char *override)
{
	return parse_bytes(config, text, text ? strlen(text) : 0, override);
}

/* Setting by setting, since padding, such as a prefix has, may hold anything. */
static bool got_what_is_wanted(void)
{
	for (const struct setting *row = settings; row < settings + SETTING_PLAIN_COUNT; row++)
		if (row->type != SETTING_ALLOWED &&
		    memcmp((char *)&got + row->offset, (char *)&want + row->offset,
		           row->size_bytes) != 0)
			return false;
	for (size_t i = 0; i < want.block.allow.count; i++)
		if (!prefix_equal(got.block.allow.prefixes[i], want.block.allow.prefixes[i]))
			return false;
	return got.block.allow.count == want.block.allow.count;
}

static void assert_says(const char *text)
{
	if (!strstr(error.text, text))
		fail_msg("\"%s\" lacks \"%s\"", error.text, text);
}

/* The text holds until the next call. */
static char *source_file(const char *name)
{
	static char text[32768];
	const char *top = getenv("srcdir");

	snprintf(text, sizeof(text), "%s/%s", top ? top : ".", name);
	FILE *file = fopen(text, "r");
	assert_row(text, file);
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	assert_true(feof(file));
	fclose(file);
	return text;
}

static char *find(char *text, const char *part)
{
	char *found = strstr(text, part);

	assert_row(part, found);
	return found ? found : text;
}

static unsigned occurrences(const char *text, const char *part)
{
	unsigned count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

TEST(no_file_gives_the_defaults)
{
	static const uint16_t public_ports[] = { 25,  53,  80,  110, 123, 143,
		                                 443, 465, 587, 853, 993, 995 };
	static const uint16_t traps[] = { 23,    1433, 5555,  7547, 3389, 2375,  2323,
		                          2376,  3306, 6379,  5900, 9200, 3390,  4899,
		                          27017, 5432, 52869, 502,  445,  11211, 5901 };

	want = (struct config){
		.capture = { .source_rate = 256, .total_rate = 4096, .group = 7226 },
		.detect.threshold = 10,
		.block = { .time_s = 600,
		           .max_time_s = 86400,
		           .remember_s = 30 * 86400,
		           .cloak = CLOAK_AUTO },
		.synguard = { .mode = SYNGUARD_WATCH, .rate = 1000 },
		.history = { 90 * 86400, 256 << 10 },
		.notify.smtp = "smtp://localhost",
		.fleet.quorum = 2,
	};
	for (size_t i = 0; i < ARRAY_SIZE(public_ports); i++)
		ports_add(&want.block.public_ports, public_ports[i]);
	for (size_t i = 0; i < ARRAY_SIZE(traps); i++)
		ports_add(&want.detect.traps, traps[i]);
	assert_int_equal(parse(&got, NULL, NULL), 0);
	assert_true(got_what_is_wanted());
}

TEST(each_key_reaches_its_field)
{
	want = (struct config){
		.capture = { BACKEND_XDP,
		             { 2, { "eth0", "Br-lan.7" } },
		             RULESET_EXTERNAL,
		             1,
		             1000000,
		             SHED_OFF,
		             65528,
		             4 },
		.detect.threshold = 3,
		.block = { BLOCK_OBSERVE, 5, 6, { 1 } },
		.synguard = { .mode = SYNGUARD_PROTECT, .rate = 7 },
		.history = { 8, 2 << 20, "/a b" },
		.notify = { 1 << EVENT_SUSPECT, "/x 'y #z' a;b", "http://h/?a=1#b", "a@b, c",
		            "smtps://u:p@h" },
		.fleet.quorum = 16,
	};
	want.block.allow.prefixes[0] = prefix("192.0.2.0/24");
	want.block.suspects = true;
	want.block.cloak = CLOAK_YES;
	ports_add(&want.detect.traps, 7);
	ports_add(&want.detect.ignore_ports, 113);
	ports_add(&want.block.public_ports, 65535);
	ports_add(&want.synguard.ports, 25);
	assert_int_equal(
		parse(&got,
	              "[capture]\nbackend=xdp\ninterfaces=eth0 Br-lan.7 eth0\n"
	              "ruleset=external\nsource_rate=1\ntotal_rate=1000000\n"
	              "shed=off\ngroup=65528\nworkers=4\n[detect]\nthreshold=3\nignore_ports=113\n"
	              "traps=7\n[block]\nsuspects=yes\ncloak=on\n"
	              "mode=observe\ntime=5\nmax_time=6\nallow=192.0.2.0/24\n"
	              "public_ports=65535\nremember=0\n[synguard]\nmode=protect\nports=25\nrate=7\n"
	              "[history]\nkeep=8\nmax_size=2 GB\nasn_database=\"/a b\" # c\n"
	              "[notify]\nmail=a@b, c\nsmtp=smtps://u:p@h\n"
	              "events=Suspect\ncommand=/x 'y #z' a;b ; c\n"
	              "webhook: http://h/?a=1#b\n[fleet]\nquorum=16\n",
	              NULL),
		0);
	assert_true(got_what_is_wanted());
	assert_string_equal(config_backend_name(got.capture.backend), "xdp");
}

TEST(text_is_read_as_people_type_it)
{
	static const char allow[] = "block.allow=192.0.2.1,2001:db8::/32";
	static const struct {
		const char *text, *same_as;
	} cases[] = {
		{ "", NULL },
		{ "[block]\r\ntime = 5\r\n", "block.time=5" },
		{ "[block]\rtime = 5\r", "block.time=5" },
		{ "\xef\xbb\xbf[block]\ntime = 5", "block.time=5" },
		{ "[block]\ntime\t=\t5 # f\xfcnf\u2026", "block.time=5" },
		{ " [ BLOCK ] # it's\nMode = OBSERVE", "block.mode=observe" },
		{ "[block]\ntime = 5 ; or 6", "block.time=5" },
		{ "[block]\ntime = 5; or 6", "block.time=5" },
		{ "[block]\ntime = 5#6", "block.time=5" },
		{ "[block]\ntime: '5'", "block.time=5" },
		{ "[block]\ntime = 4\ntime = 5", "block.time=5" },
		{ "[block]\n  allow =\n  time = 5", "block.time=5" },
		{ "[block]\ntime = 2d\nmax_time = 48h", "block.time=2d" },
		{ "[block]\npublic_ports = ; none", "block.public_ports=" },
		{ "[block]\npublic_ports = \"\"", "block.public_ports=" },
		{ "[block]\npublic_ports = 1-3 5:6;", "block.public_ports=1,2,3,5,6" },
		{ "[block]\npublic_ports = 1 - 3, 5-6", "block.public_ports=1,2,3,5,6" },
		{ "[block]\npublic_ports = 022,080,443", "block.public_ports=22, 80, 443" },
		{ "[block]\npublic_ports = 22,443 25,587", "block.public_ports=22, 25, 443, 587" },
		{ "[notify]\ncommand = /bin/tell B\u00fcro", "notify.command=/bin/tell B\u00fcro" },
		{ "[block]\nallow = 203.0.113.0 255.255.255.0", "block.allow=203.0.113.0/24" },
		{ "[block]\npublic_ports=1\n[detect]\n[block]\npublic_ports=2",
		  "block.public_ports=1,2" },
		{ "[block]\nallow = \"192.0.2.1\", \"2001:db8::/32\",", allow },
		{ "[block]\nallow = \"::ffff:192.0.2.1 2001:DB8::/32\"", allow },
		{ "[block]\nallow =\n\t192.0.2.1 # a = b\n\n; c\n\t2001:db8::/32\n", allow },
		{ "[block]\nallow = 192.0.2.1,\n2001:db8::/32", allow },
		{ "[block]\nallow = 192.0.2.1 \\\n2001:db8::/32", allow },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_row(error.text, parse(&want, NULL, cases[i].same_as) == 0);
		assert_row(error.text, parse(&got, cases[i].text, NULL) == 0);
		assert_row(cases[i].text, got_what_is_wanted());
	}
}

TEST(mistakes_are_named_and_change_nothing)
{
	static const struct {
		const char *text, *override, *says;
	} cases[] = {
		{ "[detect]\r\ntreshold = 5", NULL,
		  "test.conf:2: unknown key 'treshold'; the nearest is 'threshold' in [detect]" },
		{ "[block]\nallowlist =", NULL, "the nearest is 'allow'" },
		{ "[synguard]\nmod = off", NULL, "the nearest is 'mode' in [synguard]" },
		{ "\n[blocks]\n", NULL, ":2: unknown section [blocks]; the nearest is [block]" },
		{ "[block]\nthreshold = 5", NULL, ":2: 'threshold' belongs in [detect]" },
		{ "time = 5", NULL, ":1: 'time' belongs in [block]" },
		{ "[block]\nmode = obsrve", NULL, "enforce, observe; the nearest is 'observe'" },
		{ "[block] time = 5", NULL, ":1: expected [section] alone" },
		{ "[block", NULL, ":1: expected [section] alone" },
		{ "[block]\n time 5", NULL, ":2: expected key = value" },
		{ "[block]\ntime = 5\n 6", NULL, ":3: expected key = value" },
		{ "[capture]\ninterfaces = a\n ruleset own", NULL, ":3: expected key = value" },
		{ "[block]\nallow = ::1\n::2", NULL, "indent a line" },
		{ "[block]\ntime =", NULL, ":2: time: no value" },
		{ "[block]\ntime = \"5", NULL, ":2: a quote is not closed" },
		{ "[block]\nallow = 192.0.2.0/24,\n 198.51.100.0/33", NULL,
		  ":3: allow: '198.51.100.0/33'" },
		{ "[block]\nallow = 192.0.2.1;192.0.2.2", NULL, ":2: allow: put commas" },
		{ "[block]\nmax_time = 5m\n\n", NULL, ":2: max_time (300s) is shorter" },
		{ "[block]\nmax_time = 24h", "block.time=2d", ":2: max_time (86400s) is shorter" },
		{ "[synguard]\nmode = protect", NULL, ":2: mode = protect needs 'ports'" },
		{ NULL, "synguard.mode=protect", "--set synguard.mode=protect: mode = protect" },
		{ NULL, "threshold=5", "--set threshold=5: expected SECTION.KEY=VALUE" },
		{ NULL, "block.time", "expected SECTION.KEY=VALUE" },
		{ NULL, "detect.threshold=2", "from 3 to 1000" },
		{ NULL, "detect.threshold=1001", "from 3 to 1000" },
		{ NULL, "detect.threshold=18446744073709551626", "from 3 to 1000" },
		{ NULL, "capture.total_rate=4,096", "from 1 to 1000000" },
		{ NULL, "capture.group=65529", "from 0 to 65528" },
		{ NULL, "capture.workers=3", "not one of auto, 1, 2, 4, 8" },
		{ NULL, "capture.interfaces=a\"b", "not an interface name" },
		{ NULL, "capture.interfaces=eth*", "not an interface name" },
		{ NULL, "capture.interfaces=sixteen-letters0", "not an interface name" },
		{ NULL, "capture.interfaces=all", "leave the list empty" },
		{ NULL, "synguard.ports=65536", "'65536' is not a port" },
		{ NULL, "synguard.ports=9-8", "'9-8' is not a port" },
		{ NULL, "synguard.ports=10,000-20,000", "separator; write '10000-20000'" },
		{ NULL, "synguard.ports=80,32,768-60,999", "'32,768-60,999' has a thousands" },
		{ NULL, "synguard.ports=1024-65,535", "write '1024-65535'" },
		{ NULL, "synguard.ports=80 8 080", "write '8080'" },
		{ NULL, "synguard.ports=8.443", "write '8443'" },
		{ NULL, "synguard.ports=10,000-70,000", "'10,000-70,000' is not a port" },
		{ NULL, "synguard.ports=20,000-10,000", "'20,000-10,000' is not a port" },
		{ "[synguard]\nports = 10'000-20'000", NULL, "write '10000-20000'" },
		{ "[block]\nallow = 203.0.113.*", NULL, "write 192.0.2.* as 192.0.2.0/24" },
		{ "[block]\ntime\u00a0= 5", NULL,
		  ":2: a character that is not ASCII, after 'time'" },
		{ "[block]\npublic_ports = 5\u20136", NULL, ":2: a character that is not ASCII" },
		{ "[notify]\ncommand = /bin/tell \u201ca b\u201d", NULL,
		  ":2: command: a character" },
		{ "[notify]\nwebhook = https://a.example/\u200b", NULL,
		  ":2: webhook: a character" },
		{ NULL, "notify.events=scan reached", "only the history gets 'reached'" },
		{ "[block]\nallow = 203.0.113.0\n 255.255.255.0", NULL,
		  ":3: allow: '255.255.255.0' is a netmask" },
		{ NULL, "block.mode=\u043ebserve", "not ASCII" },
		{ NULL, "synguard.ports=0-", "'0-' is not a port" },
	};

	assert_int_equal(parse(&want, "[detect]\nthreshold = 77", "block.allow=::7"), 0);
	got = want;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_row(cases[i].says, parse(&got, cases[i].text, cases[i].override) == -EINVAL);
		assert_says(cases[i].says);
		assert_true(got_what_is_wanted());
	}
}

static void note_message(void *messages, enum config_severity severity, const char *message)
{
	sprintf((char *)messages + strlen(messages), "%c%lu ", severity == CONFIG_ERROR ? 'E' : 'W',
	        strtoul(message + strlen("test.conf:"), NULL, 10));
}

TEST(a_check_reports_each_mistake_once)
{
	static const struct {
		const char *label, *text;
		const char *messages; /* E for an error or W for a warning, and the line */
	} cases[] = {
		{ "bad items", "[block]\nallow = a ::1 b\npublic_ports = c 80 d", "E2 E2 E3 E3 " },
		{ "bad lines", "[block]\nnonsense\ntime = '5\nmode = x", "E2 E3 E4 " },
		{ "misspelt heading", "[blocks]\ntime = 5\nmode = x", "E1 E3 " },
		{ "unclosed heading", "[detect]\n[block\ntime = 5\nmode = x", "E2 E4 " },
		{ "list under a misspelt key", "[block]\nalow = ::1\n ::2\ntime = x", "E2 E4 " },
		{ "list under a bad line", "[block]\ntime = 5\nallow = '::1\n ::2", "E3 " },
		{ "both conflicts", "[block]\nmax_time = 1\n[synguard]\nmode = protect", "E2 E4 " },
		{ "bad time hides no conflict", "[block]\ntime = x\nmax_time = 5", "E2 " },
		{ "bad ports are not missing", "[synguard]\nmode = protect\nports = x", "E3 " },
		{ "wide allow", "[block]\nallow = 10.0.0.0/8 2001::/16\n 10.0.0.0/7 2000::/15",
		  "W3 W3 " },
		{ "one port or two", "[detect]\nignore_ports = 8,443\n 1-65,535\n 80, 25,565",
		  "W2 W3 W4 " },
		{ "plainly two ports", "[detect]\nignore_ports = 80,443\n 22,443\n 8, 443", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct config_file file = { "test.conf", cases[i].text, strlen(cases[i].text) };
		struct config_input input = { &file, 1 };
		char messages[64] = "";
		struct config_reporter reporter = { note_message, messages };
		int result = config_check(&got, &input, &reporter, &error);

		if (strcmp(messages, cases[i].messages) != 0)
			fail_msg("%s: %s", cases[i].label, messages);
		assert_row(cases[i].label, result == (strchr(messages, 'E') ? -EINVAL : 0));
	}
}

TEST(an_item_means_the_same_anywhere_in_a_long_line)
{
	char text[1024];

	for (int padding = 1; padding < 500; padding++) {
		int used = sprintf(text, "[block]\nallow = ");

		memset(text + used, ',', padding);
		sprintf(text + used + padding, "203.0.113.0 255.255.255.0");
		assert_row(error.text, parse(&got, text, NULL) == 0);
		assert_int_equal(got.block.allow.count, 1);

		used = sprintf(text, "[synguard]\nports = ");
		memset(text + used, ',', padding);
		sprintf(text + used + padding, "10,000");
		assert_int_equal(parse(&got, text, NULL), -EINVAL);
		assert_says("write '10000'");
	}
}

TEST(an_override_replaces_the_files_list)
{
	assert_int_equal(parse(&got, "[block]\nallow = ::1 ::2", " Block.Allow = ::3"), 0);
	assert_int_equal(got.block.allow.count, 1);
	assert_true(prefix_equal(got.block.allow.prefixes[0], prefix("::3")));
}

TEST(utf16_is_read_and_other_nul_bytes_are_refused)
{
	static const char plain[] = "[block]\r\ntime = 5", with_nul[] = "[block]\ntime = 5\0m";

	for (int big_endian = 0; big_endian <= 1; big_endian++) {
		char wide[2 * sizeof(plain)] = "";

		memcpy(wide, big_endian ? "\xfe\xff" : "\xff\xfe", 3);
		for (size_t i = 0; plain[i]; i++)
			wide[2 + 2 * i + big_endian] = plain[i];
		assert_int_equal(parse_bytes(&got, wide, sizeof(wide), NULL), 0);
		assert_int_equal(got.block.time_s, 5);
		assert_int_equal(parse_bytes(&got, wide, sizeof(wide) - 1, NULL), -EINVAL);
	}
	assert_int_equal(parse_bytes(&got, with_nul, sizeof(with_nul) - 1, NULL), -EINVAL);
	assert_says("test.conf:2: a NUL byte");
}

TEST(long_lines_are_never_cut)
{
	static char text[CONFIG_MAX_ALLOW * 20];
	int used = sprintf(text, "#%01000d\n[block]\nallow = ", 0);

	for (unsigned i = 0; i < CONFIG_MAX_ALLOW; i++)
		used += sprintf(text + used, "2001:db8::%x%s", i, i % 3 ? "," : ", ");
	assert_row(error.text, parse(&got, text, NULL) == 0);
	assert_int_equal(got.block.allow.count, CONFIG_MAX_ALLOW);
	for (unsigned i = 0; i < CONFIG_MAX_ALLOW; i++)
		assert_int_equal(got.block.allow.prefixes[i].addr.low, i);

	sprintf(text + used, "::1");
	assert_int_equal(parse(&got, text, NULL), -EINVAL);
	assert_says("test.conf:3: allow: more than 16384");

	for (int width = 2; width < 500; width++) {
		sprintf(text, "[block]\ntime = %0*d", width, 57);
		if (parse(&got, text, NULL) == 0)
			assert_int_equal(got.block.time_s, 57);
		else
			assert_says("test.conf:2: ");
	}
}

TEST(durations)
{
	static const struct {
		const char *text;
		uint32_t seconds; /* 0: refused */
	} cases[] = {
		{ "600", 600 },
		{ "10m", 600 },
		{ "10 Minutes", 600 },
		{ "1h30m", 5400 },
		{ "1h 5s", 3605 },
		{ "1w", 604800 },
		{ "365d", 31536000 },
		{ "366d" },
		{ "0" },
		{ "" },
		{ "-5" },
		{ "1.5h" },
		{ "1h30" },
		{ "10ms" },
		{ "1month" },
		{ "5m5m" },
		{ "m" },
		{ "4294967297" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint32_t seconds = 0;
		int result = config_parse_duration(cases[i].text, &seconds, &error);

		assert_row(cases[i].text, result == (cases[i].seconds ? 0 : -EINVAL));
		assert_row(cases[i].text, seconds == cases[i].seconds);
	}
}

TEST(the_example_shows_every_default)
{
	char *example = source_file("dist/scanward.conf"), *at = example, line[64];

	for (const struct setting *row = settings; row < settings + SETTING_PLAIN_COUNT; row++) {
		snprintf(line, sizeof(line), "\n#%s =%s%s\n", row->key,
		         *row->default_text ? " " : "", row->default_text);
		at = find(at, line);
		*++at = ' ';
	}
	assert_int_equal(occurrences(example, "\n#") - occurrences(example, "\n# ") -
	                         occurrences(example, "\n#\n"),
	                 0);
	assert_int_equal(parse(&want, NULL, NULL), 0);
	assert_row(error.text, parse(&got, example, NULL) == 0);
	assert_true(got_what_is_wanted());
}

TEST(the_manual_has_every_setting_with_its_values_and_default)
{
	char *at = source_file("doc/scanward.conf.5");
	char part[64];

	assert_int_equal(occurrences(at, "\n.It Ic "), SETTING_COUNT);
	for (const struct setting *row = settings; row < settings + SETTING_COUNT; row++) {
		if (row == settings || strcmp(row->section, row[-1].section) != 0) {
			snprintf(part, sizeof(part), "\n.Ss [%s%s", row->section,
			         row < settings + SETTING_PLAIN_COUNT ? "]" : " ");
			at = find(at, part);
		}
		snprintf(part, sizeof(part), "\n.It Ic %s ", row->key);
		at = find(at, part);

		const char *end = find(at, "\nDefault: ");
		for (const struct setting_word *word = row->words; word && word->word; word++)
			assert_row(word->word,
			           memmem(at, end - at, word->word, strlen(word->word)));
		snprintf(part, sizeof(part), "from %u to %u.", row->least, row->most);
		if (row->type == SETTING_NUMBER)
			assert_row(row->key, memmem(at, end - at, part, strlen(part)));
		if (row->default_text)
			snprintf(part, sizeof(part), "\nDefault: %s.\n",
			         *row->default_text ? row->default_text : "empty");
		else
			strcpy(part, "\nDefault: as in ");
		assert_row(row->key, !strncmp(end, part, strlen(part)));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_file_gives_the_defaults),
		cmocka_unit_test(each_key_reaches_its_field),
		cmocka_unit_test(text_is_read_as_people_type_it),
		cmocka_unit_test(mistakes_are_named_and_change_nothing),
		cmocka_unit_test(a_check_reports_each_mistake_once),
		cmocka_unit_test(an_item_means_the_same_anywhere_in_a_long_line),
		cmocka_unit_test(an_override_replaces_the_files_list),
		cmocka_unit_test(utf16_is_read_and_other_nul_bytes_are_refused),
		cmocka_unit_test(long_lines_are_never_cut),
		cmocka_unit_test(durations),
		cmocka_unit_test(the_example_shows_every_default),
		cmocka_unit_test(the_manual_has_every_setting_with_its_values_and_default),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
