/* A command's end of the control socket. */
#pragma once

#include <stdio.h>

#include "control/request.h"
#include "sys/file.h"

struct reply {
	int exit_status;
	const char *output, *complaint;
	struct contents whole; /* to be freed */
};

/*
 * @words follow the request's name, each after a space. They and @body may be empty. Fails only if
 * no reply came: -ECONNREFUSED if no daemon runs.
 */
int client_ask(enum request_type type, const char *words, struct contents body, struct reply *reply,
               struct error *error);

enum client_role {
	CLIENT_ROOT,
	CLIENT_RELAY, /* by the relay's socket */
};

int client_ask_as(enum client_role role, enum request_type type, struct contents body,
                  struct reply *reply, struct error *error);

/* Gives a stream with each event as a line of JSON, which ends when the daemon does. */
int client_follow(enum client_role role, FILE **events, struct error *error);
