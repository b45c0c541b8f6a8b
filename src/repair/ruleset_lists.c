#include "repair/ruleset_lists.h"

#include "firewall/ruleset.h"

int ruleset_lists_write_ports(const struct ruleset_lists *lists, struct error *error)
{
	int status = sets_replace_ports(lists->sets, SET_public_ports,
	                                &lists->config->block.public_ports, error);

	if (status)
		return status;
	return sets_replace_ports(lists->sets, SET_ignore_ports,
	                          &lists->config->detect.ignore_ports, error);
}

int ruleset_lists_write_addresses(const struct ruleset_lists *lists, struct error *error)
{
	const struct site *site = lists->host->site;
	struct prefix_set spared = { 0 };
	const struct {
		enum set set;
		unsigned parts;
		const struct prefix_set *prefixes;
	} rows[] = {
		{ SET_spared4, 0, &spared },
		{ SET_spared6, 0, &spared },
		{ SET_local4, 0, &site->networks },
		{ SET_local6, 0, &site->networks },
		{ SET_links6, RULES_PREFILTER, &site->links },
		{ SET_xdp_nearby4, RULES_XDP, &site->nearby },
		{ SET_xdp_nearby6, RULES_XDP, &site->nearby },
		{ SET_xdp_own4, RULES_XDP, &site->own },
		{ SET_xdp_own6, RULES_XDP, &site->own },
	};
	int status = spared_list(&lists->host->spared, &spared);

	if (status)
		error_system(error, status, "cannot list what is spared");
	for (size_t i = 0; i < ARRAY_SIZE(rows) && !status; i++)
		if (!(rows[i].parts & ~lists->parts))
			status = sets_write_prefixes(lists->sets, rows[i].set, rows[i].prefixes,
			                             error);
	if (!status)
		status = sets_replace_uplinks(lists->sets, SET_uplinks, &site->named, error);
	prefix_set_free(&spared);
	return status;
}
