#include "packet/parse.h"

#include <netinet/icmp6.h>
#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>

#define IPV4_HEADER_BYTES 20
#define IPV6_HEADER_BYTES 40
#define TCP_HEADER_BYTES 20
#define TCP_THROUGH_FLAGS_BYTES 14
#define UDP_HEADER_BYTES 8
#define SCTP_HEADER_BYTES 12
#define SHORTEST_MESSAGE_BYTES 12 /* a DNS or RTP header */

/* As many as fit a jumbo-free packet: a lower bound would be a way to hide a probe. */
#define MAX_EXTENSION_HEADERS 192

#define SCTP_INIT 1
#define SCTP_ABORT 6
#define SCTP_COOKIE_ECHO 10
#define STUN_COOKIE 0x2112a442 /* RFC 8489, section 5 */
#define RTP_VERSION 2
#define RTCP_FIRST_TYPE 200
#define RTCP_LAST_TYPE 207
#define DTLS_ALERT 21 /* RFC 6347, section 4.1 */
#define DTLS_MAJOR_VERSION 0xfe
#define DTLS_HEADER_BYTES 13
#define ZMAP_IP_ID 54321
#define NMAP_MOST_TTL 64 /* over IPv4; naabu starts at 255 */
#define WINDOWS_OPTION_BYTES 12
#define UNICORNSCAN_OPTION_BYTES 24
#define TRACEROUTE_PAYLOAD "@ABCDEFGHIJK"

/* What the IP layer hands to the transport layer. */
struct datagram {
	struct cursor captured;
	size_t size_bytes; /* on the wire */
	bool more_fragments, dont_fragment;
	uint16_t id;
};

static enum probe_kind tcp_kind(uint8_t flags)
{
	switch (flags & (TH_SYN | TH_ACK | TH_FIN | TH_RST)) {
	case TH_SYN:
		return KIND_SYN;
	case TH_SYN | TH_ACK:
		return KIND_ACCEPTANCE;
	case TH_RST:
	case TH_RST | TH_ACK:
	case TH_RST | TH_ACK | TH_FIN: /* some middleboxes reset that way */
		return KIND_REFUSAL;
	case TH_ACK:
		return KIND_ACK;
	case TH_FIN | TH_ACK:
		return KIND_MAIMON;
	case TH_FIN:
		return flags & TH_PUSH && flags & TH_URG ? KIND_XMAS : KIND_FIN;
	case 0:
		return flags & (TH_PUSH | TH_URG) ? KIND_FLAGS : KIND_NULL;
	default:
		return KIND_FLAGS;
	}
}

/* unicornscan poses as OpenBSD 3, in every kind of probe. Later ones scale their window. */
static bool has_unicornscans_options(struct cursor tcp)
{
	static const uint8_t after_mss[] = {
		TCPOPT_NOP, TCPOPT_NOP,    TCPOPT_SACK_PERMITTED, TCPOLEN_SACK_PERMITTED,
		TCPOPT_NOP, TCPOPT_WINDOW, TCPOLEN_WINDOW,        0,
		TCPOPT_NOP, TCPOPT_NOP,    TCPOPT_TIMESTAMP
	};
	const uint8_t *header =
		cursor_peek(&tcp, TCP_HEADER_BYTES + TCPOLEN_MAXSEG + sizeof(after_mss));

	return header && header[TCP_HEADER_BYTES] == TCPOPT_MAXSEG &&
	       !memcmp(header + TCP_HEADER_BYTES + TCPOLEN_MAXSEG, after_mss, sizeof(after_mss));
}

/* Scanners that keep no state derive header fields from the target, which gives them away. */
static enum probe_tool tool_by_ipv4(const struct datagram *datagram, const struct probe *probe,
                                    uint32_t sequence)
{
	uint32_t address = (uint32_t)probe->destination.low;

	if (sequence == address)
		return TOOL_MIRAI;
	if (datagram->id == (uint16_t)(address ^ probe->port ^ sequence))
		return TOOL_MASSCAN;
	return datagram->id == ZMAP_IP_ID ? TOOL_ZMAP : TOOL_UNKNOWN;
}

