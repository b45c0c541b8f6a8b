#include "cli/arguments.h"

#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "config/number.h"
#include "config/value.h"
#include "events/event.h"
#include "sys/clock.h"

#define MOST_TOP 1000000

#define AS_GETOPT(id, name, value, help) \
	{ name, sizeof(value) > 1 ? required_argument : no_argument, NULL, OPTION_##id },
static const struct option long_options[OPTION_ROWS + 1] = { OPTIONS(AS_GETOPT) };

void options_explain(FILE *out, unsigned options)
{
#define AS_HELP(id, name, value, help) { value, help },
	static const struct {
		const char *value, *help;
	} rows[] = { OPTIONS(AS_HELP) };
	char usage[32];

	for (int row = 0; row < OPTION_ROWS; row++) {
		if (!(options >> row & 1))
			continue;
		snprintf(usage, sizeof(usage), "--%s %s", long_options[row].name, rows[row].value);
		fprintf(out, "  %-24s %s\n", usage, rows[row].help);
	}
}

/* Of the first option in the set @options. */
static const char *option_name(unsigned options)
{
	return long_options[__builtin_ctz(options)].name;
}

void print_warning(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	fputs(PACKAGE ": warning: ", stderr);
	vfprintf(stderr, format, args);
	fputc('\n', stderr);
	va_end(args);
}

/* So long ago, or a date up to @latest_ns: local time unless it ends in Z. */
static int read_time(const char *text, int64_t latest_ns, int64_t *time_ns, struct error *error)
{
	static const char *const forms[] = { "%Y-%m-%dT%T", "%Y-%m-%d %T", "%Y-%m-%dT%R",
		                             "%Y-%m-%d %R", "%Y-%m-%d" };
	uint32_t seconds;

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		struct tm date = { .tm_isdst = -1 };
		const char *rest = strptime(text, forms[i], &date);

		if (rest && *rest == '.')
			rest += 1 + strspn(rest + 1, "0123456789");
		if (!rest || (*rest && strcmp(rest, "Z") != 0))
			continue;
		time_t time = *rest ? timegm(&date) : mktime(&date);

		if (time < 0 || time > latest_ns / SECOND_NS)
			return error_set(error, -EINVAL, "'%.60s' is not between 1970 and now",
			                 text);
		*time_ns = time * SECOND_NS;
		return 0;
	}
	if (config_parse_duration(text, &seconds, error))
		return error_set(
			error, -EINVAL,
			"'%.60s' is neither a time from 1s to 365d, such as 7d, nor a date such as 2026-01-31",
			text);
	*time_ns = MAX(0, clock_wall_ns() - seconds * SECOND_NS);
	return 0;
}

static int read_top(const char *text, uint32_t *top, struct error *error)
{
	const char *rest = text;

	if (!number_take(&rest, top) || *rest || !*top || *top > MOST_TOP)
		return error_set(error, -EINVAL, "'%.60s' is not a number from 1 to %d", text,
		                 MOST_TOP);
	return 0;
}

static int add_home(const char *text, struct prefix_set *homes, struct error *error)
{
	struct prefix home;

	if (prefix_parse(text, &home, error))
		return -EINVAL;
	return prefix_set_add(homes, home) ? error_system(error, -ENOMEM, "cannot keep it") : 0;
}

static int take_value(struct arguments *arguments, int option, char *value, struct error *error)
{
	switch (option) {
	case OPTION_CONFIG:
		arguments->settings.path = value;
		arguments->config_count++;
		return 0;
	case OPTION_SET:
		arguments->settings.overrides[arguments->settings.override_count++] = value;
		return 0;
	case OPTION_HOME:
		return add_home(value, &arguments->homes, error);
	case OPTION_FOR:
		return config_parse_duration(value, &arguments->for_s, error);
	case OPTION_REASON:
		arguments->reason = value;
		if (strlen(value) >= COMMENT_BYTES)
			return error_set(error, -EINVAL, "longer than %d bytes", COMMENT_BYTES - 1);
		return 0;
	case OPTION_SINCE:
		return read_time(value, clock_wall_ns(), &arguments->since_ns, error);
	case OPTION_UNTIL:
		return read_time(value, NEVER_NS, &arguments->until_ns, error);
	case OPTION_EVENT:
		return value_add_event(&arguments->events, value, error);
	case OPTION_TOP:
		return read_top(value, &arguments->top, error);
	case OPTION_SERVER:
		if (arguments->server_count == ARRAY_SIZE(arguments->servers))
			return error_set(error, -EINVAL, "given too often");
		arguments->servers[arguments->server_count++] = value;
		return 0;
	default:
		return 0;
	}
}

static int take_option(struct arguments *arguments, int option, struct error *error)
{
	unsigned other_format = arguments->given & OPTION_FORMATS & ~option;

	if (option & OPTION_FORMATS && other_format)
		return error_set(error, -EINVAL, "%s takes --%s or --%s, not both",
		                 *arguments->words, option_name(other_format), option_name(option));
	arguments->given |= option;
	int status = take_value(arguments, option, optarg, error);

	return status ? error_at(error, status, "--%s", option_name(option)) : 0;
}

int arguments_parse(int argc, char **argv, unsigned allowed, struct arguments *arguments,
                    struct error *error)
{
	int option, status = 0;

	*arguments =
		(struct arguments){ argv, .settings = { .overrides = calloc(argc, sizeof(char *)),
		                                        .fd = -1 } };
	if (!arguments->settings.overrides)
		return error_system(error, -ENOMEM, "cannot read the arguments");
	while (!status && (option = getopt_long(argc, argv, ":h", long_options, NULL)) != -1) {
		if (option == 'h' || option == OPTION_HELP)
			arguments->given |= OPTION_HELP;
		else if (option == ':')
			status = error_set(error, -EINVAL, "%s needs a value", argv[optind - 1]);
		else if (option == '?' && optopt >= '0' && strncmp(argv[optind - 1], "--", 2) != 0)
			status = error_set(error, -EINVAL, "%s has no option -%c", argv[0], optopt);
		else if (option == '?')
			status = error_set(error, -EINVAL, "%s has no option %s", argv[0],
			                   argv[optind - 1]);
		else if (!(option & allowed))
			status = error_set(error, -EINVAL, "%s has no option --%s", argv[0],
			                   option_name(option));
		else
			status = take_option(arguments, option, error);
	}
	if (!status && arguments->given & OPTION_UNTIL && arguments->until_ns < arguments->since_ns)
		status = error_set(error, -EINVAL, "--until is before --since");
	prefix_set_seal(&arguments->homes);
	if (!status && arguments->config_count > 1)
		print_warning("--config was given %u times; only the last, %s, is used",
		              arguments->config_count, arguments->settings.path);
	arguments->operands = argv + optind;
	arguments->operand_count = argc - optind;
	return status;
}

void arguments_free(struct arguments *arguments)
{
	free(arguments->settings.overrides);
	file_close(&arguments->settings.fd);
	prefix_set_free(&arguments->homes);
}

int exit_status_for(int status, struct error *error)
{
	if ((fflush(stdout) || ferror(stdout)) && !status)
		status = error_set(error, -EIO, "cannot write to standard output");
	if (!status)
		return EXIT_DONE;
	if (*error->text)
		fprintf(stderr, PACKAGE ": %s\n", error->text);
	return status == -EINVAL ? EXIT_USAGE : EXIT_FAILED;
}
