#include "engine/classes.h"

#include <netinet/in.h>

#include "base/units.h"
#include "base/util.h"

#define BLOCK_THRESHOLD_FACTOR 3

/* Strays are short-lived, or those of an ordinary day would add up. */
const struct class_row class_table[CLASS_COUNT] = {
	[CLASS_IMPOSSIBLE] = { "impossible", { .fixed = 3 }, { .fixed = 3 }, DAY_S },
	[CLASS_CRAFTED] = { "crafted", { .thresholds = 1 }, { .thresholds = 1 }, DAY_S },
	[CLASS_ORDINARY] = { "ordinary",
	                     { .thresholds = 1 },
	                     { .block_thresholds = 1 },
	                     DAY_S,
	                     true },
	[CLASS_PEER] = { "peer", { .thresholds = 1 }, { 0 }, DAY_S, true },
	[CLASS_STRAY] = { "stray", { .thresholds = 6 }, { 0 }, MINUTE_S },
	[CLASS_NONE] = { "none" },
};

static void set_limit(struct class_limits *limits, enum failure_class class,
                      struct class_limit limit, uint32_t threshold, uint32_t block_threshold)
{
	uint32_t failures = limit.fixed + limit.thresholds * threshold +
	                    limit.block_thresholds * block_threshold;

	limits->failures[class] = failures;
	limits->weights[class] = failures ? (WEIGHT_ENOUGH + failures - 1) / failures : 0;
}

struct limits class_limits(uint32_t threshold, uint32_t block_threshold)
{
	struct limits limits = { threshold };
	uint64_t heaviest = 0;

	if (!block_threshold)
		block_threshold = BLOCK_THRESHOLD_FACTOR * threshold;
	for (enum failure_class class = 0; class < CLASS_COUNT; class ++) {
		const struct class_row *row = &class_table[class];

		set_limit(&limits.report, class, row->report, threshold, block_threshold);
		set_limit(&limits.block, class, row->block, threshold, block_threshold);
		heaviest = MAX(heaviest,
		               MAX(limits.report.weights[class], limits.block.weights[class]));
		limits.fewest[class] = heaviest ? (WEIGHT_ENOUGH + heaviest - 1) / heaviest : 0;
	}
	return limits;
}

#define DNS_PORT 53
#define DHCP_SERVER_PORT 67
#define DHCP_CLIENT_PORT 68
#define NETBIOS_NAME_PORT 137
#define DHCP6_CLIENT_PORT 546
#define DHCP6_SERVER_PORT 547

/* traceroute takes one port a probe from here up, and gives up after 30 hops. */
#define TRACEROUTE_FIRST_PORT 33434
#define TRACEROUTE_PORTS 256
#define TRACE_MOST_TTL 32

#define PROTOCOL_ETHERIP 97
#define PROTOCOL_OSPF 89
#define PROTOCOL_VRRP 112
#define PROTOCOL_L2TP 115

bool may_be_trace(const struct probe *probe)
{
	return probe->ttl <= TRACE_MOST_TTL;
}

/* Tracers aim at ports where no service is. mtr and tracepath go on through thousands of them. */
static bool is_trace(const struct probe *probe)
{
	return may_be_trace(probe) &&
	       ((unsigned)probe->port - TRACEROUTE_FIRST_PORT < TRACEROUTE_PORTS ||
	        probe->content == CONTENT_TRACEROUTE ||
	        (probe->kind == KIND_UDP && probe->port >= FIRST_CLIENT_PORT &&
	         probe->content >= CONTENT_SCRAP));
}

/* From a service to a client's port: the way that a late reply goes. */
static bool goes_to_client(const struct probe *probe)
{
	return probe->port >= FIRST_CLIENT_PORT && probe->source_port < FIRST_CLIENT_PORT;
}

static bool goes_to_service(const struct probe *probe)
{
	return probe->port < FIRST_UNPRIVILEGED_PORT ||
	       (probe->port < FIRST_CLIENT_PORT && probe->source_port >= FIRST_CLIENT_PORT);
}

