#include "repair/ruleset_repair.h"

#include <poll.h>

#include "firewall/notifications.h"
#include "firewall/table_counters.h"
#include "host/sessions.h"
#include "repair/ruleset_lists.h"
#include "sys/clock.h"

/* Against a program that undoes each repair, and for a repair that keeps failing. */
#define REPAIR_GAP_NS (200 * MILLISECOND_NS)
#define REPAIR_RETRY_NS (5 * SECOND_NS)
#define FIGHT_REPAIRS 10
#define FIGHT_OVER_NS SECOND_NS

#define TCP_ONLY_NS (10 * MINUTE_NS)

static bool owns_rules(const struct ruleset_repair *repair)
{
	return repair->with.config->capture.ruleset == RULESET_OWN;
}

int ruleset_repair_open(struct ruleset_repair *repair, const struct ruleset_repair_setup *setup,
                        struct error *error)
{
	repair->with = *setup;
	repair->job.wake_fd = setup->wake_fd;
	int status = sets_open(&repair->sets, owns_rules(repair), error);

	if (status)
		return status;
	tracking_open(&repair->tracking);
	status = notifications_open(&repair->notifications,
	                            mnl_socket_get_portid(sets_socket(repair->sets)));
	if (status)
		ruleset_repair_close(repair);
	return status ? error_system(error, status, "cannot reach nftables") : 0;
}

static void uninstall(struct ruleset_repair *repair)
{
	struct error error;

	for (enum set set = 0; set <= SET_feed6 && !owns_rules(repair); set++)
		sets_flush(repair->sets, set, &error);
	if (owns_rules(repair) && install_remove_table(&error))
		log_message(repair->with.log, EVENT_ERROR, "%s", error.text);
	sysctl_restore(repair->with.sysctls, SESSIONS_SYSCTL);
	synguard_close(repair->with.synguard);
}

void ruleset_repair_close(struct ruleset_repair *repair)
{
	if (!repair->sets)
		return;
	job_wait(&repair->job);
	if (repair->installed)
		uninstall(repair);
	tracking_close(&repair->tracking);
	netlink_close(&repair->notifications);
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

	repair->task = (struct installation){ &repair->tracking,
		                              config,
		                              workers->count,
		                              workers->backend->rules,
		                              inspection,
		                              load,
		                              now_ns < repair->crowded_until_ns,
		                              repair->site_firewall.found,
		                              repair->plan };
	site_firewall_begin_inspection(&repair->site_firewall, inspection);
	if (load >= LOAD_REPAIR)
		repair->repair_due = false;
	job_start(&repair->job, install_run, &repair->task);
}

static struct ruleset_lists lists_of(const struct ruleset_repair *repair)
{
	return (struct ruleset_lists){ repair->sets, repair->plan.parts, repair->with.config,
		                       repair->with.host };
}

/* Until this has run, XDP takes a newly published port for closed, as it was a moment before. */
static int divert_probes(struct ruleset_repair *repair, struct error *error)
{
	const struct workers *workers = repair->with.workers;

	if (!workers->backend->divert_probes)
		return 0;
	return workers->backend->divert_probes(workers->capture, repair->sets,
	                                       !(repair->site_firewall.found & SITE_TRANSLATES),
	                                       error);
}

/* The rules are new, or the administrator's have been looked at. What is there is used. */
static int use_rules(struct ruleset_repair *repair, struct error *error)
{
	const struct installation *task = &repair->task;
	unsigned old_parts = repair->plan.parts;

	repair->loads++;
	repair->plan = task->plan;
	repair->plan.config = repair->with.config;
	if ((old_parts ^ task->plan.parts) & RULES_TCP_ONLY)
		log_message(
			repair->with.log, EVENT_NOTICE, "%s",
			old_parts & RULES_TCP_ONLY
				? "all protocols are tracked again"
				: "only TCP is tracked for now, to leave room in conntrack; "
				  "nothing else is judged when forwarded, or stopped by a scanner's block");
	/* New rules have forgotten which replies are awaited. */
	if (task->loader_port_id && task->plan.parts & RULES_PREFILTER)
		workers_note_loss(repair->with.workers);
	workers_set_shares(repair->with.workers, task->shares);
	synguard_configure(repair->with.synguard, repair->sets, &repair->plan,
	                   &task->cookies_refused);
	struct ruleset_lists lists = lists_of(repair);
	int status = ruleset_lists_write_ports(&lists, error);

	if (!status)
		status = ruleset_lists_write_addresses(&lists, error);
	if (!status)
		status = divert_probes(repair, error);
	if (task->status)
		*error = task->error;
	return task->status ? task->status : status;
}

