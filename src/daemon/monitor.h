/* Reads the counters once a second, and reports losses and floods. */
#pragma once

#include "cloak/cloak_count.h"
#include "daemon/relay_watch.h"
#include "events/health.h"
#include "history/writer.h"
#include "shed/shedding.h"

/* Start with the first eight fields alone. */
struct monitor {
	const struct config *config;
	struct workers *workers;
	const struct blocker *blocker;
	struct ruleset_repair *ruleset;
	struct synguard *synguard;
	struct shedding *shedding;
	struct history_writer *history;
	struct log *log;

	struct health health;
	struct relay_watch relay;
	struct synwatch synwatch;
	struct cloak_count cloak_count;
	uint64_t crowded_seconds;
	int64_t due_ns;
};

/* All counters, as of now. */
struct counters monitor_count(struct monitor *monitor);

/* Reports what would else be lost. */
void monitor_stop(struct monitor *monitor);

/* Returns when to call it again. */
int64_t monitor_advance(struct monitor *monitor, int64_t now_ns);
