/*
 * Verdicts on their way from the workers to the control thread. When it is full, a worker's verdict
 * is dropped and counted. For the control thread's own it grows: that thread ends all open scans at
 * a stop, and cannot take verdicts meanwhile.
 */
#pragma once

#include <pthread.h>

#include "engine/verdict.h"

#define QUEUE_CAPACITY 8192

struct queue {
	pthread_mutex_t lock; /* held only to copy */
	int wake_fd;          /* an eventfd, written when the queue ceases to be empty */
	struct verdict *verdicts;
	size_t first, count, capacity;
	pthread_t reader;
	uint64_t last_ticket, dropped;
	_Atomic uint64_t last_settled;
};

/* On the control thread. Fails with -ENOMEM; queue_free() is due either way. */
int queue_init(struct queue *queue, int wake_fd);
void queue_free(struct queue *queue);

/* Returns a ticket for last_settled: they count from 1, and 0 means dropped. */
uint64_t queue_put(struct queue *queue, const struct verdict *verdict);

size_t queue_count(struct queue *queue);

/* Returns how many there were, up to @capacity. It does not wait. */
size_t queue_take(struct queue *queue, struct verdict *verdicts, size_t capacity);

/* The blocks for all verdicts up to @ticket are in force, or will not be made. */
void queue_settle(struct queue *queue, uint64_t ticket);

uint64_t queue_dropped(struct queue *queue);
