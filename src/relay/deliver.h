/* The ways to tell somebody of an event. */
#pragma once

#include <jansson.h>

#include "config/config.h"

#define WAY_COUNT 3

struct way {
	const char *name;      /* its key in [notify] */
	size_t offset;         /* of that key's text, in struct notify_settings */
	uint32_t usual_events; /* for when the settings name none */

	/* Makes one attempt, which takes 10 seconds at most. */
	int (*deliver)(const struct notify_settings *settings, json_t *event, struct error *error);
};

extern const struct way ways[WAY_COUNT];

bool way_is_set(const struct way *way, const struct notify_settings *settings);
bool way_wants(const struct way *way, const struct notify_settings *settings, const json_t *event);

/* Sends a test event each way that is set, and prints how it went. */
int ways_test(const struct notify_settings *settings, struct error *error);
