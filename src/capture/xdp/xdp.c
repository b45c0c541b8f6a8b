/* The XDP back end: the program in bpf/, in front of the NFLOG back end, which gets the rest. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>

#include "capture/bpf/program.h"
#include "capture/xdp/cookies.h"
#include "capture/xdp/links.h"
#include "capture/xdp/merge.h"
#include "sys/clock.h"
#include "sys/file.h"

/* Shared among the workers: about 22,000 probes. It is mapped twice, and so counts twice as
 * resident. */
#define ALL_RINGS_BYTES (2 << 20)
#define RECORDS_A_READ (8 * INTAKE_BATCH)

_Static_assert(CONFIG_MAX_WORKERS <= XDP_MAX_RINGS, "each worker needs a ring");

struct reader {
	int epoll_fd, ring_fd;
	struct ring_buffer *ring;
	struct intake *intake;
	unsigned taken;
};

struct xdp {
	const struct config *config;
	struct log *log;
	void *nflog;
	struct program program;
	struct xdp_cookies cookies;
	struct xdp_links links;

	/* From the last divert_probes(). */
	struct sets *sets;
	bool untranslated;

	/* From the last order_shedding(). */
	bool knows_published, ordered, serves_nat;

	bool only_blocks; /* and that has been said */
	bool withdrawn;
	unsigned reader_count;
	struct reader readers[CONFIG_MAX_WORKERS];
};

static int take_record(void *context, void *bytes, size_t size_bytes)
{
	const struct xdp_record *record = bytes;
	struct cursor packet = { record->packet, record->size_bytes };
	struct reader *reader = context;

	(void)size_bytes;
	if (record->is_marker)
		merge_at_marker(reader->intake, packet);
	else
		intake_packet(reader->intake, packet,
		              (struct arrival){ PATH_CLOSED, record->interface });
	/* libbpf reads until the ring is empty, which under a flood it never is, or until an error.
	 */
	return ++reader->taken == RECORDS_A_READ ? -EAGAIN : 0;
}

static bool drain(void *self, unsigned worker, struct intake *intake)
{
	struct xdp *xdp = self;
	struct reader *reader = &xdp->readers[worker];

	reader->intake = intake;
	reader->taken = 0;
	/* In this order: see merge.h. */
	bool more = capture_nflog.drain(xdp->nflog, worker, intake);

	ring_buffer__consume(reader->ring);
	return more || reader->taken == RECORDS_A_READ;
}

/* Probes may follow these without a wake-up. The program's clock is up to a tick behind. */
static int64_t end_round(void *self, unsigned worker, bool caught_up)
{
	(void)caught_up;
	return ((struct xdp *)self)->readers[worker].taken ? clock_steady_ns() + 2 * XDP_BATCH_NS
	                                                   : NEVER_NS;
}

static int fd_of(void *self, unsigned worker)
{
	return ((struct xdp *)self)->readers[worker].epoll_fd;
}

static int open_reader(struct xdp *xdp, uint32_t ring_bytes, struct error *error)
{
	uint32_t worker = xdp->reader_count++;
	struct reader *reader = &xdp->readers[worker];

	reader->epoll_fd = reader->ring_fd = -1;
	if ((reader->ring_fd =
	             bpf_map_create(BPF_MAP_TYPE_RINGBUF, "probes", 0, 0, ring_bytes, NULL)) < 0 ||
	    !(reader->ring = ring_buffer__new(reader->ring_fd, take_record, reader, NULL)) ||
	    (errno = -file_open_either(&reader->epoll_fd, reader->ring_fd,
	                               capture_nflog.fd(xdp->nflog, worker))) ||
	    bpf_map_update_elem(program_map_fd(&xdp->program, "rings"), &worker, &reader->ring_fd,
	                        BPF_ANY))
		return error_system(error, -errno, "cannot make a ring buffer for XDP");
	return 0;
}

/* A stale copy might drop what is no longer blocked. nftables can do all of the work alone. */
static void withdraw(struct xdp *xdp, const struct error *why)
{
	struct error ignored;

	log_message(xdp->log, EVENT_ERROR, "%s; using NFLOG alone until a restart", why->text);
	xdp->withdrawn = true;
	xdp_links_close(&xdp->links);
	if (xdp->sets)
		sets_replace_interfaces(xdp->sets, SET_xdp_interfaces, NULL, 0, &ignored);
}

static void tell_if_only_blocking(struct xdp *xdp)
{
	bool only_blocks = xdp->ordered && !xdp->untranslated && !xdp->serves_nat;

	if (only_blocks && !xdp->only_blocks)
		log_message(
			xdp->log, EVENT_NOTICE,
			"the firewall may translate addresses, so XDP only blocks, and probes go through NFLOG");
	xdp->only_blocks = only_blocks;
}

/* The program judges only where nftables is known to have stopped. */
static int divide_work(struct xdp *xdp, struct error *error)
{
	const char *names[XDP_MAX_INTERFACES];
	bool judging = xdp->untranslated || xdp->knows_published;
	size_t count = judging ? xdp_links_direct(&xdp->links, names) : 0;
	struct error why;
	int status = xdp->knows_published
	                     ? sets_replace_ports(xdp->sets, SET_xdp_published,
	                                          &xdp->program.settings->published, error)
	                     : 0;

	if (!status)
		status =
			sets_replace_interfaces(xdp->sets, SET_xdp_interfaces, names, count, error);
	if (xdp_links_publish(&xdp->links, judging && !status, &why))
		withdraw(xdp, &why);
	return status;
}

