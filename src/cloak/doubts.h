/* The sources that the cloak doubts, why, and until when. Its memory is fixed. */
#pragma once

#include "base/addr.h"
#include "base/hash.h"
#include "base/units.h"

#define DOUBTS_CAPACITY 65536
#define DOUBT_NS DAY_NS

/* In a full table, the earlier ones give way first. */
enum doubt_reason {
	DOUBT_SUSPECT,
	DOUBT_SCANNER,
	DOUBT_NETWORK,
};

struct doubt {
	struct prefix source;
	enum doubt_reason reason;
	int64_t until_ns; /* 0 in a free slot */
};

struct doubts {
	struct hash_key key;
	struct doubt *slots; /* DOUBTS_CAPACITY of them */
};

/* Fails with -ENOMEM. */
int doubts_init(struct doubts *doubts, const struct hash_key *key);
void doubts_free(struct doubts *doubts);

/*
 * Doubts @source for a day. Returns its entry if the time is new, and NULL if it was set within the
 * hour or there is no room. @evicted gets the entry that has given way, or all zeroes.
 */
const struct doubt *doubts_add(struct doubts *doubts, struct prefix source,
                               enum doubt_reason reason, int64_t now_ns, struct doubt *evicted);

/* The entry for exactly @source, or NULL. */
const struct doubt *doubts_find(const struct doubts *doubts, struct prefix source, int64_t now_ns);

const char *doubt_reason_name(enum doubt_reason reason);
