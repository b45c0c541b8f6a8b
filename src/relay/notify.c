#include "relay/notify.h"

#include <errno.h>
#include <unistd.h>

#include "sys/clock.h"

#define ATTEMPTS 3

void channel_add(struct channel *channel, const json_t *event)
{
	if (!way_wants(channel->way, &channel->relay->config.notify, event))
		return;
	outbox_add(&channel->outbox, event, clock_steady_ns());
	pthread_cond_broadcast(&channel->relay->changed);
}

/* Returns the event, with the settings as they are now. */
static json_t *await_event(struct channel *channel, struct notify_settings *settings)
{
	int64_t due_ns;
	json_t *event;

	pthread_mutex_lock(&channel->relay->lock);
	while (!(event = outbox_take(&channel->outbox, clock_steady_ns(), &due_ns)))
		relay_wait(channel->relay, due_ns);
	*settings = channel->relay->config.notify;
	pthread_mutex_unlock(&channel->relay->lock);
	return event;
}

static int deliver(struct channel *channel, const struct notify_settings *settings, json_t *event)
{
	const struct way *way = channel->way;
	struct error error;
	int status = -EAGAIN;

	for (unsigned attempt = 0; attempt < ATTEMPTS && status; attempt++) {
		sleep(attempt * attempt);
		status = way_is_set(way, settings) ? way->deliver(settings, event, &error) : 0;
		relay_set_trouble(channel->relay, way->name, status ? &error : NULL);
	}
	return status;
}

/* Each of those that wait would meet the same failure. */
static void give_up(struct channel *channel, json_t *event)
{
	struct outbox *outbox = &channel->outbox;
	int64_t ignored_ns;

	pthread_mutex_lock(&channel->relay->lock);
	outbox_add_undelivered(outbox, event, clock_steady_ns());
	while (outbox->count) {
		json_t *waiting = outbox_take(outbox, 0, &ignored_ns);

		outbox_add_undelivered(outbox, waiting, clock_steady_ns());
		json_decref(waiting);
	}
	pthread_mutex_unlock(&channel->relay->lock);
}

void *channel_run(void *context)
{
	struct channel *channel = context;
	struct notify_settings settings;

	for (json_t *event; (event = await_event(channel, &settings)); json_decref(event))
		if (deliver(channel, &settings, event))
			give_up(channel, event);
	return NULL;
}
