#include "replay/logs/zeek.h"

#include <netinet/tcp.h>

#include "replay/logs/formats.h"
#include "replay/logs/json.h"

#define STANDARD_COLUMNS                                                                              \
	"\tts\tuid\tid.orig_h\tid.orig_p\tid.resp_h\tid.resp_p\tproto\tservice\tduration\torig_bytes" \
	"\tresp_bytes\tconn_state\tlocal_orig\tlocal_resp\tmissed_bytes\thistory\torig_pkts"          \
	"\torig_ip_bytes\tresp_pkts"

/* Those up to STATE are needed. */
/* clang-format off */
#define FIELDS(X) \
	X(TIME, "ts") X(SOURCE, "id.orig_h") X(SOURCE_PORT, "id.orig_p") \
	X(DESTINATION, "id.resp_h") X(PORT, "id.resp_p") X(PROTOCOL, "proto") X(STATE, "conn_state") \
	X(LOCAL_SOURCE, "local_orig") X(LOCAL_DESTINATION, "local_resp") X(HISTORY, "history") \
	X(PACKETS, "orig_pkts") X(IP_BYTES, "orig_ip_bytes") X(REPLIES, "resp_pkts")
/* clang-format on */

#define AS_FIELD(id, name) id,
enum field {
	FIELDS(AS_FIELD) UNUSED
};

#define AS_NAME(id, name) name,
static const char *const field_names[] = { FIELDS(AS_NAME) };

/* With options, or with a payload: a length that proves nothing. */
#define PLAIN_TRANSPORT_BYTES 40

void zeek_read_header(struct zeek_columns *columns, const char *names)
{
	for (columns->count = 0; *names && columns->count < ZEEK_MOST_COLUMNS;) {
		size_t length = strcspn(++names, "\t");
		enum field field = 0;

		while (field < UNUSED && (strlen(field_names[field]) != length ||
		                          !log_begins_with_name(names, field_names[field], length)))
			field++;
		columns->fields[columns->count++] = field;
		names += length;
	}
}

/* The history has a letter for each kind of packet, in capitals for the originator's. */
static const char *history_of(char *const *values)
{
	static const struct {
		const char *state, *history;
	} usual[] = { { "S0", "S" },    { "REJ", "Sr" }, { "RSTOS0", "SR" }, { "SH", "SF" },
		      { "S1", "Sh" },   { "SF", "Sh" },  { "S2", "Sh" },     { "S3", "Sh" },
		      { "RSTO", "Sh" }, { "RSTR", "Sh" } };

	if (values[HISTORY])
		return values[HISTORY];
	for (size_t i = 0; i < ARRAY_SIZE(usual); i++)
		if (!strcmp(values[STATE], usual[i].state))
			return usual[i].history;
	return "";
}

/* 'F' is a FIN with or without an ACK. What began unseen, or with a reply, passes for a reset. */
static uint8_t first_tcp_flags(const char *history)
{
	switch (*history) {
	case 'S':
		return TH_SYN;
	case 'Q':
		return TH_SYN | TH_FIN;
	case 'A':
		return TH_ACK;
	case 'F':
		return TH_FIN | TH_ACK;
	default:
		return TH_RST;
	}
}

/*
 * Where Zeek misses the replies, the client's going on shows the answer. An ACK alone does not:
 * nmap's -PS and -PA send a SYN and an ACK from one port. Nor does what follows a reset.
 */
static bool client_goes_on(const char *history)
{
	size_t reset_at = strcspn(history, "r");

	return strcspn(history, "A") < reset_at && strcspn(history, "DFR") < reset_at;
}

static void read_tcp(const char *history, struct logged_packet *packet)
{
	packet->tcp_flags = first_tcp_flags(history);
	if (*history == 'S')
		packet->answered = strpbrk(history, "had") || client_goes_on(history);
	else if (strpbrk(history, "hadfD"))
		packet->tcp_flags = TH_RST;
}

/*
 * Zeek shows no TCP options, only how many packets and bytes the originator sent. If those leave
 * room for nothing but bare headers, its SYN had no options. Any other sum proves nothing.
 */
static void read_length(char *const *values, struct logged_packet *packet)
{
	uint64_t packets = log_number(values[PACKETS]), ip_bytes = log_number(values[IP_BYTES]);

	packet->transport_bytes = PLAIN_TRANSPORT_BYTES;
	if (!packets || !ip_bytes)
		return;
	logged_packet_set_ip_bytes(packet, ip_bytes / packets + (ip_bytes % packets != 0));
	if (packet->protocol == IPPROTO_TCP && packet->transport_bytes != sizeof(struct tcphdr))
		packet->transport_bytes = PLAIN_TRANSPORT_BYTES;
}

static bool is_true(const char *value)
{
	return value && (*value == 'T' || *value == 't');
}

static enum log_line read_connection(char *const *values, struct log_clock *clock,
                                     struct logged_packet *packet)
{
	for (enum field field = 0; field <= STATE; field++)
		if (!values[field])
			return LOG_OTHER;
	packet->protocol = log_protocol(values[PROTOCOL]);
	if (!packet->protocol || !log_time_read_field(clock, values[TIME]))
		return LOG_OTHER;
	packet->is_connection = true;
	packet->is_whole = logged_packet_set_addresses(packet, values[SOURCE], values[DESTINATION]);
	packet->source_port = log_number(values[SOURCE_PORT]);
	packet->icmp_type = packet->source_port;
	packet->port = log_number(values[PORT]);
	packet->local = is_true(values[LOCAL_SOURCE]);
	packet->outward = packet->local && !is_true(values[LOCAL_DESTINATION]);
	packet->for_group = logged_packet_seems_broadcast(packet);
	read_length(values, packet);
	logged_packet_guess_ttl(packet);
	if (packet->protocol == IPPROTO_TCP)
		read_tcp(history_of(values), packet);
	else
		packet->answered = log_number(values[REPLIES]) || strpbrk(history_of(values), "hd");
	return LOG_PACKET;
}

enum log_line zeek_read_columns(struct zeek_columns *columns, char *line, struct log_clock *clock,
                                struct logged_packet *packet)
{
	char *values[UNUSED + 1] = { 0 }, *ends[ZEEK_MOST_COLUMNS];

	if (!columns->count)
		zeek_read_header(columns, STANDARD_COLUMNS);
	size_t count = columns->count;

	for (size_t i = 0; i < count; i++) {
		if (!*line)
			return LOG_OTHER;
		values[columns->fields[i]] = line;
		ends[i] = strchrnul(line, '\t');
		line = ends[i] + (*ends[i] != '\0');
	}
	for (size_t i = 0; i < count; i++)
		*ends[i] = '\0';
	return read_connection(values, clock, packet);
}

enum log_line zeek_read_json(char *line, struct log_clock *clock, struct logged_packet *packet)
{
	char *values[UNUSED];

	json_line_pick(line, field_names, UNUSED, values);
	return read_connection(values, clock, packet);
}
