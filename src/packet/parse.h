/* Reads an IPv4 or IPv6 packet's headers into a probe. */
#pragma once

#include "packet/cursor.h"
#include "packet/probe.h"

enum parse_result {
	PARSE_PROBE,
	PARSE_IGNORED,   /* sound, but says nothing: multicast, later fragments, most of ICMP */
	PARSE_MALFORMED, /* inconsistent, or cut before the fields that are needed */
};

/*
 * @packet starts at the IP header and may be cut short: 15 bytes past the fixed transport header
 * are all that is read. Fills the fields that come from the packet and zeroes the rest; @probe
 * means something only after PARSE_PROBE.
 */
enum parse_result packet_parse(struct cursor packet, struct probe *probe);
