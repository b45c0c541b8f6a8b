#include "pipeline/known_clients.h"

#include <netinet/in.h>

#include "firewall/set_dump.h"
#include "known/saved.h"
#include "sys/clock.h"

/* Nobody is woken for it: it goes with the monitor's seconds. */
#define READ_GAP_NS (900 * MILLISECOND_NS)

/* As nft/known.nft declares it. The kernel counts what is left of it in ticks. */
#define NOTE_TIMEOUT_NS (5 * SECOND_NS)
#define LONGEST_TICK_NS (10 * MILLISECOND_NS)

#define WALK_GAP_NS HOUR_NS

/* After a jump, nothing is deleted by the date until it has run evenly for a part of that jump. */
#define DATE_STEP_NS (2 * SECOND_NS)
#define DOUBT_SHARE 10
#define SHORTEST_DOUBT_NS HOUR_NS
#define LONGEST_DOUBT_NS (7 * DAY_NS)

static int64_t remember_ns(const struct known_clients *known)
{
	return known->config->block.remember_s * SECOND_NS;
}

static void note_change(void *context, const struct known_client *client)
{
	struct known_clients *known = context;
	FILE *out = journal_more(&known->journal);

	if (out)
		known_write(out, client);
	known_sets_queue(&known->kernel, client);
}

/* An IPv6 host keeps changing its address within its /64. Only neighbours are told apart. */
static struct prefix source_of(const struct known_clients *known, struct addr client)
{
	struct probe probe = { .source = client };

	site_locate(known->host->site, &probe);
	return prefix_of(client, addr_is_v4(client) || probe.on_link ? ADDR_BITS : 64);
}

static bool is_blocked_for_probes(const struct known_clients *known, struct prefix source)
{
	const struct block *block = blocks_find(known->blocks, source);

	return block && block->until_ns &&
	       (block->origin == ORIGIN_SCAN || block->origin == ORIGIN_SUSPECT ||
	        block_scan_until_ns(block) > clock_steady_ns());
}

/* A blocked scanner gains no port: it may have reached it just before the block. */
static bool may_become_known(const struct known_clients *known, struct addr client)
{
	return !is_blocked_for_probes(known, prefix_of(client, ADDR_BITS)) &&
	       (addr_is_v4(client) || !is_blocked_for_probes(known, prefix_of(client, 64)));
}

static void learn(struct known_clients *known, struct addr client, enum known_proof proof,
                  uint16_t port, int64_t used_ns)
{
	struct known_client use = { .source = source_of(known, client),
		                    .protocol = known_protocol(proof),
		                    .port = port,
		                    .last_s = (used_ns + known->wall_lead_ns) / SECOND_NS,
		                    .first_ns = used_ns,
		                    .proof = proof };

	if (use.last_s < known->table.horizon_s)
		return;
	if (!known_find(&known->table, &use)) {
		if (!may_become_known(known, client))
			return;
		known->newest_ns = used_ns;
		known->walk_ns = MIN(known->walk_ns, used_ns + KNOWN_SETTLING_NS);
	}
	known_use(&known->table, &use);
}

/* A note stays for some seconds, and so is read several times. None is dated too late. */
static void read_notes(struct known_clients *known, enum set set, enum known_proof proof)
{
	int64_t before_ns = clock_steady_ns();
	struct elements notes = { 0 };

	set_dump(sets_socket(known->kernel.sets), set, &notes);
	int64_t back_ns = NOTE_TIMEOUT_NS + LONGEST_TICK_NS + clock_steady_ns() - before_ns;

	ARRAY_FOR_EACH(note, &notes)
		learn(known, note->address, proof, note->port,
		      MIN(note->until_ns - back_ns, before_ns));
	array_free(&notes);
}

void known_clients_adopt(struct known_clients *known, struct prefix source, uint16_t port)
{
	struct known_client client = {
		.source = source.length == ADDR_BITS ? source_of(known, source.addr) : source,
		.protocol = IPPROTO_TCP,
		.port = port,
		.days = 1,
		.last_s = clock_wall_ns() / SECOND_NS,
		.proof = KNOWN_BY_HANDSHAKE,
	};

	known_merge(&known->table, &client);
}

