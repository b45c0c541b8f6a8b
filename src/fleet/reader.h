/*
 * Reads the fleet's stream in order. The server sends each message on as it stores it, and what is
 * missing from that is fetched by its number.
 */
#pragma once

#include "fleet/link.h"

/* Start with the first group of fields alone. */
struct fleet_reader {
	void (*take)(void *context, const struct message *message, int status, int64_t stored_ns);
	void (*caught_up)(void *context);
	void (*save)(void *context, const struct fleet_reader *reader);
	/* Returns up to which message of @stream it has taken what was saved; or 0. */
	uint64_t (*restore)(void *context, const struct stream_state *stream, int64_t offset_ns);
	void *context;
	struct member_id own;

	uint64_t position;  /* the last message taken */
	uint64_t saved;     /* the position at the last save */
	uint64_t batch;     /* how many messages to ask for at once */
	int64_t created_ns; /* of the stream that this counts in */
	int64_t offset_ns;  /* from the server's clock to our steady one */
	int64_t hello_ns;   /* when the next is due */
};

/* Returns only when the link fails. */
int fleet_reader_follow(struct fleet_reader *reader, struct link *link, struct error *error);
