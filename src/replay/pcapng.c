#include "replay/pcapng.h"

#include <errno.h>

#include "base/units.h"
#include "packet/cursor.h"

#define BYTE_ORDER_MAGIC 0x1a2b3c4d
#define FRAMING_BYTES 12 /* type, length and the length again */
#define MAX_TIME_S ((INT64_C(1) << 62) / SECOND_NS - 1)

enum {
	BLOCK_INTERFACE = 1,
	BLOCK_OBSOLETE_PACKET = 2,
	BLOCK_SIMPLE_PACKET = 3,
	BLOCK_ENHANCED_PACKET = 6,
	BLOCK_SECTION = PCAPNG_MAGIC,
};

enum {
	OPTION_END = 0,
	OPTION_TSRESOL = 9,
	OPTION_TSOFFSET = 14,
};

struct block {
	uint32_t type, size_bytes;
	struct cursor body;
};

static uint16_t load16(const struct pcapng *reader, const uint8_t *bytes)
{
	return reader->big_endian ? load_be16(bytes) : load_le16(bytes);
}

static uint32_t load32(const struct pcapng *reader, const uint8_t *bytes)
{
	return reader->big_endian ? load_be32(bytes) : load_le32(bytes);
}

static uint64_t load64(const struct pcapng *reader, const uint8_t *bytes)
{
	uint64_t first = load32(reader, bytes), second = load32(reader, bytes + 4);

	return reader->big_endian ? first << 32 | second : second << 32 | first;
}

static bool holds_packet(uint32_t type)
{
	return type == BLOCK_ENHANCED_PACKET || type == BLOCK_SIMPLE_PACKET ||
	       type == BLOCK_OBSOLETE_PACKET;
}

/* CAPTURE_FRAME stands for a whole block of any type. */
static int read_block(struct pcapng *reader, struct stream *stream, struct block *block,
                      struct error *error)
{
	if (!stream_has(stream, FRAMING_BYTES))
		return stream->left ? CAPTURE_TRUNCATED : CAPTURE_END;
	const uint8_t *bytes = stream->at;

	block->type = load32(reader, bytes);
	if (block->type == BLOCK_SECTION) {
		reader->big_endian = load_be32(bytes + 8) == BYTE_ORDER_MAGIC;
		if (load32(reader, bytes + 8) != BYTE_ORDER_MAGIC)
			return error_set(error, -EINVAL, "a section header has no byte order mark");
	}
	uint32_t size_bytes = block->size_bytes = load32(reader, bytes + 4);
	if (size_bytes < FRAMING_BYTES || size_bytes % 4)
		return error_set(error, -EINVAL, "a block has the impossible length %u",
		                 size_bytes);
	if (size_bytes > PCAPNG_MAX_BLOCK_BYTES &&
	    (holds_packet(block->type) || block->type == BLOCK_INTERFACE ||
	     block->type == BLOCK_SECTION))
		return error_set(error, -EINVAL, "a block of %u bytes exceeds the limit of %d",
		                 size_bytes, PCAPNG_MAX_BLOCK_BYTES);

	/* A larger block is of no interest, and passes through the buffer piece by piece. */
	size_t left = size_bytes;

	for (; left > PCAPNG_MAX_BLOCK_BYTES; left -= PCAPNG_MAX_BLOCK_BYTES / 2) {
		if (!stream_has(stream, PCAPNG_MAX_BLOCK_BYTES / 2))
			return CAPTURE_TRUNCATED;
		stream_take(stream, PCAPNG_MAX_BLOCK_BYTES / 2);
	}
	if (!stream_has(stream, left))
		return CAPTURE_TRUNCATED;
	bytes = stream_take(stream, left);
	if (load32(reader, bytes + left - 4) != size_bytes)
		return error_set(error, -EINVAL, "a block's two lengths differ");
	block->body = (struct cursor){ bytes + 8, left - FRAMING_BYTES };
	return CAPTURE_FRAME;
}

static int start_section(struct pcapng *reader, struct cursor body, struct error *error)
{
	const uint8_t *header = cursor_take(&body, 16);

	if (!header)
		return error_set(error, -EINVAL, "a section header is too short");
	if (load16(reader, header + 4) != 1)
		return error_set(error, -EINVAL, "pcapng version %u.%u is not known",
		                 load16(reader, header + 4), load16(reader, header + 6));
	reader->interface_count = 0;
	return 0;
}

/* The top bit chooses powers of two over powers of ten. 0 if 64 bits cannot count a second. */
static uint64_t ticks_per_second(uint8_t resolution)
{
	unsigned base = resolution & 0x80 ? 2 : 10;
	uint64_t ticks = 1;

	for (unsigned exponent = resolution & 0x7f; exponent; exponent--)
		if (__builtin_mul_overflow(ticks, base, &ticks))
			return 0;
	return ticks;
}

