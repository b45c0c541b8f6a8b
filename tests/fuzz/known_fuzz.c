/* The input is a file of known clients or of exposed targets, with each line sealed here. */
#include "fuzz.h"

#include <stdlib.h>

#include "base/text.h"
#include "known/saved.h"

/* Whatever was read must be written so that it reads back whole. */
static void read_back(const struct sealed_format *format, void *first, void *second,
                      const char *text, size_t size_bytes)
{
	struct error error;
	char *written;
	size_t written_bytes;
	FILE *out = open_memstream(&written, &written_bytes);

	sealed_read_file(format, first, text, size_bytes, &error);
	sealed_write_file(format, first, out);
	fclose(out);
	int status = sealed_read_file(format, second, written, written_bytes, &error);

	assert(!status);
	free(written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
	static struct exposed_table targets[2];
	struct known_table clients[2] = { 0 };
	struct lines lines = lines_of((const char *)data, size_bytes);
	char line[256] = "", *sealed;
	size_t sealed_bytes;
	FILE *out = open_memstream(&sealed, &sealed_bytes);

	while (lines_next(&lines, line, sizeof(line)))
		sealed_write(out, "%s", line);
	fclose(out);
	read_back(&known_format, &clients[0], &clients[1], sealed, sealed_bytes);
	assert(!memcmp(clients[0].count, clients[1].count, sizeof(clients[0].count)));
	targets[0].count = targets[1].count = 0;
	read_back(&exposed_format, &targets[0], &targets[1], sealed, sealed_bytes);
	assert(targets[0].count == targets[1].count);
	known_free(&clients[0]);
	known_free(&clients[1]);
	free(sealed);
	return 0;
}
