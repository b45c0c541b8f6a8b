/*
 * What the members of a fleet have seen in the last day, and whom enough of them have named. Until
 * the table is full, the outcome depends only on which sightings were added, not on their order.
 */
#pragma once

#include "base/addr.h"
#include "base/hash.h"
#include "base/units.h"

#define QUORUM_WINDOW_NS DAY_NS
#define QUORUM_CAPACITY (5 << 18)
#define QUORUM_MAX_MEMBERS 16384

/* Of one source, so many members' scans are kept, and as many members' suspects: the latest. */
#define QUORUM_MAX_WITNESSES 32

struct fleet_sighting {
	struct prefix source;
	int64_t time_ns; /* on this host's steady clock; kept in whole milliseconds */
	uint16_t member;
	bool suspect;
	uint8_t tool, protocol; /* with the port, these are only for reports */
	uint16_t port;
};

/* A ring, in which the oldest entry gives way, with a chain for each hash of a source. */
struct quorum {
	struct hash_key key;
	uint32_t capacity, newest; /* places count from 1 */
	struct quorum_entry *entries;
	uint32_t *chains;
	bool removed[QUORUM_MAX_MEMBERS];
};

struct quorum_rule {
	uint32_t members;
	bool counts_suspects;
};

struct witnesses {
	size_t count;
	struct fleet_sighting each[2 * QUORUM_MAX_WITNESSES]; /* one of each member, latest first */
};

/* @capacity is at most QUORUM_CAPACITY. Fails with -ENOMEM; quorum_free() is due either way. */
int quorum_init(struct quorum *quorum, uint32_t capacity, struct hash_key key);
void quorum_free(struct quorum *quorum);

void quorum_add(struct quorum *quorum, const struct fleet_sighting *sighting);

/* Whether @member has a sighting of @source, of any age. */
bool quorum_has_seen(const struct quorum *quorum, uint16_t member, struct prefix source);

/* Forgets what @member has said of @source so far. */
void quorum_withdraw(struct quorum *quorum, uint16_t member, struct prefix source);

/* Nothing that it has said or will say counts. */
void quorum_remove_member(struct quorum *quorum, uint16_t member);

/* Lists the members whose word on @source counts now. Returns whether they are enough. */
bool quorum_is_met(const struct quorum *quorum, struct prefix source, struct quorum_rule rule,
                   int64_t now_ns, struct witnesses *witnesses);

/* Start with the first field alone. */
struct quorum_cursor {
	bool oldest_first; /* by when they were added */
	uint32_t place, visited;
};

/* Gives each sighting that counts. More may be added between two calls. */
bool quorum_next(const struct quorum *quorum, struct quorum_cursor *cursor, int64_t now_ns,
                 struct fleet_sighting *sighting);
