#include "shed/tc_links.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/pkt_sched.h>

#include "host/link_message.h"
#include "shed/raw_sockets.h"
#include "shed/unreadable.h"
#include "sys/file.h"

/* A filter's handle tells a later daemon whether the queueing discipline was made for it. */
enum {
	HANDLE_IN_OWN_QDISC = 1,
	HANDLE_IN_OTHER_QDISC,
};

static bool remove_filter_with(uint32_t index, uint32_t handle)
{
	LIBBPF_OPTS(bpf_tc_hook, hook, .ifindex = (int)index, .attach_point = BPF_TC_INGRESS);
	LIBBPF_OPTS(bpf_tc_opts, filter, .handle = handle, .priority = TC_PRIORITY);

	return !bpf_tc_detach(&hook, &filter);
}

static void remove_qdisc_if_empty(uint32_t index)
{
	LIBBPF_OPTS(bpf_tc_hook, qdisc, .ifindex = (int)index,
	            .attach_point = BPF_TC_INGRESS | BPF_TC_EGRESS);
	struct mnl_socket *socket = NULL;

	if (!netlink_open(&socket, NETLINK_ROUTE, 0) &&
	    !unreadable_has_filter(socket, index, TC_H_MIN_INGRESS) &&
	    !unreadable_has_filter(socket, index, TC_H_MIN_EGRESS))
		bpf_tc_hook_destroy(&qdisc);
	netlink_close(&socket);
}

static void remove_filter(uint32_t index)
{
	if (remove_filter_with(index, HANDLE_IN_OWN_QDISC))
		remove_qdisc_if_empty(index);
	else
		remove_filter_with(index, HANDLE_IN_OTHER_QDISC);
}

void tc_links_sweep(const struct netlink_messages *all)
{
	/* It would complain of each interface that has none. */
	libbpf_set_print(NULL);
	NETLINK_FOR_EACH(link, all)
		remove_filter(link_index(link));
}

static bool has_filter_with(uint32_t index, uint32_t handle)
{
	LIBBPF_OPTS(bpf_tc_hook, hook, .ifindex = (int)index, .attach_point = BPF_TC_INGRESS);
	LIBBPF_OPTS(bpf_tc_opts, filter, .handle = handle, .priority = TC_PRIORITY);

	return !bpf_tc_query(&hook, &filter);
}

/* A traffic shaper's script begins by deleting the queueing discipline, and the filter with it. */
static bool was_removed(const struct tc_link *link)
{
	return link->fd < 0 && !has_filter_with(link->index, HANDLE_IN_OWN_QDISC) &&
	       !has_filter_with(link->index, HANDLE_IN_OTHER_QDISC);
}

static int add_filter(uint32_t index, int program_fd)
{
	LIBBPF_OPTS(bpf_tc_hook, hook, .ifindex = (int)index, .attach_point = BPF_TC_INGRESS);
	bool made_qdisc = !bpf_tc_hook_create(&hook);
	LIBBPF_OPTS(bpf_tc_opts, filter, .prog_fd = program_fd, .priority = TC_PRIORITY,
	            .handle = made_qdisc ? HANDLE_IN_OWN_QDISC : HANDLE_IN_OTHER_QDISC);
	int status = bpf_tc_attach(&hook, &filter);

	if (status && made_qdisc)
		remove_qdisc_if_empty(index);
	return status;
}

static int attach(struct tc_links *links, uint32_t index)
{
	int fd = bpf_link_create(links->program_fd, (int)index, TCX_INGRESS, NULL);
	int status = fd == -EINVAL ? add_filter(index, links->program_fd) : MIN(fd, 0);

	if (!status)
		links->each[links->count++] = (struct tc_link){ index, MAX(fd, -1) };
	return status;
}

static void detach(struct tc_links *links, struct tc_link *link)
{
	if (link->fd < 0)
		remove_filter(link->index);
	file_close(&link->fd);
	*link = links->each[--links->count];
}

void tc_links_close(struct tc_links *links)
{
	while (links->count)
		detach(links, links->each);
}

