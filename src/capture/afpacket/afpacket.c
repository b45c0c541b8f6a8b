/*
 * The AF_PACKET back end. Each worker reads both directions of its peers' traffic, as it is on
 * their side of any NAT, and its engine matches answers to probes. What the pre-filter does for
 * the other back ends is done for the engine here: open ports leave, and the rest spends budget.
 */
#include <errno.h>
#include <linux/capability.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "capture/afpacket/ring.h"
#include "capture/capture.h"
#include "engine/budget.h"
#include "host/interfaces.h"
#include "host/listeners.h"
#include "sys/privilege.h"
#include "sys/random.h"

/* For all workers together: some 28,000 frames. It is resident from the start. */
#define RING_BYTES (4 << 20)

struct reader {
	struct packet_ring ring;
	struct budget budget;
	struct listeners *listeners; /* NULL if the kernel will not tell */
	_Atomic uint32_t source_rate, total_rate;
	atomic_bool untranslated;
};

struct tap {
	const struct config *config;
	struct log *log;
	struct packet_filter filter; /* the one that all rings have */
	unsigned count;
	struct reader readers[];
};

static int set_filter(struct tap *tap, struct error *error)
{
	const struct interface_list *wanted = &tap->config->capture.interfaces;
	uint32_t indexes[CONFIG_MAX_INTERFACES] = { 0 }; /* no interface has that one */
	struct packet_filter filter = { 0 };
	int status = wanted->count ? interfaces_find(wanted, indexes) : 0;

	if (status)
		return error_system(error, status, "cannot list the interfaces");
	packet_filter_write(&filter, wanted->count ? indexes : NULL, wanted->count);
	if (!memcmp(filter.code, tap->filter.code, sizeof(filter.code)))
		return 0;
	tap->filter = (struct packet_filter){ 0 };
	for (unsigned i = 0; i < tap->count; i++) {
		status = packet_ring_filter(&tap->readers[i].ring, &filter);
		if (status)
			return error_system(error, status, "cannot filter the packet socket");
	}
	tap->filter = filter;
	return 0;
}

static int follow_settings(struct tap *tap, struct error *error)
{
	for (unsigned i = 0; i < tap->count; i++) {
		tap->readers[i].source_rate = tap->config->capture.source_rate;
		tap->readers[i].total_rate = tap->config->capture.total_rate;
	}
	return set_filter(tap, error);
}

static void refresh(void *self)
{
	struct tap *tap = self;
	struct error error;

	if (follow_settings(tap, &error))
		log_message(tap->log, EVENT_ERROR, "%s", error.text);
}

static void close_tap(void *self)
{
	struct tap *tap = self;

	for (unsigned i = 0; i < tap->count; i++) {
		packet_ring_close(&tap->readers[i].ring);
		budget_free(&tap->readers[i].budget);
		listeners_close(tap->readers[i].listeners);
	}
	free(tap);
}

static int open_readers(struct tap *tap, unsigned workers, const struct hash_key *key,
                        struct error *error)
{
	int group = 0;

	while (tap->count < workers) {
		struct reader *reader = &tap->readers[tap->count++];
		int status = packet_ring_open(&reader->ring, RING_BYTES / workers);

		if (status)
			return error_system(error, status, "cannot open a packet socket");
		status = reader == tap->readers ? packet_ring_found_group(&reader->ring, &group)
		                                : packet_ring_join_group(&reader->ring, group);
		if (status)
			return error_system(error, status,
			                    "cannot share packets among the workers");
		if (budget_init(&reader->budget, key, workers))
			return error_system(error, -ENOMEM, "cannot make the budgets' tables");
	}
	return 0;
}

static void open_listeners(struct tap *tap, const struct hash_key *key)
{
	int status = 0;

	for (unsigned i = 0; i < tap->count && !status; i++)
		status = listeners_open(&tap->readers[i].listeners, key);
	if (status || (status = listeners_read(tap->readers->listeners)))
		log_message(
			tap->log, EVENT_NOTICE,
			"cannot list the sockets (%s; the kernel needs CONFIG_INET_DIAG and CONFIG_INET_UDP_DIAG), so a port that does not answer counts as closed",
			strerror(-status));
}

static int open_tap(void **self, const struct capture_setup *setup, struct error *error)
{
	struct tap *tap = calloc(1, sizeof(*tap) + setup->workers * sizeof(struct reader));
	struct hash_key key;
	int status;

	if (!tap)
		return error_system(error, -ENOMEM, "cannot open a packet socket");
	tap->config = setup->config;
	tap->log = setup->log;
	if ((status = random_key(&key, error)) ||
	    (status = open_readers(tap, setup->workers, &key, error)) ||
	    (status = follow_settings(tap, error))) {
		close_tap(tap);
		return status;
	}
	open_listeners(tap, &key);
	*self = tap;
	return 0;
}

static bool is_open(void *context, const struct probe *probe, int64_t since_ns)
{
	struct reader *reader = context;

	return reader->listeners && listeners_take(reader->listeners, probe, since_ns);
}

static enum counter spend(void *context, const struct probe *probe, int64_t now_ns)
{
	struct reader *reader = context;

	return budget_spend(&reader->budget, probe,
	                    (struct budget_rates){ reader->source_rate, reader->total_rate },
	                    now_ns);
}

static bool is_final(void *reader)
{
	return ((struct reader *)reader)->untranslated;
}

static int divert_probes(void *self, struct sets *sets, bool untranslated, struct error *error)
{
	struct tap *tap = self;

	(void)sets;
	(void)error;
	for (unsigned i = 0; i < tap->count; i++)
		tap->readers[i].untranslated = untranslated;
	return 0;
}

static void prepare(void *self, unsigned worker, struct intake *intake)
{
	engine_set_prefilter(intake->engine,
	                     (struct prefilter){ is_open, spend,
	                                         &((struct tap *)self)->readers[worker],
	                                         is_final });
}

static int fd_of(void *self, unsigned worker)
{
	return ((struct tap *)self)->readers[worker].ring.fd;
}

static bool drain(void *self, unsigned worker, struct intake *intake)
{
	return packet_ring_drain(&((struct tap *)self)->readers[worker].ring, intake);
}

const struct capture_backend capture_packet = {
	.id = BACKEND_PACKET,
	.rules = RULES_PACKET,
	.sees_without_table = true,
	.opening_capabilities = CAPABILITY(CAP_NET_RAW),
	.open = open_tap,
	.close = close_tap,
	.prepare = prepare,
	.fd = fd_of,
	.drain = drain,
	.refresh = refresh,
	.divert_probes = divert_probes,
};
