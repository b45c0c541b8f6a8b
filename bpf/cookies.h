/*
 * Turns a SYN into the SYN-ACK that nftables' synproxy would send for it. The ACK then takes the
 * way that nft/synguard.nft describes, through the site's firewall. A SYN that is in any way
 * unusual is left to those rules too.
 */
#pragma once

#include <linux/tcp.h>

#include "probes.h"

#define MAX_TCP_BYTES 60
#define MAX_OPTIONS 16 /* with padding; real stacks send up to eight */
#define COOKIE_TTL 64
#define COOKIE_MSS 1460      /* as in nft/synguard.nft */
#define DISGUISE_MARK 0xc00c /* the same */
#define IPV4_DONT_FRAGMENT 0x4000

#define OPTION_END 0
#define OPTION_PAD 1
#define OPTION_MSS 2
#define OPTION_SHIFT 3
#define OPTION_SACK 4
#define OPTION_TIMESTAMP 8

/* The client's options come back in the low bits of the timestamp, where synproxy looks. */
#define STAMP_BITS 0x3f
#define STAMP_NO_SHIFT 0x0f
#define STAMP_SACK 0x10

/* The daemon clears this before loading where the kernel lacks the helpers. */
const volatile bool can_make_cookies = true;

struct syn {
	union {
		struct tcphdr tcp;
		uint8_t bytes[MAX_TCP_BYTES + 12]; /* an option at the very end is read whole */
	};
	uint32_t at, size_bytes;
	__be32 timestamp;
	uint8_t shift;
	bool has_shift, has_sack, has_timestamp;
};

struct synack {
	struct tcphdr tcp;
	__be32 mss;
	__be32 sack_and_timestamp, timestamp, echo, shift; /* all or none */
};

/* Returns whether more may follow. Global, so that the verifier checks it once. */
__noinline int cookies_read_option(struct syn *syn)
{
	if (!syn)
		return false;
	uint64_t at = syn->at;

	if (at >= MAX_TCP_BYTES || at >= syn->size_bytes)
		return false;
	const uint8_t *option = syn->bytes + at;
	uint8_t size_bytes = option[0] == OPTION_PAD ? 1 : option[1];

	if (option[0] == OPTION_END || (option[0] != OPTION_PAD && size_bytes < 2) ||
	    at + size_bytes > syn->size_bytes)
		return false;
	if (option[0] == OPTION_SHIFT && size_bytes == 3) {
		syn->has_shift = true;
		syn->shift = MIN(option[2], TCP_MAX_WINDOW_SHIFT);
	} else if (option[0] == OPTION_SACK && size_bytes == 2) {
		syn->has_sack = true;
	} else if (option[0] == OPTION_TIMESTAMP && size_bytes == 10) {
		syn->has_timestamp = true;
		__builtin_memcpy(&syn->timestamp, option + 2, sizeof(syn->timestamp));
	}
	syn->at = at + size_bytes;
	return true;
}

static __always_inline bool read_syn(struct xdp_md *frame, uint32_t offset, uint32_t room_bytes,
                                     struct syn *syn)
{
	if (bpf_xdp_load_bytes(frame, offset, syn->bytes, sizeof(syn->tcp)))
		return false;
	uint64_t size_bytes = syn->tcp.doff * 4;

	barrier_var(size_bytes);
	if (size_bytes < sizeof(syn->tcp) || size_bytes > room_bytes ||
	    bpf_xdp_load_bytes(frame, offset, syn->bytes, size_bytes))
		return false;
	syn->at = sizeof(syn->tcp);
	syn->size_bytes = size_bytes;
	for (int i = 0; i < MAX_OPTIONS; i++)
		if (!cookies_read_option(syn))
			return true;
	return false;
}

static __always_inline __be32 option_word(uint8_t a, uint8_t b, uint16_t rest)
{
	return bpf_htonl((uint32_t)a << 24 | b << 16 | rest);
}

/*
 * Returns its size. Data must wait until the listener has been told of the connection, but the
 * window is 1, not 0: if its ACK is lost, a client then sends a byte, which returns the cookie
 * again. The empty probe that Linux sends to a closed window does not.
 */
