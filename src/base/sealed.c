#include "base/sealed.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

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

size_t sealed_split(char *line, char **words, size_t most)
{
	char *checksum = strrchr(line, ' '), *end, *rest;
	size_t count = 0;

	if (!checksum)
		return 0;
	*checksum++ = '\0';
	if (strtoul(checksum, &end, 16) != checksum_of(line) || *end)
		return 0;
	for (char *word = strtok_r(line, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
		if (count == most)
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
