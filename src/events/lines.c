#include "events/lines.h"

#include <stdlib.h>

#include "base/text.h"
#include "events/format.h"

static const char *const columns[] = { "time",      "event",   "source", "reason",  "kind",
	                               "probes",    "seconds", "tool",   "targets", "reached",
	                               "interface", "mac",     "zone",   "scan_id", "host",
	                               "comment",   "message", "target", "service", "process",
	                               "label" };

void event_write_json(void *out, const char *line)
{
	text_write_printable(out, line);
	fputc('\n', out);
}

void event_write_text(void *out, const char *line)
{
	json_t *event = json_loads(line, 0, NULL);
	const char *time = json_string_value(json_object_get(event, "time"));

	if (time)
		fprintf(out, "%.*sZ ", (int)strspn(time, "0123456789-T:"), time);
	json_object_del(event, "time");
	json_object_del(event, "host");
	char *text = time ? event_syslog(event) : NULL;

	if (text) {
		text_write_printable(out, text);
		fputc('\n', out);
	}
	free(text);
	json_decref(event);
}

void event_write_csv_heading(FILE *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		fprintf(out, "%s%s", columns[i], i + 1 < ARRAY_SIZE(columns) ? "," : "\r\n");
}

/* A spreadsheet would take some first characters for the start of a formula. */
static void write_cell(FILE *out, const char *text)
{
	const char *first = text + strspn(text, " ");
	bool is_formula = *first && strchr("=+-@\t\r\n", *first);

	if (!is_formula && !strpbrk(text, ",;\"\t\r\n")) {
		text_write_printable(out, text);
		return;
	}
	fputs(is_formula ? "\"'" : "\"", out);
	while (*text) {
		size_t control_bytes = strchr("\t\n", *text) ? 0 : text_control_bytes(text);

		fprintf(out, "%s%c", *text == '"' ? "\"" : "", control_bytes ? '?' : *text);
		text += MAX(control_bytes, 1);
	}
	fputc('"', out);
}

static void write_value(FILE *out, const json_t *value)
{
	if (json_is_string(value))
		write_cell(out, json_string_value(value));
	else if (json_is_number(value))
		fprintf(out, "%.12g", json_number_value(value));
	for (size_t i = 0; i < json_array_size(value); i++) {
		fputs(i ? " " : "", out);
		write_value(out, json_array_get(value, i));
	}
}

void event_write_csv(void *out, const char *line)
{
	json_t *event = json_loads(line, 0, NULL);

	for (size_t i = 0; event && i < ARRAY_SIZE(columns); i++) {
		write_value(out, json_object_get(event, columns[i]));
		fputs(i + 1 < ARRAY_SIZE(columns) ? "," : "\r\n", out);
	}
	json_decref(event);
}

const char *line_word(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	for (const char *c = text; c && *c; c++)
		if (*c <= ' ' || *c > '~')
			return "?";
	return text ? text : "?";
}
