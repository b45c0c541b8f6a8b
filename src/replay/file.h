/* Capture files: pcap, pcapng and logs, plain or gzipped, from a path or standard input. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "replay/logs/packet.h"

struct capture_file;

struct capture_frame {
	int64_t time_ns;   /* since 1970, as recorded: 0 to 2^62, and it may step back */
	uint32_t linktype; /* LINKTYPE_*, as in the file */
	const uint8_t *bytes;
	size_t size_bytes;                  /* as captured */
	const struct logged_packet *logged; /* from a log, in place of the three above */
	uint64_t line_number;               /* likewise */
};

enum capture_read {
	CAPTURE_END,
	CAPTURE_FRAME,
	CAPTURE_PAUSE,     /* no frame: a log in a pipe is waiting for its next line */
	CAPTURE_TRUNCATED, /* the file ends inside a record; the message gives the position */
};

/* "-" is standard input. Messages name the file.  */
int capture_file_open(struct capture_file **file, const char *path, struct error *error);

/* Returns an enum capture_read or a negative errno, which is -ENODATA for an empty file. The frame
 * holds until the next call. */
int capture_file_read(struct capture_file *file, struct capture_frame *frame, struct error *error);

/* For a log: its lines of each enum log_line, to be read at its end. Else NULL. */
const uint64_t *capture_file_lines(const struct capture_file *file);

/* How much has been read, 0 to 100, or -1 where the size is unknown. */
int capture_file_percent(const struct capture_file *file);

void capture_file_close(struct capture_file *file);
