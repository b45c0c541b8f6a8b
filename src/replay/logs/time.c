#include "replay/logs/time.h"

#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "base/util.h"

#define LAST_SECOND (INT64_C(1) << 32)
#define MONTHS 12

/* A step into another month that adds more to the day than this is a step back. */
#define MOST_DAYS_ADDED 20
#define NO_YEAR (-1900)

/* Fewer seconds than this count from the kernel's start, not from 1970. */
#define LONGEST_UPTIME_S (DAY_S * 365 * 20)

/* Lines from two processors may be this far out of order. */
#define JITTER_NS (10 * SECOND_NS)

/* Not strptime(), which knows neither fractions nor logs in another language, and is slow. */
struct stamp {
	struct tm date;      /* a tm_mon of -1 is a name that is not known */
	uint32_t month_hash; /* of that name */
	int64_t fraction_ns;
	bool has_offset;
	int offset_s;
};

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static bool take(char **at, char c)
{
	bool found = **at == c;

	*at += found;
	return found;
}

static bool take_number(char **at, int most_digits, int *value)
{
	const char *start = *at;

	for (*value = 0; is_digit(**at) && *at - start < most_digits; ++*at)
		*value = 10 * *value + (**at - '0');
	return *at > start;
}

static int64_t take_fraction(char **at)
{
	int64_t fraction_ns = 0;

	if (take(at, '.') || take(at, ','))
		for (int64_t unit_ns = SECOND_NS / 10; is_digit(**at); unit_ns /= 10)
			fraction_ns += unit_ns * (*(*at)++ - '0');
	return fraction_ns;
}

static void skip_spaces(char **at)
{
	while (take(at, ' '))
		;
}

static void skip_word(char **at)
{
	while (**at && **at != ' ')
		++*at;
	skip_spaces(at);
}

static bool take_time_of_day(char **at, struct stamp *stamp)
{
	if (!take_number(at, 2, &stamp->date.tm_hour) || !take(at, ':') ||
	    !take_number(at, 2, &stamp->date.tm_min) || !take(at, ':') ||
	    !take_number(at, 2, &stamp->date.tm_sec))
		return false;
	stamp->fraction_ns = take_fraction(at);
	return true;
}

static void take_offset(char **at, struct stamp *stamp)
{
	int sign = take(at, '+') ? 1 : take(at, '-') ? -1 : 0, hours = 0, minutes = 0;

	stamp->has_offset = sign || take(at, 'Z') || !strncmp(*at, " UTC", strlen(" UTC"));
	if (sign && take_number(at, 2, &hours)) {
		take(at, ':');
		take_number(at, 2, &minutes);
	}
	stamp->offset_s = sign * (hours * 3600 + minutes * 60);
}

/* "2026-12-29T20:14:53.123456+01:00", also with a space for the T. */
static bool take_iso(char **at, struct stamp *stamp)
{
	struct tm *date = &stamp->date;

	if (!take_number(at, 4, &date->tm_year) || !take(at, '-') ||
	    !take_number(at, 2, &date->tm_mon) || !take(at, '-') ||
	    !take_number(at, 2, &date->tm_mday) || !(take(at, 'T') || take(at, ' ')) ||
	    !take_time_of_day(at, stamp) || !date->tm_mon)
		return false;
	date->tm_year -= 1900;
	date->tm_mon--;
	take_offset(at, stamp);
	return true;
}

/* From 0, or -1. */
static int month_of(const char *name)
{
	static const char names[MONTHS][4] = { "jan", "feb", "mar", "apr", "may", "jun",
		                               "jul", "aug", "sep", "oct", "nov", "dec" };
	const char lower[4] = { (char)(name[0] | ('a' - 'A')), name[1], name[2] };
	int month = MONTHS - 1;

	while (month >= 0 && memcmp(lower, names[month], sizeof(lower)) != 0)
		month--;
	return month;
}

/* "Dec 29 20:14:53", perhaps with the year after it. */
static bool take_traditional(char **at, struct stamp *stamp)
{
	const char *name = *at;
	int year;

	skip_word(at);
	if (!take_number(at, 2, &stamp->date.tm_mday) || !take(at, ' ') ||
	    !take_time_of_day(at, stamp))
		return false;
	stamp->date.tm_mon = month_of(name);
	for (; stamp->date.tm_mon < 0 && *name != ' '; name++)
		stamp->month_hash = 31 * stamp->month_hash + (unsigned char)*name;
	char *after = *at;

	stamp->date.tm_year = NO_YEAR;
	if (take(&after, ' ') && take_number(&after, 4, &year) && year >= 1970 &&
	    (*after == ']' || *after == ' ')) {
		stamp->date.tm_year = year - 1900;
		*at = after;
	}
	return true;
}