static enum probe_tool tool_by_window(const struct datagram *datagram, const struct probe *probe,
                                      uint16_t window, unsigned option_bytes)
{
	bool syn = probe->kind == KIND_SYN;

	switch (window) {
	case 512:
		return option_bytes ? TOOL_UNKNOWN : TOOL_HPING;
	case 1024:
		if (option_bytes != (syn ? TCPOLEN_MAXSEG : 0))
			return TOOL_UNKNOWN;
		return syn && addr_is_v4(probe->source) && probe->ttl > NMAP_MOST_TTL ? TOOL_NAABU
		                                                                      : TOOL_NMAP;
	case 1025:
		return syn && option_bytes == TCPOLEN_MAXSEG ? TOOL_MASSCAN : TOOL_UNKNOWN;
	case 16384:
		return option_bytes == UNICORNSCAN_OPTION_BYTES &&
		                       has_unicornscans_options(datagram->captured)
		               ? TOOL_UNICORNSCAN
		               : TOOL_UNKNOWN;
	case UINT16_MAX:
		/* From 4.1 on, ZMap poses as Windows, which would set DF. */
		return syn && option_bytes == WINDOWS_OPTION_BYTES && addr_is_v4(probe->source) &&
		                       !datagram->dont_fragment
		               ? TOOL_ZMAP
		               : TOOL_UNKNOWN;
	default:
		return TOOL_UNKNOWN;
	}
}

static enum probe_tool tcp_tool(const struct datagram *datagram, const struct probe *probe)
{
	const uint8_t *tcp = cursor_peek(&datagram->captured, TCP_THROUGH_FLAGS_BYTES + 2);
	enum probe_tool tool = TOOL_UNKNOWN;

	if (tcp && probe->kind == KIND_SYN && addr_is_v4(probe->destination))
		tool = tool_by_ipv4(datagram, probe, load_be32(tcp + 4));
	if (!tcp || tool != TOOL_UNKNOWN)
		return tool;
	return tool_by_window(datagram, probe, load_be16(tcp + 14),
	                      (tcp[12] >> 4) * 4 - TCP_HEADER_BYTES);
}

/* One honest SYN in 32,768 has a scanner's IP ID by chance. But stacks set DF, and those do not. */
static bool is_stateless(const struct datagram *datagram, enum probe_tool tool, bool has_options)
{
	bool by_id = tool == TOOL_MASSCAN || tool == TOOL_ZMAP;

	return !has_options || (tool != TOOL_UNKNOWN && !(by_id && datagram->dont_fragment));
}

static enum parse_result parse_tcp(const struct datagram *datagram, struct probe *probe)
{
	const uint8_t *tcp = cursor_peek(&datagram->captured, TCP_THROUGH_FLAGS_BYTES);

	if (datagram->more_fragments && datagram->size_bytes < TCP_THROUGH_FLAGS_BYTES) {
		probe->kind = KIND_FRAGMENT; /* RFC 1858, section 3 */
		return PARSE_PROBE;
	}
	if (!tcp || tcp[12] >> 4 < TCP_HEADER_BYTES / 4)
		return PARSE_MALFORMED;
	probe->kind = tcp_kind(tcp[13]);
	probe->tool = tcp_tool(datagram, probe);
	if (load_be32(tcp + 4) == 0 || probe->tool == TOOL_UNICORNSCAN)
		probe->content = CONTENT_UNRELATED;
	else if (datagram->size_bytes > TCP_HEADER_BYTES)
		probe->content = CONTENT_DATA;
	probe->stateless = probe->kind == KIND_SYN &&
	                   is_stateless(datagram, probe->tool, tcp[12] >> 4 > TCP_HEADER_BYTES / 4);
	return PARSE_PROBE;
}

/* RTCP (RFC 3550, section 6) and DTLS alerts often come after the other end has closed. */
static bool is_goodbye(struct cursor payload, size_t size_bytes)
{
	const uint8_t *start = cursor_peek(&payload, 4);

	if (!start)
		return false;
	if (start[0] == DTLS_ALERT && start[1] == DTLS_MAJOR_VERSION && !start[3])
		return size_bytes > DTLS_HEADER_BYTES;
	size_t words = load_be16(start + 2);

	return start[0] >> 6 == RTP_VERSION && start[1] >= RTCP_FIRST_TYPE &&
	       start[1] <= RTCP_LAST_TYPE && words && (words + 1) * 4 <= size_bytes;
}

