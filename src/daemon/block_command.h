/* One "block", "unblock" or offer of the fleet: from the call to a task, and back to its answer. */
#pragma once

#include "control/server.h"
#include "daemon/open_sessions.h"
#include "feeds/lists.h"
#include "pipeline/workers.h"

/* Start with the first four fields alone. */
struct block_command {
	struct blocker *blocker;
	const struct lists *lists;
	struct workers *workers;
	int wake_fd;

	struct blocker_task task;
	struct sync_scope scope;
	struct comment *comment;
	struct open_sessions open_sessions;
	struct error skipped;
	FILE *notes; /* lines for a person, in @notes_text */
	struct contents notes_text;
};

/* While the blocker is free. If it fails, @call has its answer. */
int block_command_begin(struct block_command *command, struct call *call, int64_t now_ns);

/* Returns whether it has ended, and then @call has its answer. */
bool block_command_poll(struct block_command *command, struct call *call);

/* At the stop, so that the next poll need not wait for it. */
void block_command_wait(struct block_command *command);

/* Writes @object, which it frees, as the answer to --json. It adds why @call has failed. */
void call_answer_json(struct call *call, json_t *object);
