/* Reads the times in a log, as rsyslog, journalctl, dmesg, RouterOS and Zeek write them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* Start with the first field alone. */
struct log_clock {
	time_t written;  /* when the log was last written, for dates that lack their year */
	int64_t time_ns; /* the last that was read: since 1970, or since the kernel's first start */
	bool has_time;

	/* The last hour that was looked up, and when it began. */
	struct tm hour;
	bool hour_is_utc;
	time_t hour_began;
	uint32_t month_hash; /* of its month's name, if that is in another language */

	/* Times since the kernel's start begin anew with each start. Here they go on. */
	int64_t earlier_boots_ns;
	bool uptime_rises;
};

/* Moves @clock to the time of @line, if that has one. Returns what follows time and host name. */
char *log_time_read(struct log_clock *clock, char *line);

/* The same for a date as in RFC 3339, or seconds or milliseconds since 1970. Fails on all else. */
bool log_time_read_field(struct log_clock *clock, char *field);

void log_time_set_us(struct log_clock *clock, uint64_t since_1970_us);
