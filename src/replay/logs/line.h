/* Reads one line of any log. Each line tells its own format, so a file may mix them. */
#pragma once

#include "replay/logs/prefix.h"
#include "replay/logs/zeek.h"

/* What a line leaves for the next. Start with clock.written alone. */
struct log_reader {
	struct log_clock clock; /* at the time of the last line that had one */
	struct log_prefix prefix;
	struct zeek_columns columns;
};

/* @line has no line end, and is overwritten. @packet means something only after LOG_PACKET. */
enum log_line log_line_read(struct log_reader *reader, char *line, struct logged_packet *packet);
