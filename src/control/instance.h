/* The daemon's two directories, and what makes it the only daemon in its network namespace. */
#pragma once

#include "log/log.h"
#include "sys/privilege.h"

struct instance {
	int run_directory;
	int listener; /* a listening socket whose abstract name no file system can take away; or -1
	               */
	bool locked;
	bool after_crash; /* a daemon ran since the last boot, and did not stop cleanly */
};

/*
 * Makes the directories, for @owner, and notes @config_path for instance_has_config_path(). Fails
 * with -EBUSY if another daemon runs. instance_close() is due either way.
 */
int instance_open(struct instance *instance, const struct identity *owner, const char *config_path,
                  struct log *log, struct error *error);
void instance_close(struct instance *instance);

/* Writes the file that scanward-relay.path watches: the daemon itself may start no program. */
void instance_ask_for_relay(struct instance *instance, struct log *log);

/* Call it when the listener is readable. The caller that it lets go looks for the control socket
 * next. */
void instance_answer(struct instance *instance);

/*
 * For other processes. Returns whether a daemon runs, with its process id. With @patience_ms, it
 * also waits so long for the daemon to call instance_answer().
 */
bool instance_find(pid_t *pid, int patience_ms);

/* Whether root has started the daemon with this file. The daemon's own word is not enough. */
bool instance_has_config_path(const char *path);
