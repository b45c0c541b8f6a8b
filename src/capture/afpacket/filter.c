#include "capture/afpacket/filter.h"

#include <assert.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if_arp.h>
#include <netinet/icmp6.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

#include "base/share.h"
#include "engine/classes.h"

/* What a filter returns is the number of bytes to copy. */
#define DROP 0
#define KEEP 80         /* the longest IPv4 header, and the 20 bytes that the parser reads next */
#define KEEP_CHAIN 2048 /* IPv6 extension headers, which a program without loops cannot walk */

#define VLAN_ID_MASK 0xfff
#define IPV6_OFFSET_MASK 0xfff8
#define RPC_VERSION_OFFSET 8
#define RPC_VERSION 2

#define IP4(field) offsetof(struct ip, field)
#define IP6(field) offsetof(struct ip6_hdr, field)
#define TCP(field) offsetof(struct tcphdr, field)
#define UDP(field) offsetof(struct udphdr, field)

static size_t put(struct packet_filter *filter, uint16_t code, uint32_t k)
{
	assert(filter->length < ARRAY_SIZE(filter->code));
	filter->code[filter->length] = (struct sock_filter){ .code = code, .k = k };
	return filter->length++;
}

/* A load past the packet's end drops it. */
static void load(struct packet_filter *filter, uint16_t size, uint32_t offset)
{
	put(filter, BPF_LD | BPF_ABS | size, offset);
}

static void load_fact(struct packet_filter *filter, int fact)
{
	load(filter, BPF_W, SKF_AD_OFF + fact);
}

/* X holds the offset of the transport header. */
static void load_transport(struct packet_filter *filter, uint16_t size, uint32_t offset)
{
	put(filter, BPF_LD | BPF_IND | size, offset);
}

static void give(struct packet_filter *filter, uint32_t result)
{
	put(filter, BPF_RET | BPF_K, result);
}

/* What follows, up to end(), runs only if the loaded value passes the test. */
static size_t when(struct packet_filter *filter, uint16_t test, uint32_t k)
{
	return put(filter, BPF_JMP | test, k);
}

static uint8_t distance_from(const struct packet_filter *filter, size_t jump)
{
	assert(filter->length - jump - 1 <= UINT8_MAX);
	return filter->length - jump - 1;
}

static void end(struct packet_filter *filter, size_t test)
{
	filter->code[test].jf = distance_from(filter, test);
}

/* Ends a when() whose block is for the values that fail. */
static void end_otherwise(struct packet_filter *filter, size_t test)
{
	filter->code[test].jt = distance_from(filter, test);
}

static void give_if(struct packet_filter *filter, uint16_t test, uint32_t k, uint32_t result)
{
	size_t block = when(filter, test, k);

	give(filter, result);
	end(filter, block);
}

static void give_unless(struct packet_filter *filter, uint16_t test, uint32_t k, uint32_t result)
{
	size_t block = when(filter, test, k);

	give(filter, result);
	end_otherwise(filter, block);
}

/*
 * Nothing of a running connection is kept. Its ACKs may lack both payload and options, so an ACK
 * is a probe only with the sequence number 0, as nmap sends it.
 */
static void write_tcp(struct packet_filter *filter, bool outgoing)
{
	load_transport(filter, BPF_B, TCP(th_flags));
	put(filter, BPF_ALU | BPF_AND, TH_SYN | TH_ACK | TH_FIN | TH_RST);
	give_if(filter, BPF_JEQ, TH_SYN | TH_ACK, outgoing ? KEEP : DROP);
	if (outgoing) {
		give_if(filter, BPF_JSET, TH_RST, KEEP);
		give(filter, DROP);
		return;
	}
	give_if(filter, BPF_JEQ, TH_RST, DROP);
	give_unless(filter, BPF_JSET, TH_ACK, KEEP);
	give_if(filter, BPF_JSET, TH_SYN, KEEP);
	give_if(filter, BPF_JSET, TH_RST, DROP);
	load_transport(filter, BPF_W, TCP(th_seq));
	give_if(filter, BPF_JEQ, 0, KEEP);
	give(filter, DROP);
}

