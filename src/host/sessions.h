/* The connections that others have opened to this host, or through it. */
#pragma once

#include "base/addr.h"

struct session {
	struct addr client;
	uint8_t protocol;
	uint16_t client_port;
	uint16_t port; /* as the client dialled it */
	uint16_t server_port;
	struct addr dialled, server; /* before DNAT and after; known only to conntrack */
	bool has_socket; /* of this host's. If conntrack knows it too, it is visited twice */
};

#define SESSIONS_MAX_NAMED 8

/* Both call back with @context. Only the clients that are @wanted are collected. */
struct session_visitor {
	bool (*wanted)(void *context, struct addr client);
	void (*visit)(void *context, const struct session *session);
	void *context;

	/* Optional: all IPv4 clients that are wanted, and any of the others. It saves time. */
	const struct addr *named;
	size_t named_count;

	bool with_udp; /* also UDP flows that were answered and went on */
};

/* Visits those that conntrack knows. With 100,000 of them, it takes a quarter of a second. */
int sessions_walk_tracked(const struct session_visitor *visitor, struct error *error);

/* Visits all that it can find, also when it fails. */
int sessions_walk(const struct session_visitor *visitor, struct error *error);
