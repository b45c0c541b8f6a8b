/* Installs the table, keeps it as it should be whatever others do, and removes it. */
#pragma once

#include "firewall/install.h"
#include "host/host_state.h"
#include "pipeline/blocker.h"
#include "pipeline/workers.h"
#include "repair/conntrack_guard.h"
#include "synguard/synguard.h"

struct ruleset_repair_setup {
	const struct config *config;
	const struct host_state *host;
	struct workers *workers;
	struct blocker *blocker;
	struct synguard *synguard;
	struct log *log;
	int wake_fd;
};

struct ruleset_repair {
	struct ruleset_repair_setup with;
	struct sets *sets; /* NULL without nftables */
	struct ruleset_plan plan;
	uint64_t loads;       /* rises whenever the rules or the settings may be new */
	struct error trouble; /* empty while the table is as it should be */

	struct job job;
	struct installation task;

	struct mnl_socket *notifications;
	unsigned unfinished_changes;
	struct tracking tracking;
	bool installed;
	bool repair_due;
	struct site_firewall site_firewall;
	struct conntrack_guard conntrack;

	/* A repair goes on until the blocks are restored. */
	bool restoring, must_replace;
	int status;
	struct error error;
	int64_t next_repair_ns;
	unsigned undone; /* repairs in a row that were needed again at once */

	struct counters counters, last_read;
};

static inline bool ruleset_repair_owns_rules(const struct ruleset_repair *repair)
{
	return repair->with.config->capture.ruleset == RULESET_OWN;
}

/* @repair must be zeroed. Without nftables it fails; the other calls then do nothing. */
int ruleset_repair_open(struct ruleset_repair *repair, const struct ruleset_repair_setup *setup,
                        struct error *error);

/* Loads the table for the workers' back end, or checks the administrator's, and fills its sets. It
 * waits. */
int ruleset_repair_install(struct ruleset_repair *repair, struct error *error);

/* Removes what was installed. */
void ruleset_repair_close(struct ruleset_repair *repair);

/* -1 while notifications are to wait. */
int ruleset_repair_fd(const struct ruleset_repair *repair);

/* Acts on what others have done to the ruleset. Returns when to call it again. */
int64_t ruleset_repair_advance(struct ruleset_repair *repair, int64_t now_ns);

/* The rules in force may not be those of the settings. */
void ruleset_repair_request(struct ruleset_repair *repair);

/* Whether a change from outside is being attended to. */
bool ruleset_repair_is_busy(const struct ruleset_repair *repair);

/* What is wrong with the table, or NULL. */
const char *ruleset_repair_trouble(const struct ruleset_repair *repair, int64_t now_ns);

/* @changes is a set of enum host_change. */
void ruleset_repair_follow_host(struct ruleset_repair *repair, unsigned changes);

/* Adds the table's counters, and its own, to @totals. */
void ruleset_repair_count(struct ruleset_repair *repair, struct counters *totals);

/*
 * For a reload, while the job is not running: loads the rules for @wanted. When the job has ended,
 * the first call below gives the result, and on success the caller takes on the settings and makes
 * the second. No block is out of force meanwhile.
 */
void ruleset_repair_begin_update(struct ruleset_repair *repair, const struct config *wanted);
int ruleset_repair_update_status(const struct ruleset_repair *repair, struct error *error);
void ruleset_repair_end_update(struct ruleset_repair *repair);
