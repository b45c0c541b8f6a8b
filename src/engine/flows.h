/*
 * A flow is a source's requests to one target, and whether the target answered them. Where the
 * kernel cannot tell at once that a probe has failed, the probe waits here. An answer is remembered
 * for a day, which is rule 1: a target's outage does not count against those who used it.
 */
#pragma once

#include "engine/engine.h"
#include "engine/shared.h"
#include "engine/table.h"
#include "engine/waits.h"

enum wait_length {
	WAIT_BRIEF,  /* for what only this host's own stack can answer, which it does at once */
	WAIT_NORMAL, /* ANSWER_WAIT_NS */
	WAIT_LONG,   /* for the repeat of a cloaked SYN, which some stacks send after 3 s */
	WAIT_LENGTHS
};

struct flow {
	uint32_t time_s;
	uint32_t place : 24, length : 8; /* of its latest wait */
	uint16_t client_port;            /* of its latest request */
	bool asked : 1, waiting : 1, answered : 1;
	bool has_failed : 1; /* a wait of it has ended with no answer */
	bool reached : 1;    /* its latest answer has got to the client */
	bool cancels : 1;    /* its answer cancels a failure: a stack has asked, from elsewhere */
	bool outward : 1, on_link : 1;
};

struct flows {
	const struct shared *shared;
	struct table table;
	struct waits waits[WAIT_LENGTHS];
};

/* @flows must be zeroed. Fails with -ENOMEM; flows_free() is due either way. */
int flows_init(struct flows *flows, const struct shared *shared);
void flows_free(struct flows *flows);

static inline uint64_t flows_hash(const struct flows *flows, struct addr client, struct addr server,
                                  uint8_t protocol, uint16_t port)
{
	const struct hash_key *key = &flows->shared->key;

	uint64_t service = hash_fold(server.high ^ key->words[3], server.low ^ key->words[2]) +
	                   ((uint64_t)protocol << 16 | port);

	return hash_words(key, client.high, client.low, service);
}

/* The key of the flow in which @probe is a request, and of that in which it is a reply. */
static inline uint64_t flows_key(const struct flows *flows, const struct probe *probe)
{
	return flows_hash(flows, probe->source, probe->destination, probe->protocol, probe->port);
}

static inline uint64_t flows_reply_key(const struct flows *flows, const struct probe *probe)
{
	return flows_hash(flows, probe->destination, probe->source, probe->protocol,
	                  probe->source_port);
}

/* NULL if there is none. */
static inline struct flow *flows_find(const struct flows *flows, uint64_t key)
{
	struct flow *flow = table_find(&flows->table, key);

	return flow && (flow->waiting || flows->shared->now_s - flow->time_s < DAY_S) ? flow : NULL;
}

/* A blank flow, for a @key that has none. It may overwrite any other. */
struct flow *flows_add(struct flows *flows, uint64_t key);

/* Ends its wait, if it has one. */
void flows_set_answered(struct flows *flows, struct flow *flow);

/* Whether half of the room for waits is taken; or all of it. */
static inline bool flows_are_crowded(const struct flows *flows)
{
	return flows->waits[WAIT_NORMAL].count >= flows->waits[WAIT_NORMAL].capacity / 2;
}

static inline bool flows_are_full(const struct flows *flows)
{
	return waits_are_full(&flows->waits[WAIT_NORMAL]);
}

/* Lets @probe wait in @flow. The flows must not be full: a normal wait takes any overflow. */
struct wait *flows_wait(struct flows *flows, struct flow *flow, const struct probe *probe,
                        enum wait_length length);

/* The wait of a flow that is waiting. */
static inline struct wait *flows_wait_of(const struct flows *flows, const struct flow *flow)
{
	return &flows->waits[flow->length].ring[flow->place];
}

/* Ends that wait, which stays as it is until the next begins. */
struct wait *flows_end_wait(struct flows *flows, struct flow *flow);

/* The latest request that waited in @flow, which has @key, if it is still known; or NULL. */
const struct probe *flows_request(const struct flows *flows, const struct flow *flow, uint64_t key);

/*
 * Ends the first wait that met with silence until @heard_ns, and sets *@due_ns to when it ran out.
 * NULL if there is none.
 */
const struct wait *flows_take_silent(struct flows *flows, int64_t heard_ns, int64_t *due_ns);

int64_t flows_next_due(const struct flows *flows);

/* Ends, as neither failed nor answered, the waits of the sources within @prefixes. */
void flows_forget(struct flows *flows, const struct prefix_set *prefixes);
