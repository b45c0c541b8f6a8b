/*
 * The published ports: the TCP ports on which another firewall's rule may hand a packet for this
 * host to something else than a socket with that port, as DNAT, redirect and TPROXY do; or may take
 * note of it, as port knocking does.
 */
#pragma once

#include "shed/set_ports.h"

struct published {
	struct ports ports;
	bool has_nat;     /* a packet of any kind may be for another socket than it names */
	bool has_helpers; /* conntrack may come to expect a connection on any port */
	bool wants_udp;   /* something takes note of UDP for a port that has no socket */
	struct set_names consulted;
};

static inline bool published_leaves_only_syns(const struct published *published)
{
	return published->has_nat || published->wants_udp;
}

/* Reads every chain that an incoming packet can reach. Returns 0 or a negative errno. */
int published_read(struct published *published);

/* The same, without the ports of which a rule only takes note. */
int published_read_forwarded(struct published *published);
