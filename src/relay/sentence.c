#include "relay/sentence.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"

#define MAX_VALUE_BYTES 300
#define MAX_ITEMS 3
#define KEY_BYTES 32

#define SOURCE "{source}< ({label})>"

/*
 * {key} is the value of a field. A part in <> is left out if a field in it is missing. The first
 * row that fits is taken.
 */
static const struct wording {
	const char *event, *reason, *text;
} wordings[] = {
	{ "exposed", NULL,
	  "the suspected scanner " SOURCE
	  " reached< {service} at> {target}<, served by {process}>; "
	  "close that port, or add it to public_ports if it is meant for everyone" },
	{ "scan", NULL,
	  SOURCE " is scanning< with {tool}>< on {interface}>, and has tried {targets}" },
	{ "scan_end", NULL,
	  SOURCE " has stopped scanning, after {probes} probes"
	         "<, and has reached {reached}>" },
	{ "suspect", NULL, SOURCE " may be a scanner, since it has tried {targets}" },
	{ "suspects", NULL, "the count of new suspects in {seconds} is {count}" },
	{ "block", "scan", SOURCE " is blocked for {seconds}, for scanning" },
	{ "block", "suspect", SOURCE " is blocked for {seconds}, as a suspected scanner" },
	{ "block", "fleet", SOURCE " is blocked for {seconds}<, since {members} saw it scan>" },
	{ "block", NULL, SOURCE " is blocked for {seconds}, by hand<: {comment}>" },
	{ "would_block", NULL,
	  SOURCE "< on {interface}> would be blocked for {seconds} (reason: {reason}), "
	         "but is only observed" },
	{ "unblock", NULL, SOURCE " is no longer blocked (reason: {reason})" },
	{ "spared", NULL, SOURCE " is scanning, but is not blocked (reason: {reason})" },
	{ "degraded", NULL, "scanward is missing something ({counter} is {count})<; {advice}>" },
	{ "recovered", NULL, "scanward has recovered ({counter} stopped at {count})" },
	{ "synflood", NULL, "port {port} is flooded with {rate} SYNs a second" },
	{ "synflood_end", NULL,
	  "the flood of port {port} is over after {seconds}, with a peak of {rate} SYNs a second" },
	{ "suppressed", NULL, "events came too fast, and the count of those left out is {count}" },
	{ "ready", NULL, "scanward {version} has started, in {mode} mode" },
	{ "reloaded", NULL, "scanward has read its settings again" },
	{ "repaired", NULL, "scanward has repaired its rules: {message}" },
	{ "error", NULL, "scanward reports an error: {message}" },
	{ "notice", NULL, "{message}" },
	{ "digest", NULL,
	  "since {since} there was more to tell: {events}<, about {sources}>"
	  "<; suspected scanners reached {exposed}>" },
	{ "test", NULL, "this is a test of scanward's notifications, and needs no action" },
	{ NULL, NULL, "{event}< {source}><: {message}>" },
};

/* These reorder or hide text, or break the line: U+0080 to U+009F, and U+2000 to U+207F. */
static size_t invisible_bytes(const unsigned char *text)
{
	if (text[0] == 0xc2 && text[1] < 0xa0)
		return 2;
	return text[0] == 0xe2 && text[1] <= 0x81 ? 3 : 0;
}

/* What is left is no mention, emphasis, link or heading in Slack, Mattermost or Discord. */
static bool is_plain(unsigned char before, const unsigned char *text)
{
	if (*text == '_')
		return isalnum(before) && isalnum(text[1]);
	if (*text == '(')
		return before != ']';
	if (*text == '/')
		return text[1] != '/';
	return isalnum(*text) || *text >= 0x80 || strchr(".,:;'\")[]=+-?!%", *text);
}

/* @text is valid UTF-8. A run of anything but plain characters becomes one space. */
static void write_text(FILE *out, const char *text)
{
	const unsigned char *start = (const unsigned char *)text, *c = start;
	unsigned char last = '\0';

	for (bool has_gap = false; *c && (c - start < MAX_VALUE_BYTES || (*c & 0xc0) == 0x80);) {
		size_t skipped = invisible_bytes(c);

		if (skipped || !is_plain(has_gap ? ' ' : last, c)) {
			has_gap = last;
			c += MAX(skipped, 1);
			continue;
		}
		fputs(has_gap ? " " : "", out);
		fputc(last = *c++, out);
		has_gap = false;
	}
	fputs(*c ? "..." : "", out);
}

