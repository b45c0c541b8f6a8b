/*
 * "list" and "unblock" while no daemon runs. The kernel may still hold blocks. Each call takes the
 * @error that says that the daemon is not running, and leaves it so if the kernel holds none.
 */
#pragma once

#include "base/prefix_set.h"
#include "events/status.h"

/* It fails in any case. */
int no_daemon_list(void (*write)(FILE *, const struct block *, struct moment), struct error *error);

int no_daemon_unblock(struct prefix_set *addresses, bool json, struct error *error);