static int add_interface(struct pcapng *reader, struct cursor body, struct error *error)
{
	const uint8_t *header = cursor_take(&body, 8), *option;

	if (!header)
		return error_set(error, -EINVAL, "an interface block is too short");
	if (reader->interface_count == PCAPNG_MAX_INTERFACES)
		return error_set(error, -EINVAL, "more than %d interfaces in one section",
		                 PCAPNG_MAX_INTERFACES);

	struct pcapng_interface interface = {
		.linktype = load16(reader, header),
		.snap_bytes = load32(reader, header + 4),
		.ticks_per_s = 1000000,
	};
	while ((option = cursor_take(&body, 4)) && load16(reader, option) != OPTION_END) {
		unsigned code = load16(reader, option), size_bytes = load16(reader, option + 2);
		const uint8_t *value = cursor_take(&body, (size_bytes + 3) & ~3U);

		if (!value)
			return error_set(error, -EINVAL, "an interface option overruns its block");
		if (code == OPTION_TSRESOL && size_bytes == 1)
			interface.ticks_per_s = ticks_per_second(*value);
		if (code == OPTION_TSOFFSET && size_bytes == 8)
			interface.offset_s = (int64_t)load64(reader, value);
	}
	if (!interface.ticks_per_s)
		return error_set(error, -EINVAL, "an interface's time resolution is too fine");
	reader->interfaces[reader->interface_count++] = interface;
	return 0;
}

/* A time out of range becomes the nearest one in range. */
static int64_t time_of(const struct pcapng_interface *interface, uint64_t ticks)
{
	uint64_t per_s = interface->ticks_per_s, fraction = ticks % per_s;
	int64_t seconds;

	if (__builtin_add_overflow(ticks / per_s, interface->offset_s, &seconds) ||
	    seconds > MAX_TIME_S)
		return MAX_TIME_S * SECOND_NS;
	if (seconds < 0)
		return 0;
	/* Drop digits far below a nanosecond until the product fits. */
	while (per_s > UINT64_MAX / SECOND_NS) {
		unsigned base = per_s % 10 ? 2 : 10;

		per_s /= base;
		fraction /= base;
	}
	return seconds * SECOND_NS + (int64_t)(fraction * SECOND_NS / per_s);
}

static int take_packet(struct pcapng *reader, struct block *block, struct capture_frame *frame,
                       struct error *error)
{
	bool simple = block->type == BLOCK_SIMPLE_PACKET;
	const uint8_t *header = cursor_take(&block->body, simple ? 4 : 20);
	uint32_t index = 0;

	if (!header)
		return error_set(error, -EINVAL, "a packet block is too short");
	if (!simple)
		index = block->type == BLOCK_ENHANCED_PACKET ? load32(reader, header)
		                                             : load16(reader, header);
	if (index >= reader->interface_count)
		return error_set(error, -EINVAL, "interface %u has not been described", index);

	const struct pcapng_interface *interface = &reader->interfaces[index];
	uint32_t size_bytes = load32(reader, simple ? header : header + 12);
	/* A simple block has only the length on the wire, and shares the time of the one before. */
	if (simple && interface->snap_bytes)
		size_bytes = MIN(size_bytes, interface->snap_bytes);
	if (!simple)
		reader->time_ns = time_of(interface, (uint64_t)load32(reader, header + 4) << 32 |
		                                             load32(reader, header + 8));
	const uint8_t *bytes = cursor_take(&block->body, size_bytes);
	if (!bytes)
		return error_set(error, -EINVAL, "a packet of %u bytes overruns its block",
		                 size_bytes);
	*frame = (struct capture_frame){ reader->time_ns, interface->linktype, bytes, size_bytes };
	return 0;
}

int pcapng_read(struct pcapng *reader, struct stream *stream, struct capture_frame *frame,
                struct error *error)
{
	struct block block = { 0 };

	do {
		int result = read_block(reader, stream, &block, error);

		if (result != CAPTURE_FRAME)
			return result;
		if (holds_packet(block.type))
			result = take_packet(reader, &block, frame, error);
		else if (block.type == BLOCK_INTERFACE)
			result = add_interface(reader, block.body, error);
		else if (block.type == BLOCK_SECTION)
			result = start_section(reader, block.body, error);
		if (result < 0)
			return result;
		reader->offset_bytes += block.size_bytes;
	} while (!holds_packet(block.type));
	return CAPTURE_FRAME;
}