/* Leaves out UDP between a client port here and a remote service, both ways: it is no evidence. */
static void write_udp(struct packet_filter *filter, bool outgoing)
{
	load_transport(filter, BPF_H, outgoing ? UDP(uh_sport) : UDP(uh_dport));
	give_unless(filter, BPF_JGE, FIRST_CLIENT_PORT, KEEP);
	load_transport(filter, BPF_H, outgoing ? UDP(uh_dport) : UDP(uh_sport));
	give_if(filter, BPF_JGE, FIRST_CLIENT_PORT, KEEP);
	load_transport(filter, BPF_H, UDP(uh_ulen));
	give_unless(filter, BPF_JGE, sizeof(struct udphdr) + RPC_VERSION_OFFSET + 4, KEEP);
	load_transport(filter, BPF_W, sizeof(struct udphdr) + RPC_VERSION_OFFSET);
	give_if(filter, BPF_JEQ, RPC_VERSION, KEEP);
	give(filter, DROP);
}

/* With the protocol loaded. */
static void write_transport(struct packet_filter *filter, bool outgoing)
{
	size_t block = when(filter, BPF_JEQ, IPPROTO_TCP);

	write_tcp(filter, outgoing);
	end(filter, block);

	block = when(filter, BPF_JEQ, IPPROTO_UDP);
	write_udp(filter, outgoing);
	end(filter, block);

	block = when(filter, BPF_JEQ, IPPROTO_ICMP);
	load_transport(filter, BPF_B, 0);
	give_if(filter, BPF_JEQ, outgoing ? ICMP_ECHOREPLY : ICMP_ECHO, KEEP);
	give_if(filter, BPF_JEQ, outgoing ? ICMP_TIMESTAMPREPLY : ICMP_TIMESTAMP, KEEP);
	give_if(filter, BPF_JEQ, outgoing ? ICMP_ADDRESSREPLY : ICMP_ADDRESS, KEEP);
	give(filter, DROP);
	end(filter, block);

	block = when(filter, BPF_JEQ, IPPROTO_ICMPV6);
	load_transport(filter, BPF_B, 0);
	give_if(filter, BPF_JEQ, outgoing ? ICMP6_ECHO_REPLY : ICMP6_ECHO_REQUEST, KEEP);
	give(filter, DROP);
	end(filter, block);

	give(filter, KEEP);
}

/* Links without Ethernet headers do not mark multicast, so the addresses are tested too. */
static void write_ipv4(struct packet_filter *filter)
{
	load(filter, BPF_W, IP4(ip_dst));
	give_if(filter, BPF_JEQ, INADDR_BROADCAST, DROP);
	put(filter, BPF_ALU | BPF_AND, 0xf0000000);
	give_if(filter, BPF_JEQ, INADDR_UNSPEC_GROUP, DROP);
	load(filter, BPF_H, IP4(ip_off));
	give_if(filter, BPF_JSET, IP_OFFMASK, DROP);
	give_if(filter, BPF_JSET, IP_MF, KEEP); /* it may end before the fields that are tested */
	put(filter, BPF_LDX | BPF_B | BPF_MSH, 0);
	load(filter, BPF_B, IP4(ip_p));
}

static void write_ipv6(struct packet_filter *filter)
{
	load(filter, BPF_B, IP6(ip6_dst));
	give_if(filter, BPF_JEQ, 0xff, DROP);
	load(filter, BPF_B, IP6(ip6_nxt));
	give_if(filter, BPF_JEQ, IPPROTO_HOPOPTS, KEEP_CHAIN);
	give_if(filter, BPF_JEQ, IPPROTO_ROUTING, KEEP_CHAIN);
	give_if(filter, BPF_JEQ, IPPROTO_DSTOPTS, KEEP_CHAIN);
	size_t fragment = when(filter, BPF_JEQ, IPPROTO_FRAGMENT);

	load(filter, BPF_H, sizeof(struct ip6_hdr) + offsetof(struct ip6_frag, ip6f_offlg));
	give_if(filter, BPF_JSET, IPV6_OFFSET_MASK, DROP);
	give(filter, KEEP_CHAIN);
	end(filter, fragment);
	put(filter, BPF_LDX | BPF_IMM, sizeof(struct ip6_hdr));
}

