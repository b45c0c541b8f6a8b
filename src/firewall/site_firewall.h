/* What was last found in the other firewalls' rules, and when to look again. It reads nothing
 * itself. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum inspection {
	INSPECT_NOTHING,
	INSPECT_FOR_MORE, /* what was found before is taken to be still there */
	INSPECT_AFRESH,
};

/* All zeroes is a fresh start. */
struct site_firewall {
	unsigned found;   /* of enum site_rules */
	unsigned changes; /* of enum ruleset_change, since an inspection that they concern began */
	int64_t changed_ns;
};

/* Takes the notifications that are about other tables. */
void site_firewall_note(struct site_firewall *site, unsigned changes, int64_t now_ns);

void site_firewall_begin_inspection(struct site_firewall *site, enum inspection inspection);

/* @changes are the notifications that came meanwhile. */
void site_firewall_end_inspection(struct site_firewall *site, unsigned found, unsigned changes);

/* When to inspect, or NEVER_NS, and how. Only findings in @matter make a difference. */
int64_t site_firewall_due_ns(const struct site_firewall *site, unsigned matter,
                             bool has_legacy_tables, enum inspection *inspection);

/* Whether @rules, of enum site_rules, were found or may have come since. */
bool site_firewall_may(const struct site_firewall *site, unsigned rules);
