/* The text of the ruleset: the files in nft/, which are built in, with the settings put in. */
#pragma once

#include <stdio.h>

#include "config/config.h"
#include "host/tcp_offer.h"

#define TABLE_NAME "scanward"

/* Removes the table, whether or not it is there. */
#define RULESET_REMOVAL "table inet " TABLE_NAME "\ndelete table inet " TABLE_NAME "\n"

struct ruleset_plan {
	const struct config *config;
	enum backend backend; /* not BACKEND_AUTO */
	unsigned workers;
	bool sole_tracker; /* nothing else on the host uses conntrack */
	bool relieving;    /* and its table has been nearly full */
	bool cookies;      /* with the rules that protect against SYN floods */
	struct tcp_offer offer;
};

void ruleset_write(FILE *out, const struct ruleset_plan *plan);

/* The same in memory, after @opening. The caller frees it. NULL without memory. */
char *ruleset_text(const char *opening, const struct ruleset_plan *plan);
