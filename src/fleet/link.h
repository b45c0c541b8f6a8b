/* One connection to the fleet's servers. After a failure, close it and open another. */
#pragma once

#include <nats/nats.h>

#include "fleet/credentials.h"
#include "fleet/stream.h"

#define LINK_PATIENCE_MS 2000

struct link {
	natsConnection *connection;
	jsCtx *jetstream;
	const char *api; /* what JetStream's subjects start with */
	size_t replicas;
};

/* Fails with -ENOTCONN. link_close() is due either way. */
int link_open(struct link *link, const struct credentials *credentials, struct error *error);
void link_close(struct link *link);

/* Makes the stream if there is none. Fails with -EPROTO if it is not as this would have made it. */
int link_find_stream(struct link *link, struct stream_state *state, struct error *error);

/* Returns when the stream has it. Fails with -EDQUOT if its subject is over the quota. */
int link_publish(struct link *link, const struct message *message, struct error *error);

/* For the administrator: deletes all that @member has published. */
int link_purge(struct link *link, const struct member_id *member, struct error *error);

/* 0 for NATS_OK, and else -EIO with libnats's account of the failure. */
int link_result(natsStatus result, const char *doing, struct error *error);
