/* The input is the lines of a log, of any format. */
#include "fuzz.h"

#include <stdlib.h>
#include <string.h>

#include "replay/logs/line.h"

/* Each line has an allocation of its own, so that the sanitizer sees a read past its end. */
static void read_line(struct log_reader *reader, char *line)
{
	struct logged_packet packet;
	struct probe probe;

	if (log_line_read(reader, line, &packet) == LOG_PACKET &&
	    logged_packet_parse(&packet, &probe) == PARSE_PROBE) {
		assert(addr_equal(probe.source, packet.source));
		assert(addr_is_v4(probe.source) == addr_is_v4(probe.destination));
	}
	assert(reader->clock.time_ns >= 0 && reader->clock.time_ns <= INT64_C(1) << 62);
	free(line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
	struct log_reader reader = { .clock.written = 1704067200 };

	for (size_t start = 0, end = 0; start < size_bytes; start = ++end) {
		while (end < size_bytes && data[end] != '\n')
			end++;
		read_line(&reader, strndup((const char *)data + start, end - start));
	}
	return 0;
}
