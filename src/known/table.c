#include "known/table.h"

#include <stdlib.h>

#define CLOSE_NS SECOND_NS

struct known_entry {
	struct known_client client; /* first, so that its address is the entry's */
	RB_ENTRY(known_entry) by_client, by_worth;
};

static int compare_clients(const struct known_entry *a, const struct known_entry *b)
{
	int order = prefix_compare(&a->client.source, &b->client.source);

	order = order ? order : a->client.protocol - b->client.protocol;
	return order ? order : a->client.port - b->client.port;
}

static int compare_worth(const struct known_entry *a, const struct known_entry *b)
{
	if (a->client.days != b->client.days)
		return a->client.days - b->client.days;
	if (a->client.last_s != b->client.last_s)
		return a->client.last_s < b->client.last_s ? -1 : 1;
	return compare_clients(a, b);
}

/* The analyzer cannot tell that a freed entry has left its trees. NOLINTBEGIN(*unix.Malloc) */
RB_GENERATE_INTERNAL(client_tree, known_entry, by_client, compare_clients,
                     __attribute__((unused)) static)
RB_GENERATE_INTERNAL(worth_tree, known_entry, by_worth, compare_worth,
                     __attribute__((unused)) static)
/* NOLINTEND(*unix.Malloc) */

static bool is_overdue(const struct known_table *table, const struct known_entry *entry)
{
	return entry->client.last_s < table->horizon_s;
}

/* The first entry from @key on. */
static struct known_entry *from(const struct known_table *table, struct known_client key)
{
	struct client_tree tree = table->by_client;

	return RB_NFIND(client_tree, &tree, &(struct known_entry){ key });
}

static struct known_entry *after(const struct known_client *client)
{
	return RB_NEXT(client_tree, NULL, (struct known_entry *)client);
}

static struct known_entry *first(const struct known_table *table)
{
	return from(table, (struct known_client){ PREFIX_ALL_V4 });
}

static struct known_entry *find(const struct known_table *table, const struct known_client *key)
{
	struct client_tree tree = table->by_client;

	return RB_FIND(client_tree, &tree, &(struct known_entry){ *key });
}

static void tell(const struct known_table *table, const struct known_entry *entry)
{
	if (table->changed)
		table->changed(table->context, &entry->client);
}

static void leave_room(struct known_table *table, struct known_entry *entry)
{
	RB_REMOVE(worth_tree, &table->by_worth[entry->client.proof], entry);
	table->count[entry->client.proof]--;
}

static void forget(struct known_table *table, struct known_entry *entry)
{
	RB_REMOVE(client_tree, &table->by_client, entry);
	leave_room(table, entry);
	entry->client.days = 0;
	tell(table, entry);
	free(entry);
}

void known_free(struct known_table *table)
{
	table->changed = NULL;
	for (struct known_entry *entry; (entry = first(table));)
		forget(table, entry);
}

const struct known_client *known_find(const struct known_table *table,
                                      const struct known_client *key)
{
	const struct known_entry *entry = find(table, key);

	return entry && !is_overdue(table, entry) ? &entry->client : NULL;
}

const struct known_client *known_next(const struct known_table *table, struct prefix prefix,
                                      const struct known_client *previous)
{
	struct prefix around =
		addr_is_v4(prefix.addr) ? prefix : prefix_of(prefix.addr, MIN(prefix.length, 64));
	const struct known_entry *entry =
		previous ? after(previous) : from(table, (struct known_client){ around });

	for (;; entry = after(&entry->client)) {
		/* Other addresses of the /64 lie between its own entries and those of @prefix. */
		if (entry && !prefix_equal(entry->client.source, around) &&
		    prefix_compare(&entry->client.source, &prefix) < 0)
			entry = from(table, (struct known_client){ prefix });
		if (!entry || !prefix_overlaps(entry->client.source, prefix))
			return NULL;
		if (!is_overdue(table, entry))
			return &entry->client;
	}
}

void known_walk(const struct known_table *table,
                void (*visit)(void *context, const struct known_client *client), void *context)
{
	for (const struct known_entry *entry = first(table); entry; entry = after(&entry->client))
		visit(context, &entry->client);
}

static void make_room_in_source(struct known_table *table, const struct known_client *newcomer)
{
	struct known_entry *least = NULL;
	size_t ports = 0;

	for (struct known_entry *entry =
	             from(table, (struct known_client){ newcomer->source, newcomer->protocol });
	     entry && prefix_equal(entry->client.source, newcomer->source) &&
	     entry->client.protocol == newcomer->protocol;
	     entry = after(&entry->client))
		if (++ports > KNOWN_MAX_PORTS_A_SOURCE / 2 &&
		    (!least || compare_worth(entry, least) < 0))
			least = entry;
	if (ports == KNOWN_MAX_PORTS_A_SOURCE)
		forget(table, least);
}

