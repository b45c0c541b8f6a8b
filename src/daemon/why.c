#include "daemon/why.h"

#include <netinet/in.h>

#include "events/format.h"
#include "sys/clock.h"

#define MAX_EXPLAINED 32

struct answer {
	struct prefix asked;
	struct moment now;
	const char *spared;
	struct feed_answer feeds;
	struct cloak_finding cloak;
	bool repairing; /* the kernel may have lost anything */
	bool restoring; /* the kernel has lost its block, and has yet to get it back */
	const struct list *allowing;
	size_t entry_count, block_count, evidence_count, suspect_count;
	const struct block
		*entries[MAX_EXPLAINED]; /* in force, or with offences that still count */
	struct evidence_summary evidence[MAX_EXPLAINED];
	struct suspect suspects[MAX_EXPLAINED];
	const struct known_table *known;
};

static void add_entry(struct answer *answer, const struct block *block)
{
	if (!block || answer->entry_count == MAX_EXPLAINED ||
	    !(block->until_ns || (block_offences(block, answer->now.steady_ns) &&
	                          prefix_covers(block->source, answer->asked))))
		return;
	answer->entries[answer->entry_count++] = block;
	answer->block_count += block->until_ns != 0;
}

static void gather(const struct overview *overview, struct answer *answer)
{
	const struct block_table *table = &overview->blocker->blocks.table;
	struct prefix asked = answer->asked;

	known_clients_refresh(overview->blocker->scans.known);
	answer->known = &overview->blocker->scans.known->table;
	answer->spared = spared_reason(overview->blocker->policy.spared, asked);
	if (!answer->spared)
		answer->cloak =
			cloak_explain(overview->blocker->scans.cloak, asked, answer->now.steady_ns);
	answer->feeds = lists_explain(overview->lists, asked);
	answer->repairing = ruleset_repair_is_busy(overview->ruleset);
	answer->restoring = sync_has_yet_to_add(&overview->blocker->sync, asked);
	while ((answer->allowing = lists_next_with(overview->lists, asked, answer->allowing)) &&
	       answer->allowing->action != FEED_ALLOW)
		;
	answer->evidence_count =
		workers_explain(overview->workers, asked, answer->evidence, MAX_EXPLAINED);
	answer->suspect_count =
		workers_list_suspects(overview->workers, asked, answer->suspects, MAX_EXPLAINED);
	for (unsigned length = addr_is_v4(asked.addr) ? ADDR_V4_OFFSET_BITS : 0;
	     length < asked.length; length++)
		add_entry(answer, blocks_find(table, prefix_of(asked.addr, length)));
	BLOCKS_FOR_EACH_WITHIN(block, table, asked) {
		if (answer->entry_count == MAX_EXPLAINED)
			break;
		add_entry(answer, block);
	}
}

static void write_entry(FILE *out, const struct block *block, struct moment now)
{
	uint32_t offences = block_offences(block, now.steady_ns);

	if (!block->until_ns) {
		fprintf(out, "%s has %u earlier offence%s\n", prefix_text(block->source).text,
		        offences, offences == 1 ? "" : "s");
		return;
	}
	status_write_block_text(out, block, now);
	fprintf(out, "  to lift it: " PACKAGE " unblock %s\n", prefix_text(block->source).text);
}

static void write_known(const struct answer *answer, FILE *out)
{
	size_t count = 0;

	KNOWN_FOR_EACH(client, answer->known, answer->asked)
		if (++count <= MAX_EXPLAINED)
			fprintf(out,
			        "%s is a known client of port %u/%s: seen on %u day%s, last on %.10s\n",
			        prefix_text(client->source).text, client->port,
			        client->protocol == IPPROTO_UDP ? "udp" : "tcp", client->days,
			        client->days == 1 ? "" : "s",
			        time_text(client->last_s * SECOND_NS).text);
	if (count > MAX_EXPLAINED)
		fprintf(out, "and there are %zu more known clients\n", count - MAX_EXPLAINED);
}

static json_t *known_ports(const struct answer *answer)
{
	json_t *list = json_array();
	struct ports ports = { 0 };

	KNOWN_FOR_EACH(client, answer->known, answer->asked)
		ports_add(&ports, client->port);
	for (unsigned port = 0; port < PORT_COUNT; port++)
		if (ports_has(&ports, port))
			json_array_append_new(list, json_integer(port));
	return list;
}