static enum probe_content udp_content(struct cursor payload, size_t size_bytes)
{
	const uint8_t *start = cursor_peek(&payload, SHORTEST_MESSAGE_BYTES);

	if (is_goodbye(payload, size_bytes))
		return CONTENT_FAMILIAR;
	if (size_bytes < SHORTEST_MESSAGE_BYTES)
		return size_bytes ? CONTENT_SCRAP : CONTENT_EMPTY;
	if (!start)
		return CONTENT_UNSEEN;
	if (!memcmp(start, TRACEROUTE_PAYLOAD, SHORTEST_MESSAGE_BYTES))
		return CONTENT_TRACEROUTE;
	/* A call of RPC version 2 (RFC 5531): what scanners try on ports that have no name. */
	if (load_be32(start + 4) == 0 && load_be32(start + 8) == 2)
		return CONTENT_UNRELATED;
	bool dns_answer = (start[2] & 0xf8) == 0x80 && load_be16(start + 4) <= 1;
	return dns_answer || load_be32(start + 4) == STUN_COOKIE ? CONTENT_FAMILIAR : CONTENT_DATA;
}

static enum parse_result parse_udp(struct datagram *datagram, struct probe *probe)
{
	if (datagram->size_bytes < UDP_HEADER_BYTES)
		return PARSE_MALFORMED;
	size_t payload_bytes = datagram->size_bytes - UDP_HEADER_BYTES;

	cursor_take(&datagram->captured, UDP_HEADER_BYTES);
	probe->kind = KIND_UDP;
	probe->content = udp_content(datagram->captured, payload_bytes);
	return PARSE_PROBE;
}

static enum parse_result parse_sctp(const struct datagram *datagram, struct probe *probe)
{
	const uint8_t *sctp = cursor_peek(&datagram->captured, SCTP_HEADER_BYTES + 1);

	if (!sctp)
		return PARSE_MALFORMED;
	uint8_t chunk = sctp[SCTP_HEADER_BYTES];

	if (chunk == SCTP_INIT || chunk == SCTP_COOKIE_ECHO)
		probe->kind = KIND_SCTP;
	else
		probe->kind = chunk == SCTP_ABORT ? KIND_REFUSAL : KIND_ACCEPTANCE;
	return PARSE_PROBE;
}

static enum parse_result parse_icmp(const struct datagram *datagram, struct probe *probe)
{
	const uint8_t *type = cursor_peek(&datagram->captured, 1);
	bool asks, answers;

	if (!type)
		return PARSE_MALFORMED;
	if (probe->protocol == IPPROTO_ICMP) {
		asks = *type == ICMP_ECHO || *type == ICMP_TIMESTAMP || *type == ICMP_ADDRESS;
		answers = *type == ICMP_ECHOREPLY || *type == ICMP_TIMESTAMPREPLY ||
		          *type == ICMP_ADDRESSREPLY;
	} else {
		asks = *type == ICMP6_ECHO_REQUEST;
		answers = *type == ICMP6_ECHO_REPLY;
	}
	probe->kind = asks ? KIND_PING : KIND_ACCEPTANCE;
	return asks || answers ? PARSE_PROBE : PARSE_IGNORED;
}

static bool read_ports(const struct datagram *datagram, struct probe *probe)
{
	const uint8_t *ports = cursor_peek(&datagram->captured, 4);

	if (ports) {
		probe->source_port = load_be16(ports);
		probe->port = load_be16(ports + 2);
	}
	return ports;
}

static enum parse_result parse_transport(struct datagram *datagram, struct probe *probe)
{
	switch (probe->protocol) {
	case IPPROTO_TCP:
		return read_ports(datagram, probe) ? parse_tcp(datagram, probe) : PARSE_MALFORMED;
	case IPPROTO_UDP:
		return read_ports(datagram, probe) ? parse_udp(datagram, probe) : PARSE_MALFORMED;
	case IPPROTO_SCTP:
		return read_ports(datagram, probe) ? parse_sctp(datagram, probe) : PARSE_MALFORMED;
	case IPPROTO_ICMP:
	case IPPROTO_ICMPV6:
		return parse_icmp(datagram, probe);
	default:
		probe->kind = KIND_PROTOCOL;
		return PARSE_PROBE;
	}
}