static void begin_restoring(struct ruleset_repair *repair)
{
	repair->restoring = true;
	repair->status = repair->task.status;
	repair->error = repair->task.error;
	if (repair->status && owns_rules(repair))
		return;
	if (owns_rules(repair))
		repair->last_read = (struct counters){ 0 };
	sets_forget_contents(repair->sets);
	repair->status = use_rules(repair, &repair->error);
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
	bool retry = status && owns_rules(repair);

	repair->next_repair_ns = now_ns + (retry ? REPAIR_RETRY_NS : REPAIR_GAP_NS);
	repair->repair_due |= retry;
	if (status)
		return;
	repair->must_replace = false;
	repair->counters.of[COUNTER_repairs]++;
	log_message(repair->with.log, EVENT_REPAIRED,
	            "table inet " TABLE_NAME " was changed from outside; %s%zu blocks restored",
	            owns_rules(repair) ? "rules and " : "",
	            blocks_in_force(&repair->with.blocker->blocks.table));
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
	         (task->status || (task->loader_port_id && use_rules(repair, &error))))
		repair->repair_due = true;
	/* It fails only without its set, and that is mended or reported as any missing part is. */
	else if ((old_site_rules ^ repair->site_firewall.found) & SITE_TRANSLATES)
		divert_probes(repair, &error);
}

static void tell_of_conntrack(struct ruleset_repair *repair)
{
	struct log *log = repair->with.log;
	struct error unset;

	if (!(repair->site_firewall.found & SITE_TRACKS))
		log_message(
			log, EVENT_NOTICE, "%s",
			owns_rules(repair)
				? "conntrack was off and is now on; the excess of a flood is left untracked"
				: "conntrack is on only for scanward's rules, and a flood can fill its table");
	if (sysctl_change(repair->with.sysctls, SESSIONS_SYSCTL, 1,
	                  "to tell connections from before a scan", &unset))
		log_message(log, EVENT_NOTICE,
		            "%s; a scanner keeps every port that it is connected to", unset.text);
}

int ruleset_repair_install(struct ruleset_repair *repair, struct error *error)
{
	const struct workers *workers = repair->with.workers;

	/* A daemon that was killed may have left probes to an XDP program that is gone. */
	if (!owns_rules(repair))
		sets_replace_interfaces(repair->sets, SET_xdp_interfaces, NULL, 0, error);
	take_notifications(repair, 0, 0);
	start(repair, repair->with.config, INSPECT_AFRESH, LOAD_REPAIR, NEVER_NS);
	job_wait(&repair->job);
	take_findings(repair, 0);
	if (repair->task.status && owns_rules(repair))
		return error_set(error, repair->task.status, "%s", repair->task.error.text);
	repair->installed = true;
	sets_observe(repair->sets, workers->backend->observer, workers->capture);
	blocker_attach(repair->with.blocker, repair->sets);
	begin_restoring(repair);
	blocker_finish(repair->with.blocker);
	if (end_restoring(repair) && owns_rules(repair))
		repair->repair_due = true;
	note_trouble(repair, repair->status, &repair->error);
	/* What the administrator's counters hold is from before this start. */
	table_counters_read(sets_socket(repair->sets), &repair->last_read, &(struct counters){ 0 });
	tell_of_conntrack(repair);
	return 0;
}

/* What others' rules may do that would make a difference here. */
static unsigned site_rules_that_matter(const struct ruleset_repair *repair)
{
	return (owns_rules(repair) ? SITE_TRACKS : 0) |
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

static bool tcp_only_is_outdated(const struct ruleset_repair *repair, int64_t now_ns)
{
	return repair->plan.parts & RULES_UNTRACK && !repair->repair_due &&
	       (now_ns < repair->crowded_until_ns) != ((repair->plan.parts & RULES_TCP_ONLY) != 0);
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
	} else if (tcp_only_is_outdated(repair, now_ns)) {
		start(repair, config, INSPECT_NOTHING, LOAD_IF_NEEDED, now_ns);
	}
	return repair->job.running ? NEVER_NS : MIN(repair_ns, inspection_ns);
}

void ruleset_repair_request(struct ruleset_repair *repair)
{
	repair->repair_due = repair->sets;
}

static bool is_damaged(const struct ruleset_repair *repair)
{
	return repair->repair_due || repair->restoring ||
	       (repair->job.running && repair->task.load >= LOAD_REPAIR);
}

bool ruleset_repair_is_busy(const struct ruleset_repair *repair)
{
	return repair->job.running || repair->restoring ||
	       (is_damaged(repair) && !(owns_rules(repair) && *repair->trouble.text));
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

void ruleset_repair_follow_host(struct ruleset_repair *repair, unsigned changes)
{
	struct ruleset_lists lists = lists_of(repair);
	struct error error;

	if (!repair->sets || !(changes & (HOST_SPARED | HOST_SITE)))
		return;
	synguard_follow_site(repair->with.synguard);
	/* An external table that lacks a part has been reported already. */
	if (ruleset_lists_write_addresses(&lists, &error) && !*repair->trouble.text) {
		log_message(repair->with.log, EVENT_ERROR, "%s", error.text);
		repair->repair_due = true;
	}
}

void ruleset_repair_note_crowded(struct ruleset_repair *repair, int64_t now_ns)
{
	repair->crowded_until_ns = now_ns + TCP_ONLY_NS;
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
	if (!repair->sets || !owns_rules(repair) || !repair->task.status)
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
	int status = use_rules(repair, &error);

	if (!owns_rules(repair))
		note_trouble(repair, status, &error);
	else if (status)
		repair->repair_due = true;
}
