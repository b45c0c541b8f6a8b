/* What the host's other firewalls do with conntrack, and how full its table is. */
#pragma once

#include <stdbool.h>

struct nlmsghdr;

struct tracking {
	int legacy_fds[2]; /* the lists of legacy iptables' tables, which only root may open */
};

enum site_rules {
	SITE_TRACKS = 1 << 0, /* a rule needs conntrack */
	SITE_TRANSLATES =
		1 << 1, /* one may send a packet to another address or port than it names */

	/* A packet that our input chain answers, or the answer, would meet one, and so must be
	 * tracked. */
	SITE_FILTERS_EARLY = 1 << 2,

	SITE_ANYTHING = (1 << 3) - 1,
};

/* What cannot be opened later counts as somebody else. */
void tracking_open(struct tracking *tracking);
void tracking_close(struct tracking *tracking);

/* Reads all rules, which may take long, and returns a set of enum site_rules. In doubt, all. */
unsigned tracking_inspect(const struct tracking *tracking);

/* For a message that holds a rule. None of our own needs it. */
bool tracking_is_needed_by(const struct nlmsghdr *rule);

/* The part of that which nftables sends no notifications of. */
bool tracking_has_legacy_tables(const struct tracking *tracking);

bool tracking_is_nearly_full(void);
