/* Tells whoever blocks by hand of the open sessions that the block covers: one may be their own. */
#pragma once

#include <stdio.h>

#include "host/sessions.h"
#include "policy/spared.h"
#include "sys/job.h"

#define OPEN_SESSIONS_MAX_NAMED 10

struct open_sessions {
	struct job job;
	struct prefix_set blocked, spared;
	size_t count;
	bool has_more;
	struct session named[OPEN_SESSIONS_MAX_NAMED]; /* each source's lowest port */
};

/* Starts the job. @sources is a list as it was typed. */
void open_sessions_find(struct open_sessions *open, int wake_fd, const struct prefix_set *sources,
                        const struct spared *spared);

/* Once the job has ended. */
void open_sessions_write(const struct open_sessions *open, FILE *out);
