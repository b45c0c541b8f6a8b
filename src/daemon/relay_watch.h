/* What the relay has last said of itself, for "status". */
#pragma once

#include "events/status.h"

#define RELAY_MAX_TROUBLES 6

/* All zeroes is a fresh start. */
struct relay_watch {
	int64_t heard_ns; /* or when it came to be needed */
	struct fleet_link fleet;
	size_t trouble_count;
	struct error troubles[RELAY_MAX_TROUBLES];
};

/* @body has the two numbers of struct fleet_link on a line, and then a line for each trouble. */
void relay_watch_hear(struct relay_watch *watch, const char *body, size_t size_bytes,
                      int64_t now_ns);

/* Call it often: a relay is given a moment to start. */
void relay_watch_advance(struct relay_watch *watch, const struct config *config, int64_t now_ns);
