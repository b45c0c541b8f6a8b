/*
 * Finds the addresses, ports and flags of TCP or UDP in a frame. That is all the parsing done here:
 * a probe goes to the daemon as bytes, and packet/parse.c reads it as it reads any other.
 */
#pragma once

#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>

#include "maps.h"

#define MAX_VLAN_TAGS 4
#define VLAN_ID_MASK 0x0fff
#define IPV4_MORE_FRAGMENTS 0x2000
#define IPV4_OFFSET_MASK 0x1fff
#define IPV6_OFFSET_MASK 0xfff8

#define TCP_FIN 0x01
#define TCP_SYN 0x02
#define TCP_RST 0x04
#define TCP_ACK 0x10
#define TCP_FLAGS_BYTE 13

struct vlan_tag {
	__be16 control, type;
};

struct ipv6_fragment {
	uint8_t next, reserved;
	__be16 offset;
	__be32 id;
};

struct segment {
	union copy_address source, destination;
	uint8_t mac[XDP_MAC_BYTES]; /* the destination's */
	uint16_t source_port, port;
	uint16_t ip_offset, tcp_offset; /* in the frame */
	uint8_t flags;                  /* of SYN, ACK, FIN and RST alone */
	bool v6;
	bool udp;     /* read only while it may be shed */
	bool on_vlan; /* a tag that gives only a priority does not count */
	bool split;   /* a first fragment that ends before the flags */
};

enum frame_kind {
	FRAME_OTHER,
	FRAME_TCP,
	FRAME_UDP,
	FRAME_BURIED, /* under more tags than are read */
};

struct reader {
	const uint8_t *start, *at, *end;
};

static __always_inline const void *reader_take(struct reader *reader, uint32_t size_bytes)
{
	const uint8_t *bytes = reader->at;

	if (bytes + size_bytes > reader->end)
		return NULL;
	reader->at += size_bytes;
	return bytes;
}

static __always_inline bool read_protocol(uint8_t protocol, struct segment *segment)
{
	if (protocol == IPPROTO_TCP)
		return true;
	segment->udp = protocol == IPPROTO_UDP && settings.shed_all_kinds;
	return segment->udp;
}

static __always_inline bool read_ipv4(struct reader *reader, struct segment *segment)
{
	const struct iphdr *ip = reader_take(reader, sizeof(*ip));

	if (!ip || !read_protocol(ip->protocol, segment) || ip->version != 4 || ip->ihl < 5 ||
	    ip->frag_off & bpf_htons(IPV4_OFFSET_MASK))
		return false;
	uint32_t header_bytes = ip->ihl * 4;

	/* By the header's length, since Ethernet pads short frames. */
	segment->split = !segment->udp && bpf_ntohs(ip->tot_len) <= header_bytes + TCP_FLAGS_BYTE;
	segment->source.words[0] = ip->saddr;
	segment->destination.words[0] = ip->daddr;
	reader->at = (const uint8_t *)ip + header_bytes;
	/* Without their first, a datagram's other fragments would wait in the kernel's memory. */
	return ip->frag_off & bpf_htons(IPV4_MORE_FRAGMENTS) ? !segment->udp : !segment->split;
}

/* Extension headers are left to nftables, but for the one that reassembly hides from it. */
static __always_inline bool read_ipv6(struct reader *reader, struct segment *segment)
{
	const struct ipv6hdr *ip = reader_take(reader, sizeof(*ip));
	uint32_t needed_bytes = TCP_FLAGS_BYTE + 1;

	if (!ip || ip->version != 6)
		return false;
	if (ip->nexthdr == IPPROTO_FRAGMENT) {
		const struct ipv6_fragment *fragment = reader_take(reader, sizeof(*fragment));

		if (!fragment || fragment->next != IPPROTO_TCP ||
		    fragment->offset & bpf_htons(IPV6_OFFSET_MASK))
			return false;
		needed_bytes += sizeof(*fragment);
	} else if (!read_protocol(ip->nexthdr, segment)) {
		return false;
	}
	segment->v6 = true;
	__builtin_memcpy(segment->source.words, &ip->saddr, sizeof(ip->saddr));
	__builtin_memcpy(segment->destination.words, &ip->daddr, sizeof(ip->daddr));
	return segment->udp || bpf_ntohs(ip->payload_len) >= needed_bytes;
}

static __always_inline bool read_transport(struct reader *reader, struct segment *segment)
{
	const __be16 *ports = reader_take(reader, 2 * sizeof(*ports));

	if (!ports)
		return false;
	segment->tcp_offset = (const uint8_t *)ports - reader->start;
	segment->source_port = bpf_ntohs(ports[0]);
	segment->port = bpf_ntohs(ports[1]);
	if (segment->split || segment->udp)
		return true;
	reader->at = (const uint8_t *)ports;
	const uint8_t *tcp = reader_take(reader, TCP_FLAGS_BYTE + 1);

	if (tcp)
		segment->flags = tcp[TCP_FLAGS_BYTE] & (TCP_SYN | TCP_ACK | TCP_FIN | TCP_RST);
	return tcp;
}

static __always_inline bool is_vlan(__be16 type)
{
	return type == bpf_htons(ETH_P_8021Q) || type == bpf_htons(ETH_P_8021AD);
}

/* @segment must be zeroed. @data and @data_end are those of the program's context. */
static __always_inline enum frame_kind segment_read(long data, long data_end,
                                                    struct segment *segment)
{
	const uint8_t *start = (void *)data;
	struct reader reader = { start, start, (void *)data_end };
	const struct ethhdr *ethernet = reader_take(&reader, sizeof(*ethernet));

	if (!ethernet)
		return FRAME_OTHER;
	__be16 type = ethernet->h_proto;

	__builtin_memcpy(segment->mac, ethernet->h_dest, sizeof(segment->mac));
	for (int tags = 0; is_vlan(type); tags++) {
		if (tags == MAX_VLAN_TAGS)
			return FRAME_BURIED;
		const struct vlan_tag *tag = reader_take(&reader, sizeof(*tag));

		if (!tag)
			return FRAME_OTHER;
		if (tag->control & bpf_htons(VLAN_ID_MASK))
			segment->on_vlan = true;
		type = tag->type;
	}
	segment->ip_offset = reader.at - start;
	bool has_ports = type == bpf_htons(ETH_P_IP)
	                         ? read_ipv4(&reader, segment)
	                         : type == bpf_htons(ETH_P_IPV6) && read_ipv6(&reader, segment);

	if (!has_ports || !read_transport(&reader, segment))
		return FRAME_OTHER;
	return segment->udp ? FRAME_UDP : FRAME_TCP;
}
