#include <errno.h>
#include <stdio.h>

#include "cli/arguments.h"

#define SETTINGS (OPTION_CONFIG | OPTION_SET)
#define ANY SIZE_MAX

static const struct command {
	const char *name;
	command_fn *run;
	unsigned options;
	size_t least_operands, most_operands;
	const char *synopsis, *purpose;
} commands[] = {
	{ "run", command_run, SETTINGS | OPTION_JSON, 0, 0,
	  " [--config FILE] [--set SECTION.KEY=VALUE]... [--json]",
	  "detect and block, in the foreground; reports go to syslog" },
	{ "replay", command_replay, SETTINGS | OPTION_JSON | OPTION_HOME | OPTION_TOP, 1, ANY,
	  " FILE... [--home PREFIX]... [--top N | --json] [--config FILE] [--set ...]",
	  "look for scans in firewall logs and capture files; - is standard input" },
	{ "status", command_status, OPTION_CHECK | OPTION_JSON | OPTION_PROMETHEUS, 0, 0,
	  " [--check | --json | --prometheus]", "is it working, and is it seeing everything?" },
	{ "list", command_list, OPTION_JSON | OPTION_PLAIN, 0, 0, " [--json | --plain]",
	  "the blocks in force" },
	{ "why", command_why, OPTION_JSON, 1, 1, " ADDRESS [--json]",
	  "the evidence against an address, its blocks, or why it is spared" },
	{ "events", command_events, OPTION_JSON, 0, 0, " [--json]",
	  "follow events as they happen" },
	{ "history", command_history,
	  OPTION_SINCE | OPTION_UNTIL | OPTION_EVENT | OPTION_JSON | OPTION_CSV, 0, 1,
	  " [ADDRESS] [--since TIME] [--until TIME] [--event NAME]... [--json | --csv]",
	  "past events, oldest first" },
	{ "report", command_report,
	  SETTINGS | OPTION_HOME | OPTION_TOP | OPTION_SINCE | OPTION_JSON | OPTION_HTML |
	          OPTION_FLEET,
	  0, ANY,
	  " [FILE...] [--home PREFIX]... [--top N] [--since TIME] [--fleet] [--json | --html]",
	  "what scanners reached, and what to do: from the history, or from logs and captures" },
	{ "block", command_block, OPTION_FOR | OPTION_REASON | OPTION_JSON, 1, ANY,
	  " ADDRESS... [--for TIME] [--reason TEXT] [--json]",
	  "block addresses or prefixes; - reads them from standard input" },
	{ "unblock", command_unblock, OPTION_ALL | OPTION_JSON, 0, ANY,
	  " ADDRESS... | --all [--json]", "lift blocks, and forget evidence and offences" },
	{ "reload", command_reload, OPTION_JSON, 0, 0, " [--json]",
	  "have the daemon read its configuration again" },
	{ "check", command_check, SETTINGS | OPTION_SHOW | OPTION_JSON, 0, 0,
	  " [--config FILE] [--set ...] [--show | --json]",
	  "check the configuration, and compare it with this host" },
	{ "ruleset", command_ruleset, SETTINGS, 0, 0, " [--config FILE] [--set ...]",
	  "print the nftables ruleset that run would load" },
	{ "relay", command_relay, SETTINGS, 0, 0, " [--config FILE] [--set ...]",
	  "notifications, host names, feeds and the fleet, in the foreground" },
	{ "notify", command_notify, SETTINGS | OPTION_TEST, 0, 0,
	  " --test [--config FILE] [--set ...]", "try the command, the webhook and the mail" },
	{ "fleet", command_fleet, OPTION_SERVER | OPTION_JSON, 1, 3, FLEET_SYNOPSIS,
	  "set up a fleet of hosts that share evidence, or list its members" },
};

static void print_command(FILE *out, const char *lead, const struct command *command)
{
	fprintf(out, "%s" PACKAGE " %s%s\n      %s\n", lead, command->name, command->synopsis,
	        command->purpose);
}

static void print_command_help(const struct command *command)
{
	print_command(stdout, "Usage: ", command);
	puts("\nOptions:");
	options_explain(stdout, command->options | OPTION_HELP);
}

static void print_help(FILE *out)
{
	fputs("scanward detects port scans, reports them to syslog and blocks the scanner.\n\nUsage:\n",
	      out);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		print_command(out, "  ", &commands[i]);
	fputs("  " PACKAGE " --help | --version\n\n"
	      "Exit status: 0 done, 1 failed, 2 wrong usage or configuration. See scanward(8).\n\n"
	      "Configuration: " CONFIG_FILE "\nState: " STATE_DIR "\nControl: " RUN_DIR "\n",
	      out);
}

static int run_command(const struct command *command, int argc, char **argv, struct error *error)
{
	struct arguments arguments;
	int status = arguments_parse(argc, argv, command->options, &arguments, error);

	if (!status && arguments.given & OPTION_HELP)
		print_command_help(command);
	else if (!status && arguments.operand_count > command->most_operands)
		status = error_set(error, -EINVAL, "unexpected '%s'; usage: " PACKAGE " %s%s",
		                   arguments.operands[command->most_operands], command->name,
		                   command->synopsis);
	else if (!status && arguments.operand_count < command->least_operands)
		status = error_set(error, -EINVAL, "usage: " PACKAGE " %s%s", command->name,
		                   command->synopsis);
	else if (!status)
		status = command->run(&arguments, error);
	arguments_free(&arguments);
	return status;
}

static int dispatch(int argc, char **argv, struct error *error)
{
	const char *word = argv[0];

	if (!strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help")) {
		print_help(stdout);
		return 0;
	}
	if (!strcmp(word, "--version")) {
		puts(PACKAGE_STRING);
		return 0;
	}
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(word, commands[i].name))
			return run_command(&commands[i], argc, argv, error);
	return error_set(error, -EINVAL, "unknown command '%s'; see " PACKAGE " --help", word);
}

int main(int argc, char **argv)
{
	struct error error;

	if (argc < 2) {
		print_help(stderr);
		return EXIT_USAGE;
	}
	return exit_status_for(dispatch(argc - 1, argv + 1, &error), &error);
}
