#include "capture/xdp/links.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "host/link_message.h"
#include "sys/file.h"

/* The interfaces that should have the program, as one dump shows them. */
struct census {
	const struct interface_list *wanted;
	bool overflowed;
	size_t count;
	struct xdp_link each[XDP_MAX_INTERFACES];
};

int xdp_links_open(struct xdp_links *links, const struct program *program, struct log *log,
                   struct error *error)
{
	int status = netlink_open(&links->socket, NETLINK_ROUTE, 0);

	links->log = log;
	links->program = program;
	links->map_fd = program_map_fd(program, "interfaces");
	return status ? error_system(error, status, "cannot follow the interfaces") : 0;
}

static void detach(struct xdp_links *links, struct xdp_link *link)
{
	if (link->fd >= 0)
		bpf_map_delete_elem(links->map_fd, &link->index);
	file_close(&link->fd);
}

void xdp_links_close(struct xdp_links *links)
{
	while (links->count)
		detach(links, &links->each[--links->count]);
	netlink_close(&links->socket);
}

static struct xdp_link *find(struct xdp_link *each, size_t count, uint32_t index)
{
	for (size_t i = 0; i < count; i++)
		if (each[i].index == index)
			return &each[i];
	return NULL;
}

/* On other kinds, such as bonds and VRFs, packets reach nftables that XDP has not seen there. */
static bool is_plain(const struct nlmsghdr *message)
{
	return link_is(message, "") || link_is(message, "veth");
}

static bool is_bonded(const struct nlmsghdr *message)
{
	const struct nlattr *info = link_field(message, IFLA_LINKINFO);

	return !strcmp(netlink_string(netlink_nested(info, IFLA_INFO_SLAVE_KIND)), "bond");
}

/* Unless they are named, bridges' ports and virtual links are left alone: XDP would slow them. */
static bool is_wanted(const struct nlmsghdr *message, const struct interface_list *wanted)
{
	for (size_t i = 0; i < wanted->count; i++)
		if (!strcmp(wanted->names[i], link_name(message)))
			return true;
	return !wanted->count && is_plain(message) &&
	       (!link_field(message, IFLA_MASTER) || is_bonded(message));
}

static int take_interface(const struct nlmsghdr *message, void *context)
{
	const struct nlattr *xdp = link_field(message, IFLA_XDP);
	struct census *census = context;
	struct xdp_link link = {
		.index = link_index(message),
		.mtu = netlink_u32(link_field(message, IFLA_MTU)),
		.program_id = netlink_u32(netlink_nested(xdp, IFLA_XDP_PROG_ID)),
		.direct = is_plain(message) && !link_field(message, IFLA_MASTER),
		.fd = -1,
	};

	if (!link_is_ethernet(message) || !is_wanted(message, census->wanted) ||
	    !netlink_value(link_field(message, IFLA_ADDRESS), link.mac, sizeof(link.mac)))
		return MNL_CB_OK;
	/* Beside a program in hardware, each mode has an attribute of its own. */
	if (!link.program_id)
		link.program_id = netlink_u32(netlink_nested(xdp, IFLA_XDP_DRV_PROG_ID)) |
		                  netlink_u32(netlink_nested(xdp, IFLA_XDP_SKB_PROG_ID));
	snprintf(link.name, sizeof(link.name), "%s", link_name(message));
	if (census->count < ARRAY_SIZE(census->each))
		census->each[census->count++] = link;
	else
		census->overflowed = true;
	return MNL_CB_OK;
}

/*
 * Most cards strip a VLAN's tag, and XDP then cannot tell whose frame it has. And a master, such
 * as Hyper-V's card, gets frames through its ports.
 */
static int take_relatives(const struct nlmsghdr *message, void *context)
{
	const uint32_t relatives[] = { link_lower(message),
		                       netlink_u32(link_field(message, IFLA_MASTER)) };
	struct census *census = context;

	for (size_t i = 0; i < ARRAY_SIZE(relatives); i++) {
		struct xdp_link *link = find(census->each, census->count, relatives[i]);

		if (link)
			link->direct = false;
	}
	return MNL_CB_OK;
}

static int dump(struct xdp_links *links, mnl_cb_t each, void *context)
{
	struct netlink_request request;

	return netlink_ask(
		links->socket,
		netlink_begin(&request, RTM_GETLINK, NLM_F_DUMP, sizeof(struct ifinfomsg)), each,
		context);
}

static int take_census(struct xdp_links *links, struct census *census)
{
	int status = -EINTR;

	for (int attempt = 0; attempt < NETLINK_DUMP_ATTEMPTS && status == -EINTR; attempt++) {
		census->count = 0;
		status = dump(links, take_interface, census);
		if (!status)
			status = dump(links, take_relatives, census);
	}
	return status;
}

