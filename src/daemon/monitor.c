#include "daemon/monitor.h"

#include "base/sampling.h"
#include "firewall/set_dump.h"
#include "sys/clock.h"
#include "sys/service.h"

/* The size of the set "syns". */
#define MAX_COUNTED_PORTS 4096

struct counters monitor_count(struct monitor *monitor)
{
	struct counters totals = { 0 };

	ruleset_repair_count(monitor->ruleset, &totals);
	workers_count(monitor->workers, &totals);
	shedding_count(monitor->shedding, &totals);
	/* The kernel counts each early cookie once, to spare a flood the second. */
	totals.of[COUNTER_cookies_sent] += totals.of[COUNTER_cookies_early];
	totals.of[COUNTER_open_syns] += totals.of[COUNTER_cookies_from_xdp];
	/* Likewise what is shed. A probe that is shed was over the aggregate budget. */
	totals.of[COUNTER_rate_limited] += totals.of[COUNTER_shed];
	totals.of[COUNTER_shed] += totals.of[COUNTER_shed_strays];
	totals.of[COUNTER_queue_dropped] += queue_dropped(monitor->workers->verdicts);
	totals.of[COUNTER_blocks_refused] = monitor->blocker->scans.refused;
	totals.of[COUNTER_clients_evicted] = monitor->blocker->scans.known->table.evicted;
	totals.of[COUNTER_conntrack_full] = monitor->crowded_seconds;
	history_writer_count(monitor->history, &totals);
	totals.of[COUNTER_log_suppressed] = log_tick(monitor->log);
	return totals;
}

static void watch_syns(struct monitor *monitor, int64_t now_ns)
{
	const struct workers *workers = monitor->workers;
	struct port_count counts[MAX_COUNTED_PORTS];
	struct elements ports = { 0 };

	if (monitor->ruleset->sets && monitor->config->synguard.mode != SYNGUARD_OFF)
		set_dump(sets_socket(monitor->ruleset->sets), SET_syns, &ports);
	size_t count = MIN(ports.count, MAX_COUNTED_PORTS);

	for (size_t i = 0; i < count; i++)
		counts[i] = (struct port_count){ ports.items[i].port, ports.items[i].packets };
	array_free(&ports);
	if (workers->backend->count_cookies)
		workers->backend->count_cookies(workers->capture, &monitor->synwatch);
	synwatch_check(&monitor->synwatch, counts, count, monitor->config->synguard.rate, now_ns,
	               log_event, monitor->log);
}

/* More than a second's admissions since the last second's check. */
static void look_for_flood(struct monitor *monitor, const struct counters *totals, int64_t now_ns)
{
	static const enum counter parts[] = { COUNTER_probes, COUNTER_rate_limited, COUNTER_strays,
		                              COUNTER_shed_strays, COUNTER_blocked_packets };
	uint64_t packets = 0;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		packets += totals->of[parts[i]] - monitor->health.last.of[parts[i]];
	if (packets > sampling_admission_rate(monitor->config->capture.total_rate))
		shedding_note_flood(monitor->shedding, now_ns);
}

void monitor_stop(struct monitor *monitor)
{
	struct counters totals = monitor_count(monitor);

	cloak_count_tell(&monitor->cloak_count, &totals, clock_steady_ns(), log_event,
	                 monitor->log);
}

int64_t monitor_advance(struct monitor *monitor, int64_t now_ns)
{
	struct ruleset_repair *ruleset = monitor->ruleset;

	if (workers_were_busy(monitor->workers) &&
	    shedding_expects_flood(monitor->shedding, now_ns)) {
		struct counters early = monitor_count(monitor);

		look_for_flood(monitor, &early, now_ns);
	}
	if (now_ns < monitor->due_ns)
		return monitor->due_ns;
	bool crowded = tracking_is_nearly_full();

	monitor->crowded_seconds += crowded || ruleset->plan.parts & RULES_TCP_ONLY;
	if (crowded)
		conntrack_guard_note_crowded(&ruleset->conntrack, now_ns);
	struct counters totals = monitor_count(monitor);

	look_for_flood(monitor, &totals, now_ns);
	health_check(&monitor->health, &totals, now_ns, log_event, monitor->log);
	cloak_count_check(&monitor->cloak_count, &totals, now_ns, log_event, monitor->log);
	relay_watch_advance(&monitor->relay, monitor->config, now_ns);
	history_writer_configure(monitor->history, monitor->config);
	watch_syns(monitor, now_ns);
	synguard_check(monitor->synguard, &totals, &monitor->synwatch,
	               !site_firewall_may(&ruleset->site_firewall, SITE_FILTERS_EARLY), now_ns);
	service_notify("WATCHDOG=1");
	return monitor->due_ns = now_ns + SECOND_NS;
}
