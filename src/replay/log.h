/* Reads the packets that a log shows, among other lines, in fixed memory. */
#pragma once

#include "replay/file.h"
#include "replay/logs/line.h"
#include "replay/stream.h"

/* Start with .stream and .reader.clock.written alone. */
struct log_file {
	struct stream *stream;
	struct log_reader reader;
	struct logged_packet packet;
	uint64_t lines[LOG_LINE_COUNT]; /* empty ones are not counted */
	uint64_t line_number;           /* of the last that was taken, as an editor counts */
	char last_end;                  /* what ended it */
	bool in_numbered_line;

	/* For a pipe: the packets since the last pause, and when the next one is due. */
	uint64_t held;
	int64_t pause_ns;

	bool in_long_line, at_end;
};

/* Whether a file that begins with @head may be text. */
bool log_file_may_begin(const uint8_t *head, size_t size_bytes);

/* Returns CAPTURE_FRAME, CAPTURE_PAUSE or CAPTURE_END. */
int log_file_read(struct log_file *log, struct capture_frame *frame);