static __always_inline uint32_t write_synack(struct synack *synack, const struct syn *syn,
                                             uint32_t cookie, uint16_t mss, int64_t now_ns)
{
	bool stamped = syn->has_timestamp && settings.offer.timestamps;
	bool sack = syn->has_sack && settings.offer.sack;
	bool scaled = syn->has_shift && settings.offer.window_scaling;
	uint32_t size_bytes =
		stamped ? sizeof(*synack) : offsetof(struct synack, sack_and_timestamp);
	uint32_t now_ms = (uint64_t)now_ns / MILLISECOND_NS;

	synack->tcp = (struct tcphdr){ .source = syn->tcp.dest,
		                       .dest = syn->tcp.source,
		                       .seq = bpf_htonl(cookie),
		                       .ack_seq = bpf_htonl(bpf_ntohl(syn->tcp.seq) + 1),
		                       .doff = size_bytes / 4,
		                       .syn = 1,
		                       .ack = 1,
		                       .window = bpf_htons(1) };
	synack->mss = option_word(OPTION_MSS, 4, mss);
	if (!stamped)
		return size_bytes;
	synack->sack_and_timestamp = option_word(sack ? OPTION_SACK : OPTION_PAD,
	                                         sack ? 2 : OPTION_PAD, OPTION_TIMESTAMP << 8 | 10);
	synack->timestamp = bpf_htonl((now_ms & ~STAMP_BITS) | (sack ? STAMP_SACK : 0) |
	                              (scaled ? syn->shift : STAMP_NO_SHIFT));
	synack->echo = syn->timestamp;
	if (scaled)
		synack->shift =
			option_word(OPTION_PAD, OPTION_SHIFT, 3 << 8 | settings.offer.window_shift);
	return size_bytes;
}

static __always_inline uint64_t sum_of(const void *data, uint32_t size_bytes)
{
	const uint32_t __attribute__((may_alias)) *words = data;
	uint64_t sum = 0;

	for (uint32_t i = 0; i < size_bytes / 4; i++)
		sum += words[i];
	return sum;
}

/* RFC 1071: the sum is the same in either byte order. */
static __always_inline __sum16 checksum_of(uint64_t sum)
{
	for (int i = 0; i < 3; i++)
		sum = (sum & 0xffff) + (sum >> 16);
	return ~sum;
}

union ip_header {
	struct iphdr v4;
	struct ipv6hdr v6;
};

static __always_inline void write_ip(union ip_header *ip, const union copy_address *from,
                                     const union copy_address *to, bool v6, uint32_t tcp_bytes)
{
	if (v6) {
		ip->v6 = (struct ipv6hdr){ .version = 6,
			                   .payload_len = bpf_htons(tcp_bytes),
			                   .nexthdr = IPPROTO_TCP,
			                   .hop_limit = COOKIE_TTL };
		__builtin_memcpy(&ip->v6.saddr, from->words, sizeof(ip->v6.saddr));
		__builtin_memcpy(&ip->v6.daddr, to->words, sizeof(ip->v6.daddr));
		return;
	}
	ip->v4 = (struct iphdr){ .version = 4,
		                 .ihl = sizeof(ip->v4) / 4,
		                 .tot_len = bpf_htons(sizeof(ip->v4) + tcp_bytes),
		                 .frag_off = bpf_htons(IPV4_DONT_FRAGMENT),
		                 .ttl = COOKIE_TTL,
		                 .protocol = IPPROTO_TCP,
		                 .saddr = from->words[0],
		                 .daddr = to->words[0] };
	ip->v4.check = checksum_of(sum_of(&ip->v4, sizeof(ip->v4)));
}

/* Returns the XDP action. @v6 is a constant, so that each family gets code of its own. */
static __always_inline int answer(struct xdp_md *frame, const struct segment *segment, bool v6,
                                  int64_t now_ns)
{
	const uint32_t ip_bytes = v6 ? sizeof(struct ipv6hdr) : sizeof(struct iphdr);
	const uint32_t tcp_offset = ETH_HLEN + ip_bytes;
	uint8_t macs[2 * ETH_ALEN];
	struct synack synack = { 0 };
	struct syn syn = { 0 };
	union ip_header ip;
	uint32_t mtu = 0;

	/* A longer frame may lie in several buffers, which not every driver can trim and send. */
	if (segment->tcp_offset != tcp_offset || bpf_xdp_get_buff_len(frame) > ETH_FRAME_LEN ||
	    bpf_xdp_load_bytes(frame, ETH_HLEN, &ip, ip_bytes) ||
	    (!v6 && ip.v4.frag_off & bpf_htons(IPV4_MORE_FRAGMENTS)) ||
	    !read_syn(frame, tcp_offset,
	              v6 ? bpf_ntohs(ip.v6.payload_len) : bpf_ntohs(ip.v4.tot_len) - ip_bytes,
	              &syn) ||
	    bpf_xdp_load_bytes(frame, ETH_ALEN, macs, ETH_ALEN) || macs[0] & 1 ||
	    bpf_check_mtu(frame, 0, &mtu, 0, 0))
		return XDP_PASS;
	uint64_t syn_bytes = syn.tcp.doff * 4;

	/* Again, for older verifiers. */
	barrier_var(syn_bytes);
	if (syn_bytes < sizeof(syn.tcp))
		return XDP_PASS;
	int64_t cookie = v6 ? bpf_tcp_raw_gen_syncookie_ipv6(&ip.v6, &syn.tcp, syn_bytes)
	                    : bpf_tcp_raw_gen_syncookie_ipv4(&ip.v4, &syn.tcp, syn_bytes);
	uint32_t tcp_bytes = write_synack(
		&synack, &syn, cookie, MIN(mtu - ip_bytes - sizeof(syn.tcp), COOKIE_MSS), now_ns);

	if (cookie < 0 ||
	    bpf_xdp_adjust_tail(frame, (int)(tcp_offset + tcp_bytes - bpf_xdp_get_buff_len(frame))))
		return XDP_PASS;
	__builtin_memcpy(macs + ETH_ALEN, segment->mac, ETH_ALEN);
	write_ip(&ip, &segment->destination, &segment->source, v6, tcp_bytes);
	synack.tcp.check =
		checksum_of(sum_of(&segment->source, sizeof(segment->source)) +
	                    sum_of(&segment->destination, sizeof(segment->destination)) +
	                    bpf_htons(IPPROTO_TCP + tcp_bytes) + sum_of(&synack, sizeof(synack)));
	if (bpf_xdp_store_bytes(frame, 0, macs, sizeof(macs)) ||
	    bpf_xdp_store_bytes(frame, ETH_HLEN, &ip, ip_bytes) ||
	    bpf_xdp_store_bytes(frame, tcp_offset, &synack, tcp_bytes))
		return XDP_DROP;
	return XDP_TX;
}

