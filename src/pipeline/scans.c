#include "pipeline/scans.h"

#include "host/routes.h"
#include "policy/fleet_blocks.h"
#include "sys/clock.h"

/* However slow a scan, a connection this old is not part of it: its first probe may be forged. */
#define SETTLED_SESSION_NS MINUTE_NS

static void report_block(struct scans *scans, const struct block *block,
                         const struct new_block *new)
{
	struct event event =
		event_of_block(block, new->seconds, &scans->policy->config->block.public_ports);

	event.type = new->observed ? EVENT_WOULD_BLOCK : EVENT_BLOCK;
	event.sighting = new->sighting;
	event.sighting.shared = false;
	memcpy(event.block.members, new->members, sizeof(new->members));
	log_event(scans->log, &event);
}

static enum origin origin_of(const struct verdict *verdict)
{
	return verdict->reason == SUSPECT_NONE ? ORIGIN_SCAN : ORIGIN_SUSPECT;
}

static struct event event_for(const struct scans *scans, const struct verdict *verdict)
{
	struct event event = event_of_verdict(verdict, scans->policy->config);
	const char *label = labels_find(scans->policy->labels, verdict->source);

	if (label)
		memcpy(event.sighting.label, label, sizeof(event.sighting.label));
	event.sighting.shared = fleet_shares(scans->policy, verdict);
	if (!if_indextoname(verdict->interface, event.sighting.interface))
		*event.sighting.interface = '\0';
	/* For any other source, it is a router's. */
	if (verdict->source.length == ADDR_BITS &&
	    routes_is_on_link(verdict->source.addr, verdict->interface))
		memcpy(event.sighting.mac, verdict->mac, sizeof(verdict->mac));
	return event;
}

static void count_verdict(struct scans *scans, const struct verdict *verdict)
{
	top_note(&scans->top, verdict);
	if (verdict->type == VERDICT_SUSPECT)
		suspect_count_add(&scans->suspects, verdict->reason, clock_steady_ns());
	scans->zone_counts[verdict->zone].scans[verdict->kind] += verdict->type == VERDICT_SCAN;
	scans->zone_counts[verdict->zone].suspects[verdict->reason] +=
		verdict->type == VERDICT_SUSPECT;
}

/* A reminder is news only if it has brought a block. */
static void report_verdict(struct scans *scans, const struct event *event, bool blocked)
{
	const struct verdict *verdict = &event->scan;
	const char *spared = spared_reason(scans->policy->spared, verdict->source);

	if ((verdict->type == VERDICT_GOES_ON && !blocked) ||
	    verdict->type == VERDICT_SUSPECT_AGAIN)
		return;
	log_event(scans->log, event);
	if (spared && verdict->type == VERDICT_SCAN)
		log_event(scans->log, &(struct event){ EVENT_SPARED, event->sighting,
		                                       .release = { verdict->source, spared } });
}

static void apply(struct scans *scans, struct block_request *request, int64_t now_ns)
{
	request_apply_each(request, scans->blocks, now_ns);
	if (request->status)
		log_message(scans->log, EVENT_ERROR, "%s", request->error.text);
	ARRAY_FOR_EACH(change, &request->changes)
		if (change->changed)
			store_note(scans->store, change->block.source);
}

/* NFQUEUE holds a scanner's packets until its block is in force, with the ports that it keeps. */
static void settle(struct scans *scans)
{
	uint64_t ticket = scans->kept.waiting.count ? scans->before_waiting : scans->taken;

	queue_settle(scans->queue, scans->kept.job.running ? scans->before_found : ticket);
}

static void await_ports(struct scans *scans, const struct block_change *change,
                        const struct event *event, int64_t now_ns)
{
	const struct verdict *verdict = &event->scan;
	struct new_block new = { change->block, (change->block.until_ns - now_ns) / SECOND_NS,
		                 MAX(verdict->began_ns + VERDICT_SLACK_NS,
		                     now_ns - SETTLED_SESSION_NS),
		                 !policy_enforces(scans->policy, verdict), event->sighting };

	scans_report_early(scans, &change->before);
	if (kept_ports_add(&scans->kept, &new))
		report_block(scans, &new.block, &new);
}

/* Nothing else ends the blocks that are only observed, and only the next verdict could tell. */
static void apply_observed(struct scans *scans, struct block_request *request, int64_t now_ns)
{
	struct policy policy = { .table = &scans->observed.table };
	struct block_request expiry = { 0 };

	policy_expire(&policy, now_ns, &expiry);
	request_apply_each(&expiry, &scans->observed, now_ns);
	array_free(&expiry.changes);
	blocks_prune(&scans->observed.table, now_ns, REQUEST_SLICE);
	request_apply_each(request, &scans->observed, now_ns);
}

/* Blocks and reports those among the @count verdicts of the batch that have this origin and mode.
 */
