/*
 * Events as text: each becomes a JSON object, which is written as JSON or as a syslog line. A
 * function that returns JSON hands over a new reference, or NULL without memory, which all of them
 * accept.
 */
#pragma once

#include <jansson.h>

#include "events/event.h"

struct time_text {
	char text[40];
};

/* RFC 3339, UTC, in milliseconds. */
struct time_text time_text(int64_t wall_ns);

/* Its two largest units, as in "3h20m". */
struct time_text duration_text(int64_t duration_ns);

/* Any bytes as a JSON string: what is not UTF-8 becomes '?'. */
json_t *event_string(const char *text);

json_t *event_object(const struct event *event);

/* "192.0.2.10:22/tcp"; and a verdict's samples as an array of those. */
json_t *event_target(const struct target *target);
json_t *event_targets(const struct verdict *verdict);

/* Each returns one line without its end, to be freed; or NULL. */
char *event_json(json_t *event, int64_t wall_ns, const char *host); /* @host may be NULL */
char *event_syslog(json_t *event);
