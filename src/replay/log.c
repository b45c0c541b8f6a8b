#include "replay/log.h"

#include <string.h>

#include "sys/clock.h"

/* The rest of a longer line is left out. */
#define LONGEST_LINE_BYTES (64 << 10)

/* A pipe that yields fewer packets than this in that time is taken for a log that still grows. */
#define LIVE_PACKETS 4096
#define LIVE_NS SECOND_NS

/* logrotate's copytruncate leaves NULs at the start. */
bool log_file_may_begin(const uint8_t *head, size_t size_bytes)
{
	for (size_t i = 0; i < size_bytes; i++)
		if (head[i] && head[i] < '\t')
			return false;
	return true;
}

/* Takes @length bytes that ended at @end. CR and LF together end one line, and a NUL ends none. */
static void count_line(struct log_file *log, size_t length, char end)
{
	bool ends_crlf = !length && end == '\n' && log->last_end == '\r';

	log->line_number += !log->in_numbered_line && !ends_crlf;
	log->in_numbered_line = !end;
	log->last_end = end;
}

/* The next whole line at hand, or NULL. It ends at LF, at CR, or at the NULs of a crash. */
static char *take_line(struct log_file *log)
{
	struct stream *stream = log->stream;

	while (stream->left) {
		char *line = (char *)stream->at;
		size_t length = *line ? strcspn(line, "\n\r") : 0;
		bool is_rest = log->in_long_line, is_ended = length < stream->left;

		if (!is_ended && length < LONGEST_LINE_BYTES && !log->at_end)
			break;
		log->in_long_line = !is_ended;
		count_line(log, length, line[length]);
		stream_take(stream, length + is_ended);
		line[length] = '\0';
		if (length && !is_rest)
			return line;
	}
	return NULL;
}

int log_file_read(struct log_file *log, struct capture_frame *frame)
{
	enum log_line kind = LOG_OTHER;

	while (kind != LOG_PACKET) {
		char *line = take_line(log);

		if (line) {
			kind = log_line_read(&log->reader, line, &log->packet);
			log->lines[kind]++;
		} else if (log->at_end) {
			return CAPTURE_END;
		} else if (log->held && !stream_wait(log->stream, log->pause_ns)) {
			log->held = 0;
			return CAPTURE_PAUSE;
		} else {
			log->at_end = !stream_fill(log->stream, log->stream->left + 1);
		}
	}
	if (log->held++ % LIVE_PACKETS == 0)
		log->pause_ns = clock_steady_ns() + LIVE_NS;
	*frame = (struct capture_frame){ .time_ns = log->reader.clock.time_ns,
		                         .logged = &log->packet,
		                         .line_number = log->line_number };
	return CAPTURE_FRAME;
}