/* RouterOS's "dec/29/2026 20:14:53", "dec/29 20:14:53" and "12-29 20:14:53". */
static bool take_routeros(char **at, struct stamp *stamp)
{
	struct tm *date = &stamp->date;

	if (strnlen(*at, sizeof("dec/")) == sizeof("dec/") && (*at)[strlen("dec")] == '/') {
		date->tm_mon = month_of(*at);
		*at += strlen("dec/");
	} else if (take_number(at, 2, &date->tm_mon) && take(at, '-')) {
		date->tm_mon--;
	} else {
		return false;
	}
	if (!take_number(at, 2, &date->tm_mday) ||
	    (take(at, '/') && !take_number(at, 4, &date->tm_year)))
		return false;
	date->tm_year -= 1900;
	return take(at, ' ') && take_time_of_day(at, stamp);
}

static time_t start_of_hour(struct tm hour, bool is_utc)
{
	hour.tm_min = hour.tm_sec = 0;
	hour.tm_isdst = -1;
	return is_utc ? timegm(&hour) : mktime(&hour);
}

/* The first date is the last such before the log was written. */
static void complete_first(time_t written, struct tm *date)
{
	struct tm last;

	localtime_r(&written, &last);
	if (date->tm_mon < 0)
		date->tm_mon = (last.tm_mon + MONTHS - (date->tm_mday > last.tm_mday + 1)) % MONTHS;
	if (date->tm_year != NO_YEAR)
		return;
	date->tm_year = last.tm_year;
	date->tm_year -= start_of_hour(*date, false) > written + DAY_S;
}

/*
 * A later one is next to the last if it can be, before or after it. A log that is read as it grows
 * outlasts clock->written.
 */
static void complete_next(const struct log_clock *clock, struct stamp *stamp)
{
	const struct tm *last = &clock->hour;
	struct tm *date = &stamp->date;

	if (date->tm_mon < 0 && stamp->month_hash == clock->month_hash)
		date->tm_mon = last->tm_mon;
	else if (date->tm_mon < 0)
		date->tm_mon =
			(last->tm_mon +
		         (date->tm_mday - last->tm_mday > MOST_DAYS_ADDED ? MONTHS - 1 : 1)) %
			MONTHS;
	int months = date->tm_mon - last->tm_mon;

	if (date->tm_year != NO_YEAR)
		return;
	date->tm_year = last->tm_year + (months < -1) - (months == MONTHS - 1);
	if (abs(months) > 1 && abs(months) < MONTHS - 1)
		date->tm_year -= start_of_hour(*date, false) > clock->written + DAY_S;
}

static void set_time(struct log_clock *clock, int64_t seconds, int64_t fraction_ns)
{
	clock->time_ns = MIN(MAX(seconds, 0), LAST_SECOND) * SECOND_NS + fraction_ns;
	clock->has_time = true;
}

static void set_date(struct log_clock *clock, struct stamp *stamp)
{
	struct tm *date = &stamp->date, *hour = &clock->hour;

	if (hour->tm_mday)
		complete_next(clock, stamp);
	else
		complete_first(clock->written, date);
	clock->month_hash = stamp->month_hash;
	if (date->tm_hour != hour->tm_hour || date->tm_mday != hour->tm_mday ||
	    date->tm_mon != hour->tm_mon || date->tm_year != hour->tm_year ||
	    stamp->has_offset != clock->hour_is_utc) {
		*hour = *date;
		clock->hour_is_utc = stamp->has_offset;
		clock->hour_began = start_of_hour(*date, stamp->has_offset);
	}
	set_time(clock,
	         clock->hour_began + 60 * (int64_t)date->tm_min + date->tm_sec - stamp->offset_s,
	         stamp->fraction_ns);
}

static bool take_date(struct log_clock *clock, char **at, bool (*take_one)(char **, struct stamp *))
{
	struct stamp stamp = { 0 };
	char *after = *at;

	if (!take_one(&after, &stamp))
		return false;
	*at = after;
	set_date(clock, &stamp);
	return true;
}

