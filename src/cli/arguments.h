/* A command's options and operands, and the commands that take them. */
#pragma once

#include "base/prefix_set.h"
#include "settings/settings.h"

enum exit_status {
	EXIT_DONE,
	EXIT_FAILED,
	EXIT_USAGE, /* or configuration */
};

enum option_id {
	OPTION_CONFIG = 1 << 0,
	OPTION_SET = 1 << 1,
	OPTION_JSON = 1 << 2,
	OPTION_PROMETHEUS = 1 << 3,
	OPTION_HOME = 1 << 4,
	OPTION_FOR = 1 << 5,
	OPTION_ALL = 1 << 6,
	OPTION_HELP = 1 << 7,
	OPTION_PLAIN = 1 << 8,
	OPTION_REASON = 1 << 9,
	OPTION_SHOW = 1 << 10,
	OPTION_SINCE = 1 << 11,
	OPTION_CSV = 1 << 12,
	OPTION_HTML = 1 << 13,
	OPTION_SERVER = 1 << 14,
	OPTION_FLEET = 1 << 15,
};

#define FLEET_SYNOPSIS \
	" init DIR --server HOST:PORT | add DIR NAME | remove DIR NAME | status [--json]"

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
	int64_t since_ns; /* on the wall clock */
	char **operands;  /* ends with NULL */
	size_t operand_count;
};

/* argv[0] is the command. Fails with -EINVAL; arguments_free() is due either way. */
int arguments_parse(int argc, char **argv, unsigned allowed, struct arguments *arguments,
                    struct error *error);
void arguments_free(struct arguments *arguments);

/* The first that @operands name. Fails with -EINVAL. */
int read_one_address(char *const *operands, struct prefix *prefix, struct error *error);

/* To standard error. A warning does not change the exit status. */
void print_warning(const char *format, ...) PRINTF_LIKE(1, 2);

/* Each returns 0 or a negative errno; -EINVAL is wrong usage or configuration. */
typedef int command_fn(struct arguments *arguments, struct error *error);
command_fn command_run, command_check, command_ruleset, command_replay;
command_fn command_status, command_list, command_why, command_block, command_unblock,
	command_reload, command_events;
command_fn command_history, command_report, command_relay, command_fleet;

/* For main(): prints the error, if any. */
int exit_status_for(int status, struct error *error);
