/*
 * What a command asks of the daemon. On the socket it is one line, "COMMAND [SECONDS] [json]", and
 * then a body up to the end of the stream. The reply is the exit status as a digit, a newline, what
 * goes to standard output, a NUL, and what goes to standard error.
 */
#pragma once

#include "base/prefix_set.h"
#include "base/units.h"

#define REQUEST_MAX_BYTES (16 << 20)
#define REQUEST_MAX_ADDRESSES 131072

/* A list's name is one of these and then a feed's name or a host's. It also names the list's file.
 */
#define LIST_FEED "feed-"
#define LIST_HOST "host-"
#define LIST_NAME_BYTES 248

#define RELAY_STATUS_GAP_NS (2 * SECOND_NS)

#define REQUESTS(X)                                                                                \
	X(STATUS, "status")                                                                        \
	X(STATUS_JSON, "status-json")                                                              \
	X(STATUS_PROMETHEUS, "status-prometheus")                                                  \
	X(LIST, "list")                                                                            \
	X(LIST_JSON, "list-json")                                                                  \
	X(LIST_PLAIN, "list-plain")                                                                \
	X(EVENTS, "events") /* what it prints has no end */                                        \
	X(WHY_JSON, "why-json")                                                                    \
	X(WHY, "why")                   /* body: an address */                                     \
	X(RELAY_STATUS, "relay-status") /* body: its fleet's link, then its troubles */            \
	X(RELAY_LIST, "relay-list")     /* body: a list's name, then its addresses, one a line */  \
	X(CONFIG_PATH, "config-path")                                                              \
	X(BLOCK, "block") /* argument: seconds, if not the default; body: addresses, perhaps after \
	                     a comment and a NUL */                                                \
	X(UNBLOCK, "unblock") /* body: addresses */                                                \
	X(UNBLOCK_ALL, "unblock-all")                                                              \
	X(RELAY_FLEET, "relay-fleet") /* body: as policy/fleet_blocks.h says */                    \
	X(RELOAD, "reload")           /* the daemon reads its file */                              \
	X(RELOAD_TEXT, "reload-text") /* body: the files, which only root may be able to read */

#define AS_REQUEST(id, name) REQUEST_##id,
enum request_type {
	REQUESTS(AS_REQUEST) REQUEST_COUNT,
	REQUEST_LAST_QUESTION = REQUEST_CONFIG_PATH, /* the later ones take their turns */
};

struct request {
	enum request_type type;
	uint32_t seconds;
	bool json;                   /* for the answer to a change */
	struct prefix_set addresses; /* in the order given; the caller frees it, whatever happens */
	const char *comment;         /* or NULL */
	const char *body;
	size_t body_bytes;
};

const char *request_name(enum request_type type);

/* Fails with -EINVAL, -E2BIG or -ENOMEM. The body points into @text. */
int request_parse(const char *text, size_t size_bytes, struct request *request,
                  struct error *error);
