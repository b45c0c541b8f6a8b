#include "host/sessions.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netfilter/nf_conntrack_tcp.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>

#include "base/ports.h"
#include "host/sysctl.h"
#include "host/tuple.h"
#include "sys/netlink.h"

/* From linux/netfilter/nf_conntrack_common.h, which clashes with netinet/in.h on older systems. */
#define CONNTRACK_ASSURED (1 << 2)
#define CONNTRACK_OFFLOADED (1 << 14)

/* From the kernel's nf_internals.h. */
#define FILTER_BY_SOURCE (1 << 0)

/* The kernel takes as long to walk its table once as to list this many entries. */
#define ENTRIES_A_WALK 6000

#define MAX_TRACKED 8192

/*
 * Conntrack knows what is forwarded, and the port before DNAT. It does not know a
 * connection that has been idle since before it was turned on, so the sockets are read as well.
 */
struct sessions {
	struct mnl_socket *socket;
	const struct session_visitor *visitor;
	struct ports listening;
	size_t tracked_count;
	struct session tracked[MAX_TRACKED];
};

static const struct nlattr *field(const struct nlmsghdr *flow, uint16_t type)
{
	return netlink_attribute(flow, sizeof(struct nfgenmsg), type);
}

static uint8_t protocol_of(const struct nlattr *tuple)
{
	uint8_t protocol = 0;

	netlink_value(netlink_nested(netlink_nested(tuple, CTA_TUPLE_PROTO), CTA_PROTO_NUM),
	              &protocol, sizeof(protocol));
	return protocol;
}

/* Of a connection in a flowtable, the kernel leaves the state out. */
static bool is_established(const struct nlmsghdr *flow)
{
	const struct nlattr *tcp = netlink_nested(field(flow, CTA_PROTOINFO), CTA_PROTOINFO_TCP);
	uint8_t state;

	if (netlink_value(netlink_nested(tcp, CTA_PROTOINFO_TCP_STATE), &state, sizeof(state)))
		return state == TCP_CONNTRACK_ESTABLISHED;
	return netlink_be32(field(flow, CTA_STATUS)) & CONNTRACK_OFFLOADED;
}

static struct addr address_in(const struct nlattr *tuple, uint16_t v4_type, uint16_t v6_type)
{
	struct addr address = { 0 };

	tuple_address(tuple, v4_type, v6_type, &address);
	return address;
}

static int take_flow(const struct nlmsghdr *flow, void *context)
{
	const struct nlattr *there = field(flow, CTA_TUPLE_ORIG),
			    *back = field(flow, CTA_TUPLE_REPLY);
	struct addr client = address_in(there, CTA_IP_V4_SRC, CTA_IP_V6_SRC);
	struct sessions *sessions = context;
	uint8_t protocol = protocol_of(there);
	bool is_open = protocol == IPPROTO_TCP
	                       ? is_established(flow)
	                       : protocol == IPPROTO_UDP && sessions->visitor->with_udp;

	if (!is_open || !sessions->visitor->wanted(sessions->visitor->context, client))
		return MNL_CB_OK;
	struct session session = {
		.client = client,
		.protocol = protocol,
		.client_port = tuple_port(there, CTA_PROTO_SRC_PORT),
		.dialled = address_in(there, CTA_IP_V4_DST, CTA_IP_V6_DST),
		.port = tuple_port(there, CTA_PROTO_DST_PORT),
		.server = address_in(back, CTA_IP_V4_SRC, CTA_IP_V6_SRC),
		.server_port = tuple_port(back, CTA_PROTO_SRC_PORT),
	};

	if (protocol == IPPROTO_TCP && sessions->tracked_count < MAX_TRACKED)
		sessions->tracked[sessions->tracked_count++] = session;
	sessions->visitor->visit(sessions->visitor->context, &session);
	return MNL_CB_OK;
}

/* Of IPv4, only those from @client if that is given. Many kernels get that filter wrong for IPv6.
 */
static int dump_flows(struct sessions *sessions, uint8_t family, const struct addr *client)
{
	struct netlink_request buffer;
	struct nlmsghdr *request =
		netlink_begin(&buffer, NFNL_SUBSYS_CTNETLINK << 8 | IPCTNL_MSG_CT_GET, NLM_F_DUMP,
	                      sizeof(struct nfgenmsg));

	((struct nfgenmsg *)mnl_nlmsg_get_payload(request))->nfgen_family = family;
	if (client) {
		struct nlattr *filter = mnl_attr_nest_start(request, CTA_FILTER);

		mnl_attr_put_u32(request, CTA_FILTER_ORIG_FLAGS, FILTER_BY_SOURCE);
		mnl_attr_nest_end(request, filter);
		struct nlattr *tuple = mnl_attr_nest_start(request, CTA_TUPLE_ORIG),
			      *ip = mnl_attr_nest_start(request, CTA_TUPLE_IP);

		mnl_attr_put_u32(request, CTA_IP_V4_SRC, htobe32((uint32_t)client->low));
		mnl_attr_nest_end(request, ip);
		mnl_attr_nest_end(request, tuple);
	}
	/* A flood's entries are never assured, and neither is one that a lone ACK has made. */
	mnl_attr_put_u32(request, CTA_STATUS, htobe32(CONNTRACK_ASSURED));
	return netlink_ask(sessions->socket, request, take_flow, sessions);
}

