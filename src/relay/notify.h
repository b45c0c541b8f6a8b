/* Delivers notifications: a thread for each way, so that none waits for another. */
#pragma once

#include "relay/deliver.h"
#include "relay/outbox.h"
#include "relay/shared.h"

/* Start with the first two fields alone. */
struct channel {
	struct relay *relay;
	const struct way *way;
	struct outbox outbox;
};

/* With the relay's lock held. It takes only the events that its way should tell of. */
void channel_add(struct channel *channel, const json_t *event);

/* A thread's function, which takes a struct channel and never ends. */
void *channel_run(void *context);
