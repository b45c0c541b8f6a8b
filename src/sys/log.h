/* Events to syslog and, as JSON, to standard output: at a limited rate, and without waiting. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Each has a budget of its own, so that no flood of one kind silences another. */
enum log_class {
	LOG_FINDING, /* scans, and what was done about them */
	LOG_ROUTINE, /* sums, releases and blocks made by hand */
	LOG_LOSS,    /* degraded and recovered */
	LOG_FLOOD,
	LOG_MESSAGE,
	LOG_CLASS_COUNT
};

struct log;

/* NULL without memory. Events are kept until it is started and released. Any thread may use it. */
struct log *log_new(bool json);

int log_start(struct log *log, struct error *error);

/* Says @ready, which it takes over, and then all that was kept. */
void log_release(struct log *log, json_t *ready);
void log_free(struct log *log);

/* Spends from the budget. If that fails the event counts as held back, and need not be made. */
bool log_admit(struct log *log, enum log_class class);

/* Writes an event that was admitted, and takes it over. */
void log_write(struct log *log, json_t *event);

/* Admits and writes each event of an array, and takes the array over. */
void log_all(struct log *log, enum log_class class, json_t *events);

/* An event called @name that has only a message, as LOG_MESSAGE. */
void log_message(struct log *log, const char *name, const char *format, ...) PRINTF_LIKE(3, 4);

/* Says how much was held back, if that is due. Returns the total so far. */
uint64_t log_tick(struct log *log);
