/*
 * Runs nftables commands through libnftables, in a child process that lives for that long. The
 * library reads other programs' sets, some of which crash it, and it keeps the memory it takes.
 *
 * A helper with no threads makes these children. A child of the daemon could inherit a lock that
 * another thread holds, and wait for it for ever.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "sys/privilege.h"

/*
 * Starts the helper, as confined as the running daemon. Call it before any thread is made, with the
 * daemon's signals blocked and SIGPIPE ignored.
 */
int loader_open(const struct identity *identity, struct error *error);
void loader_close(void);

/*
 * One transaction, and one at a time; it waits for the child. @port_id is the netlink address that
 * the notifications of it name. Fails with -EINVAL if nftables refuses the commands.
 */
int loader_run(const char *commands, uint32_t *port_id, struct error *error);

/* Whether nftables would take the commands. */
bool loader_check(const char *commands);
