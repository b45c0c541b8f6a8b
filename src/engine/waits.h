/* Probes that wait for something, all equally long, in a ring with the oldest first. */
#pragma once

#include <errno.h>
#include <stdlib.h>

#include "base/units.h"
#include "packet/probe.h"

struct wait {
	struct probe probe;
	int64_t since_ns;
	uint8_t class; /* enum failure_class */
	bool cloaked;  /* the cloak may have dropped it */
	bool ended;    /* early. It keeps its place in the ring, where it is passed over */
};

struct waits {
	struct wait *ring;
	int64_t length_ns;
	uint32_t capacity, first, count;
};

/* Fails with -ENOMEM. */
static inline int waits_init(struct waits *waits, uint32_t capacity, int64_t length_ns)
{
	*waits = (struct waits){ calloc(capacity, sizeof(struct wait)), length_ns, capacity };
	return waits->ring ? 0 : -ENOMEM;
}

static inline void waits_free(struct waits *waits)
{
	free(waits->ring);
}

static inline bool waits_are_full(const struct waits *waits)
{
	return waits->count == waits->capacity;
}

/* @index counts from the oldest. */
static inline struct wait *waits_at(const struct waits *waits, uint32_t index)
{
	uint32_t place = waits->first + index;

	return &waits->ring[place < waits->capacity ? place : place - waits->capacity];
}

/* The ring must not be full. */
static inline struct wait *waits_add(struct waits *waits, const struct probe *probe, int64_t now_ns)
{
	struct wait *wait = waits_at(waits, waits->count++);

	*wait = (struct wait){ *probe, now_ns };
	return wait;
}

static inline int64_t waits_next_due(const struct waits *waits)
{
	return waits->count ? waits->ring[waits->first].since_ns + waits->length_ns : NEVER_NS;
}

/* Takes the oldest, which stays as it is until the ring comes round. */
static inline struct wait *waits_take(struct waits *waits)
{
	struct wait *wait = &waits->ring[waits->first];

	waits->first = waits->first + 1 < waits->capacity ? waits->first + 1 : 0;
	waits->count--;
	return wait;
}
