/*
 * Reads classic pcap (draft-ietf-opsawg-pcap). libpcap copies each packet twice, which takes longer
 * than to judge it.
 */
#pragma once

#include "replay/file.h"
#include "replay/stream.h"

#define PCAP_HEADER_BYTES 24

struct pcap_file {
	uint64_t offset_bytes; /* of the next record, or of the one that could not be read */
	size_t record_header_bytes;
	uint32_t linktype, tick_ns;
	bool big_endian;
};

/* Whether the first four bytes of a file are pcap's. */
bool pcap_file_has_magic(const uint8_t *head);

/* Takes the header, which must be at hand. */
void pcap_file_start(struct pcap_file *reader, struct stream *stream);

/* Returns an enum capture_read, or -EINVAL with the cause; the caller adds the place. */
int pcap_file_read(struct pcap_file *reader, struct stream *stream, struct capture_frame *frame,
                   struct error *error);
