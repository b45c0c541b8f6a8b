/*
 * Carries out the control commands. Each first lets a repair of the table end. Those that change
 * something then go one at a time, in order, and are answered once the change is on disk.
 */
#pragma once

#include "daemon/block_command.h"
#include "daemon/overview.h"
#include "log/followers.h"

/* Start with the first seven fields alone. */
struct commands {
	struct overview overview;
	struct blocker *blocker;
	struct reload *reload;
	struct lists *lists;
	struct followers *followers;
	struct job list_job;
	bool reload_signalled;

	size_t count;
	struct command {
		struct call *call;
		enum command_stage {
			COMMAND_WAITING,
			COMMAND_RUNNING,
			COMMAND_ENDED, /* but what follows from it, such as a review, has not */
			COMMAND_SAVING,
		} stage;
		int64_t deadline_ns;   /* of the wait for a repair, or for the disk */
		uint64_t noted;        /* by the store, when it had ended */
	} pending[SERVER_MAX_CLIENTS]; /* oldest first */

	/* Of the running ones. */
	struct listing listing;
	struct block_command change;
};

/* Once those fields are set. */
void commands_init(struct commands *commands);

/* A server_handler. */
void commands_take(void *context, struct call *call);

/* Returns when to call it again. */
int64_t commands_advance(struct commands *commands, int64_t now_ns);

/* After the blocker has finished. What has been carried out is answered, and the rest is refused.
 */
void commands_stop(struct commands *commands);
