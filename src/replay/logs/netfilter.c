/* The lines of iptables, nftables and ulogd: "PREFIX IN=eth0 OUT= MAC=... SRC=... DST=...". */
#include "replay/logs/formats.h"

/* In the order in which the kernel writes them. */
/* clang-format off */
#define FIELDS(X) \
	X(IN) X(OUT) X(MAC) X(MACDST) X(SRC) X(DST) X(LEN) X(TOS) X(PREC) X(TTL) X(HOPLIMIT) X(ID) \
	X(PROTO) X(TYPE) X(SPT) X(DPT) X(SEQ) X(WINDOW) X(RES) X(URGP)
/* clang-format on */

/* The first of each name, or NULL. */
#define AS_FIELD(name) const char *name;
struct fields {
	FIELDS(AS_FIELD)
};

static void read_flag(const char *word, size_t length, struct logged_packet *packet)
{
	static const char tcp_flags[][4] = { "SYN", "ACK", "FIN", "RST", "PSH", "URG" };

	for (size_t i = 0; i < ARRAY_SIZE(tcp_flags) && length == strlen("SYN"); i++)
		if (!memcmp(word, tcp_flags[i], sizeof(*tcp_flags)))
			packet->tcp_flags |= log_tcp_flag(*word);
	if (!strcmp(word, "DF"))
		packet->fragment |= IP_DF;
	else if (!strcmp(word, "MF"))
		packet->fragment |= IP_MF;
	else if (BEGINS(word, "FRAG:") && strcmp(word, "FRAG:0") != 0)
		packet->fragment |= 1;
}

static bool read_field(const char *word, size_t length, struct fields *fields)
{
#define AS_MATCH(name)                                       \
	if (*word == *#name && length >= sizeof(#name) &&    \
	    !memcmp(word, #name "=", sizeof(#name))) {       \
		if (!fields->name)                           \
			fields->name = word + sizeof(#name); \
		return true;                                 \
	}
	FIELDS(AS_MATCH)
	return false;
}

/* An ICMP error quotes another packet in brackets. */
static void split(char *text, struct fields *fields, struct logged_packet *packet)
{
	while (*text && *text != '[') {
		char *word = text;
		size_t length = strchrnul(word, ' ') - word;

		text += length;
		if (*text)
			*text++ = '\0';
		if (!read_field(word, length, fields))
			read_flag(word, length, packet);
	}
}

/* The host hears its own broadcasts with no link header, but so it does all on a PPP link. */
static bool is_for_group(const struct fields *fields, const struct logged_packet *packet)
{
	const char *mac = fields->MACDST ? fields->MACDST : fields->MAC;

	if (!mac || !*mac)
		return logged_packet_seems_broadcast(packet);
	/* A tunnel has its outer header in the place of the MAC address. */
	return BEGINS(mac, "ff:ff:ff:") || BEGINS(mac, "01:00:5e:") || BEGINS(mac, "33:33:");
}

/* URGP follows the flags, so none is lost where the line was cut. */
static bool has_transport(const struct fields *fields, uint8_t protocol)
{
	switch (protocol) {
	case IPPROTO_TCP:
		return fields->DPT && fields->URGP;
	case IPPROTO_UDP:
		return fields->DPT;
	case IPPROTO_ICMP:
	case IPPROTO_ICMPV6:
		return fields->TYPE;
	default:
		return protocol || *fields->PROTO == '0';
	}
}

static void fill(const struct fields *fields, struct logged_packet *packet)
{
	if (!fields->DST || !fields->LEN || !fields->PROTO ||
	    !logged_packet_set_addresses(packet, fields->SRC, fields->DST))
		return;
	logged_packet_set_ip_bytes(packet, log_number(fields->LEN));
	packet->id = log_number(fields->ID);
	packet->ttl = log_number(fields->TTL ? fields->TTL : fields->HOPLIMIT);
	packet->protocol = log_protocol(fields->PROTO);
	packet->icmp_type = log_number(fields->TYPE);
	packet->source_port = log_number(fields->SPT);
	packet->port = log_number(fields->DPT);
	packet->has_sequence = fields->SEQ;
	packet->sequence = log_number(fields->SEQ);
	packet->window = log_number(fields->WINDOW);
	packet->for_group = is_for_group(fields, packet);
	packet->is_whole = has_transport(fields, packet->protocol);
}

enum log_line netfilter_read(char *message, struct log_prefix *prefix, struct logged_packet *packet)
{
	char *start = strstr(message, "IN=");
	struct fields fields = { 0 };

	if (!start)
		return LOG_OTHER;
	packet->fragment = 0;
	split(start, &fields, packet);
	if (!fields.IN || !fields.OUT || !fields.SRC)
		return LOG_OTHER;
	if (!*fields.IN || !strcmp(fields.IN, "lo"))
		return LOG_OUTGOING;
	enum prefix_verdict verdict = log_prefix_read(prefix, message, start - message);

	if (verdict == PREFIX_SAYS_ALLOWED)
		return LOG_ALLOWED;
	packet->is_refused = verdict == PREFIX_SAYS_REFUSED;
	fill(&fields, packet);
	return LOG_PACKET;
}