static int compare_clients(const void *a, const void *b)
{
	const struct session *left = a, *right = b;
	int order = addr_compare(left->client, right->client);

	order = order ? order : left->client_port - right->client_port;
	return order ? order : left->server_port - right->server_port;
}

/* The kernel lists a family's listeners before its connections. */
static int take_socket(const struct nlmsghdr *message, void *context)
{
	const struct inet_diag_msg *socket = mnl_nlmsg_get_payload(message);
	struct sessions *sessions = context;
	struct session session = {
		.client = addr_from_bytes(socket->id.idiag_dst,
		                          socket->idiag_family == AF_INET ? 4 : 16),
		.protocol = IPPROTO_TCP,
		.client_port = be16toh(socket->id.idiag_dport),
		.port = be16toh(socket->id.idiag_sport),
		.server_port = be16toh(socket->id.idiag_sport),
	};

	if (socket->idiag_state == TCP_LISTEN) {
		ports_add(&sessions->listening, session.port);
	} else if (ports_has(&sessions->listening, session.port) &&
	           sessions->visitor->wanted(sessions->visitor->context, session.client)) {
		const struct session *tracked =
			bsearch(&session, sessions->tracked, sessions->tracked_count,
		                sizeof(session), compare_clients);

		session = tracked ? *tracked : session;
		session.has_socket = true;
		sessions->visitor->visit(sessions->visitor->context, &session);
	}
	return MNL_CB_OK;
}

static int dump_sockets(struct sessions *sessions, uint8_t family)
{
	struct inet_diag_req_v2 wanted = { family, IPPROTO_TCP,
		                           .idiag_states = 1 << TCP_LISTEN | 1 << TCP_ESTABLISHED };
	struct netlink_request buffer;

	return netlink_ask(sessions->socket, netlink_begin_socket_dump(&buffer, &wanted),
	                   take_socket, sessions);
}

static int walk_flows(struct sessions *sessions, struct error *error)
{
	const struct session_visitor *visitor = sessions->visitor;
	int64_t entries = 0;
	bool any_v6 = false;

	/* The walk takes milliseconds however little is in the table. */
	if (!sysctl_read("net.netfilter.nf_conntrack_count", &entries) && !entries)
		return 0;
	bool by_name =
		visitor->named && (int64_t)visitor->named_count <= 1 + entries / ENTRIES_A_WALK;

	int status = netlink_open(&sessions->socket, NETLINK_NETFILTER, 0);

	for (size_t i = 0; by_name && i < visitor->named_count && !status; i++) {
		any_v6 |= !addr_is_v4(visitor->named[i]);
		if (addr_is_v4(visitor->named[i]))
			status = dump_flows(sessions, AF_INET, &visitor->named[i]);
	}
	if (!status && (any_v6 || !by_name))
		status = dump_flows(sessions, any_v6 ? AF_INET6 : AF_UNSPEC, NULL);
	netlink_close(&sessions->socket);
	return status ? error_system(error, status, "cannot list conntrack's connections") : 0;
}

static int walk_sockets(struct sessions *sessions)
{
	int status = netlink_open(&sessions->socket, NETLINK_SOCK_DIAG, 0);

	qsort(sessions->tracked, sessions->tracked_count, sizeof(*sessions->tracked),
	      compare_clients);
	if (!status)
		status = dump_sockets(sessions, AF_INET);
	/* IPv4 clients of a listener on both families have IPv6 sockets. */
	if (!status)
		status = dump_sockets(sessions, AF_INET6);
	netlink_close(&sessions->socket);
	return status;
}

static int walk(const struct session_visitor *visitor, bool with_sockets, struct error *error)
{
	struct sessions *sessions = calloc(1, sizeof(*sessions));

	if (!sessions)
		return error_system(error, -ENOMEM, "cannot list the connections");
	sessions->visitor = visitor;
	int flows = walk_flows(sessions, error),
	    sockets = with_sockets ? walk_sockets(sessions) : 0;

	free(sessions);
	return flows || !sockets ? flows
	                         : error_system(error, sockets, "cannot list the TCP sockets");
}

int sessions_walk_tracked(const struct session_visitor *visitor, struct error *error)
{
	return walk(visitor, false, error);
}

int sessions_walk(const struct session_visitor *visitor, struct error *error)
{
	return walk(visitor, true, error);
}
