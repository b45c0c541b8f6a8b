/*
 * Puts the shedding program on the interfaces, and takes it off. Each step waits some milliseconds
 * for the kernel.
 *
 * Since Linux 6.6 it is a tcx link, which ends with the process. Before, it is a tc filter. A
 * killed daemon leaves that behind: it passes everything once its order has lapsed, and the next
 * daemon removes it.
 */
#pragma once

#include "config/config.h"
#include "policy/site.h"
#include "sys/netlink.h"

#define TC_MAX_LINKS 16

/* By this, the filter is told from others'. */
#define TC_PRIORITY 7226

/* BPF_TCX_INGRESS, which headers before Linux 6.6 lack. */
#define TCX_INGRESS 46

struct tc_wish {
	bool attached;
	struct interface_list watched; /* if there are none: the uplinks, cards and bonds */
	struct uplink_names uplinks;
};

/* Start with the first field alone. */
struct tc_links {
	int program_fd;
	bool refused; /* by the interfaces that matter, when that was last tried */
	size_t count;
	struct tc_link {
		uint32_t index;
		int fd; /* of the tcx link, or -1 for a filter */
	} each[TC_MAX_LINKS];
};

/* Removes the filters that a killed daemon has left. @all are the host's interfaces. */
void tc_links_sweep(const struct netlink_messages *all);

/*
 * Returns whether the program is on a watched uplink, or would be in a flood. Where none is
 * watched, any interface will do. If one refuses, @error says so, and the rules shed there.
 */
bool tc_links_follow(struct tc_links *links, const struct netlink_messages *all,
                     const struct tc_wish *wish, struct error *error);
void tc_links_close(struct tc_links *links);
