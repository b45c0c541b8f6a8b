/*
 * What a line of a log says about a packet. Its headers are rebuilt from that, and parsed like any
 * other packet's. What a log leaves out is filled in so as to prove nothing.
 */
#pragma once

#include <netinet/ip.h>

#include "packet/parse.h"

enum log_line {
	LOG_OTHER,    /* about no packet */
	LOG_ALLOWED,  /* the firewall let the packet in, or only audited it */
	LOG_OUTGOING, /* the host itself sent the packet */
	LOG_PACKET,
	LOG_LINE_COUNT
};

struct logged_packet {
	struct addr source, destination;
	uint32_t transport_bytes; /* all that follows the IP header */
	uint32_t sequence;
	uint16_t source_port, port;
	uint16_t id, fragment; /* IPv4's; the second has the flags and the offset */
	uint16_t window;
	uint8_t protocol, ttl, tcp_flags, icmp_type;
	bool has_sequence;
	bool is_whole;   /* the line has all that a probe needs */
	bool for_group;  /* in a broadcast or multicast frame */
	bool is_refused; /* the line says so; others are only taken to be */

	/* A firewall logs what it refuses. Zeek logs a connection's first packet and its fate. */
	bool is_connection, answered;
	bool local, outward; /* as in struct probe; false where unknown */
};

/* A packet that shows no mark of a scanner or of a path trace. */
#define LOGGED_PACKET_PLAIN \
	((struct logged_packet){ .id = 1, .fragment = IP_DF, .window = 64240, .ttl = 64 })

/* Fails unless both are addresses of one family. */
bool logged_packet_set_addresses(struct logged_packet *packet, const char *source,
                                 const char *destination);

/* For a length that includes the IP header. The addresses must be set. */
void logged_packet_set_ip_bytes(struct logged_packet *packet, uint64_t ip_bytes);

/* For a log that shows no link header: whether it goes to the .255 of its own /24. */
bool logged_packet_seems_broadcast(const struct logged_packet *packet);

/* For a log that shows no TTL: gives UDP to traceroute's ports the benefit of the doubt. */
void logged_packet_guess_ttl(struct logged_packet *packet);

enum parse_result logged_packet_parse(const struct logged_packet *packet, struct probe *probe);
