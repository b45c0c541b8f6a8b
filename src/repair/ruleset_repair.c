/* Decides when the rules are loaded: at the start, for a repair, a reload or a change of the host.
 */
#include "repair/ruleset_repair.h"

#include "firewall/notifications.h"
#include "firewall/table_counters.h"
#include "repair/ruleset_use.h"
#include "sys/clock.h"

/* Against a program that undoes each repair, and for a repair that keeps failing. */
#define REPAIR_GAP_NS (200 * MILLISECOND_NS)
#define REPAIR_RETRY_NS (5 * SECOND_NS)

int ruleset_repair_open(struct ruleset_repair *repair, const struct ruleset_repair_setup *setup,
                        struct error *error)
{
	repair->with = *setup;
	repair->job.wake_fd = setup->wake_fd;
	int status = sets_open(&repair->sets, ruleset_repair_owns_rules(repair), error);

	if (status)
		return status;
	tracking_open(&repair->tracking);
	status = notifications_open(&repair->notifications,
	                            mnl_socket_get_portid(sets_socket(repair->sets)));
	if (status)
		ruleset_repair_close(repair);
	return status ? error_system(error, status, "cannot reach nftables") : 0;
}

void ruleset_repair_close(struct ruleset_repair *repair)
{
	if (!repair->sets)
		return;
	job_wait(&repair->job);
	/* First: with a listener, the kernel takes a page for each element of a flushed set. */
	netlink_close(&repair->notifications);
	if (repair->installed)
		ruleset_use_end(repair);
	tracking_close(&repair->tracking);
	sets_close(repair->sets);
	repair->sets = NULL;
}

int ruleset_repair_fd(const struct ruleset_repair *repair)
{
	return repair->sets && !repair->job.running ? mnl_socket_get_fd(repair->notifications) : -1;
}

/* Each trouble is said once. */
static void note_trouble(struct ruleset_repair *repair, int status, const struct error *error)
{
	if (status && strcmp(error->text, repair->trouble.text) != 0)
		log_message(repair->with.log, EVENT_ERROR, "%s", error->text);
	repair->trouble = status ? *error : (struct error){ "" };
}

/* Not while the job runs: only at its end is it known which changes are its own. */
static unsigned take_notifications(struct ruleset_repair *repair, uint32_t loader_port_id,
                                   int64_t now_ns)
{
	unsigned changes = notifications_take(repair->notifications, loader_port_id,
	                                      &repair->unfinished_changes);

	repair->with.blocker->has_foreign_blocks |= (changes & CHANGED_BLOCK_ADDED) != 0;
	changes &= ~CHANGED_BLOCK_ADDED;
	if (changes)
		synguard_note_firewall_change(repair->with.synguard);
	site_firewall_note(&repair->site_firewall, changes, now_ns);
	repair->repair_due |= changes & CHANGED_OURS;
	return changes;
}

static void start(struct ruleset_repair *repair, const struct config *config,
                  enum inspection inspection, enum load load, int64_t now_ns)
{
	const struct workers *workers = repair->with.workers;

	repair->task = (struct installation){
		.tracking = &repair->tracking,
		.config = config,
		.workers = workers->count,
		.backend_rules = workers->backend->rules,
		.inspection = inspection,
		.load = load,
		.crowded = conntrack_guard_is_crowded(&repair->conntrack, now_ns),
		.site_rules = repair->site_firewall.found,
		.plan = repair->plan,
	};
	site_firewall_begin_inspection(&repair->site_firewall, inspection);
	if (load >= LOAD_REPAIR)
		repair->repair_due = false;
	job_start(&repair->job, install_run, &repair->task);
}

static void begin_restoring(struct ruleset_repair *repair)
{
	repair->restoring = true;
	repair->status = repair->task.status;
	repair->error = repair->task.error;
	if (repair->status && ruleset_repair_owns_rules(repair))
		return;
	if (ruleset_repair_owns_rules(repair))
		repair->last_read = (struct counters){ 0 };
	sets_forget_contents(repair->sets);
	repair->status = ruleset_use_begin(repair, &repair->error);
	blocker_request_sync(repair->with.blocker);
}

static int end_restoring(struct ruleset_repair *repair)
{
	const struct sync *sync = &repair->with.blocker->sync;

	repair->restoring = false;
	if (!repair->status && sync->status) {
		repair->status = sync->status;
		repair->error = sync->error;
		/* A set that was kept may be at fault, and the blocks in it are incomplete anyway.
		 */
		repair->must_replace = true;
	}
	return repair->status;
}

static void end_repair(struct ruleset_repair *repair, int64_t now_ns)
{
	int status = end_restoring(repair);

	note_trouble(repair, status, &repair->error);
	/* Nothing but the administrator can mend an external table, and that is notified. */
	bool retry = status && ruleset_repair_owns_rules(repair);

	repair->next_repair_ns = now_ns + (retry ? REPAIR_RETRY_NS : REPAIR_GAP_NS);
	repair->repair_due |= retry;
	if (status)
		return;
	repair->must_replace = false;
	repair->counters.of[COUNTER_repairs]++;
	log_message(repair->with.log, EVENT_REPAIRED,
	            "table inet " TABLE_NAME " was changed from outside; %s%zu blocks restored",
	            ruleset_repair_owns_rules(repair) ? "rules and " : "",
	            blocks_count(&repair->with.blocker->blocks));
}

static void take_findings(struct ruleset_repair *repair, int64_t now_ns)
{
	unsigned changes = take_notifications(repair, repair->task.loader_port_id, now_ns);

	site_firewall_end_inspection(&repair->site_firewall, repair->task.site_rules, changes);
}