/* RouterOS prints today's lines with the time of day alone. */
static bool take_today(struct log_clock *clock, char **at)
{
	struct stamp stamp = { 0 };
	char *after = *at;
	struct tm today;

	if (!take_time_of_day(&after, &stamp) ||
	    strncmp(after, " firewall", strlen(" firewall")) != 0)
		return false;
	localtime_r(&clock->written, &today);
	stamp.date.tm_year = today.tm_year;
	stamp.date.tm_mon = today.tm_mon;
	stamp.date.tm_mday = today.tm_mday;
	*at = after;
	set_date(clock, &stamp);
	return true;
}

/* In a log that runs backward, a step back is no new start. */
static void set_uptime(struct log_clock *clock, int64_t uptime_ns)
{
	int64_t step_ns = clock->earlier_boots_ns + uptime_ns - clock->time_ns;

	if (step_ns < -JITTER_NS && clock->uptime_rises)
		clock->earlier_boots_ns = clock->time_ns;
	else if (clock->has_time && step_ns)
		clock->uptime_rises = step_ns > 0;
	uptime_ns += clock->earlier_boots_ns;
	set_time(clock, uptime_ns / SECOND_NS, uptime_ns % SECOND_NS);
}

static bool take_whole_seconds(char **at, int64_t *seconds)
{
	const char *start = *at;

	for (*seconds = 0; is_digit(**at) && *seconds < LAST_SECOND; ++*at)
		*seconds = 10 * *seconds + (**at - '0');
	return *at > start && *seconds < LAST_SECOND;
}

/* "1234.567890", since the kernel's start or since 1970. */
static bool take_seconds(struct log_clock *clock, char **at)
{
	char *after = *at;
	int64_t seconds;

	if (!take_whole_seconds(&after, &seconds) || *after != '.')
		return false;
	int64_t fraction_ns = take_fraction(&after);

	if (*after != ']' && *after != ' ')
		return false;
	*at = after;
	if (seconds < LONGEST_UPTIME_S)
		set_uptime(clock, seconds * SECOND_NS + fraction_ns);
	else
		set_time(clock, seconds, fraction_ns);
	return true;
}

static bool take_milliseconds(struct log_clock *clock, const char *field)
{
	char *end;
	uint64_t since_1970_ms = strtoull(field, &end, 10);

	if (end == field || *end || since_1970_ms >= LAST_SECOND * 1000)
		return false;
	log_time_set_us(clock, since_1970_ms * 1000);
	return true;
}

bool log_time_read_field(struct log_clock *clock, char *field)
{
	char *at = field;
	int64_t seconds;

	if (!take_whole_seconds(&at, &seconds))
		return take_milliseconds(clock, field);
	if (*at == '-')
		return take_date(clock, &field, take_iso);
	int64_t fraction_ns = take_fraction(&at);

	if (!*at)
		set_time(clock, seconds, fraction_ns);
	return !*at;
}

void log_time_set_us(struct log_clock *clock, uint64_t since_1970_us)
{
	const uint64_t second_us = SECOND_NS / 1000;

	set_time(clock, (int64_t)(since_1970_us / second_us),
	         (int64_t)(since_1970_us % second_us) * 1000);
}

/* A host may be named "audit", and that must not pass for a part of the rule's prefix. */
static char *skip_host(char *at)
{
	char *kernel = strstr(at, "kernel:");

	if (kernel)
		return kernel + strlen("kernel:");
	char *host = at + strspn(at, " "), *end = host + strcspn(host, " []=,:");

	return *end == ' ' ? end : at;
}

/* Before the time may stand a priority, dmesg's facility and level, a bracket or a weekday. */
#define MOST_WORDS_BEFORE 4

char *log_time_read(struct log_clock *clock, char *line)
{
	char *at = line;

	/* The journal indents the further lines of a message, whose dates are not its own. */
	if ((*at == ' ' || *at == '\t') && !strstr(at, "IN=") && !strstr(at, ": in:"))
		return line;
	if (*at == '<')
		at += strspn(at, "<0123456789>");
	for (int words = 0; words <= MOST_WORDS_BEFORE; words++) {
		take(&at, '[');
		skip_spaces(&at);
		if (take_date(clock, &at, take_iso) || take_seconds(clock, &at) ||
		    take_date(clock, &at, take_traditional) ||
		    take_date(clock, &at, take_routeros) || take_today(clock, &at))
			return skip_host(at);
		skip_word(&at);
	}
	return strstr(line, "kernel:") ? skip_host(line) : line;
}
