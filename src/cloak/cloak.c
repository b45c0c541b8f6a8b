#include "cloak/cloak.h"

#include "cloak/cloak_sets.h"
#include "sys/random.h"

/* How long the cloak outlasts a daemon that was killed. It is renewed at half time. */
#define LEASE_NS (10 * MINUTE_NS)
#define RETRY_NS (5 * SECOND_NS)

/* Each transaction makes other programs begin their listing of the ruleset anew. */
#define COMMIT_INTERVAL_NS (250 * MILLISECOND_NS)
#define COMMIT_BURST 16
#define SLICE 256

int cloak_init(struct cloak *cloak, const struct config *config, struct error *error)
{
	struct hash_key key;
	int status = random_key(&key, error);

	cloak->config = config;
	if (!status && doubts_init(&cloak->doubts, &key))
		return error_system(error, -ENOMEM, "cannot make the cloak's table");
	return status;
}

void cloak_free(struct cloak *cloak)
{
	doubts_free(&cloak->doubts);
	array_free(&cloak->unwritten);
}

/* A set that has gone is put back by a repair, or reported as missing, and not by this file. */
static void note_result(struct cloak *cloak, int status, int64_t now_ns)
{
	if (!status)
		return;
	if (status != -ENOENT)
		error_system(&cloak->trouble, status, "cannot fill the cloak's sets");
	cloak->must_restart = true;
	cloak->lease_due_ns = now_ns + RETRY_NS;
}

static void renew_lease(struct cloak *cloak, int64_t now_ns)
{
	int status = 0;

	if (cloak->must_restart) {
		cloak->trouble = (struct error){ "" };
		cloak->must_restart = false;
		cloak->unwritten.count = cloak->restored = 0;
		status = cloak_sets_clear(cloak->socket);
	}
	if (!status)
		status = cloak_sets_write_zones(cloak->socket, cloak->config);
	if (!status)
		status = cloak_sets_lease(cloak->socket, cloak->config->block.cloak, LEASE_NS);
	cloak->lease_due_ns = now_ns + LEASE_NS / 2;
	note_result(cloak, status, now_ns);
}

void cloak_configure(struct cloak *cloak, struct mnl_socket *socket, bool usable, int64_t now_ns)
{
	cloak->socket = usable ? socket : NULL;
	cloak->trouble = (struct error){ "" };
	cloak->must_restart = true;
	if (usable) {
		renew_lease(cloak, now_ns);
	} else if (cloak->config->capture.ruleset == RULESET_EXTERNAL) {
		cloak_sets_lease(socket, CLOAK_NO, 0);
		cloak_sets_clear(socket);
	}
}

void cloak_follow_links(struct cloak *cloak)
{
	if (cloak->config->zones.count)
		cloak->lease_due_ns = 0;
}

enum cloak_mode cloak_mode(const struct cloak *cloak)
{
	return cloak->socket ? cloak->config->block.cloak : CLOAK_NO;
}

static void send_later(struct cloak *cloak, struct doubt doubt)
{
	if (!cloak->must_restart &&
	    (cloak->unwritten.count == DOUBTS_CAPACITY || array_add(&cloak->unwritten, doubt))) {
		cloak->must_restart = true;
		cloak->lease_due_ns = 0;
	}
}

static bool enforces(const struct config *config, const struct zone *zone)
{
	return (zone ? zone->mode : config->block.mode) == BLOCK_ENFORCE;
}

void cloak_note(struct cloak *cloak, const struct verdict *verdict, int64_t now_ns)
{
	enum doubt_reason reason = verdict->reason != SUSPECT_NONE ? DOUBT_SUSPECT
	                           : verdict->is_network           ? DOUBT_NETWORK
	                                                           : DOUBT_SCANNER;
	struct doubt evicted;

	if (verdict->type == VERDICT_END ||
	    !enforces(cloak->config, config_zone(cloak->config, verdict->zone)))
		return;
	const struct doubt *doubt =
		doubts_add(&cloak->doubts, verdict->source, reason, now_ns, &evicted);

	if (evicted.until_ns)
		send_later(cloak, (struct doubt){ evicted.source });
	if (doubt)
		send_later(cloak, *doubt);
}

void cloak_forget(struct cloak *cloak, const struct prefix_set *prefixes)
{
	struct doubt *slots = cloak->doubts.slots;

	for (struct doubt *doubt = slots; doubt < slots + DOUBTS_CAPACITY; doubt++) {
		if (!doubt->until_ns || !prefix_set_cover(prefixes, doubt->source))
			continue;
		doubt->until_ns = 0;
		send_later(cloak, *doubt);
	}
}

static void restore_slice(struct cloak *cloak, int64_t now_ns)
{
	for (; cloak->restored < DOUBTS_CAPACITY && cloak->unwritten.count < SLICE;
	     cloak->restored++)
		if (cloak->doubts.slots[cloak->restored].until_ns > now_ns)
			send_later(cloak, cloak->doubts.slots[cloak->restored]);
}

static void write_slice(struct cloak *cloak, int64_t now_ns)
{
	struct doubt *first = cloak->unwritten.items;
	size_t count = MIN(cloak->unwritten.count, SLICE);

	note_result(cloak, cloak_sets_write(cloak->socket, first, count, now_ns), now_ns);
	cloak->unwritten.count -= count;
	memmove(first, first + count, cloak->unwritten.count * sizeof(*first));
}

int64_t cloak_advance(struct cloak *cloak, int64_t now_ns)
{
	if (!cloak->socket)
		return NEVER_NS;
	if (now_ns >= cloak->lease_due_ns)
		renew_lease(cloak, now_ns);
	restore_slice(cloak, now_ns);
	if (cloak->must_restart || !cloak->unwritten.count)
		return cloak->lease_due_ns;
	if (cloak->unwritten.count < SLICE &&
	    !bucket_take(&cloak->pace, now_ns, COMMIT_INTERVAL_NS, COMMIT_BURST))
		return now_ns + COMMIT_INTERVAL_NS;
	write_slice(cloak, now_ns);
	return now_ns;
}

static const struct zone *zone_with_network(const struct config *config, struct prefix asked)
{
	for (const struct zone *zone = config->zones.each;
	     zone < config->zones.each + config->zones.count; zone++)
		for (size_t i = 0; i < zone->networks.count; i++)
			if (prefix_covers(zone->networks.prefixes[i], asked))
				return zone;
	return NULL;
}

struct cloak_finding cloak_explain(const struct cloak *cloak, struct prefix asked, int64_t now_ns)
{
	const struct zone *zone = zone_with_network(cloak->config, asked);
	unsigned length;

	if (cloak_mode(cloak) == CLOAK_NO || (zone && zone->mode != BLOCK_ENFORCE))
		return (struct cloak_finding){ NULL };
	if (cloak_mode(cloak) == CLOAK_YES)
		return (struct cloak_finding){ "everybody" };
	for (size_t i = 0; (length = cloak_sets_length(asked.addr, i)); i++) {
		const struct doubt *doubt =
			doubts_find(&cloak->doubts, prefix_of(asked.addr, length), now_ns);

		if (doubt && length <= asked.length)
			return (struct cloak_finding){ doubt_reason_name(doubt->reason), doubt };
	}
	return (struct cloak_finding){ NULL };
}
