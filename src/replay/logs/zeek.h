/* Zeek's conn.log. A connection stands for its first packet, and tells whether that was answered.
 */
#pragma once

#include "replay/logs/packet.h"
#include "replay/logs/time.h"

#define ZEEK_MOST_COLUMNS 128

/* All zeroes stands for the standard ones. */
struct zeek_columns {
	bool is_given; /* by a header */
	size_t count;
	uint8_t fields[ZEEK_MOST_COLUMNS];
};

/* @names is what follows "#fields". */
void zeek_read_header(struct zeek_columns *columns, const char *names);

/*
 * Both move @clock, and overwrite @line unless it has too few columns. @packet comes as
 * LOGGED_PACKET_PLAIN.
 */
enum log_line zeek_read_columns(struct zeek_columns *columns, char *line, struct log_clock *clock,
                                struct logged_packet *packet);
enum log_line zeek_read_json(char *line, struct log_clock *clock, struct logged_packet *packet);
