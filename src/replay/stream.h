/* A file or pipe, unpacked on the way if it is gzipped, and read in place. It never seeks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "base/error.h"

#define STREAM_MOST_BYTES (1 << 20) /* that can be at hand at once */

struct stream {
	/* What is at hand, with a NUL after it. It may be changed, and moves when more is read. */
	uint8_t *at;
	size_t left;

	bool gzipped;

	/* Why the file ended: 0 at its true end, -ENODATA inside gzip data, or a failure. */
	int fault;
	struct error error;

	time_t written;      /* when the file was last changed; for a pipe, now */
	uint64_t size_bytes; /* as stored; 0 if unknown */
	uint64_t read_bytes;
};

/* "-" is standard input, which stays open. */
int stream_open(struct stream **stream, const char *path, struct error *error);
void stream_close(struct stream *stream);

/* Reads until @size_bytes are at hand, and waits for no more. Fails if the file ends before that.
 */
bool stream_fill(struct stream *stream, size_t size_bytes);

static inline bool stream_has(struct stream *stream, size_t size_bytes)
{
	return stream->left >= size_bytes || stream_fill(stream, size_bytes);
}

/* Steps past bytes that are at hand, and returns them. */
static inline uint8_t *stream_take(struct stream *stream, size_t size_bytes)
{
	uint8_t *bytes = stream->at;

	stream->at += size_bytes;
	stream->left -= size_bytes;
	return bytes;
}

/* Waits until there is more to read, or fails at the steady time @due_ns. */
bool stream_wait(struct stream *stream, int64_t due_ns);