static void expire(struct known_clients *known, int64_t now_ns)
{
	int64_t wall_ns = clock_wall_ns(), lead_ns = wall_ns - clock_steady_ns();
	int64_t span_ns = remember_ns(known), step_ns = lead_ns - known->wall_lead_ns;

	if (llabs(step_ns) > DATE_STEP_NS) {
		int64_t doubt_ns =
			MIN(MAX(step_ns / DOUBT_SHARE, SHORTEST_DOUBT_NS), LONGEST_DOUBT_NS);

		known->trusted_ns = MAX(known->trusted_ns, now_ns + doubt_ns);
		/* Open sessions may have been dated wrongly. */
		known->walk_ns = 0;
	}
	known->wall_lead_ns = lead_ns;
	known->trusted_ns = MIN(known->trusted_ns, now_ns + span_ns);
	known_expire(&known->table, span_ns ? (wall_ns - span_ns) / SECOND_NS : INT64_MAX,
	             now_ns >= known->trusted_ns);
}

void known_clients_refresh(struct known_clients *known)
{
	int64_t now_ns = clock_steady_ns();

	known->read_ns = now_ns + READ_GAP_NS;
	expire(known, now_ns);
	if (!known->kernel.sets || !remember_ns(known))
		return;
	read_notes(known, SET_used_tcp4, KNOWN_BY_HANDSHAKE);
	read_notes(known, SET_used_tcp6, KNOWN_BY_HANDSHAKE);
	read_notes(known, SET_closed_tcp4, KNOWN_BY_SERVER);
	read_notes(known, SET_closed_tcp6, KNOWN_BY_SERVER);
	read_notes(known, SET_used_udp4, KNOWN_BY_DATAGRAMS);
	read_notes(known, SET_used_udp6, KNOWN_BY_DATAGRAMS);
}

static bool anybody(void *context, struct addr client)
{
	(void)context, (void)client;
	return true;
}

static void collect(void *context, const struct session *session)
{
	struct known_clients *known = context;

	if (!ports_has(&known->public_ports, session->port) &&
	    known->open.count < 2 * KNOWN_MAX_TCP + KNOWN_MAX_UDP)
		array_add(&known->open, *session);
}

static void walk(void *context)
{
	struct known_clients *known = context;

	known->status = sessions_walk(
		&(struct session_visitor){ anybody, collect, known, .with_udp = true },
		&known->error);
}

static void start_walk(struct known_clients *known, int64_t now_ns)
{
	bool has_unsettled = known->newest_ns && now_ns < known->newest_ns + KNOWN_SETTLING_NS;

	known->walk_ns = now_ns + MIN(has_unsettled ? KNOWN_SETTLING_NS : WALK_GAP_NS,
	                              remember_ns(known) / 2);
	known->walked_ns = now_ns;
	known->public_ports = known->config->block.public_ports;
	job_start(&known->job, walk, known);
}

/* As in nft/known.nft: not this host's own, and not what a local source sends by the default route.
 */
static bool is_to_a_service(const struct site *site, const struct session *session)
{
	static const struct prefix loopback = { { 0, UINT64_C(0xffff7f) << 24 }, 104 };
	struct prefix client = prefix_of(session->client, ADDR_BITS);
	struct prefix server = prefix_of(session->server, ADDR_BITS);

	if (prefix_set_cover(&site->own, client) || prefix_covers(loopback, client))
		return false;
	return session->has_socket || !addr_equal(session->dialled, session->server) ||
	       !prefix_set_cover(&site->networks, client) ||
	       prefix_set_cover(&site->networks, server) || prefix_set_cover(&site->own, server);
}

static enum known_proof proof_of(const struct session *session)
{
	if (session->protocol == IPPROTO_UDP)
		return KNOWN_BY_DATAGRAMS;
	return session->has_socket ? KNOWN_BY_SERVER : KNOWN_BY_HANDSHAKE;
}

static void take_walk(struct known_clients *known)
{
	if (known->status)
		log_message(known->log, EVENT_ERROR, "%s", known->error.text);
	ARRAY_FOR_EACH(session, &known->open)
		if (is_to_a_service(known->host->site, session))
			learn(known, session->client, proof_of(session), session->port,
			      known->walked_ns);
	array_free(&known->open);
}

