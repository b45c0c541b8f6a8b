/*
 * Which TCP ports a packet may be for, if it has passed the start of another firewall's rule.
 * Only tests of the destination port and of the protocol count. Any other is taken to pass, so
 * the result may be too wide and is never too narrow.
 */
#pragma once

#include "shed/set_ports.h"

struct conditions {
	struct ports ports;
	bool may_be_udp; /* on any port */

	/* Where in the rule's registers these are, in bytes; or NO_PORT. */
	int port_at, protocol_at;
};

/* Follows a rule's @expressions up to, and not including, @end. Returns 0 or a negative errno. */
int conditions_read(struct conditions *conditions, const struct foreign_table *table,
                    const struct nlattr *expressions, const struct nlattr *end);

/* Where the port is in the key of the expression @lookup; or NO_PORT. */
int conditions_key_offset(const struct conditions *conditions, const struct nlattr *lookup);
