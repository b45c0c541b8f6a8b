#include "firewall/site_firewall.h"

#include "base/units.h"
#include "firewall/notifications.h"

#define ABOUT_SITE (CHANGED_RULE_ADDED | CHANGED_RULE_REMOVED | CHANGED_TABLE_REMOVED)

/* A firewall that is loaded rule by rule has none for a moment. */
#define SETTLED_NS (2 * SECOND_NS)

void site_firewall_note(struct site_firewall *site, unsigned changes, int64_t now_ns)
{
	site->changes |= changes & ABOUT_SITE;
	if (changes & ABOUT_SITE)
		site->changed_ns = now_ns;
}

void site_firewall_begin_inspection(struct site_firewall *site, enum inspection inspection)
{
	if (inspection != INSPECT_NOTHING)
		site->changes &= inspection == INSPECT_AFRESH ? 0 : ~CHANGED_RULE_ADDED;
}

void site_firewall_end_inspection(struct site_firewall *site, unsigned found, unsigned changes)
{
	site->found = found;
	/* A rule that moved while it was being read may have been missed. */
	if (changes & ABOUT_SITE)
		site->changes |= CHANGED_RULE_ADDED;
}

int64_t site_firewall_due_ns(const struct site_firewall *site, unsigned matter,
                             bool has_legacy_tables, enum inspection *inspection)
{
	bool may_gain =
		matter & ~site->found && (site->changes & CHANGED_RULE_ADDED || has_legacy_tables);
	bool may_lose = matter & site->found;
	bool table_gone = may_lose && site->changes & CHANGED_TABLE_REMOVED;

	*inspection = may_gain && !table_gone ? INSPECT_FOR_MORE : INSPECT_AFRESH;
	if (may_gain || table_gone)
		return 0;
	return may_lose && site->changes & CHANGED_RULE_REMOVED ? site->changed_ns + SETTLED_NS
	                                                        : NEVER_NS;
}

bool site_firewall_may(const struct site_firewall *site, unsigned rules)
{
	return site->found & rules || site->changes & CHANGED_RULE_ADDED;
}
