/* The TCP connections that others have opened to this host, or through it. */
#pragma once

#include "base/addr.h"

/* Without it, conntrack cannot say how old a connection is. */
#define SESSIONS_SYSCTL "net.netfilter.nf_conntrack_timestamp"

struct session {
	struct addr client;
	uint16_t client_port;
	uint16_t port; /* as the client dialled it */
	uint16_t server_port;
	struct addr dialled, server; /* before DNAT and after; known only to conntrack */
	int64_t opened_ns; /* on the steady clock; INT64_MIN if before anybody kept time */
};

struct sessions;

/* Both call back with @context. Only the clients that are @wanted are collected. */
struct session_visitor {
	bool (*wanted)(void *context, struct addr client);
	void (*visit)(void *context, const struct session *session);
	void *context;
};

int sessions_open(struct sessions **sessions, struct error *error);
void sessions_close(struct sessions *sessions);

/* Visits those that conntrack knows. */
int sessions_walk_tracked(struct sessions *sessions, const struct session_visitor *visitor,
                          struct error *error);

/* Visits all that it can find, also when it fails. */
int sessions_walk(struct sessions *sessions, const struct session_visitor *visitor,
                  struct error *error);
