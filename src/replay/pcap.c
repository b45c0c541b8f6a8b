#include "replay/pcap.h"

#include <errno.h>

#include "base/units.h"

#define MAGIC_MICROSECONDS 0xa1b2c3d4
#define MAGIC_NANOSECONDS 0xa1b23c4d
#define MAGIC_KUZNETZOV 0xa1b2cd34 /* with longer records; some routers still write it */

#define LINKTYPE_AT 20
#define RECORD_HEADER_BYTES 16
#define KUZNETZOV_RECORD_HEADER_BYTES 24

static bool is_big_endian(const uint8_t *head)
{
	return *head == MAGIC_MICROSECONDS >> 24;
}

static inline uint32_t load32(bool big_endian, const uint8_t *bytes)
{
	return big_endian ? load_be32(bytes) : load_le32(bytes);
}

bool pcap_file_has_magic(const uint8_t *head)
{
	uint32_t magic = load32(is_big_endian(head), head);

	return magic == MAGIC_MICROSECONDS || magic == MAGIC_NANOSECONDS ||
	       magic == MAGIC_KUZNETZOV;
}

/* Some writers understate the snap length, so it is not read. */
void pcap_file_start(struct pcap_file *reader, struct stream *stream)
{
	const uint8_t *head = stream_take(stream, PCAP_HEADER_BYTES);
	bool big_endian = is_big_endian(head);
	uint32_t magic = load32(big_endian, head);

	*reader = (struct pcap_file){
		.offset_bytes = PCAP_HEADER_BYTES,
		.record_header_bytes = magic == MAGIC_KUZNETZOV ? KUZNETZOV_RECORD_HEADER_BYTES
		                                                : RECORD_HEADER_BYTES,
		/* The high bits describe the frame check sequence. */
		.linktype = (uint16_t)load32(big_endian, head + LINKTYPE_AT),
		.tick_ns = magic == MAGIC_NANOSECONDS ? 1 : 1000,
		.big_endian = big_endian,
	};
}

int pcap_file_read(struct pcap_file *reader, struct stream *stream, struct capture_frame *frame,
                   struct error *error)
{
	size_t header_bytes = reader->record_header_bytes;

	if (!stream_has(stream, header_bytes))
		return stream->left ? CAPTURE_TRUNCATED : CAPTURE_END;
	uint32_t size_bytes = load32(reader->big_endian, stream->at + 8);

	if (size_bytes > STREAM_MOST_BYTES - header_bytes)
		return error_set(error, -EINVAL, "a packet has the impossible length %u",
		                 size_bytes);
	if (!stream_has(stream, header_bytes + size_bytes))
		return CAPTURE_TRUNCATED;
	const uint8_t *record = stream_take(stream, header_bytes + size_bytes);

	*frame = (struct capture_frame){
		.time_ns = load32(reader->big_endian, record) * SECOND_NS +
		           (int64_t)load32(reader->big_endian, record + 4) * reader->tick_ns,
		.linktype = reader->linktype,
		.bytes = record + header_bytes,
		.size_bytes = size_bytes,
	};
	reader->offset_bytes += header_bytes + size_bytes;
	return CAPTURE_FRAME;
}
