/*
 * Whether sources are being forged. One packet may make a suspect, and a few from each address a
 * scanning network, so a flood from forged addresses would make thousands of both.
 */
#pragma once

#include "base/bucket.h"
#include "base/hash.h"

/* For all shards together: 50 times the pace at which a busy server meets failing sources. */
#define FLOOD_SOURCES_PER_SECOND 32

/* For each shard. A whole /24 at once is no flood. */
#define FLOOD_BURST 256

/* How long a verdict that a flood would explain waits for one to show. */
#define FLOOD_WAIT_NS SECOND_NS

/* A flood is over when it has not exceeded the rate for so long. */
#define FLOOD_CALM_NS (2 * SECOND_NS)

struct flood {
	int64_t interval_ns, burst;
	struct bucket budget;
	int64_t until_ns;
	uint32_t recent[1024]; /* the tags of sources, each of which spends the budget once */
};

/* Only @stranger_rate sources a second are passed on, and a flood must show in those. */
static inline void flood_configure(struct flood *flood, unsigned shards, uint32_t stranger_rate)
{
	flood->interval_ns =
		SECOND_NS * shards / MAX(MIN(stranger_rate / 2, FLOOD_SOURCES_PER_SECOND), 1);
	flood->burst = MAX(MIN(stranger_rate / shards, FLOOD_BURST), 1);
}

/* Whether there has been a flood at @time_ns or since. */
static inline bool flood_since(const struct flood *flood, int64_t time_ns)
{
	return flood->until_ns > time_ns;
}

/* Notes that the source with @hash has failed. Returns whether it has just done so before. */
static inline bool flood_note(struct flood *flood, uint64_t hash, int64_t now_ns)
{
	uint32_t *recent = &flood->recent[hash_place(hash, ARRAY_SIZE(flood->recent))];

	if (*recent == hash_tag(hash))
		return true;
	*recent = hash_tag(hash);
	if (!bucket_take(&flood->budget, now_ns, flood->interval_ns, flood->burst))
		flood->until_ns = now_ns + FLOOD_CALM_NS;
	return false;
}