static void write_cloak(FILE *out, const struct answer *answer)
{
	const struct doubt *doubt = answer->cloak.doubt;

	fprintf(out, "%s is ", prefix_text(answer->asked).text);
	if (doubt)
		fprintf(out, "cloaked until %s, for the %s %s\n",
		        time_text(answer->now.wall_ns + doubt->until_ns - answer->now.steady_ns)
		                .text,
		        answer->cloak.reason, prefix_text(doubt->source).text);
	else
		fputs(answer->cloak.reason ? "cloaked, as everybody is\n" : "not cloaked\n", out);
	if (answer->cloak.reason)
		fputs("  it waits a second, once, except on public ports and those that it has used\n",
		      out);
}

static void write_text(const struct answer *answer, bool has_foreign_blocks, FILE *out)
{
	struct addr_text asked = prefix_text(answer->asked);

	if (answer->spared)
		fprintf(out, "%s is spared (%s), and is never blocked\n", asked.text,
		        answer->spared);
	if (answer->spared && answer->allowing)
		fprintf(out, "  by the %s %s\n", answer->allowing->feed ? "feed" : "host name",
		        answer->allowing->feed ? answer->allowing->feed
		                               : answer->allowing->name + strlen(LIST_HOST));
	for (size_t i = 0; i < answer->entry_count; i++)
		write_entry(out, answer->entries[i], answer->now);
	feed_answer_write(out, &answer->feeds, answer->asked);
	if (answer->restoring)
		fputs("  but not in force for the moment: the table is being repaired\n", out);
	else if (answer->repairing && (answer->block_count || answer->feeds.blocked))
		fputs("  unless the kernel has lost it: the table is being checked\n", out);
	if (!answer->block_count && !answer->spared && !answer->feeds.blocked)
		fprintf(out, "%s is not blocked%s\n", asked.text,
		        has_foreign_blocks ? ", unless nft has added it; see 'scanward list'" : "");
	if (!answer->spared)
		write_cloak(out, answer);
	write_known(answer, out);
	for (size_t i = 0; i < answer->suspect_count; i++)
		status_write_suspect(out, &answer->suspects[i], answer->now);
	for (size_t i = 0; i < answer->evidence_count; i++)
		status_write_evidence(out, &answer->evidence[i], answer->now);
	if (!answer->evidence_count && !answer->suspect_count)
		fputs("No evidence is held against it now.\n", out);
}

static void write_json(const struct answer *answer, FILE *out)
{
	json_t *blocks = json_array(), *evidence = json_array();

	for (size_t i = 0; i < answer->entry_count; i++)
		if (answer->entries[i]->until_ns)
			json_array_append_new(blocks,
			                      status_block_object(answer->entries[i], answer->now));
	for (const struct evidence_summary *summary = answer->evidence;
	     summary < answer->evidence + answer->evidence_count; summary++)
		json_array_append_new(evidence,
		                      json_pack("{ss ss sb sI so}",                            //
		                                "source", prefix_text(summary->source).text,   //
		                                "kind", probe_kind_name(summary->so_far.kind), //
		                                "scanning", summary->scanning,                 //
		                                "probes", (json_int_t)summary->so_far.probes,  //
		                                "targets", event_targets(&summary->so_far)));
	json_t *all = json_pack(
		"{sb sb so ss? ss? ss? ss? ss? so so}", //
		"blocked",
		!answer->spared && !answer->restoring &&
			(answer->block_count || answer->feeds.blocked), //
		"repairing", answer->repairing,                         //
		"blocks", blocks,                                       //
		"feed", answer->feeds.feed,                             //
		"label", answer->feeds.label,                           //
		"cloaked", answer->cloak.reason,                        //
		"spared", answer->spared,                               //
		"suspect",
		answer->suspect_count ? suspect_reason_name(answer->suspects->reason) : NULL, //
		"evidence", evidence,                                                         //
		"known_ports", known_ports(answer));

	json_dumpf(all, out, JSON_COMPACT);
	json_decref(all);
}

void why_write(const struct overview *overview, struct prefix asked, bool json, FILE *out)
{
	struct answer answer = { asked, { clock_steady_ns(), clock_wall_ns() } };

	gather(overview, &answer);
	if (json)
		write_json(&answer, out);
	else
		write_text(&answer, overview->blocker->has_foreign_blocks, out);
}
