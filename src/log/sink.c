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

/* Only as much of the event is queued as its type uses. */
struct record {
	int64_t wall_ns;
	size_t size_bytes;
	struct event event;
};

#define RECORD_HEAD_BYTES offsetof(struct record, event)

/* Records that were allocated singly would lie between the blocks, and never go back to the kernel.
 */
struct chunk {
	TAILQ_ENTRY(chunk) link;
	size_t read_bytes, written_bytes;
	char records[LARGEST_HEAP_BLOCK_BYTES];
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
	TAILQ_HEAD(chunks, chunk) chunks; /* only the last may have nothing to read */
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
		TAILQ_INIT(&sink->chunks);
	}
	return sink;
}

static bool has_work(const struct sink *sink)
{
	return sink->stopping || (sink->released && sink_backlog_bytes(sink));
}

static void read_first(struct sink *sink, struct record *record)
{
	struct chunk *chunk = TAILQ_FIRST(&sink->chunks);

	memcpy(record, chunk->records + chunk->read_bytes, RECORD_HEAD_BYTES);
	memcpy(record, chunk->records + chunk->read_bytes, record->size_bytes);
	sink->room_bytes += record->size_bytes;
	chunk->read_bytes += record->size_bytes;
	if (chunk->read_bytes < chunk->written_bytes)
		return;
	chunk->read_bytes = chunk->written_bytes = 0;
	if (TAILQ_NEXT(chunk, link)) {
		TAILQ_REMOVE(&sink->chunks, chunk, link);
		free(chunk);
	}
}

/* Waits until @due_ns at most. Returns whether there was a record to write. */
static bool take(struct sink *sink, int64_t due_ns, struct record *record, bool *stopping)
{
	struct timespec due = { due_ns / SECOND_NS, due_ns % SECOND_NS };

	pthread_mutex_lock(&sink->lock);
	while (!has_work(sink) && due_ns &&
	       !(due_ns == NEVER_NS ? pthread_cond_wait(&sink->filled, &sink->lock)
	                            : pthread_cond_timedwait(&sink->filled, &sink->lock, &due)))
		;
	bool found = has_work(sink) && sink_backlog_bytes(sink);

	*stopping = sink->stopping;
	if (found)
		read_first(sink, record);
	pthread_mutex_unlock(&sink->lock);
	return found;
}

static void *write_all(void *context)
{
	struct sink *sink = context;
	struct record record;
	int64_t due_ns = NEVER_NS;
	bool stopping = false;

	while (!stopping) {
		for (; take(sink, due_ns, &record, &stopping); due_ns = 0)
			sink->calls->write(sink->context, &record.event, record.wall_ns);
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

/* A chunk with room for @size_bytes, at the end of the queue or else at its @first place. */
static struct chunk *chunk_for(struct sink *sink, size_t size_bytes, bool first)
{
	struct chunk *chunk = first ? NULL : TAILQ_LAST(&sink->chunks, chunks);

	if (chunk && chunk->written_bytes + size_bytes <= sizeof(chunk->records))
		return chunk;
	if (!(chunk = malloc(sizeof(*chunk))))
		return NULL;
	chunk->read_bytes = chunk->written_bytes = 0;
	if (first)
		TAILQ_INSERT_HEAD(&sink->chunks, chunk, link);
	else
		TAILQ_INSERT_TAIL(&sink->chunks, chunk, link);
	return chunk;
}

static bool enqueue(struct sink *sink, const struct event *event, int64_t wall_ns, bool first)
{
	struct record record = { wall_ns, RECORD_HEAD_BYTES + event_size_bytes(event) };
	size_t needed_bytes =
		record.size_bytes + (sink_may_flood(event) ? sink->reserved_bytes : 0);

	memcpy(&record.event, event, event_size_bytes(event));
	pthread_mutex_lock(&sink->lock);
	struct chunk *chunk =
		needed_bytes <= sink->room_bytes ? chunk_for(sink, record.size_bytes, first) : NULL;

	if (chunk) {
		memcpy(chunk->records + chunk->written_bytes, &record, record.size_bytes);
		chunk->written_bytes += record.size_bytes;
		sink->room_bytes -= record.size_bytes;
	}
	sink->released |= first;
	pthread_mutex_unlock(&sink->lock);
	pthread_cond_signal(&sink->filled);
	if (!chunk && sink->calls->miss)
		sink->calls->miss(sink->context);
	return chunk != NULL;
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
	for (struct chunk *chunk = TAILQ_FIRST(&sink->chunks), *next; chunk; chunk = next) {
		next = TAILQ_NEXT(chunk, link);
		free(chunk);
	}
	free(sink);
}
