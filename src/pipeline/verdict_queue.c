#include "pipeline/verdict_queue.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>

int queue_init(struct queue *queue, int wake_fd)
{
	*queue = (struct queue){ .lock = PTHREAD_MUTEX_INITIALIZER,
		                 .wake_fd = wake_fd,
		                 .capacity = QUEUE_CAPACITY,
		                 .reader = pthread_self(),
		                 .verdicts = calloc(QUEUE_CAPACITY, sizeof(struct verdict)) };
	return queue->verdicts ? 0 : -ENOMEM;
}

void queue_free(struct queue *queue)
{
	free(queue->verdicts);
}

/* Returns whether there is room for one more. */
static bool grow_if_full(struct queue *queue)
{
	if (queue->count < queue->capacity)
		return true;
	size_t capacity = MAX(2 * queue->capacity, QUEUE_CAPACITY);
	struct verdict *grown = reallocarray(queue->verdicts, capacity, sizeof(*grown));

	if (!grown)
		return false;
	memcpy(grown + queue->capacity, grown, queue->first * sizeof(*grown));
	queue->verdicts = grown;
	queue->capacity = capacity;
	return true;
}

uint64_t queue_put(struct queue *queue, const struct verdict *verdict)
{
	/* Sums, reminders and suspects leave half of the room to new scans. */
	size_t room = verdict->type == VERDICT_SCAN ? QUEUE_CAPACITY : QUEUE_CAPACITY / 2;
	uint64_t ticket = 0;

	pthread_mutex_lock(&queue->lock);
	bool was_empty = !queue->count;

	if (pthread_equal(pthread_self(), queue->reader) ? grow_if_full(queue)
	                                                 : queue->count < room) {
		queue->verdicts[(queue->first + queue->count++) % queue->capacity] = *verdict;
		ticket = ++queue->last_ticket;
	} else {
		queue->dropped++;
	}
	pthread_mutex_unlock(&queue->lock);
	if (was_empty)
		eventfd_write(queue->wake_fd, 1);
	return ticket;
}

size_t queue_count(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	size_t count = queue->count;

	pthread_mutex_unlock(&queue->lock);
	return count;
}

size_t queue_take(struct queue *queue, struct verdict *verdicts, size_t capacity)
{
	pthread_mutex_lock(&queue->lock);
	size_t taken = MIN(queue->count, capacity);

	for (size_t i = 0; i < taken; i++)
		verdicts[i] = queue->verdicts[(queue->first + i) % queue->capacity];
	queue->count -= taken;
	/* A quiet host keeps to the first page. */
	queue->first = queue->count ? (queue->first + taken) % queue->capacity : 0;
	pthread_mutex_unlock(&queue->lock);
	return taken;
}

void queue_settle(struct queue *queue, uint64_t ticket)
{
	queue->last_settled = ticket;
}

uint64_t queue_dropped(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	uint64_t dropped = queue->dropped;

	pthread_mutex_unlock(&queue->lock);
	return dropped;
}