/* Global too. */
__noinline int cookies_answer(struct xdp_md *frame, const struct segment *segment, int64_t now_ns)
{
	if (!can_make_cookies || !segment)
		return XDP_PASS;
	return segment->v6 ? answer(frame, segment, true, now_ns)
	                   : answer(frame, segment, false, now_ns);
}

/* Whether the segment is a plain ACK with a good cookie. If so, *tcp is its header. */
static __always_inline bool returns_cookie(struct xdp_md *frame, const struct segment *segment,
                                           struct tcphdr *tcp)
{
	union ip_header ip;

	/* The helpers read only the addresses. */
	write_ip(&ip, &segment->source, &segment->destination, segment->v6, 0);
	if (bpf_xdp_load_bytes(frame, segment->tcp_offset, tcp, sizeof(*tcp)) || tcp->urg)
		return false;
	return !(segment->v6 ? bpf_tcp_raw_check_syncookie_ipv6(&ip.v6, tcp)
	                     : bpf_tcp_raw_check_syncookie_ipv4(&ip.v4, tcp));
}

/*
 * Disguises the ACK that returns a cookie as a SYN, as nft/synguard.nft does, but ahead of
 * conntrack. That has not seen the real SYN, and would otherwise take the ACK for part of an
 * earlier connection from the same port.
 */
__noinline int cookies_disguise_ack(struct xdp_md *frame, const struct segment *segment)
{
	struct tcphdr tcp;

	if (!can_make_cookies || !segment || !returns_cookie(frame, segment, &tcp))
		return XDP_PASS;
	struct bpf_sock *socket = probes_find_socket(frame, segment);

	if (!socket)
		return XDP_PASS;
	bool listening = socket->state == BPF_TCP_LISTEN;

	bpf_sk_release(socket);
	if (!listening)
		return XDP_PASS;
	/* With the checksum in it, the header must add up to what it did. */
	uint16_t complement = checksum_of(sum_of(&tcp, sizeof(tcp)));

	tcp.ack = tcp.psh = tcp.ece = tcp.cwr = 0;
	tcp.syn = 1;
	tcp.urg_ptr = bpf_htons(DISGUISE_MARK);
	tcp.check = 0;
	tcp.check = checksum_of(sum_of(&tcp, sizeof(tcp)) + complement);
	bpf_xdp_store_bytes(frame, segment->tcp_offset, &tcp, sizeof(tcp));
	return XDP_PASS;
}

/* The port's count of cookies, or NULL unless they are sent for it now. */
static __always_inline uint64_t *cookies_count(const struct segment *segment, int64_t now_ns)
{
	return now_ns < settings.cookies_until_ns
	               ? bpf_map_lookup_elem(&cookie_ports, &segment->port)
	               : NULL;
}

/* For a SYN that a listener would take. Returns the XDP action. */
static __always_inline int cookies_guard(struct xdp_md *frame, struct program_cpu *cpu,
                                         const struct segment *segment, int64_t now_ns)
{
	uint64_t *answered = cookies_count(segment, now_ns);
	int action = answered ? cookies_answer(frame, segment, now_ns) : XDP_PASS;

	if (answered && action == XDP_TX) {
		++*answered;
		COUNT(cpu, cookies_early);
		COUNT(cpu, cookies_from_xdp);
	}
	return action;
}
