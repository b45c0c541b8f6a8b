/*
 * Makes the kernel's block sets say what the table of blocks says, whatever they held. A job reads
 * them, and only the difference is written, so a block that is in both is never out of force.
 * Meanwhile the table may gain and lose scans' blocks, but no ranges.
 */
#pragma once

#include "blocks/request.h"
#include "firewall/sets.h"
#include "sys/job.h"

/* Limits a sync to what a command is about. */
struct sync_scope {
	struct prefix_set prefixes; /* sealed */
	bool unblocking; /* lifts what they name; otherwise only the ranges in their way go */
};

/* Start with the job alone. */
struct sync {
	struct job job;
	bool running;

	/* The result. */
	int status;
	struct error error;
	size_t removed;     /* blocks that only the kernel had */
	bool left_some;     /* of those, outside the scope */
	struct error wider; /* empty, or names one that only overlaps what is to be unblocked */

	const struct sync_scope *scope;
	struct elements wanted, changes;
	uint32_t unsound; /* a bit for each set of ranges that must be emptied and filled anew */
	size_t done, slice;
};

/* With a @scope, which must last, elements outside it are left as they are. */
void sync_start(struct sync *sync, const struct blocks *blocks, const struct sync_scope *scope);

/* Writes one slice. Returns false if there was nothing to do but wait for the job. */
bool sync_step(struct sync *sync, const struct blocks *blocks, struct sets *sets);

/* Whether it has found that the kernel lacks a block that meets @source, and has yet to add it. */
bool sync_has_yet_to_add(const struct sync *sync, struct prefix source);

/* Waits for the job, so that sync_step() need not. */
void sync_wait(struct sync *sync, struct sets *sets);

/* Waits for the job, and writes no more. */
void sync_stop(struct sync *sync);