static int divert_probes(void *self, struct sets *sets, bool untranslated, struct error *error)
{
	struct xdp *xdp = self;

	xdp->sets = sets;
	xdp->untranslated = untranslated;
	tell_if_only_blocking(xdp);
	return divide_work(xdp, error);
}

static void order_shedding(void *self, const struct shed_order *order)
{
	struct xdp *xdp = self;
	struct program_settings *settings = xdp->program.settings;
	bool changed = order->published ? !xdp->knows_published ||
	                                          memcmp(order->published, &settings->published,
	                                                 sizeof(settings->published)) != 0
	                                : xdp->knows_published && !xdp->untranslated;
	struct error error;

	program_order_shedding(&xdp->program, order);
	if (!order->published && !order->serves_nat)
		settings->published = (struct ports){ 0 };
	xdp->knows_published = order->published;
	xdp->serves_nat = order->serves_nat;
	xdp->ordered = true;
	tell_if_only_blocking(xdp);
	/* If a set is gone, the daemon mends the table, and divides the work again. */
	if (changed && xdp->sets)
		divide_work(xdp, &error);
}

static uint32_t program_id(void *self)
{
	return ((struct xdp *)self)->program.id;
}

static bool can_shed(void *self)
{
	const char *names[XDP_MAX_INTERFACES];

	return xdp_links_direct(&((struct xdp *)self)->links, names);
}

static void refresh(void *self)
{
	struct xdp *xdp = self;
	struct error error;

	if (xdp->withdrawn)
		return;
	program_set_rates(&xdp->program, xdp->config);
	int changed = xdp_links_follow(&xdp->links, &xdp->config->capture.interfaces, &error);

	if (changed < 0)
		withdraw(xdp, &error);
	/* If the set is gone, the daemon says so when it mends the table, and calls this again. */
	else if (changed && xdp->sets)
		divide_work(xdp, &error);
}

static void set_shares(void *self, unsigned workers)
{
	((struct xdp *)self)->program.settings->share_mask = workers - 1;
}

static void copy_elements(void *self, const struct element *changes, size_t count)
{
	struct xdp *xdp = self;
	int status = xdp->withdrawn ? 0 : copies_set_elements(&xdp->program.copies, changes, count);
	struct error error;

	if (status) {
		error_system(&error, status, "cannot copy the sets for XDP");
		withdraw(xdp, &error);
	}
}

static void copy_ports(void *self, enum set set, const struct ports *ports)
{
	copies_set_ports(&((struct xdp *)self)->program.copies, set, ports);
}

static void add_counters(void *self, struct counters *totals)
{
	program_count(&((struct xdp *)self)->program, totals);
}

static void order_cookies(void *self, const struct cookie_order *order)
{
	xdp_cookies_order(&((struct xdp *)self)->cookies, order);
}

static void count_cookies(void *self, struct synwatch *watch)
{
	xdp_cookies_count(&((struct xdp *)self)->cookies, watch);
}

static int load_program(struct xdp *xdp, unsigned workers, struct error *error)
{
	struct program *program = &xdp->program;
	int status = program_open(program, PROGRAM_XDP, xdp->config, error);

	if (status)
		return status;
	xdp->cookies = (struct xdp_cookies){ program_map_fd(program, "cookie_ports"),
		                             program->cpu_count, program->settings, &xdp->links };
	program->settings->share_mask = workers - 1;
	return 0;
}

static void close_tier(void *self)
{
	struct xdp *xdp = self;

	xdp_links_close(&xdp->links);
	for (unsigned i = 0; i < xdp->reader_count; i++) {
		ring_buffer__free(xdp->readers[i].ring);
		file_close(&xdp->readers[i].ring_fd);
		file_close(&xdp->readers[i].epoll_fd);
	}
	program_close(&xdp->program);
	if (xdp->nflog)
		capture_nflog.close(xdp->nflog);
	free(xdp);
}

static int open_tier(void **self, const struct capture_setup *setup, struct error *error)
{
	struct xdp *xdp = calloc(1, sizeof(*xdp));

	if (!xdp)
		return error_system(error, -ENOMEM, "cannot start XDP");
	xdp->config = setup->config;
	xdp->log = setup->log;
	int status = capture_nflog.open(&xdp->nflog, setup, error);

	if (!status)
		status = load_program(xdp, setup->workers, error);
	while (!status && xdp->reader_count < setup->workers)
		status = open_reader(xdp, ALL_RINGS_BYTES / setup->workers, error);
	if (!status)
		status = xdp_links_open(&xdp->links, &xdp->program, xdp->log, error);
	if (!status)
		status = xdp_links_follow(&xdp->links, &xdp->config->capture.interfaces, error);
	if (status < 0) {
		close_tier(xdp);
		return status;
	}
	*self = xdp;
	return 0;
}

const struct capture_backend capture_xdp = {
	.id = BACKEND_XDP,
	.rules = RULES_PREFILTER | RULES_XDP,
	.opening_capabilities = PROGRAM_CAPABILITIES,
	.open = open_tier,
	.close = close_tier,
	.fd = fd_of,
	.drain = drain,
	.end_round = end_round,
	.refresh = refresh,
	.set_shares = set_shares,
	.count = add_counters,
	.divert_probes = divert_probes,
	.order_cookies = order_cookies,
	.count_cookies = count_cookies,
	.order_shedding = order_shedding,
	.program_id = program_id,
	.can_shed = can_shed,
	.observer = &(const struct sets_observer){ copy_elements, copy_ports },
};
