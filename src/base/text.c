#include "base/text.h"

#include <errno.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct lines lines_of(const char *text, size_t size_bytes)
{
	size_t mark = strlen(BYTE_ORDER_MARK);

	if (size_bytes >= mark && !memcmp(text, BYTE_ORDER_MARK, mark))
		return (struct lines){ text + mark, size_bytes - mark };
	return (struct lines){ text, size_bytes };
}

int lines_next(struct lines *lines, char *line, size_t size_bytes)
{
	const char *start = lines->at;
	size_t length = 0;

	if (!lines->left)
		return 0;
	while (length < lines->left && start[length] != '\n' && start[length] != '\r')
		length++;
	size_t taken = length + (length < lines->left);

	if (taken < lines->left && start[length] == '\r' && start[taken] == '\n')
		taken++;
	lines->at += taken;
	lines->left -= taken;
	lines->number++;
	if (length >= size_bytes || memchr(start, '\0', length))
		return -EINVAL;
	memcpy(line, start, length);
	line[length] = '\0';
	return 1;
}

bool text_is_one_of(const char *word, const char *const *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!strcmp(word, words[i]))
			return true;
	return false;
}

size_t text_control_bytes(const char *at)
{
	const unsigned char *c = (const unsigned char *)at;

	if ((*c && *c < ' ') || *c == 0x7f)
		return 1;
	/* U+0080 to U+009F */
	if (*c == 0xc2 && c[1] >= 0x80 && c[1] <= 0x9f)
		return 2;
	/* U+202A to U+202E and U+2066 to U+2069, which reorder the rest of the line */
	if (*c == 0xe2 && ((c[1] == 0x80 && c[2] >= 0xaa && c[2] <= 0xae) ||
	                   (c[1] == 0x81 && c[2] >= 0xa6 && c[2] <= 0xa9)))
		return 3;
	return 0;
}

void text_write_printable(FILE *out, const char *text)
{
	while (*text) {
		size_t plain = 0;

		while (text[plain] && !text_control_bytes(text + plain))
			plain++;
		fwrite(text, 1, plain, out);
		text += plain;
		if (*text)
			fputc('?', out);
		text += text_control_bytes(text);
	}
}
