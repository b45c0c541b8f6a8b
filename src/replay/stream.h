/* A file or pipe as a stdio stream, unpacked on the way if it is gzipped. It never seeks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

#include "base/error.h"

/* As long as a pcap file's header. */
#define STREAM_HEAD_BYTES 24

struct stream {
	FILE *file;
	bool gzipped;

	/* The first bytes, for a look ahead. The file begins with them, and with any change made.
	 */
	uint8_t head[STREAM_HEAD_BYTES];
	size_t head_bytes;

	/* Why the file ended: 0 at its true end, -ENODATA inside gzip data, or a failure. */
	int fault;
	struct error error;

	time_t written;      /* when the file was last changed; for a pipe, now */
	uint64_t size_bytes; /* as stored; 0 if unknown */
	uint64_t read_bytes;
};

/* "-" is standard input, which stays open. fclose() of the file frees the whole stream. */
int stream_open(struct stream **stream, const char *path, struct error *error);

/* In place of reading the file: gives what is at hand, and 0 at the end or after a fault. */
size_t stream_read(struct stream *stream, char *buffer, size_t size_bytes);

/* Waits until stream_read() has something to give, or fails at the steady time @due_ns. */
bool stream_wait(struct stream *stream, int64_t due_ns);
