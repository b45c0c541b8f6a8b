/* What status learns of the table: whether it is whole, and its counters. */
#include <poll.h>

#include "firewall/table_counters.h"
#include "repair/ruleset_repair.h"
#include "sys/netlink.h"

/* So many repairs in a row that were undone at once show a fight, until this long after the last.
 */
#define FIGHT_REPAIRS 10
#define FIGHT_OVER_NS SECOND_NS

static bool is_damaged(const struct ruleset_repair *repair)
{
	return repair->repair_due || repair->restoring ||
	       (repair->job.running && repair->task.load >= LOAD_REPAIR);
}

bool ruleset_repair_is_busy(const struct ruleset_repair *repair)
{
	return repair->job.running || repair->restoring ||
	       (is_damaged(repair) &&
	        !(ruleset_repair_owns_rules(repair) && *repair->trouble.text));
}

const char *ruleset_repair_trouble(const struct ruleset_repair *repair, int64_t now_ns)
{
	if (*repair->trouble.text)
		return repair->trouble.text;
	if (repair->undone >= FIGHT_REPAIRS && now_ns < repair->next_repair_ns + FIGHT_OVER_NS)
		return "another program keeps changing table inet " TABLE_NAME
		       "; 'nft monitor' names it";
	return is_damaged(repair) ? "table inet " TABLE_NAME
	                            " was changed from outside, and is being repaired"
	                          : NULL;
}

void ruleset_repair_count(struct ruleset_repair *repair, struct counters *totals)
{
	/* A damaged table may have no counters, or those of a saved copy. */
	bool readable = repair->sets && (!is_damaged(repair) || *repair->trouble.text);

	if (readable &&
	    table_counters_read(sets_socket(repair->sets), &repair->last_read, &repair->counters)) {
		struct pollfd notifications = { mnl_socket_get_fd(repair->notifications), POLLIN };

		repair->counters.of[COUNTER_read_failures] +=
			*repair->trouble.text ||
			(!repair->unfinished_changes && !poll(&notifications, 1, 0));
	}
	counters_add(totals, &repair->counters);
}
