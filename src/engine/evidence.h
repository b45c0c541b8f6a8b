/* The different targets that one source or network has failed at, and what they add up to. */
#pragma once

#include "base/hash.h"
#include "engine/classes.h"

/* A day takes this many times the evidence of an hour. */
#define DAY_FACTOR 2

#define FAILURE_TIME_BITS 21

struct failure {
	uint32_t target;                     /* a hash of address and protocol, then the port */
	uint32_t time_s : FAILURE_TIME_BITS; /* wraps after 24 days; only ages are taken */
	uint32_t class : 3;                  /* enum failure_class */
	uint32_t sender : 8;                 /* see sender_of() */
};

/* A probe that has failed. It may have waited for an answer since it came. */
struct failed_probe {
	const struct probe *probe;
	struct failure failure;
	int64_t came_ns;
};

/* The failures lie in their owner's memory, in no order. */
struct evidence {
	struct failure *failures;
	uint32_t count, capacity;
	uint8_t heaviest; /* no failure has a higher class */
	bool keeps_ports; /* when it is full, a port's further hosts give way before a port does */
};

#define EVIDENCE_FOR_EACH(each, evidence)                         \
	for (const struct failure *(each) = (evidence)->failures; \
	     (each) < (evidence)->failures + (evidence)->count; (each)++)

#define ANY_SENDER (-1)

/* What the weight of evidence depends on, beside its failures. */
struct weighing {
	const struct limits *limits;
	uint32_t now_s;
	uint32_t answers; /* the different targets that have answered the source */
	bool local, may_block;
	int sender; /* only its failures count; or ANY_SENDER */
};

/* The failures within one window of time. */
struct window {
	uint32_t of[CLASS_COUNT], total;
	uint32_t age_s;         /* of the oldest */
	uint64_t report, block; /* their weights, under the rules */
};

struct score {
	struct window hour, day;
	uint64_t report, block; /* the greater of both windows', to compare with WEIGHT_ENOUGH */
};

/* How the failures are spread over their senders. */
struct spread {
	uint32_t failures, senders;
	bool is_even; /* no more than half of the weight is from one sender */
};

/* Tells senders apart by the last 64 bits of their address, or /64. 256 in a row all differ. */
static inline uint8_t sender_of(const struct hash_key *key, uint64_t bits)
{
	return hash_fold(bits >> 8 ^ key->words[0], key->words[1]) + bits;
}

/* Its sender is an address. The targets within a /16 all differ. */
struct failure failure_of(const struct hash_key *key, const struct probe *probe,
                          enum failure_class class, uint32_t time_s);

static inline uint16_t failure_port(struct failure failure)
{
	return (uint16_t)failure.target;
}

static inline uint32_t failure_age_s(struct failure failure, uint32_t now_s)
{
	return (now_s - failure.time_s) % (1U << FAILURE_TIME_BITS);
}

static inline bool failure_is_live(struct failure failure, uint32_t now_s)
{
	return failure_age_s(failure, now_s) < class_table[failure.class].life_s;
}

/*
 * Returns whether the evidence has grown: not by a repeat within the hour. When it is full, the
 * lightest failure gives way, so that filler cannot crowd out what matters.
 */
bool evidence_add(struct evidence *evidence, struct failure failure, uint32_t now_s);

/* NULL if @target has not failed. */
struct failure *evidence_find(const struct evidence *evidence, uint32_t target);
void evidence_remove(struct evidence *evidence, struct failure *failure);
void evidence_remove_sender(struct evidence *evidence, uint8_t sender);

struct score evidence_weigh(const struct evidence *evidence, const struct weighing *weighing);

/* Of the failures whose class has a weight, without those of the sender @left_out, if any. */
struct spread evidence_spread(const struct evidence *evidence, const uint64_t weights[CLASS_COUNT],
                              int left_out, uint32_t now_s);
