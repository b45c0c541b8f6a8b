/*
 * The stream that keeps the fleet's messages, in the JSON of JetStream's API. libnats is not used
 * for this, since it hides the settings that are newer than itself.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/error.h"

#define FLEET_STREAM "scanward"

/* How many messages the stream takes on one subject within a day. */
#define FLEET_QUOTA 20000

struct stream_state {
	uint64_t first, last;        /* sequence numbers */
	int64_t created_ns, last_ns; /* on the server's clock */
};

/* A new reference to the settings that it is made with. */
json_t *stream_settings(size_t replicas);

/*
 * Reads the answer to STREAM.INFO or STREAM.CREATE. Fails with -ENOENT if there is no stream, -EIO
 * for any other refusal, and -EPROTO if it has a setting that is not known to be safe.
 */
int stream_read_info(json_t *answer, size_t replicas, struct stream_state *state,
                     struct error *error);

/* A time as the server writes it: RFC 3339, in UTC. 0 if it is none. */
int64_t stream_read_time(const char *text);
