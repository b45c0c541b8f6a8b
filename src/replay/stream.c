#include "replay/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "sys/clock.h"

#define READ_BYTES (128 << 10) /* at once: that much stays in the processor's cache */
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

/* Not gzread(), which waits for a full buffer and so would hold back packets from a live pipe. */
struct source {
	struct stream stream; /* first, so that it leads to the rest */
	int fd;
	bool between_members;
	z_stream zlib; /* its next_in and avail_in also serve plain files */
	uint8_t input[READ_BYTES];
	uint8_t output[STREAM_MOST_BYTES + READ_BYTES + 1];
};

/* Like the two that follow, returns what is at hand: 0 at the end or after a fault. */
static size_t read_stored(struct source *source, void *buffer, size_t size_bytes)
{
	struct stream *stream = &source->stream;
	ssize_t got;

	do
		got = read(source->fd, buffer, size_bytes);
	while (got < 0 && errno == EINTR);
	if (got < 0) {
		stream->fault = error_system(&stream->error, -errno, "cannot read");
		return 0;
	}
	stream->read_bytes += got;
	return got;
}

static size_t read_gzipped(struct source *source, void *buffer, size_t size_bytes)
{
	struct stream *stream = &source->stream;
	z_stream *zlib = &source->zlib;

	zlib->next_out = buffer;
	zlib->avail_out = size_bytes;
	while (zlib->avail_out == size_bytes && !stream->fault) {
		/* gzip(1) reads several members as one file, and allows padding after them. */
		for (; source->between_members && zlib->avail_in && !*zlib->next_in;
		     zlib->next_in++)
			zlib->avail_in--;
		source->between_members &= !zlib->avail_in;

		int result = inflate(zlib, Z_NO_FLUSH);
		if (result == Z_STREAM_END) {
			source->between_members = true;
			inflateReset(zlib);
		} else if (result == Z_BUF_ERROR) {
			zlib->next_in = source->input;
			zlib->avail_in = read_stored(source, source->input, sizeof(source->input));
			if (zlib->avail_in)
				continue;
			if (!source->between_members && !stream->fault)
				stream->fault = -ENODATA;
			break;
		} else if (result != Z_OK) {
			stream->fault = error_set(&stream->error, -EINVAL, "damaged gzip data: %s",
			                          zlib->msg ? zlib->msg : zError(result));
		}
	}
	return size_bytes - zlib->avail_out;
}

static size_t read_unpacked(struct source *source, void *buffer, size_t size_bytes)
{
	z_stream *zlib = &source->zlib;

	if (source->stream.gzipped)
		return read_gzipped(source, buffer, size_bytes);
	if (!zlib->avail_in)
		return source->stream.fault ? 0 : read_stored(source, buffer, size_bytes);
	size_bytes = MIN(size_bytes, zlib->avail_in);
	memcpy(buffer, zlib->next_in, size_bytes);
	zlib->next_in += size_bytes;
	zlib->avail_in -= size_bytes;
	return size_bytes;
}

bool stream_fill(struct stream *stream, size_t size_bytes)
{
	struct source *source = (struct source *)stream;
	size_t got = 1;

	stream->at = memmove(source->output, stream->at, stream->left);
	while (stream->left < size_bytes && got) {
		got = read_unpacked(source, stream->at + stream->left, READ_BYTES);
		stream->left += got;
	}
	stream->at[stream->left] = '\0';
	return got;
}

bool stream_wait(struct stream *stream, int64_t due_ns)
{
	const struct source *source = (struct source *)stream;
	struct pollfd input = { .fd = source->fd, .events = POLLIN };

	return stream->size_bytes || source->zlib.avail_in ||
	       poll(&input, 1, clock_timeout_ms(due_ns));
}

void stream_close(struct stream *stream)
{
	struct source *source = (struct source *)stream;

	if (!source)
		return;
	if (stream->gzipped)
		inflateEnd(&source->zlib);
	if (source->fd >= 0)
		close(source->fd);
	free(source);
}

static int source_start(struct source *source, const char *path, struct error *error)
{
	struct stream *stream = &source->stream;
	z_stream *zlib = &source->zlib;
	struct stat status;
	size_t got;

	source->fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY)
	                               : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	if (source->fd < 0 || fstat(source->fd, &status) < 0)
		return error_system(error, -errno, "cannot open");
	if (S_ISDIR(status.st_mode))
		return error_set(error, -EISDIR, "a directory, not a capture file");
	if (isatty(source->fd))
		return error_set(error, -EINVAL, "a terminal, not a capture file");
	stream->written = S_ISREG(status.st_mode) ? status.st_mtime : time(NULL);
	if (S_ISREG(status.st_mode))
		stream->size_bytes = status.st_size;

	zlib->next_in = source->input;
	while (zlib->avail_in < 2 && (got = read_stored(source, source->input + zlib->avail_in,
	                                                sizeof(source->input) - zlib->avail_in)))
		zlib->avail_in += got;
	stream->gzipped = !memcmp(source->input, "\x1f\x8b", 2);
	if (stream->gzipped && inflateInit2(zlib, GZIP_WINDOW_BITS) != Z_OK)
		return error_system(error, -ENOMEM, "cannot unpack");
	stream->at = source->output;
	return 0;
}

int stream_open(struct stream **stream, const char *path, struct error *error)
{
	struct source *source = calloc(1, sizeof(*source));

	if (!source)
		return error_system(error, -ENOMEM, "cannot open");
	int result = source_start(source, path, error);
	if (result)
		stream_close(&source->stream);
	else
		*stream = &source->stream;
	return result;
}
