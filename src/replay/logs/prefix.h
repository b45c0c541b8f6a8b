/* A rule's prefix is free text. It is all that a line tells of the firewall's verdict. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* nftables allows no longer prefix, and iptables less. */
#define LONGEST_PREFIX_BYTES 128

/* The last one that was read: most lines repeat it. All zeroes is a fresh start. */
struct log_prefix {
	char text[LONGEST_PREFIX_BYTES];
	size_t length;
	bool says_allowed;
};

/* Whether the @length bytes of @prefix say that the packet was let in. */
bool log_prefix_says_allowed(struct log_prefix *last, const char *prefix, size_t length);
