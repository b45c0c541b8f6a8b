/*
 * Looks at the host's other firewalls, chooses the rules that suit them, and loads those or checks
 * the administrator's. It may take long, so the running daemon does it in a job.
 */
#pragma once

#include "firewall/ruleset.h"
#include "firewall/site_firewall.h"
#include "firewall/tracking.h"

/* Only the last ever takes a block out of force. */
enum load {
	LOAD_IF_NEEDED, /* if other parts of the ruleset suit the host now */
	LOAD_UPDATE,    /* keeps the counters and all lasting sets */
	LOAD_REPAIR,    /* keeps the blocks and the spared, unless the table is too far gone */
	LOAD_REPLACE,
};

struct installation {
	const struct tracking *tracking;
	const struct config *config;
	unsigned workers, backend_rules;
	enum inspection inspection;
	enum load load;
	bool crowded; /* conntrack has run short */

	/* Given as they were, and brought up to date; the plan only on success. */
	unsigned site_rules; /* of enum site_rules */
	struct ruleset_plan plan;

	int status; /* -ENOENT: the administrator's rules lack something, but the plan holds */
	struct error error;
	struct error cookies_refused; /* why the plan lacks RULES_COOKIES, if it was to have them */
	uint32_t loader_port_id;      /* 0 if nothing was loaded */
	unsigned shares;              /* among how many workers the rules share the sources */
};

/* Takes a struct installation. */
void install_run(void *context);

int install_remove_table(struct error *error);
