/* The lines that firewalls write, and what their readers share. */
#pragma once

#include <string.h>

#include "replay/logs/packet.h"
#include "replay/logs/prefix.h"

/*
 * @message is a line from the rule's prefix on, and is overwritten unless it lacks the format's
 * keyword. @packet comes as LOGGED_PACKET_PLAIN.
 */
enum log_line netfilter_read(char *message, struct log_prefix *prefix,
                             struct logged_packet *packet);
enum log_line mikrotik_read(char *message, struct log_prefix *prefix, struct logged_packet *packet);
enum log_line pf_read(char *message, struct logged_packet *packet);

/* The length is a constant, which makes this a few instructions. */
#define BEGINS(text, start) (!strncmp(text, start, sizeof(start) - 1))

/* The digits at the start of @text, which may be NULL. */
static inline uint64_t log_number(const char *text)
{
	uint64_t value = 0;

	for (; text && *text >= '0' && *text <= '9'; text++)
		value = 10 * value + (*text - '0');
	return value;
}

/* Whether @text begins with @name, which has @length bytes. Zeek may write "id_" for "id.". */
static inline bool log_begins_with_name(const char *text, const char *name, size_t length)
{
	size_t skipped = BEGINS(name, "id.") && BEGINS(text, "id_") ? strlen("id.") : 0;

	return !strncmp(text + skipped, name + skipped, length - skipped);
}

/* The number of the protocol whose name or number begins @text. */
uint8_t log_protocol(const char *text);

/* The bit of the TCP flag whose name begins with @initial, or 0. */
uint8_t log_tcp_flag(char initial);
