/*
 * The firewall lines of MikroTik's RouterOS:
 * "PREFIX CHAIN: in:ether1 out:(none), ..., proto TCP (SYN), A:PORT->B:PORT, [NAT ..., ]len 40".
 */
#include "replay/logs/formats.h"

/* RouterOS 7 puts no comma before it where a link has no MAC addresses, as with PPPoE. */
#define PROTOCOL " proto "
#define LENGTH ", len "

/* Cuts "A:PORT" or "[A]:PORT" down to the address, which it returns. */
static char *take_port(char *endpoint, uint16_t *port)
{
	char *colon = strrchr(endpoint, ':');

	if (!colon)
		return endpoint + strlen(endpoint);
	*port = log_number(colon + 1);
	*colon = '\0';
	if (*endpoint != '[' || colon[-1] != ']')
		return endpoint;
	colon[-1] = '\0';
	return endpoint + 1;
}

/* Reads "(SYN,FIN)" or "(type 8, code 0)", and returns what follows. */
static char *read_details(char *text, struct logged_packet *packet)
{
	char *end = strchrnul(text, ')');

	if (BEGINS(text, "(type "))
		packet->icmp_type = log_number(text + strlen("(type "));
	else
		for (char *at = text; at < end; at = strchrnul(at + 1, ','))
			packet->tcp_flags |= log_tcp_flag(at[1]);
	return end;
}

/* @text begins with the protocol. */
static bool read_packet(char *text, struct logged_packet *packet)
{
	char *at = text + strcspn(text, "(,");

	packet->protocol = log_protocol(text);
	if (*at == '(')
		at = read_details(at, packet);
	char *source = strchr(at, ' '), *arrow = source ? strstr(source, "->") : NULL;
	char *length = arrow ? strstr(arrow, LENGTH) : NULL;

	if (!length)
		return false;
	uint64_t size_bytes = log_number(length + strlen(LENGTH));
	char *destination = arrow + strlen("->");

	source++;
	*arrow = *strchrnul(destination, ',') = '\0';
	if (packet->protocol == IPPROTO_TCP || packet->protocol == IPPROTO_UDP) {
		source = take_port(source, &packet->source_port);
		destination = take_port(destination, &packet->port);
	}
	if (!logged_packet_set_addresses(packet, source, destination))
		return false;
	/* For IPv6 it is the length of the payload. */
	if (addr_is_v4(packet->source))
		logged_packet_set_ip_bytes(packet, size_bytes);
	else
		packet->transport_bytes = size_bytes;
	logged_packet_guess_ttl(packet);
	packet->for_group = logged_packet_seems_broadcast(packet);
	return true;
}

enum log_line mikrotik_read(char *message, struct log_prefix *prefix, struct logged_packet *packet)
{
	char *in = strstr(message, ": in:"), *protocol = in ? strstr(in, PROTOCOL) : NULL;

	if (!protocol)
		return LOG_OTHER;
	if (BEGINS(in, ": in:("))
		return LOG_OUTGOING;
	enum prefix_verdict verdict = log_prefix_read(prefix, message, in - message);

	if (verdict == PREFIX_SAYS_ALLOWED || strstr(in, "connection-state:established"))
		return LOG_ALLOWED;
	packet->is_refused = verdict == PREFIX_SAYS_REFUSED;
	packet->is_whole = read_packet(protocol + strlen(PROTOCOL), packet);
	return LOG_PACKET;
}
