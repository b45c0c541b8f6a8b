/* Fills the sets that follow the settings and the host. */
#pragma once

#include "firewall/sets.h"
#include "host/host_state.h"

struct ruleset_lists {
	struct sets *sets;
	unsigned parts; /* of the ruleset, which tell what sets there are */
	const struct config *config;
	const struct host_state *host;
};

int ruleset_lists_write_ports(const struct ruleset_lists *lists, struct error *error);
int ruleset_lists_write_addresses(const struct ruleset_lists *lists, struct error *error);