static bool goes(const struct probe *probe, uint16_t from, uint16_t to)
{
	return probe->source_port == from && probe->port == to;
}

/* These clients ask by broadcast, from a privileged port, so the answer matches no question. */
static bool answers_a_broadcast(const struct probe *probe)
{
	if (goes(probe, NETBIOS_NAME_PORT, NETBIOS_NAME_PORT))
		return probe->content >= CONTENT_UNSEEN;
	/* A transaction's random number may make it look like DNS. */
	return probe->content >= CONTENT_DATA &&
	       (goes(probe, DHCP_SERVER_PORT, DHCP_CLIENT_PORT) ||
	        goes(probe, DHCP6_SERVER_PORT, DHCP6_CLIENT_PORT));
}

static enum failure_class class_of_udp(const struct probe *probe)
{
	bool from_dns = probe->source_port == DNS_PORT && probe->port != DNS_PORT;

	if (is_trace(probe) || answers_a_broadcast(probe))
		return CLASS_NONE;
	if (probe->content == CONTENT_EMPTY || probe->content == CONTENT_UNRELATED)
		return CLASS_CRAFTED;
	/* It poses as a DNS answer, to get through a firewall. */
	if (from_dns && probe->port < FIRST_CLIENT_PORT && probe->content < CONTENT_UNSEEN)
		return CLASS_CRAFTED;
	/* A tracer with a payload of its own may walk up from any port. */
	if (probe->port < FIRST_UNPRIVILEGED_PORT)
		return may_be_trace(probe) ? CLASS_PEER : CLASS_ORDINARY;
	if (from_dns || probe->content == CONTENT_FAMILIAR || goes_to_client(probe))
		return CLASS_NONE;
	/* The ports between belong to services, but also to clients behind NAT, and to RTP. */
	if (probe->port < FIRST_CLIENT_PORT && probe->content == CONTENT_SCRAP)
		return CLASS_PEER;
	return goes_to_service(probe) ? CLASS_PEER : CLASS_STRAY;
}

/* An ACK is a probe, or what is left of a connection that conntrack has forgotten. */
static enum failure_class class_of_ack(const struct probe *probe)
{
	if (goes_to_client(probe))
		return CLASS_NONE;
	if (probe->content == CONTENT_UNRELATED)
		return CLASS_CRAFTED;
	if (probe->outward)
		return CLASS_NONE;
	return probe->content == CONTENT_EMPTY && goes_to_service(probe) ? CLASS_CRAFTED
	                                                                 : CLASS_STRAY;
}

/* Tunnels and routing protocols send to peers that are down, and may never be answered. */
static enum failure_class class_of_protocol(uint8_t protocol)
{
	switch (protocol) {
	case IPPROTO_IPIP:
	case IPPROTO_IPV6:
	case IPPROTO_GRE:
	case IPPROTO_ESP:
	case IPPROTO_AH:
	case IPPROTO_PIM:
	case PROTOCOL_ETHERIP:
	case PROTOCOL_OSPF:
	case PROTOCOL_VRRP:
	case PROTOCOL_L2TP:
		return CLASS_STRAY;
	default:
		return CLASS_CRAFTED;
	}
}

enum failure_class class_of(const struct probe *probe)
{
	switch (probe->kind) {
	case KIND_SYN:
		if (is_trace(probe))
			return CLASS_NONE;
		return probe->stateless ? CLASS_CRAFTED : CLASS_ORDINARY;
	case KIND_SCTP:
		return CLASS_ORDINARY;
	case KIND_ACK:
	case KIND_MAIMON:
		return class_of_ack(probe);
	case KIND_UDP:
		return class_of_udp(probe);
	case KIND_PING:
		/* This host may well answer it: only the site's firewall knows. */
		return probe->path == PATH_CLOSED || probe->scope == SCOPE_SELF ? CLASS_PEER
		                                                                : CLASS_ORDINARY;
	case KIND_PROTOCOL:
		return class_of_protocol(probe->protocol);
	default:
		return probe_is_impossible(probe) ? CLASS_IMPOSSIBLE : CLASS_NONE;
	}
}
