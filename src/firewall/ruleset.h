/* The text of the ruleset: the templates in nft/, which are built in, with the settings put in. */
#pragma once

#include <stdio.h>

#include "config/config.h"
#include "host/tcp_offer.h"

#define TABLE_NAME "scanward"

/* Removes the table, whether or not it is there. */
#define RULESET_REMOVAL "table inet " TABLE_NAME "\ndelete table inet " TABLE_NAME "\n"

/* The optional parts of the ruleset. */
enum ruleset_part {
	/* Those that a back end asks for. */
	RULES_PREFILTER = 1 << 0, /* with the NFLOG groups */
	RULES_PACKET = 1 << 1,
	RULES_XDP = 1 << 2,
	RULES_QUEUE = 1 << 3,

	/* Those that follow from the settings, as ruleset_plan() has them. */
	RULES_INTERFACES = 1 << 4,
	RULES_SYNWATCH = 1 << 5,
	RULES_COOKIES = 1 << 6,
	RULES_CLOAK = 1 << 7,
	RULES_FEEDS = 1 << 8,
	RULES_SHED = 1 << 9,
	RULES_KNOWN = 1 << 10,

	/* While nothing else on the host uses conntrack; and while it has run short as well. */
	RULES_UNTRACK = 1 << 11,
	RULES_TCP_ONLY = 1 << 12,
};

struct ruleset_plan {
	const struct config *config;
	unsigned workers;
	unsigned parts; /* of enum ruleset_part */
	struct tcp_offer offer;
};

/* A plan with @parts, and with what the settings and this host's TCP options add to them. */
struct ruleset_plan ruleset_plan(const struct config *config, unsigned workers, unsigned parts);

void ruleset_write(FILE *out, const struct ruleset_plan *plan);

/* The same in memory, after @opening. The caller frees it. NULL without memory. */
char *ruleset_text(const char *opening, const struct ruleset_plan *plan);
