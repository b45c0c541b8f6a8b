/* The running daemon: its parts, which daemon.c joins and loop.c drives from one thread. */
#pragma once

#include "control/instance.h"
#include "daemon/commands.h"
#include "pipeline/answered_targets.h"

struct daemon {
	struct config config;
	struct log *log;
	struct history_writer *history; /* these two are the log's to free */
	struct followers *followers;
	int signal_fd, wake_fd;
	struct instance instance;
	struct sysctls sysctls;

	struct host_state host;
	struct queue verdicts;
	struct workers workers;
	struct answered_targets answered;
	struct store store;
	struct known_clients known;
	struct exposures exposures;
	struct blocker blocker;
	struct cloak cloak;
	struct synguard synguard;
	struct ruleset_repair ruleset;
	struct shedding shedding;
	struct lists lists;
	struct monitor monitor;
	struct reload reload;
	struct server *server;
	struct commands commands;
};

/* Runs until it is told to stop. -EINVAL means that the configuration is at fault. */
int daemon_run(struct settings_source *source, bool json, struct error *error);

/* loop.c: until SIGTERM or SIGINT. */
void loop_run(struct daemon *daemon);
