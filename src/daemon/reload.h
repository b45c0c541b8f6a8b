/* Takes on a new configuration: all of it, or none. A job reads it, and another loads its rules. */
#pragma once

#include "repair/ruleset_repair.h"
#include "settings/settings.h"

enum reload_stage {
	RELOAD_IDLE,
	RELOAD_READING,
	RELOAD_WAITING, /* for its turn to load rules */
	RELOAD_LOADING,
};

/* Start with the first eight fields alone. */
struct reload {
	struct settings_source *source;
	struct config *config; /* the one in force */
	struct host_state *host;
	struct workers *workers;
	struct blocker *blocker;
	struct ruleset_repair *ruleset;
	struct log *log;
	struct job job;

	/* Of the last reload, once the stage is RELOAD_IDLE again. */
	enum reload_stage stage;
	int status;
	struct error message;
	bool changed; /* a setting in force */

	/* For "status", and empty where there is nothing to say. */
	struct error failure, awaits_restart;

	int64_t began_ns;
	struct contents text;
	struct config *wanted;
};

/* While it is idle. @text, which must last, stands for the file; it may be NULL. */
void reload_begin(struct reload *reload, const char *text, size_t size_bytes);

/* Returns whether there was anything to do. */
bool reload_advance(struct reload *reload);

/* Whether its file has kept it waiting for seconds. */
bool reload_is_stuck(const struct reload *reload, int64_t now_ns);

/* After the ruleset's job has ended. A job that is stuck on its file is left behind. */
void reload_stop(struct reload *reload);