static int try_mode(struct xdp_links *links, struct xdp_link *link, uint32_t mode)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .flags = mode);
	int fd = bpf_link_create(links->program->fd, (int)link->index, BPF_XDP, &options);

	link->fd = MAX(fd, -1);
	return fd < 0 ? -errno : 0;
}

static void attach(struct xdp_links *links, struct xdp_link *link)
{
	bool was_occupied = link->occupied;
	struct error why;

	link->occupied = link->program_id;
	if (link->occupied && !was_occupied)
		log_message(links->log, EVENT_NOTICE,
		            "%s has another XDP program (id %u), which stays; using NFLOG there",
		            link->name, link->program_id);
	if (link->occupied || link->refused)
		return;
	int native = try_mode(links, link, XDP_FLAGS_DRV_MODE);
	int generic = native ? try_mode(links, link, XDP_FLAGS_SKB_MODE) : 0;

	link->refused = generic;
	if (generic)
		error_system(&why, generic, "using NFLOG on %s, which refuses XDP", link->name);
	else if (native)
		error_system(&why, native,
		             "using generic XDP on %s (MTU %u), whose driver refuses native mode",
		             link->name, link->mtu);
	if (native)
		log_message(links->log, EVENT_NOTICE, "%s", why.text);
}

/* Hands what is still valid over to the census, and returns whether all is as it was. */
static bool carry_over(struct xdp_links *links, struct xdp_link *old, struct census *census)
{
	struct xdp_link *link = find(census->each, census->count, old->index);

	/* Without the program, it is a new interface that has the old one's index. */
	if (!link || (old->fd >= 0 && link->program_id != links->program->id)) {
		detach(links, old);
		return false;
	}
	link->fd = old->fd;
	link->occupied = old->occupied;
	link->refused = old->refused;
	return link->direct == old->direct && !strcmp(link->name, old->name) &&
	       !memcmp(link->mac, old->mac, sizeof(link->mac));
}

int xdp_links_follow(struct xdp_links *links, const struct interface_list *wanted,
                     struct error *error)
{
	struct census census = { wanted };
	int status = take_census(links, &census);
	bool changed = false;

	/* Interfaces are changing so fast that another notification will come. */
	if (status == -EINTR)
		return 0;
	if (status)
		return error_system(error, status, "cannot list the interfaces");
	if (census.overflowed && !links->overflowed)
		log_message(links->log, EVENT_NOTICE,
		            "using NFLOG on all but the first %d interfaces", XDP_MAX_INTERFACES);
	links->overflowed = census.overflowed;
	for (size_t i = 0; i < links->count; i++)
		changed |= !carry_over(links, &links->each[i], &census);
	for (links->count = 0; links->count < census.count; links->count++) {
		struct xdp_link *link = &links->each[links->count];

		*link = census.each[links->count];
		if (link->fd >= 0)
			continue;
		attach(links, link);
		changed |= link->fd >= 0;
	}
	return changed;
}

size_t xdp_links_direct(const struct xdp_links *links, const char *names[XDP_MAX_INTERFACES])
{
	size_t count = 0;

	for (size_t i = 0; i < links->count; i++)
		if (links->each[i].fd >= 0 && links->each[i].direct)
			names[count++] = links->each[i].name;
	return count;
}

int xdp_links_publish(const struct xdp_links *links, bool judging, struct error *error)
{
	for (size_t i = 0; i < links->count; i++) {
		const struct xdp_link *link = &links->each[i];
		struct xdp_interface interface = { .judged = judging && link->direct };

		memcpy(interface.mac, link->mac, sizeof(interface.mac));
		if (link->fd >= 0 &&
		    bpf_map_update_elem(links->map_fd, &link->index, &interface, BPF_ANY))
			return error_system(error, -errno, "cannot tell the XDP program of %s",
			                    link->name);
	}
	return 0;
}

struct unsent_count {
	struct xdp_links *links;
	uint64_t unsent;
};

static int take_statistics(const struct nlmsghdr *message, void *context)
{
	const struct nlattr *attribute = link_field(message, IFLA_STATS64);
	struct unsent_count *count = context;
	const struct xdp_link *link =
		find(count->links->each, count->links->count, link_index(message));
	struct rtnl_link_stats64 statistics = { 0 };

	/* The struct grows from kernel to kernel. */
	if (link && link->fd >= 0 && attribute)
		memcpy(&statistics, mnl_attr_get_payload(attribute),
		       MIN(mnl_attr_get_payload_len(attribute), sizeof(statistics)));
	count->unsent += statistics.tx_dropped;
	return MNL_CB_OK;
}

int xdp_links_count_unsent(struct xdp_links *links, uint64_t *unsent)
{
	struct unsent_count count = { links };
	int status = links->socket ? dump(links, take_statistics, &count) : -EBADF;

	if (!status)
		*unsent = count.unsent;
	return status;
}
