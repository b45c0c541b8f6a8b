#include "replay/logs/line.h"

#include <strings.h>

#include "replay/logs/formats.h"
#include "replay/logs/json.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define JOURNAL_TIME "__REALTIME_TIMESTAMP"

uint8_t log_protocol(const char *text)
{
	static const struct {
		const char *name;
		uint8_t number;
	} protocols[] = { { "TCP", IPPROTO_TCP },   { "UDPLITE", IPPROTO_UDPLITE },
		          { "UDP", IPPROTO_UDP },   { "ICMPv6", IPPROTO_ICMPV6 },
		          { "ICMP", IPPROTO_ICMP }, { "ESP", IPPROTO_ESP },
		          { "AH", IPPROTO_AH },     { "SCTP", IPPROTO_SCTP } };

	for (size_t i = 0; i < ARRAY_SIZE(protocols); i++)
		if (!strncasecmp(text, protocols[i].name, strlen(protocols[i].name)))
			return protocols[i].number;
	return log_number(text);
}

uint8_t log_tcp_flag(char initial)
{
	static const char initials[] = "FSRPAU"; /* from the lowest bit up */
	const char *found = initial ? strchr(initials, initial) : NULL;

	return found ? 1 << (found - initials) : 0;
}

static enum log_line read_message(struct log_reader *reader, char *message,
                                  struct logged_packet *packet)
{
	enum log_line kind = netfilter_read(message, &reader->prefix, packet);

	if (kind == LOG_OTHER)
		kind = mikrotik_read(message, &reader->prefix, packet);
	return kind == LOG_OTHER ? pf_read(message, packet) : kind;
}

/* A line of "journalctl -o json". */
static enum log_line read_journal(struct log_reader *reader, char *line,
                                  struct logged_packet *packet)
{
	static const char *const names[] = { JOURNAL_TIME, "MESSAGE" };
	char *values[ARRAY_SIZE(names)];

	json_line_pick(line, names, ARRAY_SIZE(names), values);
	if (!values[0] || !values[1])
		return LOG_OTHER;
	log_time_set_us(&reader->clock, log_number(values[0]));
	return read_message(reader, values[1], packet);
}

/* As grep, dmesg and journalctl write them for a terminal. */
static void remove_colours(char *line)
{
	char *to = strchr(line, '\033');

	if (!to)
		return;
	for (const char *from = to; *from;) {
		if (BEGINS(from, "\033[")) {
			from += strlen("\033[");
			from += strspn(from, "0123456789;:");
			from += *from != '\0';
		} else {
			*to++ = *from++;
		}
	}
	*to = '\0';
}

static bool has_columns(const char *line)
{
	return line[strcspn(line, " \t")] == '\t' && *line != '\t';
}

enum log_line log_line_read(struct log_reader *reader, char *line, struct logged_packet *packet)
{
	*packet = LOGGED_PACKET_PLAIN;
	remove_colours(line);
	if (BEGINS(line, BYTE_ORDER_MARK))
		line += strlen(BYTE_ORDER_MARK);
	if (*line == '{' && !BEGINS(line, "{\"ts\"") && strstr(line, JOURNAL_TIME))
		return read_journal(reader, line, packet);
	if (*line == '{')
		return zeek_read_json(line, &reader->clock, packet);
	if (BEGINS(line, "#fields\t")) {
		reader->columns.is_given = true;
		zeek_read_header(&reader->columns, line + strlen("#fields"));
		return LOG_OTHER;
	}
	/* OPNsense's export and some syslog servers have tabs too. */
	if (has_columns(line) &&
	    zeek_read_columns(&reader->columns, line, &reader->clock, packet) == LOG_PACKET)
		return LOG_PACKET;
	return read_message(reader, log_time_read(&reader->clock, line), packet);
}
