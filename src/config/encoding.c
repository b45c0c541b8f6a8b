#include "config/encoding.h"

#include <errno.h>
#include <iconv.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define GENERAL_PUNCTUATION "\xe2\x80" /* how U+2000 to U+203F begin */
#define SHOWN_BYTES 24

static bool begins(const char *bytes, size_t size_bytes, const char *mark)
{
	return size_bytes >= strlen(mark) && !memcmp(bytes, mark, strlen(mark));
}

/* Returns the length. What cannot be converted ends the text with a NUL, to be refused. */
static size_t from_utf16(const char *bytes, size_t size_bytes, char *text, size_t room_bytes)
{
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	char *in = (char *)bytes, *out = text;

	if ((intptr_t)converter != -1) {
		iconv(converter, &in, &size_bytes, &out, &room_bytes);
		iconv_close(converter);
	}
	if (size_bytes)
		*out++ = '\0';
	return out - text;
}

/* @in may be @text. Returns 0, or the line of a NUL. */
static unsigned normalise(const char *in, size_t size_bytes, char *text)
{
	unsigned line = 1;
	char *out = text;

	for (const char *end = in + size_bytes; in < end; in++) {
		if (!*in)
			return line;
		if (*in == '\r' || *in == '\n') {
			in += begins(in, end - in, "\r\n");
			*out++ = '\n';
			line++;
		} else if (*in != ' ' && *in != '\t' && *in != '\v' && *in != '\f') {
			*out++ = *in;
		} else if (out == text || out[-1] != ' ') {
			*out++ = ' ';
		}
	}
	*out = '\0';
	return 0;
}

int encoding_read(const char *bytes, size_t size_bytes, char **text, unsigned *line,
                  struct error *error)
{
	bool is_utf16 =
		begins(bytes, size_bytes, "\xff\xfe") || begins(bytes, size_bytes, "\xfe\xff");
	size_t room_bytes = is_utf16 ? 2 * size_bytes : size_bytes;
	char *made = malloc(room_bytes + 1);

	if (!made)
		return error_system(error, -ENOMEM, "cannot read it");
	if (is_utf16) {
		size_bytes = from_utf16(bytes, size_bytes, made, room_bytes);
		bytes = made;
	}
	size_t mark = begins(bytes, size_bytes, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;

	*line = normalise(bytes + mark, size_bytes - mark, made);
	if (*line) {
		free(made);
		return error_set(error, -EINVAL,
		                 "a NUL byte, or damaged UTF-16: save the file as UTF-8 text");
	}
	*text = made;
	return 0;
}

static int refuse(const char *line, const char *odd, struct error *error)
{
	int shown = (int)MIN(odd - line, SHOWN_BYTES);

	return error_set(
		error, -EINVAL,
		"a character that is not ASCII, %s%.*s%s; type a plain space, dash, quote or letter in its place",
		shown ? "after '" : "at the start", shown, odd - shown, shown ? "'" : "");
}

int encoding_check_ascii(const char *line, struct error *error)
{
	for (const char *c = line; *c; c++)
		if (*c & 0x80)
			return refuse(line, c, error);
	return 0;
}

int encoding_check_punctuation(const char *line, struct error *error)
{
	const char *odd = strstr(line, NO_BREAK_SPACE);

	if (!odd)
		odd = strstr(line, GENERAL_PUNCTUATION);
	return odd ? refuse(line, odd, error) : 0;
}
