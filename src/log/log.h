/*
 * Sends events to their sinks, without waiting: to syslog at a limited rate and without single
 * suspects, and all of them to the others; "reached" and "cloaked" only to the history. Only one
 * thread at a time may use it.
 */
#pragma once

#include "log/sink.h"

struct log;

/* NULL without memory. Events are kept until it is started and released. */
struct log *log_new(bool json);

/* One more sink, before the start. Fails with -ENOMEM. @is_wanted, if any, is asked for each event.
 */
int log_add_sink(struct log *log, const struct sink_calls *calls, void *context,
                 bool (*is_wanted)(const void *context));

int log_start(struct log *log, struct error *error);

/* Says @ready, and then all that was kept. */
void log_release(struct log *log, const struct event *ready);
void log_free(struct log *log);

/* An event_fn, whose context is the log. */
void log_event(void *context, const struct event *event);

/* For the types of event that have only a message. */
void log_message(struct log *log, enum event_type type, const char *format, ...) PRINTF_LIKE(3, 4);

/* Whether so much waits for the history that whoever has very many events should pause. */
bool log_history_is_behind(const struct log *log);

/* Tells each sink how much it has missed, if that is due. Returns the total so far. */
uint64_t log_tick(struct log *log);
