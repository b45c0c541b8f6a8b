/*
 * Reads pcapng (draft-ietf-opsawg-pcapng). libpcap refuses a file whose interfaces differ in link
 * type, which is what capturing on several at once, or merging, produces.
 */
#pragma once

#include <stdbool.h>

#include "replay/file.h"
#include "replay/stream.h"

#define PCAPNG_MAGIC 0x0a0d0d0a
#define PCAPNG_MAX_INTERFACES 4096               /* in one section */
#define PCAPNG_MAX_BLOCK_BYTES STREAM_MOST_BYTES /* blocks that are skipped may have any size */

/* Start with all zeroes, and the file at its magic. */
struct pcapng {
	uint64_t offset_bytes; /* of the next block, or of the one that could not be read */
	int64_t time_ns;       /* of the last packet */
	bool big_endian;
	size_t interface_count;
	struct pcapng_interface {
		uint32_t linktype;
		uint32_t snap_bytes;
		uint64_t ticks_per_s;
		int64_t offset_s;
	} interfaces[PCAPNG_MAX_INTERFACES];
};

/* Returns an enum capture_read, or -EINVAL with the cause; the caller adds the place. */
int pcapng_read(struct pcapng *reader, struct stream *stream, struct capture_frame *frame,
                struct error *error);
