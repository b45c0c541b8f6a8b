/* The record that every way in yields, and the engine judges. */
#pragma once

#include "base/addr.h"

#define PROBE_KINDS(X)                                                             \
	X(SYN, "syn")                                                              \
	/* No stack sends those from here to FRAGMENT. */                          \
	X(FIN, "fin")                                                              \
	X(NULL, "null")                                                            \
	X(XMAS, "xmas")                                                            \
	X(FLAGS, "flags")       /* any other flags that no stack sends */          \
	X(FRAGMENT, "fragment") /* a TCP header split before its flags */          \
	X(ACK, "ack")                                                              \
	X(MAIMON, "maimon") /* FIN and ACK */                                      \
	X(UDP, "udp")                                                              \
	X(SCTP, "sctp")                                                            \
	X(PING, "ping")                                                            \
	X(PROTOCOL, "protocol")                                                    \
	X(ACCEPTANCE, "acceptance") /* SYN-ACK, echo reply, SCTP past its start */ \
	X(REFUSAL, "refusal")       /* RST, SCTP ABORT */

#define PROBE_TOOLS(X)                \
	X(UNKNOWN, NULL)              \
	X(NMAP, "nmap")               \
	X(MASSCAN, "masscan")         \
	X(ZMAP, "zmap")               \
	X(MIRAI, "mirai")             \
	X(NAABU, "naabu")             \
	X(UNICORNSCAN, "unicornscan") \
	X(HPING, "hping3")

#define AS_KIND(id, name) KIND_##id,
#define AS_TOOL(id, name) TOOL_##id,
enum probe_kind {
	PROBE_KINDS(AS_KIND) KIND_COUNT
};

enum probe_tool {
	PROBE_TOOLS(AS_TOOL) TOOL_COUNT
};

/* What a packet carries, as far as that tells a probe from a stray. */
enum probe_content {
	CONTENT_EMPTY,      /* headers alone */
	CONTENT_UNRELATED,  /* of no conversation: sequence number 0, or an RPC call */
	CONTENT_SCRAP,      /* shorter than any real protocol's message */
	CONTENT_DATA,       /* a payload, or the TCP options of a running connection */
	CONTENT_TRACEROUTE, /* the letters that traceroute fills its probes with */
	CONTENT_UNSEEN,     /* a UDP payload that was not recorded, as in a firewall's log */
	CONTENT_FAMILIAR,   /* no request to a service: a DNS answer, STUN, RTCP, a DTLS alert */
};

/* What the way in knows of the packet's fate. */
enum probe_path {
	PATH_CLOSED,   /* for this host, and no socket takes it */
	PATH_ROUTED,   /* opens a forwarded flow: a reply, if any, follows as PATH_REPLY */
	PATH_REPLY,    /* a forwarded flow's first reply */
	PATH_LISTENER, /* for a socket of this host: if the firewall passes it, it follows as
	                  PATH_OPEN */
	PATH_OPEN,     /* for this host, and a socket takes it */
	PATH_INNER,    /* as PATH_REPLY, from behind DNAT: the same packet follows as PATH_OUTER */
	PATH_OUTER,    /* now from the address and port that the client asked for */
	PATH_RECEIVED, /* came in on the wire, and nothing else is known */
	PATH_SENT,     /* went out on the wire: it may ask or answer, but is never judged */
	PATH_RECORDED, /* from a capture file, which may hold one direction only */
};

/* The scope of this host's own addresses. */
#define SCOPE_SELF 0

/* A zone of the settings is known by its place among them, from 1. */
#define NO_ZONE 0
#define MAX_ZONES 32

#define MAC_BYTES 6

struct probe {
	/* From the packet. Ports are 0 where the protocol has none. */
	struct addr source, destination;
	uint16_t source_port, port;
	uint8_t protocol;
	uint8_t ttl;
	uint8_t kind;    /* enum probe_kind */
	uint8_t content; /* enum probe_content */
	uint8_t tool;    /* enum probe_tool */
	bool stateless;  /* a SYN that no TCP stack would have built */

	/* From the way in. Interfaces are indexes, 0 where unknown. */
	uint8_t path; /* enum probe_path */
	uint8_t zone;
	uint8_t mac[MAC_BYTES]; /* that of the last hop, or all zeroes */
	uint32_t interface, out_interface;

	/* From site_locate(). */
	bool on_link;   /* the source is a neighbour */
	bool local;     /* the source lies in a guarded network */
	bool outward;   /* it leaves by the default route, or comes from there with a forged name */
	uint64_t scope; /* the network within which failures add up */
};

static inline bool probe_is_impossible(const struct probe *probe)
{
	return probe->kind >= KIND_FIN && probe->kind <= KIND_FRAGMENT;
}

static inline bool probe_is_ack(const struct probe *probe)
{
	return probe->kind == KIND_ACK || probe->kind == KIND_MAIMON;
}

/* Whoever has an IPv6 address has its /64, except among neighbours, who share one. */
static inline struct prefix probe_source(const struct probe *probe)
{
	if (addr_is_v4(probe->source) || probe->on_link)
		return (struct prefix){ probe->source, ADDR_BITS };
	return (struct prefix){ { probe->source.high, 0 }, 64 };
}

const char *probe_kind_name(enum probe_kind kind);

/* NULL for TOOL_UNKNOWN. */
const char *probe_tool_name(enum probe_tool tool);
