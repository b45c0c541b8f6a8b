/* The commands that turn the configuration into rules: run and ruleset. */

#include "cli/arguments.h"
#include "daemon/daemon.h"

/* Too large for the stack. */
static struct config config;

int command_run(struct arguments *arguments, struct error *error)
{
	return daemon_run(&arguments->settings, arguments->given & OPTION_JSON, error);
}

int command_ruleset(struct arguments *arguments, struct error *error)
{
	int status = settings_read(&arguments->settings, &config, error);
	struct tracking tracking;

	if (status)
		return status;
	struct ruleset_plan plan = ruleset_plan(&config, capture_workers(&config),
	                                        capture_backend(config.capture.backend)->rules);

	if (config.capture.ruleset == RULESET_OWN) {
		tracking_open(&tracking);
		plan.parts |= tracking_inspect(&tracking) & SITE_TRACKS ? 0 : RULES_UNTRACK;
		tracking_close(&tracking);
	}
	fputs(RULESET_REMOVAL, stdout);
	ruleset_write(stdout, &plan);
	return 0;
}
