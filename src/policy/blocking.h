/* Who is blocked, for how long, and who is let go. It only reads the blocks, and writes requests.
 */
#pragma once

#include <stdio.h>

#include "blocks/request.h"
#include "config/config.h"
#include "engine/verdict.h"
#include "policy/feeds.h"
#include "policy/spared.h"

struct policy {
	const struct config *config;
	const struct spared *spared;
	const struct block_table *table;
	const struct labels *labels; /* or NULL */
};

/* For how many seconds @verdict blocks its source in enforce mode: "time", for a scan doubled for
 * each offence. Or 0. */
uint32_t policy_verdict_seconds(const struct policy *policy, const struct verdict *verdict,
                                int64_t now_ns);

/* Whether it, or its /64, has a block of its own. */
bool policy_is_blocked(const struct policy *policy, struct prefix source, int64_t now_ns);

/* Whether the mode of its zone, or else that of [block], is enforce. */
bool policy_enforces(const struct policy *policy, const struct verdict *verdict);

/* Each of the following fills an empty @request. @sources is a list as it was typed, not sealed. */

/*
 * Blocks all of @sources as @terms is, but for the spared, which @skipped then names; or fails if
 * there is no room. Remarks go to @out.
 */
int policy_block(const struct policy *policy, const struct prefix_set *sources,
                 const struct block *terms, struct block_request *request, FILE *out,
                 struct error *skipped, struct error *error);

/*
 * Lifts, and forgets the history of, each of @sources that was blocked by hand as it stands, and
 * all within each of the others. NULL stands for all blocks. In a fleet, a source that has no
 * entry is given one, since it may have been sighted all the same.
 */
int policy_unblock(const struct policy *policy, const struct prefix_set *sources, int64_t now_ns,
                   struct block_request *request, struct error *error);

/* Lifts what the settings or the host no longer allow to be blocked. Fails with -ENOMEM. */
int policy_review(const struct policy *policy, struct block_request *request);

/* Merges @saved with the blocks. If it @reviews, what policy_review() would lift never comes into
 * force. Fails with -ENOMEM. */
int policy_restore(const struct policy *policy, const struct block_list *saved, bool reviews,
                   struct block_request *request);

/* Lifts up to a slice of the blocks whose time is over. Fails with -ENOMEM. */
int policy_expire(const struct policy *policy, int64_t now_ns, struct block_request *request);

/* After an unblock. Fails with -EBUSY if one of @sources is part of a wider block. */
int policy_check_unblocked(const struct policy *policy, const struct prefix_set *sources,
                           struct error *error);
