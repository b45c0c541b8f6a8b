#include "log/sink.h"

#include <bsd/sys/queue.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "events/format.h"
#include "sys/clock.h"
#include "sys/heap.h"

#define LONGEST_STOP_S 10
#define STUCK_AFTER_S 3
#define TRIM_AFTER_BYTES (1 << 20)

struct record {
	STAILQ_ENTRY(record) link;
	int64_t wall_ns;
	size_t event_bytes;
	char event[];
};

struct sink {
	const struct sink_calls *calls;
	void *context;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t filled;
	bool started, released, stopping;
	_Atomic size_t room_bytes;
	size_t max_bytes, reserved_bytes;
	STAILQ_HEAD(, record) records;
};

struct host_name sink_host_name(void)
{
	struct host_name name = { "" };

	gethostname(name.text, sizeof(name.text) - 1);
	return name;
}

char *sink_json_line(const struct event *event, int64_t wall_ns)
{
	json_t *object = event_object(event);
	char *bare = event_json(object, wall_ns, sink_host_name().text), *line = NULL;

	if (bare && asprintf(&line, "%s\n", bare) < 0)
		line = NULL;
	free(bare);
	json_decref(object);
	return line;
}

struct sink *sink_new(const struct sink_calls *calls, void *context, size_t max_bytes)
{
	struct sink *sink = calloc(1, sizeof(*sink));
	pthread_condattr_t steady;

	if (sink) {
		sink->calls = calls;
		sink->context = context;
		sink->room_bytes = sink->max_bytes = max_bytes;
		sink->reserved_bytes = max_bytes / 8;
		pthread_mutex_init(&sink->lock, NULL);
		pthread_condattr_init(&steady);
		pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
		pthread_cond_init(&sink->filled, &steady);
		STAILQ_INIT(&sink->records);
	}
	return sink;
}

static bool has_work(const struct sink *sink)
{
	return sink->stopping || (sink->released && !STAILQ_EMPTY(&sink->records));
}

/* Waits until @due_ns at most. NULL if there is nothing to write. */
static struct record *take(struct sink *sink, int64_t due_ns, bool *stopping)
{
	struct timespec due = { due_ns / SECOND_NS, due_ns % SECOND_NS };

	pthread_mutex_lock(&sink->lock);
	while (!has_work(sink) && due_ns &&
	       !(due_ns == NEVER_NS ? pthread_cond_wait(&sink->filled, &sink->lock)
	                            : pthread_cond_timedwait(&sink->filled, &sink->lock, &due)))
		;
	struct record *record = has_work(sink) ? STAILQ_FIRST(&sink->records) : NULL;

	*stopping = sink->stopping;
	if (record) {
		STAILQ_REMOVE_HEAD(&sink->records, link);
		sink->room_bytes += sizeof(*record) + record->event_bytes;
	}
	pthread_mutex_unlock(&sink->lock);
	return record;
}

static void *write_all(void *context)
{
	struct sink *sink = context;
	struct event event;
	int64_t due_ns = NEVER_NS;
	bool stopping = false;

	while (!stopping) {
		size_t freed_bytes = 0;

		for (struct record *record; (record = take(sink, due_ns, &stopping)); due_ns = 0) {
			sink->calls->write(sink->context,
			                   memcpy(&event, record->event, record->event_bytes),
			                   record->wall_ns);
			freed_bytes += record->event_bytes;
			free(record);
		}
		if (freed_bytes > TRIM_AFTER_BYTES)
			heap_trim();
		due_ns = sink->calls->rest ? sink->calls->rest(sink->context) : NEVER_NS;
	}
	if (sink->calls->end)
		sink->calls->end(sink->context);
	return NULL;
}

int sink_start(struct sink *sink)
{
	int status = -pthread_create(&sink->thread, NULL, write_all, sink);

	sink->started = !status;
	return status;
}

bool sink_may_flood(const struct event *event)
{
	switch (event->type) {
	case EVENT_SCAN:
	case EVENT_SCAN_END:
	case EVENT_SUSPECT:
	case EVENT_REACHED:
	case EVENT_SPARED:
	case EVENT_WOULD_BLOCK:
	case EVENT_UNBLOCK:
		return true;
	case EVENT_BLOCK:
		return event->block.origin != ORIGIN_COMMAND;
	default:
		return false;
	}
}

static bool enqueue(struct sink *sink, const struct event *event, int64_t wall_ns, bool first)
{
	size_t event_bytes = event_size_bytes(event),
	       all_bytes = sizeof(struct record) + event_bytes;
	size_t needed_bytes = all_bytes + (sink_may_flood(event) ? sink->reserved_bytes : 0);
	struct record *record = needed_bytes <= sink->room_bytes ? malloc(all_bytes) : NULL;

	pthread_mutex_lock(&sink->lock);
	if (record) {
		record->wall_ns = wall_ns;
		record->event_bytes = event_bytes;
		memcpy(record->event, event, event_bytes);
		sink->room_bytes -= all_bytes;
		if (first)
			STAILQ_INSERT_HEAD(&sink->records, record, link);
		else
			STAILQ_INSERT_TAIL(&sink->records, record, link);
	}
	sink->released |= first;
	pthread_mutex_unlock(&sink->lock);
	pthread_cond_signal(&sink->filled);
	if (!record && sink->calls->miss)
		sink->calls->miss(sink->context);
	return record != NULL;
}

void sink_release(struct sink *sink, const struct event *first, int64_t wall_ns)
{
	enqueue(sink, first, wall_ns, true);
}

bool sink_put(struct sink *sink, const struct event *event, int64_t wall_ns)
{
	return enqueue(sink, event, wall_ns, false);
}

size_t sink_backlog_bytes(const struct sink *sink)
{
	return sink->max_bytes - sink->room_bytes;
}

static bool join(struct sink *sink)
{
	int64_t now_ns = clock_steady_ns(), end_ns = now_ns + LONGEST_STOP_S * SECOND_NS;
	int64_t moved_ns = now_ns;
	size_t room_bytes = sink->room_bytes;

	/* Not by pthread_timedjoin_np(), which goes by the date, and that may be set meanwhile. */
	while (pthread_tryjoin_np(sink->thread, NULL)) {
		if (now_ns >= end_ns || now_ns - moved_ns >= STUCK_AFTER_S * SECOND_NS)
			return false;
		nanosleep(&(struct timespec){ .tv_nsec = MILLISECOND_NS }, NULL);
		now_ns = clock_steady_ns();
		if (sink->room_bytes != room_bytes)
			moved_ns = now_ns;
		room_bytes = sink->room_bytes;
	}
	return true;
}

void sink_free(struct sink *sink)
{
	if (!sink)
		return;
	/* A start that has failed may have had something to say. */
	if (!sink->started)
		sink_start(sink);
	pthread_mutex_lock(&sink->lock);
	sink->stopping = true;
	pthread_cond_signal(&sink->filled);
	pthread_mutex_unlock(&sink->lock);
	if (sink->started && !join(sink))
		return;
	bool stopping;

	for (struct record *record; (record = take(sink, 0, &stopping));)
		free(record);
	free(sink);
}
