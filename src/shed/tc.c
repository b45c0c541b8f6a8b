#include "shed/tc.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "capture/bpf/program.h"

struct tc {
	const struct config *config;
	struct log *log;
	struct program program;
	struct tc_links links;
	struct prefix_set own; /* as the program has them */
	atomic_bool withdrawn;
};

/* A stale copy might drop what it should not. The rules can do all of the work alone. */
static void withdraw(struct tc *tc, int status)
{
	struct error why;

	tc->withdrawn = true;
	tc->program.settings->shed_until_ns = 0;
	error_system(&why, status, "cannot copy the sets for BPF");
	log_message(tc->log, EVENT_ERROR, "%s; nftables sheds alone until a restart", why.text);
}

static void copy_elements(void *self, const struct element *changes, size_t count)
{
	struct tc *tc = self;
	int status = tc->withdrawn ? 0 : copies_set_elements(&tc->program.copies, changes, count);

	if (status)
		withdraw(tc, status);
}

static void copy_ports(void *self, enum set set, const struct ports *ports)
{
	copies_set_ports(&((struct tc *)self)->program.copies, set, ports);
}

int tc_open(struct tc **tc, const struct config *config, struct sets *sets, struct log *log,
            struct error *error)
{
	static const struct sets_observer observer = { copy_elements, copy_ports };
	int status = privilege_require(PROGRAM_CAPABILITIES, error);

	if (status)
		return status;
	struct tc *made = calloc(1, sizeof(*made));

	if (!made)
		return error_system(error, -ENOMEM, "cannot load the BPF program");
	status = program_open(&made->program, PROGRAM_TC, config, error);
	if (status) {
		tc_close(made);
		return status;
	}
	/* A feed may be large, and the rules drop what it lists anyway. */
	made->program.copies.skipped = 1U << COPY_feed4 | 1U << COPY_feed6;
	made->config = config;
	made->log = log;
	made->links.program_fd = made->program.fd;
	sets_observe(sets, &observer, made);
	*tc = made;
	return 0;
}

void tc_close(struct tc *tc)
{
	tc_links_close(&tc->links);
	program_close(&tc->program);
	prefix_set_free(&tc->own);
	free(tc);
}

uint32_t tc_program_id(const struct tc *tc)
{
	return tc->program.id;
}

void tc_order(struct tc *tc, const struct shed_order *order)
{
	if (tc->withdrawn)
		return;
	program_set_rates(&tc->program, tc->config);
	program_order_shedding(&tc->program, order);
}

static void copy_addresses(struct tc *tc, int64_t until_ns)
{
	for (size_t i = 0; i < tc->own.count; i++) {
		struct prefix prefix = tc->own.prefixes[i];
		struct element range = { .set = addr_is_v4(prefix.addr) ? SET_xdp_own4
			                                                : SET_xdp_own6,
			                 .address = prefix.addr,
			                 .last = prefix_last(prefix),
			                 .until_ns = until_ns };

		copy_elements(tc, &range, 1);
	}
}

void tc_follow_addresses(struct tc *tc, const struct prefix_set *own)
{
	if (tc->withdrawn || prefix_set_equal(own, &tc->own))
		return;
	copy_addresses(tc, 0);
	prefix_set_free(&tc->own);
	if (prefix_set_add_all(&tc->own, own->prefixes, own->count))
		withdraw(tc, -ENOMEM);
	copy_addresses(tc, NEVER_NS);
}

void tc_count(struct tc *tc, struct counters *totals)
{
	program_count(&tc->program, totals);
}

bool tc_follow_links(struct tc *tc, const struct netlink_messages *links,
                     const struct tc_wish *wish, struct error *error)
{
	if (!tc->withdrawn)
		return tc_links_follow(&tc->links, links, wish, error);
	tc_links_close(&tc->links);
	return false;
}
