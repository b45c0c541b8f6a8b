/* The comma-separated lines of filterlog, on pfSense and OPNsense. */
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "replay/logs/formats.h"

/* The columns of every line, of each IP version after those, and of the transport after those. */
enum {
	ACTION = 6,
	DIRECTION,
	IP_VERSION,
	COMMON_COLUMNS
};
enum {
	V4_TTL = 2,
	V4_ID,
	V4_OFFSET,
	V4_FLAGS,
	V4_PROTOCOL,
	V4_LENGTH = 8,
	V4_SOURCE,
	V4_DESTINATION,
	V4_COLUMNS
};
enum {
	V6_HOP_LIMIT = 2,
	V6_PROTOCOL = 4,
	V6_LENGTH,
	V6_SOURCE,
	V6_DESTINATION,
	V6_COLUMNS
};
enum {
	SOURCE_PORT,
	PORT,
	DATA_LENGTH,
	TCP_FLAGS,
	TCP_SEQUENCE,
	TCP_WINDOW = 6,
	TRANSPORT_COLUMNS
};

#define MOST_COLUMNS (COMMON_COLUMNS + V4_COLUMNS + TRANSPORT_COLUMNS)

/* Both return the transport's columns, or NULL. */
static char **read_ipv4(char **ip, struct logged_packet *packet)
{
	if (!ip[V4_DESTINATION] ||
	    !logged_packet_set_addresses(packet, ip[V4_SOURCE], ip[V4_DESTINATION]))
		return NULL;
	logged_packet_set_ip_bytes(packet, log_number(ip[V4_LENGTH]));
	packet->ttl = log_number(ip[V4_TTL]);
	packet->id = log_number(ip[V4_ID]);
	packet->protocol = log_number(ip[V4_PROTOCOL]);
	packet->fragment = (strstr(ip[V4_FLAGS], "DF") ? IP_DF : 0) |
	                   (strchr(ip[V4_FLAGS], '+') ? IP_MF : 0) |
	                   (log_number(ip[V4_OFFSET]) != 0);
	return ip + V4_COLUMNS;
}

static char **read_ipv6(char **ip, struct logged_packet *packet)
{
	if (!ip[V6_DESTINATION] ||
	    !logged_packet_set_addresses(packet, ip[V6_SOURCE], ip[V6_DESTINATION]))
		return NULL;
	packet->transport_bytes = log_number(ip[V6_LENGTH]);
	packet->ttl = log_number(ip[V6_HOP_LIMIT]);
	packet->protocol = log_number(ip[V6_PROTOCOL]);
	return ip + V6_COLUMNS;
}

/* pfSense says "request", and OPNsense "datalength=64,echoreq". Older versions name no type. */
static bool is_ping(char *const *column)
{
	return column[0] &&
	       (!strcmp(column[0], "request") || (column[1] && !strcmp(column[1], "echoreq")));
}

static bool read_transport(char **column, struct logged_packet *packet)
{
	packet->source_port = log_number(column[SOURCE_PORT]);
	packet->port = log_number(column[PORT]);
	switch (packet->protocol) {
	case IPPROTO_TCP:
		if (!column[TCP_WINDOW])
			return false;
		for (const char *flag = column[TCP_FLAGS]; *flag; flag++)
			packet->tcp_flags |= log_tcp_flag(*flag);
		packet->has_sequence = *column[TCP_SEQUENCE];
		packet->sequence = log_number(column[TCP_SEQUENCE]);
		packet->window = log_number(column[TCP_WINDOW]);
		return true;
	case IPPROTO_UDP:
		return column[DATA_LENGTH];
	case IPPROTO_ICMP:
		packet->icmp_type = is_ping(column) ? ICMP_ECHO : ICMP_DEST_UNREACH;
		return true;
	case IPPROTO_ICMPV6:
		packet->icmp_type = is_ping(column) ? ICMP6_ECHO_REQUEST : ICMP6_DST_UNREACH;
		return true;
	default:
		return true;
	}
}

enum log_line pf_read(char *message, struct logged_packet *packet)
{
	char *column[MOST_COLUMNS] = { message };
	size_t count = 1;

	for (char *at = message; count < MOST_COLUMNS && (at = strchr(at, ','));) {
		*at++ = '\0';
		column[count++] = at;
	}
	if (count <= COMMON_COLUMNS ||
	    (strcmp(column[IP_VERSION], "4") != 0 && strcmp(column[IP_VERSION], "6") != 0))
		return LOG_OTHER;
	if (strcmp(column[DIRECTION], "in") != 0)
		return strcmp(column[DIRECTION], "out") ? LOG_OTHER : LOG_OUTGOING;
	if (strcmp(column[ACTION], "block") != 0 && strcmp(column[ACTION], "reject") != 0)
		return LOG_ALLOWED;
	char **transport = (*column[IP_VERSION] == '4' ? read_ipv4 : read_ipv6)(
		column + COMMON_COLUMNS, packet);

	packet->is_refused = true;
	packet->is_whole = transport && read_transport(transport, packet);
	packet->for_group = transport && logged_packet_seems_broadcast(packet);
	return LOG_PACKET;
}
