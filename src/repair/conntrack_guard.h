/* Keeps conntrack from filling on a host where only scanward needs it. See nft/untrack.nft. */
#pragma once

#include "log/log.h"

/* All zeroes is a fresh start. */
struct conntrack_guard {
	int64_t crowded_until_ns;
};

/* Says what the rules mean for conntrack. @site_rules is of enum site_rules. */
void conntrack_guard_announce(unsigned site_rules, bool owns_rules, struct log *log);

/* Conntrack is nearly full, so only TCP is to be tracked for a while. */
void conntrack_guard_note_crowded(struct conntrack_guard *guard, int64_t now_ns);
bool conntrack_guard_is_crowded(const struct conntrack_guard *guard, int64_t now_ns);

/* Whether rules with these @parts track more or less than they now should. */
bool conntrack_guard_wants_other_rules(const struct conntrack_guard *guard, unsigned parts,
                                       int64_t now_ns);

void conntrack_guard_tell_change(unsigned old_parts, unsigned parts, struct log *log);
