#include "base/sealed.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/text.h"

#define MAX_WORDS 24

static unsigned long checksum_of(const char *text)
{
	return crc32(0, (const Bytef *)text, strlen(text));
}

void sealed_write(FILE *out, const char *format, ...)
{
	char line[SEALED_LINE_BYTES - sizeof(" 01234567")];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	fprintf(out, "%s %08lx\n", line, checksum_of(line));
}

/* Cuts @line into words. Returns how many; 0 if it is damaged. */
static size_t split(char *line, char *words[MAX_WORDS])
{
	char *checksum = strrchr(line, ' '), *end, *rest;
	size_t count = 0;

	if (!checksum)
		return 0;
	*checksum++ = '\0';
	if (strtoul(checksum, &end, 16) != checksum_of(line) || *end)
		return 0;
	for (char *word = strtok_r(line, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
		if (count == MAX_WORDS)
			return 0;
		words[count++] = word;
	}
	return count;
}

bool sealed_number(const char *word, int64_t most, int64_t *value)
{
	char *end;

	*value = strtoll(word, &end, 10);
	return end != word && !*end && *value >= 0 && *value <= most;
}

void sealed_write_end(FILE *out)
{
	sealed_write(out, "end");
}

void sealed_write_file(const struct sealed_format *format, void *table, FILE *out)
{
	fprintf(out, PACKAGE "-%s %d\n", format->name, format->version);
	format->write_lines(table, out);
	sealed_write_end(out);
}

/*
 * A crash may cut an append short. Such a tail has sound lines, no "end" among them, and then
 * perhaps part of one more. Returns the size without it.
 */
static size_t without_torn_tail(const char *text, size_t size_bytes)
{
	const char *end = size_bytes ? memrchr(text, '\n', size_bytes) : NULL, *start;
	char line[SEALED_LINE_BYTES], *words[MAX_WORDS];

	for (; end && (start = memrchr(text, '\n', end - text)); end = start) {
		struct lines lines = { start + 1, end - start };

		if (lines_next(&lines, line, sizeof(line)) <= 0 || !split(line, words))
			break;
		if (!strcmp(words[0], "end"))
			return end + 1 - text;
	}
	return size_bytes;
}

int sealed_read_file(const struct sealed_format *format, void *table, const char *text,
                     size_t size_bytes, struct error *error)
{
	char line[SEALED_LINE_BYTES], magic[64], *words[MAX_WORDS];
	size_t magic_bytes = snprintf(magic, sizeof(magic), PACKAGE "-%s ", format->name);
	struct lines lines = lines_of(text, without_torn_tail(text, size_bytes));
	size_t first_damaged = 0;
	bool ended = false;
	int64_t version;

	for (int status; (status = lines_next(&lines, line, sizeof(line)));) {
		if (status > 0 && lines.number == 1 && !strncmp(line, magic, magic_bytes) &&
		    sealed_number(line + magic_bytes, INT32_MAX, &version)) {
			if (version && version <= format->version)
				continue;
			return error_set(error, -EPROTONOSUPPORT, "format version %d is unknown",
			                 (int)version);
		}
		if (status > 0 && !*line)
			continue;
		size_t count = status > 0 ? split(line, words) : 0;

		if (count && !strcmp(words[0], "end"))
			ended = true;
		else if (!format->read_line(table, words, count) && !first_damaged)
			first_damaged = lines.number;
	}
	if (first_damaged)
		return error_set(error, -EBADMSG, "line %zu is damaged", first_damaged);
	return ended ? 0 : error_set(error, -EBADMSG, "lines are missing");
}