static void find_latest(void *context, const struct known_client *client)
{
	int64_t *latest_s = context;

	*latest_s = MAX(*latest_s, client->last_s);
}

void known_clients_open(struct known_clients *known, int run_directory)
{
	int64_t latest_s = 0;

	known->journal = (struct journal){ &known_format, &known->table, run_directory, known->log,
		                           known->job };
	journal_open(&known->journal);
	/* For all that a new process knows, the date has jumped since the latest use. */
	known_walk(&known->table, find_latest, &latest_s);
	known->wall_lead_ns =
		(latest_s ? latest_s * SECOND_NS : clock_wall_ns()) - clock_steady_ns();
	known->trusted_ns = clock_steady_ns() + SHORTEST_DOUBT_NS;
	known->kernel.table = &known->table;
	known->table.changed = note_change;
	known->table.context = known;
	known_clients_refresh(known);
}

void known_clients_restore(struct known_clients *known, struct sets *sets)
{
	if (!sets)
		return;
	/* The rules have noted nothing meanwhile. The first verdicts must not overtake the walk. */
	known->walk_ns = 0;
	if (!known->kernel.sets && remember_ns(known)) {
		start_walk(known, clock_steady_ns());
		job_wait(&known->job);
		take_walk(known);
	}
	known->kernel.sets = sets;
	known_sets_refill(&known->kernel);
}

/* Appended lines have neither the latest uses, nor are they rid of what has been forgotten. */
static void request_rewrite(struct known_clients *known)
{
	if (known->journal.has_file)
		journal_request_whole(&known->journal);
}

void known_clients_close(struct known_clients *known)
{
	if (!known->config)
		return;
	if (job_wait(&known->job))
		take_walk(known);
	known_clients_refresh(known);
	request_rewrite(known);
	journal_close(&known->journal);
	known_free(&known->table);
	array_free(&known->kernel.unsent);
}

int64_t known_clients_advance(struct known_clients *known, int64_t now_ns)
{
	int64_t span_ns = remember_ns(known);

	if (job_poll(&known->job))
		take_walk(known);
	/* A shorter setting takes effect at once. */
	known->walk_ns = MIN(known->walk_ns, now_ns + span_ns / 2);
	if (span_ns && !known->job.running && now_ns >= MAX(known->walk_ns, known->job.rested_ns))
		start_walk(known, now_ns);
	if (now_ns >= known->read_ns)
		known_clients_refresh(known);
	if (now_ns >= known->rewritten_ns + MIN(span_ns, DAY_NS) &&
	    (span_ns || !journal_has_settled(&known->journal, known->journal.noted))) {
		known->rewritten_ns = now_ns;
		request_rewrite(known);
	}
	journal_advance(&known->journal, now_ns);
	return known_sets_advance(&known->kernel, now_ns) ? now_ns : NEVER_NS;
}

void known_clients_prepare(struct known_clients *known, struct prefix source,
                           const struct verdict *scan)
{
	if (!known->is_preparing) {
		known_clients_refresh(known);
		known_sets_begin_urgent(&known->kernel);
		known->is_preparing = true;
	}
	if (scan)
		known_forget_found(&known->table, scan);
	known_sets_add_urgent(&known->kernel, source);
}

bool known_clients_had_before(struct known_clients *known, const struct verdict *answer)
{
	const struct target *target = answer->samples;

	if (known->read_ns - READ_GAP_NS < answer->last_ns)
		known_clients_refresh(known);
	KNOWN_FOR_EACH(client, &known->table, answer->source)
		if (client->protocol == target->protocol && client->port == target->port &&
		    !known_was_found_by(client, answer))
			return true;
	return false;
}

void known_clients_send_prepared(struct known_clients *known)
{
	if (known->is_preparing)
		known_sets_send_urgent(&known->kernel);
	known->is_preparing = false;
}

void known_clients_take_back(struct known_clients *known, const struct verdict *answer)
{
	if (may_become_known(known, answer->source.addr))
		return;
	known_clients_prepare(known, answer->source, answer);
	known_clients_send_prepared(known);
}

const char *known_clients_trouble(const struct known_clients *known)
{
	if (*known->kernel.trouble.text)
		return known->kernel.trouble.text;
	return journal_trouble(&known->journal, clock_steady_ns());
}
