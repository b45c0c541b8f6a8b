#include "pipeline/scans.h"

#include "host/routes.h"
#include "policy/fleet_blocks.h"
#include "sys/clock.h"

/* @scan, which may be NULL, is what has caused it. */
static struct event event_for_block(const struct scans *scans, const struct block *block,
                                    const struct verdict *scan, bool enforces, int64_t now_ns)
{
	struct event event = event_of_block(block, (block->until_ns - now_ns) / SECOND_NS);
	struct ports known_ports = { 0 };

	event.type = enforces ? EVENT_BLOCK : EVENT_WOULD_BLOCK;
	KNOWN_FOR_EACH(client, &scans->known->table, block->source)
		if (!scan || !known_was_found_by(client, scan))
			ports_add(&known_ports, client->port);
	event_list_open_ports(&event.block, &known_ports,
	                      &scans->policy->config->block.public_ports);
	return event;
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

static void report_block(struct scans *scans, const struct block *block, const struct event *cause,
                         bool enforces, int64_t now_ns)
{
	struct event event = event_for_block(scans, block, &cause->scan, enforces, now_ns);

	event.sighting = cause->sighting;
	event.sighting.shared = false;
	log_event(scans->log, &event);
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
		if (end->requested)
			known_clients_prepare(scans->known, verdict->source,
			                      enforces ? verdict : NULL);
		end++;
	}
	known_clients_send_prepared(scans->known);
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
			report_block(scans, &change->block, &event, enforces, now_ns);
	}
	scans->refused += enforces && origin == ORIGIN_SCAN ? refused : 0;
	array_free(&request.changes);
}

void scans_report_for_fleet(struct scans *scans, const struct block_change *change, bool observed,
                            int64_t now_ns)
{
	struct event event = event_for_block(scans, &change->block, NULL, !observed, now_ns);

	snprintf(event.block.members, sizeof(event.block.members), "%.*s",
	         (int)strcspn(change->reason, "\n"), change->reason);
	log_event(scans->log, &event);
}

void scans_prepare_for_fleet(struct scans *scans, const struct block_request *request)
{
	ARRAY_FOR_EACH(change, &request->changes)
		known_clients_prepare(scans->known, change->block.source, NULL);
	known_clients_send_prepared(scans->known);
}

void scans_observe_for_fleet(struct scans *scans, struct block_request *request, int64_t now_ns)
{
	scans_prepare_for_fleet(scans, request);
	apply_observed(scans, request, now_ns);
	ARRAY_FOR_EACH(change, &request->changes)
		if (change->changed)
			scans_report_for_fleet(scans, change, true, now_ns);
}

static void take_answer(struct scans *scans, const struct verdict *verdict)
{
	/* An administrator who is framed has found nothing. */
	if (known_clients_had_before(scans->known, verdict))
		return;
	known_clients_take_back(scans->known, verdict);
	struct sighting sighting = event_for(scans, verdict).sighting;

	sighting.shared = false;
	exposures_take(scans->exposures, verdict, &sighting);
}

size_t scans_take(struct scans *scans, size_t most, int64_t now_ns)
{
	size_t count = queue_take(scans->queue, scans->batch, MIN(most, ARRAY_SIZE(scans->batch)));

	if (!count)
		return 0;
	scans->taken += count;
	for (int enforces = 1; enforces >= 0; enforces--) {
		take_verdicts(scans, count, ORIGIN_SCAN, enforces, now_ns);
		take_verdicts(scans, count, ORIGIN_SUSPECT, enforces, now_ns);
	}
	for (const struct verdict *verdict = scans->batch; verdict < scans->batch + count;
	     verdict++)
		if (verdict->type == VERDICT_ANSWERED)
			take_answer(scans, verdict);
		else
			cloak_note(scans->cloak, verdict, now_ns);
	/* NFQUEUE holds a scanner's packets until its block is in force. */
	queue_settle(scans->queue, scans->taken);
	return count;
}

int64_t scans_advance(struct scans *scans, int64_t now_ns)
{
	if (now_ns >= suspect_count_due_ns(&scans->suspects))
		suspect_count_tell(&scans->suspects, now_ns, log_event, scans->log);
	return suspect_count_due_ns(&scans->suspects);
}

void scans_finish(struct scans *scans)
{
	while (scans_take(scans, SIZE_MAX, clock_steady_ns()))
		;
}
