/*
 * The NFQUEUE back end. Each worker has a queue, in which nft/inline.nft makes new flows wait, and
 * accepts a batch of them once it has judged every probe that came before. A new scanner's
 * packets wait on until the blocker is done; the ruleset then decides what the block drops.
 *
 * The probes themselves come through NFLOG. In the queue, which has no budget, a flood to an open
 * port would push them out; and there they could not be told from other packets without a mark.
 */
#include <errno.h>
#include <linux/capability.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "capture/capture.h"
#include "capture/nfqueue/holds.h"
#include "capture/nfqueue/lease.h"
#include "capture/nfqueue/socket.h"
#include "sys/clock.h"
#include "sys/file.h"
#include "sys/privilege.h"

/* The lease is renewed once a term, and lasts for nearly two. */
#define TERM_NS (500 * MILLISECOND_NS)

/* How often a worker that holds packets looks whether the blocker is done. */
#define HOLD_CHECK_NS MILLISECOND_NS

/* More than empty a full NFLOG socket. The bound is for a flood that keeps filling it. */
#define MAX_PROBE_READS 512

struct reader {
	int epoll_fd;
	struct nfqueue_socket queue;
	struct holds holds;
	uint64_t overflow;
	_Atomic int64_t caught_up_term; /* the last in which it found its queue empty */
};

struct nfqueue {
	void *nflog;
	const _Atomic uint64_t *settled;
	int lease_fd;
	_Atomic int64_t leased_term;
	unsigned count;
	struct reader readers[];
};

static void close_queues(void *self)
{
	struct nfqueue *nfqueue = self;

	for (unsigned i = 0; i < nfqueue->count; i++) {
		nfqueue_close(&nfqueue->readers[i].queue);
		file_close(&nfqueue->readers[i].epoll_fd);
	}
	if (nfqueue->nflog)
		capture_nflog.close(nfqueue->nflog);
	file_close(&nfqueue->lease_fd);
	free(nfqueue);
}

static int open_reader(struct reader *reader, uint16_t number, int probes_fd, struct error *error)
{
	reader->epoll_fd = -1;
	int status = nfqueue_open(&reader->queue, number, error);

	if (status)
		return status;
	status = file_open_either(&reader->epoll_fd, probes_fd,
	                          mnl_socket_get_fd(reader->queue.netlink));
	return status ? error_system(error, status, "cannot wait for NFQUEUE queue %u", number) : 0;
}

static int open_queues(void **self, const struct capture_setup *setup, struct error *error)
{
	struct nfqueue *nfqueue =
		calloc(1, sizeof(*nfqueue) + setup->workers * sizeof(struct reader));
	struct capture_setup for_probes = *setup;

	if (!nfqueue)
		return error_system(error, -ENOMEM, "cannot read NFQUEUE");
	nfqueue->settled = setup->settled;
	nfqueue->lease_fd = -1;
	for_probes.unbatched = true;
	int status = capture_nflog.open(&nfqueue->nflog, &for_probes, error);

	if (!status)
		status = lease_open(&nfqueue->lease_fd, error);
	while (!status && nfqueue->count < setup->workers) {
		unsigned i = nfqueue->count++;

		status = open_reader(&nfqueue->readers[i], setup->config->capture.group + i,
		                     capture_nflog.fd(nfqueue->nflog, i), error);
	}
	if (status)
		close_queues(nfqueue);
	else
		*self = nfqueue;
	return status;
}

static struct reader *reader_of(void *self, unsigned worker)
{
	return &((struct nfqueue *)self)->readers[worker];
}

static int fd_of(void *self, unsigned worker)
{
	return reader_of(self, worker)->epoll_fd;
}

static void answer(struct reader *reader, const struct waiter *waiters, size_t count)
{
	if (!reader->holds.source_count) {
		nfqueue_accept_through(&reader->queue, waiters[count - 1].id);
	} else {
		for (size_t i = 0; i < count; i++) {
			enum hold hold =
				holds_offer(&reader->holds, waiters[i].source, waiters[i].id);

			reader->overflow += hold == HOLD_NO_ROOM;
			if (hold != HOLD_TAKEN)
				nfqueue_accept(&reader->queue, waiters[i].id);
		}
	}
	nfqueue_send(&reader->queue);
}

/* The queue is read first: all probes that came before its packets are then there to be read. */
static bool drain(void *self, unsigned worker, struct intake *intake)
{
	struct nfqueue *nfqueue = self;
	struct reader *reader = reader_of(self, worker);
	struct waiter waiters[NFQUEUE_BATCH];
	size_t count = nfqueue_read(&reader->queue, waiters, &reader->overflow);
	bool more = capture_nflog.drain(nfqueue->nflog, worker, intake);

	if (count) {
		for (unsigned reads = 1; more && reads < MAX_PROBE_READS; reads++)
			more = capture_nflog.drain(nfqueue->nflog, worker, intake);
		if (intake->count)
			intake_flush(intake);
		answer(reader, waiters, count);
	}
	/* Not intake_lost(): no answer was among these. */
	intake->unflushed.of[COUNTER_kernel_dropped] += reader->overflow;
	reader->overflow = 0;
	return more || count == NFQUEUE_BATCH;
}

static void hold_source(void *self, unsigned worker, struct prefix source, uint64_t ticket)
{
	struct reader *reader = reader_of(self, worker);

	/* With no ticket the verdict was lost, which is counted already. */
	if (ticket && !holds_add_source(&reader->holds, source, ticket, clock_steady_ns()))
		reader->overflow++;
}

static void release(void *queue, uint32_t id)
{
	nfqueue_accept(queue, id);
}

/* The last worker to catch up in a term renews the lease, so any one that lags lets it lapse. */
static void note_caught_up(struct nfqueue *nfqueue, struct reader *reader, int64_t term)
{
	if (reader->caught_up_term == term)
		return;
	reader->caught_up_term = term;
	for (unsigned i = 0; i < nfqueue->count; i++)
		if (nfqueue->readers[i].caught_up_term != term)
			return;
	if (atomic_exchange(&nfqueue->leased_term, term) != term)
		lease_renew(nfqueue->lease_fd);
}

static int64_t end_round(void *self, unsigned worker, bool caught_up)
{
	struct nfqueue *nfqueue = self;
	struct reader *reader = reader_of(self, worker);
	int64_t now_ns = clock_steady_ns(), term = now_ns / TERM_NS;

	holds_end(&reader->holds, *nfqueue->settled, now_ns, release, &reader->queue);
	nfqueue_send(&reader->queue);
	if (caught_up)
		note_caught_up(nfqueue, reader, term);
	return reader->holds.source_count ? now_ns + HOLD_CHECK_NS : (term + 1) * TERM_NS;
}

static void leave(void *self, unsigned worker)
{
	nfqueue_stand_aside(&reader_of(self, worker)->queue);
}

const struct capture_backend capture_nfqueue = {
	.id = BACKEND_NFQUEUE,
	.rules = RULES_PREFILTER | RULES_QUEUE,
	.opening_capabilities = CAPABILITY(CAP_NET_RAW),
	.open = open_queues,
	.close = close_queues,
	.fd = fd_of,
	.drain = drain,
	.end_round = end_round,
	.hold_source = hold_source,
	.leave = leave,
};
