#include "daemon/overview.h"

#include "firewall/foreign_blocks.h"
#include "host/interfaces.h"
#include "sys/clock.h"

static struct moment now(void)
{
	return (struct moment){ clock_steady_ns(), clock_wall_ns() };
}

static void add_trouble(struct status *status, const char *trouble)
{
	if (trouble && *trouble && status->trouble_count < STATUS_MAX_TROUBLES)
		status->troubles[status->trouble_count++] = trouble;
}

static void list_troubles(const struct overview *overview, struct status *status, int64_t now_ns)
{
	add_trouble(status, ruleset_repair_trouble(overview->ruleset, now_ns));
	add_trouble(status, store_trouble(overview->store, now_ns));
	add_trouble(status, known_clients_trouble(overview->blocker->scans.known));
	add_trouble(status, journal_trouble(&overview->blocker->scans.exposures->journal, now_ns));
	add_trouble(status, overview->monitor->synguard->trouble.text);
	add_trouble(status, overview->blocker->scans.cloak->trouble.text);
	if (interfaces_are_all_absent(&overview->config->capture.interfaces))
		add_trouble(
			status,
			"none of the interfaces in [capture] interfaces exists, so nothing is watched");
	for (enum origin origin = 0; origin < ORIGIN_COUNT; origin++)
		if (status->blocks_of[origin] >= block_cap(origin))
			add_trouble(status, origin_rows[origin].if_full);
	add_trouble(status, overview->blocker->feeds.trouble.text);
	if (overview->blocker->readers.pause_began_ns)
		add_trouble(
			status,
			"new blocks wait for a program that is reading from netfilter, 10 s at most");
	if (reload_is_stuck(overview->reload, now_ns))
		add_trouble(status, "a reload is still waiting for the configuration file");
	add_trouble(status, overview->reload->failure.text);
	add_trouble(status, overview->reload->awaits_restart.text);
	add_trouble(status, server_keep_reachable(overview->server));
	for (size_t i = 0; i < overview->monitor->relay.trouble_count; i++)
		add_trouble(status, overview->monitor->relay.troubles[i].text);
	add_trouble(status, overview->lists->failure.text);
	for (size_t i = 0; overview->lists->state && i < overview->lists->state->count; i++) {
		add_trouble(status, overview->lists->state->each[i].trouble.text);
		add_trouble(status, overview->lists->state->each[i].unsaved.text);
	}
}

void overview_write_status(const struct overview *overview,
                           void (*write)(FILE *, const struct status *), FILE *out)
{
	struct monitor *monitor = overview->monitor;
	struct counters counters = monitor_count(monitor);
	int64_t now_ns = clock_steady_ns();
	struct status status = {
		.backend = config_backend_name(overview->workers->backend->id),
		.mode = config_block_mode_name(overview->config->block.mode),
		.cloak = config_cloak_mode_name(cloak_mode(overview->blocker->scans.cloak)),
		.synguard = config_synguard_mode_name(synguard_mode(monitor->synguard)),
		.workers = overview->workers->count,
		.uptime_ns = now_ns - overview->started_ns,
		.blocks = blocks_count(&overview->blocker->blocks),
		.synfloods = synwatch_floods(&monitor->synwatch),
		.fleet = *overview->config->fleet.credentials ? &monitor->relay.fleet : NULL,
		.counters = &counters,
		.health = &monitor->health,
		.top = &overview->blocker->scans.top,
		.config = overview->config,
		.zone_counts = overview->blocker->scans.zone_counts,
	};
	struct history_state history = history_writer_state(monitor->history, now_ns);

	for (enum origin origin = 0; origin < ORIGIN_COUNT; origin++)
		status.blocks_of[origin] = blocks_count_of(&overview->blocker->blocks, origin);
	status.history_since_ns = history.complete_since_ns;
	status.history_remark = history.remark.text;
	add_trouble(&status, history.trouble.text);
	status.shedding = shedding_state(monitor->shedding, &status.shedding_reason);
	status.shed_by = shedding_place(monitor->shedding);
	shedding_request_survey(monitor->shedding);
	list_troubles(overview, &status, now_ns);
	write(out, &status);
}

int overview_copy_blocks(const struct overview *overview, struct listing *listing)
{
	const struct blocks *blocks = &overview->blocker->blocks;

	listing->with_foreign_blocks = overview->blocker->has_foreign_blocks;
	int status =
		listing->with_foreign_blocks ? blocks_list_elements(blocks, &listing->known) : 0;

	if (!status)
		status = blocks_copy(&blocks->table, &listing->blocks);
	if (!status)
		status = blocks_copy(&blocks->listed, &listing->blocks);
	if (status) {
		array_free(&listing->known);
		block_list_free(&listing->blocks);
	}
	return status;
}

void overview_write_list(void *context)
{
	struct listing *listing = context;

	if (listing->with_foreign_blocks)
		foreign_blocks_read(&listing->known, &listing->blocks);
	array_free(&listing->known);
	struct moment moment = now();

	ARRAY_FOR_EACH(block, &listing->blocks)
		if (block->until_ns > moment.steady_ns)
			listing->write(listing->out, block, moment);
	block_list_free(&listing->blocks);
}
