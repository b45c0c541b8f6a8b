#include "policy/quorum.h"

#include <errno.h>
#include <stdlib.h>

#define ENTRIES_PER_CHAIN 2

struct quorum_entry {
	struct addr address;
	int64_t time_ms : 42;
	uint64_t next : 22;
	uint16_t member, port;
	uint8_t length; /* 0: free */
	uint8_t tool, protocol;
	bool suspect;
};

static uint32_t chain_count(const struct quorum *quorum)
{
	return quorum->capacity / ENTRIES_PER_CHAIN + 1;
}

int quorum_init(struct quorum *quorum, uint32_t capacity, struct hash_key key)
{
	*quorum = (struct quorum){ key, capacity };
	quorum->entries = calloc(capacity + 1, sizeof(*quorum->entries));
	quorum->chains = calloc(chain_count(quorum), sizeof(*quorum->chains));
	return quorum->entries && quorum->chains ? 0 : -ENOMEM;
}

void quorum_free(struct quorum *quorum)
{
	free(quorum->entries);
	free(quorum->chains);
}

static uint32_t *chain_of(const struct quorum *quorum, struct addr address)
{
	return &quorum->chains[hash_place(hash_words(&quorum->key, address.high, address.low, 0),
	                                  chain_count(quorum))];
}

static bool is_about(const struct quorum_entry *entry, struct prefix source)
{
	return entry->length == source.length && addr_equal(entry->address, source.addr);
}

static void drop(struct quorum *quorum, uint32_t place)
{
	struct quorum_entry *entries = quorum->entries, *entry = &entries[place];
	uint32_t *chain = chain_of(quorum, entry->address), before = *chain;

	if (!entry->length)
		return;
	entry->length = 0;
	if (before == place) {
		*chain = entry->next;
		return;
	}
	while (entries[before].next != place)
		before = entries[before].next;
	entries[before].next = entry->next;
}

static bool is_older(const struct quorum_entry *a, const struct quorum_entry *b)
{
	return a->time_ms != b->time_ms ? a->time_ms < b->time_ms : a->member < b->member;
}

/* The entry that @new competes with: its member's earlier one, or the oldest of too many; or 0. */
static uint32_t rival_of(const struct quorum *quorum, const struct quorum_entry *new,
                         struct prefix source)
{
	const struct quorum_entry *entries = quorum->entries;
	uint32_t oldest = 0, count = 0;

	for (uint32_t place = *chain_of(quorum, source.addr); place; place = entries[place].next) {
		if (!is_about(&entries[place], source) || entries[place].suspect != new->suspect)
			continue;
		if (entries[place].member == new->member)
			return place;
		count++;
		oldest = !oldest || is_older(&entries[place], &entries[oldest]) ? place : oldest;
	}
	return count < QUORUM_MAX_WITNESSES ? 0 : oldest;
}

void quorum_add(struct quorum *quorum, const struct fleet_sighting *sighting)
{
	struct quorum_entry new = {
		.address = sighting->source.addr,
		.time_ms = sighting->time_ns / MILLISECOND_NS,
		.member = sighting->member,
		.port = sighting->port,
		.length = sighting->source.length,
		.tool = sighting->tool,
		.protocol = sighting->protocol,
		.suspect = sighting->suspect,
	};
	uint32_t rival = rival_of(quorum, &new, sighting->source);

	if (quorum->removed[new.member] || (rival && !is_older(&quorum->entries[rival], &new)))
		return;
	drop(quorum, rival);
	quorum->newest = quorum->newest % quorum->capacity + 1;
	drop(quorum, quorum->newest);
	uint32_t *chain = chain_of(quorum, new.address);

	new.next = *chain;
	*chain = quorum->newest;
	quorum->entries[quorum->newest] = new;
}

/* 0 if there is none. */
static uint32_t place_of(const struct quorum *quorum, uint16_t member, struct prefix source)
{
	const struct quorum_entry *entries = quorum->entries;
	uint32_t place = *chain_of(quorum, source.addr);

	while (place && (entries[place].member != member || !is_about(&entries[place], source)))
		place = entries[place].next;
	return place;
}

bool quorum_has_seen(const struct quorum *quorum, uint16_t member, struct prefix source)
{
	return place_of(quorum, member, source);
}

void quorum_withdraw(struct quorum *quorum, uint16_t member, struct prefix source)
{
	for (uint32_t place; (place = place_of(quorum, member, source));)
		drop(quorum, place);
}

void quorum_remove_member(struct quorum *quorum, uint16_t member)
{
	quorum->removed[member] = true;
}

static bool read_entry(const struct quorum *quorum, uint32_t place, int64_t now_ns,
                       struct fleet_sighting *sighting)
{
	const struct quorum_entry *entry = &quorum->entries[place];

	*sighting = (struct fleet_sighting){
		.source = { entry->address, entry->length },
		.time_ns = (int64_t)entry->time_ms * MILLISECOND_NS,
		.member = entry->member,
		.suspect = entry->suspect,
		.tool = entry->tool,
		.protocol = entry->protocol,
		.port = entry->port,
	};
	return entry->length && !quorum->removed[entry->member] &&
	       now_ns - sighting->time_ns < QUORUM_WINDOW_NS;
}

static int compare_latest_first(const void *a, const void *b)
{
	const struct fleet_sighting *left = a, *right = b;

	if (left->time_ns != right->time_ns)
		return left->time_ns > right->time_ns ? -1 : 1;
	return left->member != right->member ? right->member - left->member
	                                     : left->suspect - right->suspect;
}

bool quorum_is_met(const struct quorum *quorum, struct prefix source, struct quorum_rule rule,
                   int64_t now_ns, struct witnesses *witnesses)
{
	struct fleet_sighting *each = witnesses->each, sighting;
	size_t count = 0;

	for (uint32_t place = *chain_of(quorum, source.addr); place;
	     place = quorum->entries[place].next)
		if (is_about(&quorum->entries[place], source) &&
		    read_entry(quorum, place, now_ns, &sighting) &&
		    (rule.counts_suspects || !sighting.suspect))
			each[count++] = sighting;
	qsort(each, count, sizeof(*each), compare_latest_first);
	witnesses->count = 0;
	for (size_t i = 0; i < count; i++) {
		size_t earlier = 0;

		while (earlier < witnesses->count && each[earlier].member != each[i].member)
			earlier++;
		if (earlier == witnesses->count)
			each[witnesses->count++] = each[i];
	}
	return witnesses->count >= rule.members;
}

bool quorum_next(const struct quorum *quorum, struct quorum_cursor *cursor, int64_t now_ns,
                 struct fleet_sighting *sighting)
{
	while (quorum->newest && cursor->visited < quorum->capacity) {
		if (!cursor->visited++)
			cursor->place = quorum->newest + !cursor->oldest_first;
		if (cursor->oldest_first)
			cursor->place = cursor->place % quorum->capacity + 1;
		else
			cursor->place = cursor->place > 1 ? cursor->place - 1 : quorum->capacity;
		if (read_entry(quorum, cursor->place, now_ns, sighting))
			return true;
	}
	return false;
}
