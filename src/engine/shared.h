/* What all parts of one engine share: the key, the clock, the settings and the way out. */
#pragma once

#include "base/counters.h"
#include "config/config.h"
#include "engine/flood.h"
#include "engine/verdict.h"

struct zone_rules {
	struct limits limits;
	bool ignored;
	enum cloak_mode cloak;
};

struct shared {
	struct hash_key key;
	unsigned shards; /* each table takes one of so many equal parts of its memory */
	int64_t now_ns;
	uint32_t now_s;
	verdict_fn *emit;
	void *context;
	struct counters counters;
	struct flood flood;
	struct zone_rules zones[MAX_ZONES + 1];
	struct ports ignore_ports, traps, public_ports;
};

/* The clock never goes back. */
static inline void shared_set_time(struct shared *shared, int64_t now_ns)
{
	shared->now_ns = MAX(shared->now_ns, now_ns);
	shared->now_s = (uint64_t)shared->now_ns / SECOND_NS;
}

/* The key of what is kept about @prefix. Entries with another @scope are apart from it. */
static inline uint64_t shared_hash(const struct shared *shared, struct prefix prefix,
                                   uint64_t scope)
{
	return hash_words(&shared->key, prefix.addr.high, prefix.addr.low, scope);
}
