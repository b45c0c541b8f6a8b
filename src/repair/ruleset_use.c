#include "repair/ruleset_use.h"

#include "repair/ruleset_lists.h"
#include "sys/clock.h"

static struct ruleset_lists lists_of(const struct ruleset_repair *repair)
{
	return (struct ruleset_lists){ repair->sets, repair->plan.parts, repair->with.config,
		                       repair->with.host };
}

int ruleset_use_divert_probes(struct ruleset_repair *repair, struct error *error)
{
	const struct workers *workers = repair->with.workers;

	if (!workers->backend->divert_probes)
		return 0;
	return workers->backend->divert_probes(workers->capture, repair->sets,
	                                       !(repair->site_firewall.found & SITE_TRANSLATES),
	                                       error);
}

int ruleset_use_begin(struct ruleset_repair *repair, struct error *error)
{
	const struct installation *task = &repair->task;
	unsigned old_parts = repair->plan.parts;

	repair->loads++;
	repair->plan = task->plan;
	repair->plan.config = repair->with.config;
	conntrack_guard_tell_change(old_parts, task->plan.parts, repair->with.log);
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
		status = ruleset_use_divert_probes(repair, error);
	cloak_configure(repair->with.blocker->scans.cloak, sets_socket(repair->sets),
	                repair->plan.parts & RULES_CLOAK && !task->status, clock_steady_ns());
	if (task->status)
		*error = task->error;
	return task->status ? task->status : status;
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

void ruleset_use_end(struct ruleset_repair *repair)
{
	struct error error;

	for (enum set set = 0; set < SET_spared4 && !ruleset_repair_owns_rules(repair); set++)
		sets_flush(repair->sets, set, &error);
	if (ruleset_repair_owns_rules(repair) && install_remove_table(&error))
		log_message(repair->with.log, EVENT_ERROR, "%s", error.text);
	cloak_configure(repair->with.blocker->scans.cloak, sets_socket(repair->sets), false, 0);
	synguard_close(repair->with.synguard);
}