/*
 * Whether a packet for this host goes from here to the sockets as this interface's, and has met no
 * rule yet. On a bridge, br_netfilter may have translated it. A VLAN's frames can be told by their
 * tag, but an ipvlan's cannot.
 */
static bool leads_to_sockets(const struct nlmsghdr *link, const struct netlink_messages *all)
{
	if (!link_is_ethernet(link) || link_is(link, "bridge") || link_field(link, IFLA_MASTER))
		return false;
	NETLINK_FOR_EACH(other, all) {
		if (link_lower(other) == link_index(link) && !link_is(other, "vlan"))
			return false;
		if (link_index(other) == link_lower(link) && link_is(other, "bridge"))
			return false;
	}
	return true;
}

/* A socket on a bond's port, or on a VLAN's card, gets its copy where the packet ends up. */
static bool would_hide_packets(const struct nlmsghdr *link, const struct netlink_messages *all)
{
	NETLINK_FOR_EACH(other, all)
		if ((other == link || link_index(other) == link_lower(link) ||
		     netlink_u32(link_field(other, IFLA_MASTER)) == link_index(link)) &&
		    raw_sockets_follow_tc(link_index(other)))
			return true;
	return false;
}

static bool is_among(const struct nlmsghdr *link, const char (*names)[IF_NAMESIZE], size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!strcmp(names[i], link_name(link)))
			return true;
	return false;
}

static bool is_uplink(const struct nlmsghdr *link, const struct tc_wish *wish)
{
	return is_among(link, wish->uplinks.names, wish->uplinks.count);
}

/* A host may have hundreds of other links, to its containers. */
static bool is_wished(const struct nlmsghdr *link, const struct tc_wish *wish)
{
	if (wish->watched.count)
		return is_among(link, wish->watched.names, wish->watched.count);
	return is_uplink(link, wish) ||
	       (link_is_up(link) && (link_is(link, "") || link_is(link, "bond")));
}

struct choice {
	size_t count;
	const struct nlmsghdr *each[TC_MAX_LINKS];
};

static bool is_chosen(const struct choice *choice, uint32_t index)
{
	for (size_t i = 0; i < choice->count; i++)
		if (link_index(choice->each[i]) == index)
			return true;
	return false;
}

static bool is_attached(const struct tc_links *links, uint32_t index)
{
	for (size_t i = 0; i < links->count; i++)
		if (links->each[i].index == index)
			return true;
	return false;
}

/* Adds the uplinks, or else the others. Returns whether any of them was wished for. */
static bool choose(struct choice *choice, const struct netlink_messages *all,
                   const struct tc_wish *wish, bool uplinks)
{
	bool wished = false;

	NETLINK_FOR_EACH(link, all) {
		if (is_uplink(link, wish) != uplinks || !is_wished(link, wish))
			continue;
		wished = true;
		if (choice->count < TC_MAX_LINKS && leads_to_sockets(link, all) &&
		    !would_hide_packets(link, all))
			choice->each[choice->count++] = link;
	}
	return wished;
}

bool tc_links_follow(struct tc_links *links, const struct netlink_messages *all,
                     const struct tc_wish *wish, struct error *error)
{
	struct choice choice = { 0 };
	bool has_uplink = choose(&choice, all, wish, true);
	size_t uplink_count = choice.count;

	choose(&choice, all, wish, false);
	size_t main_count = has_uplink ? uplink_count : choice.count;

	for (size_t i = links->count; i--;) {
		struct tc_link *link = &links->each[i];

		if (!wish->attached || !is_chosen(&choice, link->index) || was_removed(link))
			detach(links, link);
	}
	links->refused |= wish->attached && main_count;
	for (size_t i = 0; wish->attached && i < choice.count; i++) {
		uint32_t index = link_index(choice.each[i]);
		int status = is_attached(links, index) ? 0 : attach(links, index);

		if (status)
			error_system(error, status, "cannot attach the BPF program to %s",
			             link_name(choice.each[i]));
		else if (i < main_count)
			links->refused = false;
	}
	return main_count && !links->refused;
}