static void take_result(struct ruleset_repair *repair, int64_t now_ns)
{
	const struct installation *task = &repair->task;
	unsigned old_site_rules = repair->site_firewall.found;
	struct error error;

	take_findings(repair, now_ns);
	if (task->load >= LOAD_REPAIR)
		begin_restoring(repair);
	else if (task->load == LOAD_IF_NEEDED &&
	         (task->status || (task->loader_port_id && ruleset_use_begin(repair, &error))))
		repair->repair_due = true;
	/* It fails only without its set, and that is mended or reported as any missing part is. */
	else if ((old_site_rules ^ repair->site_firewall.found) & SITE_TRANSLATES)
		ruleset_use_divert_probes(repair, &error);
}

int ruleset_repair_install(struct ruleset_repair *repair, struct error *error)
{
	const struct workers *workers = repair->with.workers;

	/* A daemon that was killed may have left probes to an XDP program that is gone. */
	if (!ruleset_repair_owns_rules(repair))
		sets_replace_interfaces(repair->sets, SET_xdp_interfaces, NULL, 0, error);
	take_notifications(repair, 0, 0);
	start(repair, repair->with.config, INSPECT_AFRESH, LOAD_REPAIR, NEVER_NS);
	job_wait(&repair->job);
	take_findings(repair, 0);
	if (repair->task.status && ruleset_repair_owns_rules(repair))
		return error_set(error, repair->task.status, "%s", repair->task.error.text);
	repair->installed = true;
	if (workers->backend->observer)
		sets_observe(repair->sets, workers->backend->observer, workers->capture);
	blocker_attach(repair->with.blocker, repair->sets);
	begin_restoring(repair);
	blocker_finish(repair->with.blocker);
	if (end_restoring(repair) && ruleset_repair_owns_rules(repair))
		repair->repair_due = true;
	note_trouble(repair, repair->status, &repair->error);
	/* What the administrator's counters hold is from before this start. */
	table_counters_read(sets_socket(repair->sets), &repair->last_read, &(struct counters){ 0 });
	conntrack_guard_announce(repair->site_firewall.found, ruleset_repair_owns_rules(repair),
	                         repair->with.log);
	return 0;
}

/* What others' rules may do that would make a difference here. */
static unsigned site_rules_that_matter(const struct ruleset_repair *repair)
{
	return (ruleset_repair_owns_rules(repair) ? SITE_TRACKS : 0) |
	       (repair->with.workers->backend->divert_probes ? SITE_TRANSLATES : 0) |
	       (repair->plan.parts & RULES_COOKIES ? SITE_FILTERS_EARLY : 0);
}

/* When the other firewalls are to be looked at again, and how. */
static int64_t inspection_due_ns(const struct ruleset_repair *repair, enum inspection *inspection)
{
	int64_t due_ns =
		site_firewall_due_ns(&repair->site_firewall, site_rules_that_matter(repair),
	                             tracking_has_legacy_tables(&repair->tracking), inspection);

	return MAX(due_ns, repair->job.rested_ns);
}

int64_t ruleset_repair_advance(struct ruleset_repair *repair, int64_t now_ns)
{
	const struct config *config = repair->with.config;
	enum inspection inspection;

	if (job_poll(&repair->job)) {
		take_result(repair, now_ns);
		return now_ns;
	}
	if (!repair->sets || repair->job.running)
		return NEVER_NS;
	if (repair->restoring && !blocker_is_syncing(repair->with.blocker))
		end_repair(repair, now_ns);
	take_notifications(repair, 0, now_ns);
	int64_t repair_ns =
		repair->repair_due && !repair->restoring ? repair->next_repair_ns : NEVER_NS;
	int64_t inspection_ns = inspection_due_ns(repair, &inspection);

	if (now_ns >= repair_ns) {
		repair->undone = now_ns < repair_ns + REPAIR_GAP_NS / 4 ? repair->undone + 1 : 0;
		start(repair, config, INSPECT_AFRESH,
		      repair->must_replace ? LOAD_REPLACE : LOAD_REPAIR, now_ns);
	} else if (now_ns >= inspection_ns) {
		start(repair, config, inspection, LOAD_IF_NEEDED, now_ns);
	} else if (!repair->repair_due && conntrack_guard_wants_other_rules(
						  &repair->conntrack, repair->plan.parts, now_ns)) {
		start(repair, config, INSPECT_NOTHING, LOAD_IF_NEEDED, now_ns);
	}
	return repair->job.running ? NEVER_NS : MIN(repair_ns, inspection_ns);
}

void ruleset_repair_request(struct ruleset_repair *repair)
{
	repair->repair_due = repair->sets;
}

void ruleset_repair_begin_update(struct ruleset_repair *repair, const struct config *wanted)
{
	if (repair->sets)
		start(repair, wanted,
		      site_firewall_may(&repair->site_firewall, 0) ? INSPECT_FOR_MORE
		                                                   : INSPECT_NOTHING,
		      LOAD_UPDATE, clock_steady_ns());
}

int ruleset_repair_update_status(const struct ruleset_repair *repair, struct error *error)
{
	if (!repair->sets || !ruleset_repair_owns_rules(repair) || !repair->task.status)
		return 0;
	*error = repair->task.error;
	return repair->task.status;
}

void ruleset_repair_end_update(struct ruleset_repair *repair)
{
	struct error error;

	repair->loads++;
	if (!repair->sets)
		return;
	int status = ruleset_use_begin(repair, &error);

	if (!ruleset_repair_owns_rules(repair))
		note_trouble(repair, status, &error);
	else if (status)
		repair->repair_due = true;
}