static void write_duration(FILE *out, double seconds)
{
	static const struct {
		const char *name;
		double seconds;
	} units[] = { { "day", 86400 }, { "hour", 3600 }, { "minute", 60 }, { "second", 1 } };
	size_t i = 0;

	/* 90 minutes are not "2 hours". */
	while (i + 1 < ARRAY_SIZE(units) && seconds < 2 * units[i].seconds &&
	       seconds != units[i].seconds)
		i++;
	long count = (long)(seconds / units[i].seconds + 0.5);

	fprintf(out, "%ld %s%s", count, units[i].name, count == 1 ? "" : "s");
}

static const char *joint(size_t place, size_t count)
{
	return !place ? "" : place + 1 == count ? " and " : ", ";
}

static void write_list(FILE *out, const json_t *list)
{
	size_t count = MIN(json_array_size(list), MAX_ITEMS + 1);

	for (size_t i = 0; i < count; i++) {
		const char *item = json_string_value(json_array_get(list, i));

		fputs(joint(i, count), out);
		write_text(out, item && i < MAX_ITEMS ? item : "others");
	}
}

/* A digest's counts, by the events' names. */
static void write_counts(FILE *out, json_t *counts)
{
	const char *name;
	size_t place = 0;
	json_t *count;

	json_object_foreach(counts, name, count) {
		fprintf(out, "%s%lld ", joint(place++, json_object_size(counts)),
		        json_integer_value(count));
		write_text(out, name);
		fputs(json_integer_value(count) == 1 ? " event" : " events", out);
	}
}

static void write_value(FILE *out, const char *key, json_t *value)
{
	char hour[sizeof("23:59")];

	if (!strcmp(key, "seconds"))
		write_duration(out, json_number_value(value));
	else if (json_is_number(value))
		fprintf(out, "%.0f", json_number_value(value));
	else if (json_is_array(value))
		write_list(out, value);
	else if (json_is_object(value))
		write_counts(out, value);
	else if (!json_is_string(value))
		fputs("unknown", out);
	else if (!strcmp(key, "since") &&
	         sscanf(json_string_value(value), "%*10[0-9-]T%5[0-9:]", hour) == 1)
		fprintf(out, "%s UTC", hour);
	else
		write_text(out, json_string_value(value));
}

/* @text is at the '{'. */
static json_t *field_at(const json_t *event, const char *text, char key[KEY_BYTES])
{
	snprintf(key, KEY_BYTES, "%.*s", (int)strcspn(text + 1, "}"), text + 1);
	return json_object_get(event, key);
}

static bool is_text(const json_t *value, const char *text)
{
	return json_is_string(value) && !strcmp(json_string_value(value), text);
}

/* @part is at the '<'. */
static bool has_fields(const json_t *event, const char *part)
{
	char key[KEY_BYTES];

	for (; *part != '>'; part++) {
		const json_t *value = *part == '{' ? field_at(event, part, key) : json_true();

		if (!value || json_is_null(value) || is_text(value, "unknown") ||
		    (json_is_array(value) && !json_array_size(value)))
			return false;
	}
	return true;
}

static void fill_in(FILE *out, const char *text, const json_t *event)
{
	char key[KEY_BYTES];

	for (; *text; text++) {
		if (*text == '{') {
			json_t *value = field_at(event, text, key);

			write_value(out, key, value);
			text = strchr(text, '}');
		} else if (*text == '<' && !has_fields(event, text)) {
			text = strchr(text, '>');
		} else if (*text != '<' && *text != '>') {
			fputc(*text, out);
		}
	}
}

char *sentence_of(json_t *event)
{
	const struct wording *wording = wordings;
	char *sentence = NULL;
	size_t size_bytes;
	FILE *out = open_memstream(&sentence, &size_bytes);

	if (!out)
		return NULL;
	while (wording->event &&
	       (!is_text(json_object_get(event, "event"), wording->event) ||
	        (wording->reason && !is_text(json_object_get(event, "reason"), wording->reason))))
		wording++;
	fill_in(out, "<{host}: >", event);
	fill_in(out, wording->text, event);
	fputc('.', out);
	fclose(out);
	return sentence;
}
