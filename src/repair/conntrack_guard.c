#include "repair/conntrack_guard.h"

#include "firewall/ruleset.h"
#include "firewall/tracking.h"

#define TCP_ONLY_NS (10 * MINUTE_NS)

void conntrack_guard_announce(unsigned site_rules, bool owns_rules, struct log *log)
{
	if (!(site_rules & SITE_TRACKS))
		log_message(
			log, EVENT_NOTICE, "%s",
			owns_rules
				? "conntrack was off and is now on; the excess of a flood is left untracked"
				: "conntrack is on only for scanward's rules, and a flood can fill its table");
}

void conntrack_guard_note_crowded(struct conntrack_guard *guard, int64_t now_ns)
{
	guard->crowded_until_ns = now_ns + TCP_ONLY_NS;
}

bool conntrack_guard_is_crowded(const struct conntrack_guard *guard, int64_t now_ns)
{
	return now_ns < guard->crowded_until_ns;
}

bool conntrack_guard_wants_other_rules(const struct conntrack_guard *guard, unsigned parts,
                                       int64_t now_ns)
{
	return parts & RULES_UNTRACK &&
	       conntrack_guard_is_crowded(guard, now_ns) != ((parts & RULES_TCP_ONLY) != 0);
}

void conntrack_guard_tell_change(unsigned old_parts, unsigned parts, struct log *log)
{
	if (parts & ~old_parts & RULES_TCP_ONLY)
		log_message(log, EVENT_NOTICE,
		            "only TCP is tracked for now, to leave room in conntrack; "
		            "nothing else is judged when forwarded");
	else if (old_parts & ~parts & RULES_TCP_ONLY)
		log_message(log, EVENT_NOTICE, "all protocols are tracked again");
}
