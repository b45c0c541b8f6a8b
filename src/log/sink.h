/* Events on their way to a reader that may stall. A thread writes them, so nobody else waits. */
#pragma once

#include "events/event.h"

struct sink;

/* Only write() is required. */
struct sink_calls {
	/* On the sink's thread. */
	void (*write)(void *context, const struct event *event, int64_t wall_ns);
	int64_t (*rest)(void *context); /* nothing waits; returns when to call it again anyway */
	void (*end)(void *context);

	void (*miss)(void *context); /* on the caller's thread: an event found no room */

	bool takes_details; /* the events that only the history keeps */
};

struct host_name {
	char text[72];
};

struct host_name sink_host_name(void);

/* The event as one line of JSON, with its end. The caller frees it. NULL without memory. */
char *sink_json_line(const struct event *event, int64_t wall_ns);

/* NULL without memory. Events are kept, up to @max_bytes, until it is started and released. */
struct sink *sink_new(const struct sink_calls *calls, void *context, size_t max_bytes);

/* Returns 0 or a negative errno. */
int sink_start(struct sink *sink);

/* Writes @first before all that was kept. */
void sink_release(struct sink *sink, const struct event *first, int64_t wall_ns);

/* Whether strangers can cause any number of such events. */
bool sink_may_flood(const struct event *event);

/* Returns false if there is no room. What may flood leaves an eighth of the room to the rest. */
bool sink_put(struct sink *sink, const struct event *event, int64_t wall_ns);

/* How many bytes of events wait for the reader. */
size_t sink_backlog_bytes(const struct sink *sink);

/* Waits while the reader goes on taking events, and abandons the thread if it is stuck. */
void sink_free(struct sink *sink);
