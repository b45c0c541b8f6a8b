/*
 * The engine: probes and the time go in, verdicts come out. Its memory is fixed when it is made,
 * and no probe allocates. It has no lock: each worker has an engine of its own, which must get all
 * that concerns its share of the source networks.
 */
#pragma once

#include "base/counters.h"
#include "base/hash.h"
#include "base/prefix_set.h"
#include "config/config.h"
#include "engine/verdict.h"

/* Long enough for a SYN's first retransmission, or for a neighbour to be resolved. */
#define ANSWER_WAIT_NS (2 * SECOND_NS)

struct engine;

struct engine_setup {
	struct hash_key key;
	unsigned shards;             /* how many engines share the fixed amount of memory */
	const struct config *config; /* what the engine needs of it is copied */
	verdict_fn *emit;            /* called from within the functions below */
	void *context;
};

/*
 * Stands in for the kernel's pre-filter, where packets come straight from the wire. The engine asks
 * only about what it might come to count as a failure: answers, and the traffic of flows that
 * were answered, are never refused.
 */
struct prefilter {
	/* Whether a socket takes a probe to this host, as of @since_ns or later. */
	bool (*is_open)(void *context, const struct probe *probe, int64_t since_ns);
	/* The counter under which it falls. Only with COUNTER_probes is it judged. */
	enum counter (*spend)(void *context, const struct probe *probe, int64_t now_ns);
	void *context;
	/* Optional: whether what is addressed to this host surely ends there, with no NAT. */
	bool (*is_final)(void *context);
};

/* Fails with -ENOMEM. */
int engine_new(struct engine **engine, const struct engine_setup *setup);
void engine_free(struct engine *engine);

/* For an engine that gets nothing but PATH_RECEIVED and PATH_SENT. */
void engine_set_prefilter(struct engine *engine, struct prefilter prefilter);

/* Follows new settings, and keeps the evidence. Fails with -ENOMEM, and keeps the old ones. */
int engine_configure(struct engine *engine, const struct config *config);

/*
 * Moves the clock, which never goes back, and gives the verdicts that are due. All that arrived by
 * @heard_ns must have been observed: for a reader who is behind, an answer may still lie unread.
 */
void engine_advance(struct engine *engine, int64_t now_ns, int64_t heard_ns);

/* When engine_advance() next has work, or NEVER_NS. */
int64_t engine_next_due(const struct engine *engine);

/* Starts the memory accesses for a probe that is soon to be observed alone. */
void engine_prefetch(const struct engine *engine, const struct probe *probe);

/* Judges probes at the time last given. A batch is quicker than its probes one by one. */
void engine_observe(struct engine *engine, const struct probe *probes, size_t count);

/* The target of @request holds a connection with its source, and so has answered it. */
void engine_note_answered(struct engine *engine, const struct probe *request, int64_t now_ns);

/* Packets were lost, answers perhaps: what waits now is not failed by silence. */
void engine_note_loss(struct engine *engine);

/* The input has ended: judges what waits, and sums up every scan. */
void engine_finish(struct engine *engine);

/* Sums up and forgets what overlaps @prefixes. */
void engine_forget(struct engine *engine, const struct prefix_set *prefixes);

/* Both copy what overlaps @prefix, and return how many. */
size_t engine_explain(struct engine *engine, struct prefix prefix, int64_t now_ns,
                      struct evidence_summary *summaries, size_t capacity);
size_t engine_list_suspects(struct engine *engine, struct prefix prefix, int64_t now_ns,
                            struct suspect *found, size_t capacity);

const struct counters *engine_counters(const struct engine *engine);
