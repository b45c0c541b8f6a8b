/* A rule's prefix is free text. It is all that a line tells of the firewall's verdict. */
#pragma once

#include <stddef.h>

/* nftables allows no longer prefix, and iptables less. */
#define LONGEST_PREFIX_BYTES 128

enum prefix_verdict {
	PREFIX_SAYS_NOTHING,
	PREFIX_SAYS_ALLOWED,
	PREFIX_SAYS_REFUSED,
};

/* The last one that was read: most lines repeat it. All zeroes is a fresh start. */
struct log_prefix {
	char text[LONGEST_PREFIX_BYTES];
	size_t length;
	enum prefix_verdict verdict;
};

/* What the @length bytes of @prefix say. */
enum prefix_verdict log_prefix_read(struct log_prefix *last, const char *prefix, size_t length);
