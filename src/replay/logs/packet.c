#include "replay/logs/packet.h"

#include <arpa/inet.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

#define LONGEST_TCP_HEADER_BYTES 60
#define TRACEROUTE_FIRST_PORT 33434
#define TRACEROUTE_PORTS 256

struct headers {
	uint8_t bytes[sizeof(struct ip6_hdr) + sizeof(struct tcphdr)];
	size_t size_bytes;
};

/* inet_pton() takes four times as long. */
static bool read_ipv4(const char *text, struct addr *address)
{
	uint32_t value = 0;

	for (int octets = 1; octets <= 4; octets++) {
		const char *start = text;
		uint32_t octet = 0;

		for (; *text >= '0' && *text <= '9' && octet <= UINT8_MAX; text++)
			octet = 10 * octet + (*text - '0');
		if (text == start || octet > UINT8_MAX || *text++ != (octets < 4 ? '.' : '\0'))
			return false;
		value = value << 8 | octet;
	}
	*address = addr_from_v4(value);
	return true;
}

/* A mapped address would put the blame on an IPv4 host. */
static bool read_ipv6(const char *text, struct addr *address)
{
	return addr_parse(text, address) && !addr_is_v4(*address);
}

bool logged_packet_set_addresses(struct logged_packet *packet, const char *source,
                                 const char *destination)
{
	if (read_ipv4(source, &packet->source))
		return read_ipv4(destination, &packet->destination);
	return read_ipv6(source, &packet->source) && read_ipv6(destination, &packet->destination);
}

void logged_packet_set_ip_bytes(struct logged_packet *packet, uint64_t ip_bytes)
{
	size_t header_bytes =
		addr_is_v4(packet->source) ? sizeof(struct ip) : sizeof(struct ip6_hdr);

	packet->transport_bytes = MIN(ip_bytes - MIN(ip_bytes, header_bytes), IP_MAXPACKET);
}

bool logged_packet_seems_broadcast(const struct logged_packet *packet)
{
	return addr_is_v4(packet->source) && packet->destination.low == (packet->source.low | 0xff);
}

void logged_packet_guess_ttl(struct logged_packet *packet)
{
	if (packet->protocol == IPPROTO_UDP &&
	    (unsigned)packet->port - TRACEROUTE_FIRST_PORT < TRACEROUTE_PORTS)
		packet->ttl = 1;
}

static void append(struct headers *headers, const void *header, size_t size_bytes)
{
	memcpy(headers->bytes + headers->size_bytes, header, size_bytes);
	headers->size_bytes += size_bytes;
}

static void append_ipv4(struct headers *headers, const struct logged_packet *packet)
{
	struct ip ip = { .ip_v = 4,
		         .ip_hl = sizeof(ip) / 4,
		         .ip_len = htons(MIN(sizeof(ip) + packet->transport_bytes, IP_MAXPACKET)),
		         .ip_id = htons(packet->id),
		         .ip_off = htons(packet->fragment),
		         .ip_ttl = packet->ttl,
		         .ip_p = packet->protocol,
		         .ip_src.s_addr = htonl(packet->source.low),
		         .ip_dst.s_addr = htonl(packet->destination.low) };

	append(headers, &ip, sizeof(ip));
}

static void append_ipv6(struct headers *headers, const struct logged_packet *packet)
{
	struct ip6_hdr ip = { 0 };

	ip.ip6_vfc = 6 << 4;
	ip.ip6_plen = htons(MIN(packet->transport_bytes, IP_MAXPACKET));
	/* Zeek and RouterOS have one name for both. */
	ip.ip6_nxt = packet->protocol == IPPROTO_ICMP ? IPPROTO_ICMPV6 : packet->protocol;
	ip.ip6_hlim = packet->ttl;
	addr_to_bytes(packet->source, ip.ip6_src.s6_addr);
	addr_to_bytes(packet->destination, ip.ip6_dst.s6_addr);
	append(headers, &ip, sizeof(ip));
}

/* Marks derive the sequence number from the target and the IP ID. This one fits none, nor is 0. */
static uint32_t unmarked_sequence(const struct logged_packet *packet)
{
	return 0xe0000000 | (uint16_t) ~(packet->destination.low ^ packet->port ^ packet->id);
}

/* A SYN has no data, so the rest of its length is options. Which they are is not known. */
static void append_tcp(struct headers *headers, const struct logged_packet *packet)
{
	struct tcphdr tcp = {
		.th_sport = htons(packet->source_port),
		.th_dport = htons(packet->port),
		.th_seq =
			htonl(packet->has_sequence ? packet->sequence : unmarked_sequence(packet)),
		.th_off = MIN(packet->transport_bytes, LONGEST_TCP_HEADER_BYTES) / 4,
		.th_flags = packet->tcp_flags,
		.th_win = htons(packet->window),
	};

	append(headers, &tcp, sizeof(tcp));
}

enum parse_result logged_packet_parse(const struct logged_packet *packet, struct probe *probe)
{
	struct udphdr udp = { .uh_sport = htons(packet->source_port),
		              .uh_dport = htons(packet->port) };
	struct headers headers = { .size_bytes = 0 };

	/* A later fragment has no transport header to show. */
	if (packet->for_group || packet->fragment & IP_OFFMASK)
		return PARSE_IGNORED;
	if (!packet->is_whole)
		return PARSE_MALFORMED;
	if (addr_is_v4(packet->source))
		append_ipv4(&headers, packet);
	else
		append_ipv6(&headers, packet);
	if (packet->protocol == IPPROTO_TCP)
		append_tcp(&headers, packet);
	else if (packet->protocol == IPPROTO_UDP)
		append(&headers, &udp, sizeof(udp));
	else
		append(&headers, &packet->icmp_type, sizeof(packet->icmp_type));
	enum parse_result result =
		packet_parse((struct cursor){ headers.bytes, headers.size_bytes }, probe);
	bool shows_header = packet->protocol == IPPROTO_TCP || packet->protocol == IPPROTO_UDP;

	/* No log shows SCTP's ports, or what is in an extension header. That is no damage. */
	return result == PARSE_MALFORMED && !shows_header ? PARSE_IGNORED : result;
}