static void enter_room(struct known_table *table, struct known_entry *entry)
{
	enum known_proof proof = entry->client.proof;

	if (table->count[proof] == (proof == KNOWN_BY_DATAGRAMS ? KNOWN_MAX_UDP : KNOWN_MAX_TCP)) {
		table->evicted++;
		forget(table, RB_MIN(worth_tree, &table->by_worth[proof]));
	}
	RB_INSERT(worth_tree, &table->by_worth[proof], entry);
	table->count[proof]++;
}

/* Gives @entry, which is NULL for a newcomer, the value @client. */
static void put(struct known_table *table, struct known_entry *entry,
                const struct known_client *client)
{
	bool is_news = !entry || is_overdue(table, entry) || entry->client.days != client->days ||
	               entry->client.proof != client->proof;

	if (entry) {
		leave_room(table, entry);
		entry->client = *client;
	} else {
		if (!(entry = malloc(sizeof(*entry))))
			return;
		make_room_in_source(table, client);
		entry->client = *client;
		RB_INSERT(client_tree, &table->by_client, entry);
	}
	enter_room(table, entry);
	if (is_overdue(table, entry))
		table->has_overdue = true;
	else
		table->earliest_s = MIN(table->earliest_s, client->last_s);
	if (is_news)
		tell(table, entry);
}

void known_use(struct known_table *table, const struct known_client *use)
{
	struct known_entry *entry = find(table, use);
	struct known_client client = *use;

	client.days = 1;
	if (entry) {
		const struct known_client *old = &entry->client;
		bool is_new_day = use->last_s / DAY_S > old->last_s / DAY_S;

		client.days = MIN(old->days + is_new_day, UINT16_MAX);
		client.last_s = MAX(old->last_s, use->last_s);
		client.proof = MAX(old->proof, use->proof);
		if (!is_overdue(table, entry))
			client.first_ns = use->first_ns >= old->first_ns + KNOWN_SETTLING_NS
			                          ? INT64_MIN
			                          : old->first_ns;
	}
	put(table, entry, &client);
}

void known_merge(struct known_table *table, const struct known_client *saved)
{
	struct known_entry *entry = find(table, saved);
	struct known_client client = *saved;

	if (!saved->days) {
		if (entry && entry->client.last_s / DAY_S <= saved->last_s / DAY_S)
			forget(table, entry);
		return;
	}
	client.first_ns = INT64_MIN;
	if (entry) {
		client.days = MAX(entry->client.days, saved->days);
		client.last_s = MAX(entry->client.last_s, saved->last_s);
		client.proof = MAX(entry->client.proof, saved->proof);
	}
	put(table, entry, &client);
}

/*
 * A use is dated a little early and a probe a little late, by more than a quick scan takes. Where
 * they are that close, the engine knows which came first.
 */
bool known_was_found_by(const struct known_client *client, const struct verdict *scan)
{
	if (client->first_ns < scan->began_ns - CLOSE_NS)
		return false;
	for (size_t i = 0; i < scan->reached_count; i++)
		if (scan->reached[i].protocol == client->protocol &&
		    scan->reached[i].port == client->port)
			return true;
	return client->first_ns > scan->began_ns;
}

void known_forget_found(struct known_table *table, const struct verdict *scan)
{
	const struct known_client *client, *next = known_next(table, scan->source, NULL);

	while ((client = next)) {
		next = known_next(table, scan->source, client);
		if (known_was_found_by(client, scan))
			forget(table, (struct known_entry *)client);
	}
}

void known_expire(struct known_table *table, int64_t horizon_s, bool is_trusted)
{
	int64_t old_s = table->horizon_s;

	table->horizon_s = horizon_s;
	if (horizon_s <= table->earliest_s &&
	    !(table->has_overdue && (is_trusted || horizon_s < old_s)))
		return;
	table->earliest_s = INT64_MAX;
	table->has_overdue = false;
	for (struct known_entry *entry, *next = first(table); (entry = next);) {
		bool overdue = is_overdue(table, entry);

		next = after(&entry->client);
		if (overdue && is_trusted) {
			forget(table, entry);
			continue;
		}
		if (overdue != (entry->client.last_s < old_s))
			tell(table, entry);
		table->has_overdue |= overdue;
		if (!overdue)
			table->earliest_s = MIN(table->earliest_s, entry->client.last_s);
	}
}
