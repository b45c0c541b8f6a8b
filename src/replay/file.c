#include "replay/file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "packet/cursor.h"
#include "replay/log.h"
#include "replay/pcap.h"
#include "replay/pcapng.h"
#include "replay/stream.h"

struct capture_file {
	struct stream *stream;
	struct log_file *log;
	struct pcapng *pcapng; /* or both NULL, for classic pcap: */
	struct pcap_file pcap;
	uint64_t packets;
	bool ended;
	char name[];
};

static int refuse(const struct stream *stream, struct error *error)
{
	return error_set(error, -EINVAL,
	                 "not a pcap or pcapng file%s, nor a log of a firewall or of Zeek",
	                 stream->gzipped ? " inside the gzip data" : "");
}

static int open_log(struct capture_file *file, struct error *error)
{
	static const struct {
		const char *magic, *advice;
	} formats[] = {
		{ "\x28\xb5\x2f\xfd", "compressed with zstd: pipe it through zstdcat" },
		{ "\3757zXZ", "compressed with xz: pipe it through xzcat" },
		{ "BZh", "compressed with bzip2: pipe it through bzcat" },
		{ "\x04\x22\x4d\x18", "compressed with lz4: pipe it through lz4cat" },
		{ "\x1f\x8b", "gzipped twice: pipe it through zcat" },
		{ "PK\3\4", "a zip archive: unpack it first" },
		{ "7z\xbc\xaf", "a 7z archive: unpack it first" },
		{ "snoop", "a snoop capture: convert it with editcap" },
		{ "GMBU", "a Network Monitor capture: convert it with editcap" },
		{ "\xff\xfe", "text in UTF-16: pipe it through 'iconv -f utf-16'" },
		{ "\xfe\xff", "text in UTF-16: pipe it through 'iconv -f utf-16'" },
		{ "[{", "a JSON array: pipe it through \"jq -c '.[]'\"" },
		{ "[\n", "a JSON array: pipe it through \"jq -c '.[]'\"" },
		{ "{\n", "JSON over several lines: pipe it through 'jq -c'" },
		{ "LPKSHHRH", "systemd's journal: pipe 'journalctl -k --file' of it" },
	};
	struct stream *stream = file->stream;

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (!strncmp((const char *)stream->at, formats[i].magic, strlen(formats[i].magic)))
			return error_set(error, -EINVAL, "%s", formats[i].advice);
	if (!log_file_may_begin(stream->at, MIN(stream->left, PCAP_HEADER_BYTES)))
		return refuse(stream, error);
	file->log = calloc(1, sizeof(*file->log));
	if (!file->log)
		return error_system(error, -ENOMEM, "cannot open");
	file->log->stream = stream;
	file->log->reader.clock.written = stream->written;
	return 0;
}

static bool stream_failed(const struct stream *stream)
{
	return stream->fault && stream->fault != -ENODATA;
}

static int open_format(struct capture_file *file, struct error *error)
{
	struct stream *stream = file->stream;
	bool whole_head = stream_has(stream, PCAP_HEADER_BYTES);
	bool has_magic = stream->left >= sizeof(uint32_t);
	bool pcapng = has_magic && load_be32(stream->at) == PCAPNG_MAGIC;
	bool pcap = has_magic && pcap_file_has_magic(stream->at);

	if (!whole_head && stream_failed(stream))
		return error_set(error, stream->fault, "%s", stream->error.text);
	if (!whole_head && (pcapng || pcap || stream->fault))
		return error_set(error, -EINVAL, "the file ends inside its header");
	if (pcap) {
		pcap_file_start(&file->pcap, stream);
		return 0;
	}
	if (!pcapng)
		return open_log(file, error);
	file->pcapng = calloc(1, sizeof(*file->pcapng));
	return file->pcapng ? 0 : error_system(error, -ENOMEM, "cannot open");
}

int capture_file_open(struct capture_file **file, const char *path, struct error *error)
{
	const char *name = strcmp(path, "-") ? path : "standard input";
	size_t name_bytes = strlen(name) + 1;
	struct capture_file *opened = calloc(1, sizeof(*opened) + name_bytes);

	if (!opened)
		return error_system(error, -ENOMEM, "%s", name);
	memcpy(opened->name, name, name_bytes);
	int result = stream_open(&opened->stream, path, error);
	if (!result)
		result = open_format(opened, error);
	if (result) {
		capture_file_close(opened);
		return error_at(error, result, "%s", name);
	}
	*file = opened;
	return 0;
}

/* The readers see every trouble in the stream as the end of the file. */
static int explain_end(const struct capture_file *file, int result, struct error *error)
{
	const struct stream *stream = file->stream;

	if (stream_failed(stream))
		result = error_set(error, stream->fault, "%s", stream->error.text);
	else if (result == CAPTURE_TRUNCATED || (result == CAPTURE_END && stream->fault))
		result = error_set(error, CAPTURE_TRUNCATED, "the file is truncated");
	if (result == CAPTURE_END)
		return result;
	return error_at(error, result, "%s: packet %" PRIu64 ", at byte %" PRIu64 "%s", file->name,
	                file->packets + 1,
	                file->pcapng ? file->pcapng->offset_bytes : file->pcap.offset_bytes,
	                stream->gzipped ? " when unpacked" : "");
}

/* Text with neither a firewall's line nor a time is no log at all. */
static int explain_end_of_log(const struct capture_file *file, struct error *error)
{
	const struct stream *stream = file->stream;
	const struct log_reader *reader = &file->log->reader;
	uint64_t lines = 0;

	for (int kind = 0; kind < LOG_LINE_COUNT; kind++)
		lines += file->log->lines[kind];
	if (stream->fault)
		return error_set(
			error, stream_failed(stream) ? stream->fault : CAPTURE_TRUNCATED,
			"%s: after line %" PRIu64 ": %s", file->name, file->log->line_number,
			stream_failed(stream) ? stream->error.text : "the file is truncated");
	if (!lines)
		return error_set(error, -ENODATA, "%s: the file is empty", file->name);
	if (lines == file->log->lines[LOG_OTHER] && !reader->clock.has_time &&
	    !reader->columns.is_given)
		return error_at(error, refuse(stream, error), "%s", file->name);
	return CAPTURE_END;
}

int capture_file_read(struct capture_file *file, struct capture_frame *frame, struct error *error)
{
	if (file->ended)
		return CAPTURE_END;
	int result = file->log      ? log_file_read(file->log, frame)
	             : file->pcapng ? pcapng_read(file->pcapng, file->stream, frame, error)
	                            : pcap_file_read(&file->pcap, file->stream, frame, error);
	file->packets += result == CAPTURE_FRAME;
	if (result == CAPTURE_FRAME || result == CAPTURE_PAUSE)
		return result;
	file->ended = true;
	return file->log ? explain_end_of_log(file, error) : explain_end(file, result, error);
}

const uint64_t *capture_file_lines(const struct capture_file *file)
{
	return file->log ? file->log->lines : NULL;
}

int capture_file_percent(const struct capture_file *file)
{
	const struct stream *stream = file->stream;

	if (!stream->size_bytes)
		return -1;
	return (int)MIN(stream->read_bytes * 100 / stream->size_bytes, 100);
}

void capture_file_close(struct capture_file *file)
{
	if (!file)
		return;
	free(file->log);
	stream_close(file->stream);
	free(file->pcapng);
	free(file);
}
