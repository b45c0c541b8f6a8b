/* Sockets that take packets whatever their port, and which a socket lookup does not find. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether there is a raw IPv4 or IPv6 socket for @protocol. In doubt, there is. */
bool raw_sockets_take(uint8_t protocol);

/*
 * Whether a packet socket asks an interface for IPv4 or IPv6 by type. It gets its copy after tc,
 * whereas one for all types, as libpcap's, gets it before. In doubt, there is one.
 */
bool raw_sockets_follow_tc(uint32_t index);
