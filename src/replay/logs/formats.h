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

/* The length of @name if @text begins with it, or 0. Zeek can be set to write '_' for each '.'. */
static inline size_t log_name_length(const char *text, const char *name)
{
	size_t length = 0;

	for (; name[length]; length++)
		if (text[length] != name[length] && (name[length] != '.' || text[length] != '_'))
			return 0;
	return length;
}

/* The number of the protocol whose name or number begins @text. */
uint8_t log_protocol(const char *text);

/* The bit of the TCP flag whose name begins with @initial, or 0. */
uint8_t log_tcp_flag(char initial);
