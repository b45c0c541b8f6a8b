/* Adds up the failures of each source, says when they make a scan, and passes them on. */
#pragma once

#include "engine/suspects.h"

struct judge {
	struct shared *shared;       /* the caller keeps its time current */
	struct table first_failures; /* of sources with one; a flood of them displaces no record */
	struct table seen; /* sources that wanted to wait when room was short; no entries */
	struct records sources, worms;
	struct networks networks;
	struct answers answers;
	struct suspects suspects;
};

/* @judge must be zeroed. Fails with -ENOMEM; judge_free() is due either way. */
int judge_init(struct judge *judge, struct shared *shared);
void judge_free(struct judge *judge);

/* Makes room for the evidence that any of the @zones needs, and keeps it. Fails with -ENOMEM. */
int judge_resize(struct judge *judge, const struct zone_rules zones[MAX_ZONES + 1]);

enum judge_step {
	STEP_HAS_SEEN,
	STEP_FAILURE,
	STEP_ANSWER,
};

/* Starts the memory accesses that judge_has_seen(), judge_failure() or judge_answer() will need. */
void judge_prefetch(const struct judge *judge, const struct probe *probe, enum judge_step step);

/* @probe, which came at @came_ns, has failed. */
void judge_failure(struct judge *judge, const struct probe *probe, enum failure_class class,
                   int64_t came_ns);

/* @request's target has answered. @uses are of enum answer_use. */
void judge_answer(struct judge *judge, const struct probe *request, unsigned uses);

/* What shows that a target has answered after all. */
enum proof {
	PROOF_ANSWER,   /* its answer */
	PROOF_GOING_ON, /* the client's next packet, just after a stack's SYN */
};

/* Takes back the failure at @probe's target, and returns whether there was one. */
bool judge_retract(struct judge *judge, const struct probe *probe, enum proof proof);

/* Notes @probe's source. Returns whether it was seen before, and has not been reported. */
bool judge_has_seen(struct judge *judge, const struct probe *probe);

/* Whether @probe's source, or its network, has had a verdict within a day. */
bool judge_has_named(struct judge *judge, const struct probe *probe);

/* Gives the verdicts that time alone brings. */
void judge_advance(struct judge *judge);
int64_t judge_next_due(const struct judge *judge);

/* Gives every verdict that is outstanding, and sums up every scan. */
void judge_finish(struct judge *judge);

/* Sums up and forgets what overlaps @prefixes. */
void judge_forget(struct judge *judge, const struct prefix_set *prefixes);

/* Fills @summaries with the sources and networks that overlap @prefix, and returns how many. */
size_t judge_explain(struct judge *judge, struct prefix prefix, struct evidence_summary *summaries,
                     size_t capacity);