static void take_verdicts(struct scans *scans, size_t count, enum origin origin, bool enforces,
                          int64_t now_ns)
{
	struct policy policy = *scans->policy;
	struct block_request request = { origin };
	struct choice {
		const struct verdict *verdict;
		bool requested;
	} chosen[ARRAY_SIZE(scans->batch)], *end = chosen;
	size_t refused = 0, next = 0;

	policy.table = enforces ? policy.table : &scans->observed.table;
	for (const struct verdict *verdict = scans->batch; verdict < scans->batch + count;
	     verdict++) {
		if (verdict->type == VERDICT_ANSWERED || origin_of(verdict) != origin ||
		    policy_enforces(&policy, verdict) != enforces)
			continue;
		uint32_t seconds = scans->blocks->commit
		                           ? policy_verdict_seconds(&policy, verdict, now_ns)
		                           : 0;
		struct block_change change = { CHANGE_BLOCK,
			                       { verdict->source, now_ns + seconds * SECOND_NS } };

		*end = (struct choice){ verdict, seconds && !request_add(&request, change) };
		refused += seconds && !end->requested;
		end++;
	}
	(enforces ? apply : apply_observed)(scans, &request, now_ns);
	for (const struct choice *choice = chosen; choice < end; choice++) {
		const struct block_change *change =
			choice->requested ? &request.changes.items[next++] : NULL;
		enum verdict_type type = choice->verdict->type;
		bool changed = change && change->changed;

		refused += change && change->status;
		count_verdict(scans, choice->verdict);
		if (!changed && (type == VERDICT_GOES_ON || type == VERDICT_SUSPECT_AGAIN))
			continue;
		struct event event = event_for(scans, choice->verdict);

		report_verdict(scans, &event, enforces && changed);
		if (changed)
			await_ports(scans, change, &event, now_ns);
	}
	scans->refused += enforces && origin == ORIGIN_SCAN ? refused : 0;
	array_free(&request.changes);
}

void scans_report_for_fleet(struct scans *scans, const struct block_change *change, bool observed,
                            int64_t now_ns)
{
	struct new_block new = { change->block, (change->block.until_ns - now_ns) / SECOND_NS,
		                 now_ns, observed };

	snprintf(new.members, sizeof(new.members), "%.*s", (int)strcspn(change->reason, "\n"),
	         change->reason);
	if (kept_ports_add(&scans->kept, &new))
		report_block(scans, &new.block, &new);
}

void scans_observe_for_fleet(struct scans *scans, struct block_request *request, int64_t now_ns)
{
	apply_observed(scans, request, now_ns);
	ARRAY_FOR_EACH(change, &request->changes)
		if (change->changed)
			scans_report_for_fleet(scans, change, true, now_ns);
}

static void take_answer(struct scans *scans, const struct verdict *verdict)
{
	struct sighting sighting = event_for(scans, verdict).sighting;

	sighting.shared = false;
	exposures_take(scans->exposures, verdict, &sighting);
}

size_t scans_take(struct scans *scans, size_t most, int64_t now_ns)
{
	size_t count = queue_take(scans->queue, scans->batch, MIN(most, ARRAY_SIZE(scans->batch)));

	if (!count)
		return 0;
	if (!scans->kept.waiting.count)
		scans->before_waiting = scans->taken;
	scans->taken += count;
	for (int enforces = 1; enforces >= 0; enforces--) {
		take_verdicts(scans, count, ORIGIN_SCAN, enforces, now_ns);
		take_verdicts(scans, count, ORIGIN_SUSPECT, enforces, now_ns);
	}
	for (const struct verdict *verdict = scans->batch; verdict < scans->batch + count;
	     verdict++)
		if (verdict->type == VERDICT_ANSWERED)
			take_answer(scans, verdict);
	settle(scans);
	return count;
}

/* A block that has been lifted or replaced since is reported all the same, if that is still due. */
static void take_ports(struct scans *scans, int64_t now_ns)
{
	struct block_request request = { ORIGIN_SCAN };

	if (scans->kept.status)
		log_message(scans->log, EVENT_ERROR, "%s", scans->kept.error.text);
	ARRAY_FOR_EACH(new, &scans->kept.found)
		if (!new->withdrawn &&new->block.kept_count && !new->observed)
			request_add(&request,
			            (struct block_change){ CHANGE_KEEP_PORTS, new->block });
	apply(scans, &request, now_ns);
	ARRAY_FOR_EACH(new, &scans->kept.found) {
		const struct block *block = blocks_find(&scans->blocks->table, new->block.source);

		if (!new->withdrawn)
			report_block(scans,
			             block && block->until_ns == new->block.until_ns ? block
			                                                             : &new->block,
			             new);
	}
	array_free(&request.changes);
	array_free(&scans->kept.found);
	settle(scans);
}

static void start_finding_ports(struct scans *scans)
{
	scans->before_found = scans->before_waiting;
	kept_ports_start(&scans->kept);
}

int64_t scans_advance(struct scans *scans, int64_t now_ns)
{
	struct job *job = &scans->kept.job;

	if (job_poll(job))
		take_ports(scans, now_ns);
	if (!job->running && scans->kept.waiting.count && now_ns >= job->rested_ns)
		start_finding_ports(scans);
	if (now_ns >= suspect_count_due_ns(&scans->suspects))
		suspect_count_tell(&scans->suspects, now_ns, log_event, scans->log);
	int64_t count_ns = suspect_count_due_ns(&scans->suspects);

	return job->running || !scans->kept.waiting.count ? count_ns
	                                                  : MIN(count_ns, job->rested_ns);
}

void scans_report_early(struct scans *scans, const struct block *block)
{
	const struct new_block *new = block->until_ns && block->origin != ORIGIN_COMMAND
	                                      ? kept_ports_withdraw(&scans->kept, block->source)
	                                      : NULL;

	if (new)
		report_block(scans, block, new);
}

void scans_finish(struct scans *scans)
{
	while (scans_take(scans, SIZE_MAX, clock_steady_ns()))
		;
	while (scans->kept.job.running || scans->kept.waiting.count) {
		if (job_wait(&scans->kept.job))
			take_ports(scans, clock_steady_ns());
		else
			start_finding_ports(scans);
	}
}
