#include "cloak/doubts.h"

#include <errno.h>
#include <stdlib.h>

#include "base/util.h"

#define WAYS 8

/* Each renewal costs a transaction in the kernel. */
#define RENEWAL_GAP_NS HOUR_NS

int doubts_init(struct doubts *doubts, const struct hash_key *key)
{
	*doubts = (struct doubts){ *key, calloc(DOUBTS_CAPACITY, sizeof(struct doubt)) };
	return doubts->slots ? 0 : -ENOMEM;
}

void doubts_free(struct doubts *doubts)
{
	free(doubts->slots);
	doubts->slots = NULL;
}

static bool gives_way_sooner(const struct doubt *a, const struct doubt *b, int64_t now_ns)
{
	if (a->until_ns > now_ns && b->until_ns > now_ns && a->reason != b->reason)
		return a->reason < b->reason;
	return a->until_ns < b->until_ns;
}

/* The slot that has @source, or else the one to give way. */
static struct doubt *slot_for(const struct doubts *doubts, struct prefix source, int64_t now_ns)
{
	uint64_t hash = hash_words(&doubts->key, source.addr.high, source.addr.low, source.length);
	struct doubt *ways =
		doubts->slots + (size_t)hash_place(hash, DOUBTS_CAPACITY / WAYS) * WAYS;
	struct doubt *weakest = ways;

	for (struct doubt *slot = ways; slot < ways + WAYS; slot++) {
		if (prefix_equal(slot->source, source))
			return slot;
		if (gives_way_sooner(slot, weakest, now_ns))
			weakest = slot;
	}
	return weakest;
}

const struct doubt *doubts_add(struct doubts *doubts, struct prefix source,
                               enum doubt_reason reason, int64_t now_ns, struct doubt *evicted)
{
	struct doubt *slot = slot_for(doubts, source, now_ns);
	bool taken = slot->until_ns > now_ns;

	*evicted = (struct doubt){ 0 };
	if (taken && prefix_equal(slot->source, source)) {
		reason = slot->reason = MAX(slot->reason, reason);
		if (slot->until_ns > now_ns + DOUBT_NS - RENEWAL_GAP_NS)
			return NULL;
	} else if (taken) {
		if (slot->reason > reason)
			return NULL;
		*evicted = *slot;
	}
	*slot = (struct doubt){ source, reason, now_ns + DOUBT_NS };
	return slot;
}

const struct doubt *doubts_find(const struct doubts *doubts, struct prefix source, int64_t now_ns)
{
	const struct doubt *slot = slot_for(doubts, source, now_ns);

	return slot->until_ns > now_ns && prefix_equal(slot->source, source) ? slot : NULL;
}

const char *doubt_reason_name(enum doubt_reason reason)
{
	static const char *const names[] = {
		[DOUBT_SUSPECT] = "suspect",
		[DOUBT_SCANNER] = "scanner",
		[DOUBT_NETWORK] = "network",
	};

	return names[reason];
}