static void write_ip(struct packet_filter *filter, bool outgoing)
{
	load_fact(filter, SKF_AD_PROTOCOL);
	size_t v4 = when(filter, BPF_JEQ, ETH_P_IP);

	write_ipv4(filter);
	size_t onward = put(filter, BPF_JMP | BPF_JA, 0);

	end(filter, v4);
	give_unless(filter, BPF_JEQ, ETH_P_IPV6, DROP);
	write_ipv6(filter);
	filter->code[onward].k = distance_from(filter, onward);
	write_transport(filter, outgoing);
}

/* From every interface: an answer need not leave where its question came in. */
static void write_outgoing(struct packet_filter *filter)
{
	load_fact(filter, SKF_AD_HATYPE);
	size_t ethernet = when(filter, BPF_JEQ, ARPHRD_ETHER);

	load(filter, BPF_B, SKF_LL_OFF);
	give_if(filter, BPF_JSET, 1, DROP); /* to a group */
	end(filter, ethernet);
	write_ip(filter, true);
}

static void write_interfaces(struct packet_filter *filter, const uint32_t *interfaces, size_t count)
{
	size_t first = put(filter, BPF_LD | BPF_ABS, SKF_AD_OFF + SKF_AD_IFINDEX) + 1;

	for (size_t i = 0; i < count; i++)
		when(filter, BPF_JEQ, interfaces[i]);
	give(filter, DROP);
	for (size_t i = 0; i < count; i++)
		end_otherwise(filter, first + i);
}

void packet_filter_write(struct packet_filter *filter, const uint32_t *interfaces, size_t count)
{
	filter->length = 0;
	load_fact(filter, SKF_AD_HATYPE);
	give_if(filter, BPF_JEQ, ARPHRD_LOOPBACK, DROP);

	/* If this host is in that VLAN, the frame shows again, untagged, on the VLAN's interface.
	 */
	load_fact(filter, SKF_AD_VLAN_TAG_PRESENT);
	size_t block = when(filter, BPF_JGT, 0);

	load_fact(filter, SKF_AD_VLAN_TAG);
	give_if(filter, BPF_JSET, VLAN_ID_MASK, DROP);
	end(filter, block);

	load_fact(filter, SKF_AD_PKTTYPE);
	block = when(filter, BPF_JEQ, PACKET_OUTGOING);
	write_outgoing(filter);
	end(filter, block);

	give_unless(filter, BPF_JEQ, PACKET_HOST, DROP);
	if (interfaces)
		write_interfaces(filter, interfaces, count);
	write_ip(filter, false);
}

/* Here an outgoing frame still has its link's header. The kernel divides by the group's size. */
static void write_peer(struct packet_filter *filter, int v4_offset, int v6_offset)
{
	load_fact(filter, SKF_AD_PROTOCOL);
	size_t v4 = when(filter, BPF_JEQ, ETH_P_IP);

	load(filter, BPF_B, SKF_NET_OFF + v4_offset + SHARE_V4_BYTE);
	put(filter, BPF_RET | BPF_A, 0);
	end(filter, v4);
	load(filter, BPF_B, SKF_NET_OFF + v6_offset + SHARE_V6_BYTE);
	put(filter, BPF_RET | BPF_A, 0);
}

void packet_filter_write_share(struct packet_filter *filter)
{
	filter->length = 0;
	load_fact(filter, SKF_AD_PKTTYPE);
	size_t outgoing = when(filter, BPF_JEQ, PACKET_OUTGOING);

	write_peer(filter, IP4(ip_dst), IP6(ip6_dst));
	end(filter, outgoing);
	write_peer(filter, IP4(ip_src), IP6(ip6_src));
}
