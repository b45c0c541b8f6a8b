#include "host/sessions.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netfilter/nf_conntrack_tcp.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>

#include "base/ports.h"
#include "sys/clock.h"
#include "sys/netlink.h"

/* From linux/netfilter/nf_conntrack_common.h, which clashes with netinet/in.h on older systems. */
#define CONNTRACK_ASSURED (1 << 2)
#define CONNTRACK_OFFLOADED (1 << 14)

#define MAX_TRACKED 8192

/*
 * Conntrack knows what is forwarded, the port before DNAT, and the age. It does not know a
 * connection that has been idle since before it was turned on, so the sockets are read as well.
 */
struct sessions {
	struct mnl_socket *conntrack, *sockets;
	const struct session_visitor *visitor;
	int64_t wall_lead_ns; /* over the steady clock */
	struct ports listening;
	size_t tracked_count;
	struct session tracked[MAX_TRACKED];
};

int sessions_open(struct sessions **sessions, struct error *error)
{
	struct sessions *made = calloc(1, sizeof(*made));
	int status = made ? netlink_open(&made->conntrack, NETLINK_NETFILTER, 0) : -ENOMEM;

	if (!status)
		status = netlink_open(&made->sockets, NETLINK_SOCK_DIAG, 0);
	if (status) {
		sessions_close(made);
		return error_system(error, status, "cannot ask for the connections");
	}
	*sessions = made;
	return 0;
}

void sessions_close(struct sessions *sessions)
{
	if (!sessions)
		return;
	netlink_close(&sessions->conntrack);
	netlink_close(&sessions->sockets);
	free(sessions);
}

static const struct nlattr *field(const struct nlmsghdr *flow, uint16_t type)
{
	return netlink_attribute(flow, sizeof(struct nfgenmsg), type);
}

/* Of a connection in a flowtable, the kernel leaves the state out. */
static bool is_established(const struct nlmsghdr *flow, const struct nlattr *ports)
{
	const struct nlattr *tcp = netlink_nested(field(flow, CTA_PROTOINFO), CTA_PROTOINFO_TCP);
	uint8_t state, protocol;

	if (netlink_value(netlink_nested(tcp, CTA_PROTOINFO_TCP_STATE), &state, sizeof(state)))
		return state == TCP_CONNTRACK_ESTABLISHED;
	return netlink_be32(field(flow, CTA_STATUS)) & CONNTRACK_OFFLOADED &&
	       netlink_value(netlink_nested(ports, CTA_PROTO_NUM), &protocol, sizeof(protocol)) &&
	       protocol == IPPROTO_TCP;
}

static struct addr address_in(const struct nlattr *tuple, uint16_t v4_type, uint16_t v6_type)
{
	const struct nlattr *ip = netlink_nested(tuple, CTA_TUPLE_IP);
	uint8_t bytes[16] = { 0 };

	if (netlink_value(netlink_nested(ip, v4_type), bytes, 4))
		return addr_from_bytes(bytes, 4);
	netlink_value(netlink_nested(ip, v6_type), bytes, 16);
	return addr_from_bytes(bytes, 16);
}

static uint16_t port_in(const struct nlattr *tuple, uint16_t type)
{
	uint16_t port = 0;

	netlink_value(netlink_nested(netlink_nested(tuple, CTA_TUPLE_PROTO), type), &port,
	              sizeof(port));
	return be16toh(port);
}

static int take_flow(const struct nlmsghdr *flow, void *context)
{
	const struct nlattr *there = field(flow, CTA_TUPLE_ORIG),
			    *back = field(flow, CTA_TUPLE_REPLY);
	struct addr client = address_in(there, CTA_IP_V4_SRC, CTA_IP_V6_SRC);
	struct sessions *sessions = context;
	uint64_t start_ns;

	if (!sessions->visitor->wanted(sessions->visitor->context, client) ||
	    !is_established(flow, netlink_nested(there, CTA_TUPLE_PROTO)))
		return MNL_CB_OK;
	struct session session = {
		.client = client,
		.client_port = port_in(there, CTA_PROTO_SRC_PORT),
		.dialled = address_in(there, CTA_IP_V4_DST, CTA_IP_V6_DST),
		.port = port_in(there, CTA_PROTO_DST_PORT),
		.server = address_in(back, CTA_IP_V4_SRC, CTA_IP_V6_SRC),
		.server_port = port_in(back, CTA_PROTO_SRC_PORT),
		.opened_ns = INT64_MIN,
	};

	if (netlink_value(netlink_nested(field(flow, CTA_TIMESTAMP), CTA_TIMESTAMP_START),
	                  &start_ns, sizeof(start_ns)))
		session.opened_ns = (int64_t)be64toh(start_ns) - sessions->wall_lead_ns;
	if (sessions->tracked_count < MAX_TRACKED)
		sessions->tracked[sessions->tracked_count++] = session;
	sessions->visitor->visit(sessions->visitor->context, &session);
	return MNL_CB_OK;
}

