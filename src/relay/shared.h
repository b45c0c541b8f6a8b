/* What the relay's threads share. Each does one job, and may wait as long as it must. */
#pragma once

#include <jansson.h>
#include <pthread.h>

#include "config/config.h"

struct relay {
	pthread_mutex_t lock; /* for this group of fields, and for the channels' queues */
	pthread_cond_t changed;
	struct config config;
	uint64_t epoch;   /* rises when the daemon may have forgotten or come to want a list */
	json_t *troubles; /* by subject */

	int wake_fd; /* an eventfd, for the thread that follows the lists */
	int folder;  /* for what should outlast a restart; or -1 */
};

void relay_init(struct relay *relay);

/* With the lock held: until another thread has changed something, or until @due_ns. */
void relay_wait(struct relay *relay, int64_t due_ns);

/* Takes the lock itself. A @trouble of NULL ends it. Each change is logged. */
void relay_set_trouble(struct relay *relay, const char *subject, const struct error *trouble);
