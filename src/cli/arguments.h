/* A command's options and operands, and the commands that take them. */
#pragma once

#include <stdio.h>

#include "base/prefix_set.h"
#include "settings/settings.h"

enum exit_status {
	EXIT_DONE,
	EXIT_FAILED,
	EXIT_USAGE, /* or configuration */
};

/* X(id, name, what its value is called or "", help). A command's help keeps this order. */
/* clang-format off */
#define OPTIONS(X) \
	X(ALL, "all", "", "lift every block") \
	X(FOR, "for", "TIME", "how long, such as 10m or 7d; by default the setting block.time") \
	X(REASON, "reason", "TEXT", "a note for list and the history") \
	X(HOME, "home", "PREFIX", "a guarded network, in which failures add up; may be repeated") \
	X(SINCE, "since", "TIME", "from so long ago, such as 24h, or from a date, such as 2026-01-31") \
	X(UNTIL, "until", "TIME", "up to so long ago, or up to a date") \
	X(EVENT, "event", "NAME", "only events of this name, such as block; may be repeated") \
	X(TOP, "top", "N", "how many rows each table has at most") \
	X(FLEET, "fleet", "", "what all members of the fleet have seen") \
	X(SERVER, "server", "HOST:PORT", "where members reach the fleet's server; may be repeated") \
	X(TEST, "test", "", "send one test event each configured way, and say how it went") \
	X(CHECK, "check", "", "print one line, and exit with 0 if healthy, else with 1") \
	X(SHOW, "show", "", "print every setting as it is understood") \
	X(JSON, "json", "", "print JSON, one object a line") \
	X(PROMETHEUS, "prometheus", "", "print metrics for Prometheus") \
	X(PLAIN, "plain", "", "print only the addresses, as 'block -' reads them") \
	X(CSV, "csv", "", "print comma-separated values, with a heading") \
	X(HTML, "html", "", "print one web page") \
	X(CONFIG, "config", "FILE", "read this file in place of " CONFIG_FILE) \
	X(SET, "set", "SECTION.KEY=VALUE", "override one setting; may be repeated") \
	X(HELP, "help", "", "print this help")
/* clang-format on */

#define AS_OPTION_ROW(id, name, value, help) OPTION_ROW_##id,
enum {
	OPTIONS(AS_OPTION_ROW) OPTION_ROWS
};

#define AS_OPTION_ID(id, name, value, help) OPTION_##id = 1 << OPTION_ROW_##id,
enum option_id {
	OPTIONS(AS_OPTION_ID)
};

/* These choose what is printed, so they exclude each other. */
#define OPTION_FORMATS                                                                 \
	(OPTION_CHECK | OPTION_SHOW | OPTION_JSON | OPTION_PROMETHEUS | OPTION_PLAIN | \
	 OPTION_CSV | OPTION_HTML)

#define FLEET_SYNOPSIS \
	" init DIR --server HOST:PORT | add DIR NAME | remove DIR NAME | list DIR | status [--json]"

/* What was not given is 0. */
struct arguments {
	char **words;   /* argv, from the command on */
	unsigned given; /* a set of enum option_id */
	struct settings_source settings;
	unsigned config_count; /* how often --config was given */
	struct prefix_set homes;
	uint32_t for_s;
	const char *reason;
	const char *servers[8];
	size_t server_count;
	int64_t since_ns, until_ns; /* on the wall clock */
	uint32_t events;            /* a bit for each enum event_type */
	uint32_t top;
	char **operands; /* ends with NULL */
	size_t operand_count;
};

/* argv[0] is the command. Fails with -EINVAL; arguments_free() is due either way. */
int arguments_parse(int argc, char **argv, unsigned allowed, struct arguments *arguments,
                    struct error *error);
void arguments_free(struct arguments *arguments);

/* A line of help for each option in the set @options. */
void options_explain(FILE *out, unsigned options);

/* The first that @operands name. Fails with -EINVAL. */
int read_one_address(char *const *operands, struct prefix *prefix, struct error *error);

/* To standard error. A warning does not change the exit status. */
void print_warning(const char *format, ...) PRINTF_LIKE(1, 2);

/* Each returns 0 or a negative errno; -EINVAL is wrong usage or configuration. */
typedef int command_fn(struct arguments *arguments, struct error *error);
command_fn command_run, command_check, command_ruleset, command_replay;
command_fn command_status, command_list, command_why, command_block, command_unblock,
	command_reload, command_events;
command_fn command_history, command_report, command_relay, command_notify, command_fleet;

/* For a command that has printed why it fails. Returns @status. */
static inline int already_said(struct error *error, int status)
{
	*error->text = '\0';
	return status;
}

/* For main(): prints the error, if any. */
int exit_status_for(int status, struct error *error);
