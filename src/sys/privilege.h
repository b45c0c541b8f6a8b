/* From root to an unprivileged user who keeps only what the work needs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

#define CAPABILITY(number) (UINT64_C(1) << (number))

struct identity {
	uid_t user;
	gid_t group;
};

/* Fails with -EPERM, and names what is missing, unless the process has all of @capabilities. */
int privilege_require(uint64_t capabilities, struct error *error);

/*
 * The user "scanward". Without that account it is a number that no account has, and never a user
 * whom other programs share. A process that is not root stays who it is.
 */
int privilege_choose(struct identity *identity, struct error *error);

/* The same for "scanward-relay". */
struct identity privilege_relay_user(void);

/* Whether @user is "nobody", as whom any program may run. */
bool privilege_is_shared_user(uid_t user);

/* Whether @user is root, the daemon's, or the one that this process runs as. */
bool privilege_is_daemon_user(uid_t user);

/* Call it while no other thread runs: capabilities belong to a thread. */
int privilege_drop(const struct identity *identity, uint64_t capabilities, struct error *error);

/* Refuses this thread, and all that it starts, every system call that the running daemon has no use
 * for. */
int privilege_filter_calls(struct error *error);
