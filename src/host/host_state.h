/*
 * Follows the host: its site, and who is spared. The routes are read again by a job, which may take
 * seconds. A new address, gateway or resolver does not wait for that, and is spared at once.
 */
#pragma once

#include "config/config.h"
#include "host/resolvers.h"
#include "log/log.h"
#include "policy/site.h"
#include "policy/spared.h"
#include "sys/job.h"

enum host_change {
	HOST_SPARED = 1 << 0,
	HOST_SITE = 1 << 1, /* the last one stays valid until the next call */
	HOST_LINKS = 1 << 2,
};

struct host_state {
	struct site *site; /* never changed, only replaced */
	struct spared spared;
	int64_t due_ns; /* for the next host_state_advance() */

	struct log *log;
	struct mnl_socket *notifications;
	struct resolver_stamp resolvers;
	struct spared recent; /* notified since the job last began */
	struct site *retired;
	unsigned changes;
	bool stale;
	int64_t retry_ns;

	struct job job;
	struct site *read;
	int status;
	struct error error;
};

/* Waits for the first reading. @host must be zeroed, and closing is due either way. */
int host_state_open(struct host_state *host, int wake_fd, struct log *log, struct error *error);
void host_state_close(struct host_state *host);

/* Fails with -ENOMEM, and then changes nothing. */
int host_state_set_allow(struct host_state *host, const struct allow_list *allow,
                         struct error *error);

/* Takes over @listed. */
void host_state_set_listed(struct host_state *host, struct prefix_set listed);

int host_state_fd(const struct host_state *host);

/* Returns what has changed, as a set of enum host_change. It costs a few system calls. */
unsigned host_state_advance(struct host_state *host, int64_t now_ns);