static int dump_flows(struct sessions *sessions)
{
	struct netlink_request buffer;
	struct nlmsghdr *request =
		netlink_begin(&buffer, NFNL_SUBSYS_CTNETLINK << 8 | IPCTNL_MSG_CT_GET, NLM_F_DUMP,
	                      sizeof(struct nfgenmsg));

	/* A flood's entries are never assured, and neither is one that a lone ACK has made. */
	mnl_attr_put_u32(request, CTA_STATUS, htobe32(CONNTRACK_ASSURED));
	return netlink_ask(sessions->conntrack, request, take_flow, sessions);
}

static int compare_clients(const void *a, const void *b)
{
	const struct session *left = a, *right = b;
	int order = addr_compare(left->client, right->client);

	return order ? order : left->client_port - right->client_port;
}

/* The kernel lists a family's listeners before its connections. */
static int take_socket(const struct nlmsghdr *message, void *context)
{
	const struct inet_diag_msg *socket = mnl_nlmsg_get_payload(message);
	struct sessions *sessions = context;
	struct session session = {
		.client = addr_from_bytes(socket->id.idiag_dst,
		                          socket->idiag_family == AF_INET ? 4 : 16),
		.client_port = be16toh(socket->id.idiag_dport),
		.port = be16toh(socket->id.idiag_sport),
		.opened_ns = INT64_MIN,
	};

	if (socket->idiag_state == TCP_LISTEN)
		ports_add(&sessions->listening, session.port);
	else if (ports_has(&sessions->listening, session.port) &&
	         sessions->visitor->wanted(sessions->visitor->context, session.client) &&
	         !bsearch(&session, sessions->tracked, sessions->tracked_count, sizeof(session),
	                  compare_clients))
		sessions->visitor->visit(sessions->visitor->context, &session);
	return MNL_CB_OK;
}

static int dump_sockets(struct sessions *sessions, uint8_t family)
{
	struct netlink_request buffer;
	struct nlmsghdr *request = netlink_begin(&buffer, SOCK_DIAG_BY_FAMILY, NLM_F_DUMP,
	                                         sizeof(struct inet_diag_req_v2));

	*(struct inet_diag_req_v2 *)mnl_nlmsg_get_payload(request) = (struct inet_diag_req_v2){
		.sdiag_family = family,
		.sdiag_protocol = IPPROTO_TCP,
		.idiag_states = 1 << TCP_LISTEN | 1 << TCP_ESTABLISHED,
	};
	return netlink_ask(sessions->sockets, request, take_socket, sessions);
}

int sessions_walk_tracked(struct sessions *sessions, const struct session_visitor *visitor,
                          struct error *error)
{
	/* In this order, a pause between the readings makes connections older, never younger. */
	int64_t steady_ns = clock_steady_ns();

	sessions->wall_lead_ns = clock_wall_ns() - steady_ns;
	sessions->visitor = visitor;
	sessions->tracked_count = 0;
	int status = dump_flows(sessions);

	return status ? error_system(error, status, "cannot list conntrack's connections") : 0;
}

int sessions_walk(struct sessions *sessions, const struct session_visitor *visitor,
                  struct error *error)
{
	int flows = sessions_walk_tracked(sessions, visitor, error);

	qsort(sessions->tracked, sessions->tracked_count, sizeof(*sessions->tracked),
	      compare_clients);
	sessions->listening = (struct ports){ 0 };
	int sockets = dump_sockets(sessions, AF_INET);

	/* IPv4 clients of a listener on both families have IPv6 sockets. */
	if (!sockets)
		sockets = dump_sockets(sessions, AF_INET6);
	return flows || !sockets ? flows
	                         : error_system(error, sockets, "cannot list the TCP sockets");
}