/* Drops a link's padding. Segmentation offload leaves the length at 0: then the capture's holds. */
static void set_size(struct datagram *datagram, size_t declared_bytes)
{
	datagram->size_bytes = declared_bytes ? declared_bytes : datagram->captured.left;
	datagram->captured.left = MIN(datagram->captured.left, datagram->size_bytes);
}

static const uint8_t *take_header(struct datagram *datagram, size_t size_bytes)
{
	const uint8_t *header = cursor_take(&datagram->captured, size_bytes);

	if (header)
		datagram->size_bytes -= size_bytes;
	return header;
}

static enum parse_result parse_ipv4(struct datagram *datagram, struct probe *probe)
{
	const uint8_t *ip = cursor_peek(&datagram->captured, IPV4_HEADER_BYTES);

	if (!ip)
		return PARSE_MALFORMED;
	size_t header_bytes = (size_t)(ip[0] & 0xf) * 4;
	uint32_t source = load_be32(ip + 12), destination = load_be32(ip + 16);

	set_size(datagram, load_be16(ip + 2));
	if (header_bytes < IPV4_HEADER_BYTES || !take_header(datagram, header_bytes))
		return PARSE_MALFORMED;
	if (load_be16(ip + 6) & IP_OFFMASK || source == INADDR_ANY || IN_MULTICAST(destination) ||
	    destination == INADDR_BROADCAST)
		return PARSE_IGNORED;
	datagram->more_fragments = load_be16(ip + 6) & IP_MF;
	datagram->dont_fragment = load_be16(ip + 6) & IP_DF;
	datagram->id = load_be16(ip + 4);
	probe->source = addr_from_v4(source);
	probe->destination = addr_from_v4(destination);
	probe->ttl = ip[8];
	probe->protocol = ip[9];
	return PARSE_PROBE;
}

static enum parse_result skip_extensions(struct datagram *datagram, struct probe *probe)
{
	for (int i = 0; i < MAX_EXTENSION_HEADERS; i++) {
		bool fragment = probe->protocol == IPPROTO_FRAGMENT;

		if (!fragment && probe->protocol != IPPROTO_HOPOPTS &&
		    probe->protocol != IPPROTO_ROUTING && probe->protocol != IPPROTO_DSTOPTS)
			return PARSE_PROBE;
		const uint8_t *header = take_header(datagram, 8);

		if (!header || (!fragment && !take_header(datagram, (size_t)header[1] * 8)))
			return PARSE_MALFORMED;
		if (fragment && load_be16(header + 2) >> 3)
			return PARSE_IGNORED;
		datagram->more_fragments |= fragment && header[3] & 1;
		probe->protocol = header[0];
	}
	return PARSE_MALFORMED;
}

static enum parse_result parse_ipv6(struct datagram *datagram, struct probe *probe)
{
	const uint8_t *ip = cursor_take(&datagram->captured, IPV6_HEADER_BYTES);

	if (!ip)
		return PARSE_MALFORMED;
	set_size(datagram, load_be16(ip + 4));
	probe->protocol = ip[6];
	probe->ttl = ip[7];
	probe->source = addr_from_bytes(ip + 8, 16);
	probe->destination = addr_from_bytes(ip + 24, 16);
	/* A mapped address on the wire would put the blame on an IPv4 host. */
	if (addr_is_v4(probe->source) || addr_is_v4(probe->destination))
		return PARSE_MALFORMED;
	if (ip[24] == 0xff || probe->source.high == 0)
		return PARSE_IGNORED;
	return skip_extensions(datagram, probe);
}

enum parse_result packet_parse(struct cursor packet, struct probe *probe)
{
	const uint8_t *version = cursor_peek(&packet, 1);
	struct datagram datagram = { .captured = packet };
	enum parse_result result = PARSE_MALFORMED;

	*probe = (struct probe){ 0 };
	if (version && *version >> 4 == 4)
		result = parse_ipv4(&datagram, probe);
	else if (version && *version >> 4 == 6)
		result = parse_ipv6(&datagram, probe);
	return result == PARSE_PROBE ? parse_transport(&datagram, probe) : result;
}
