/* The input is a state file. It is tried as it is, and with a sound checksum on each line. */
#include "fuzz.h"

#include <stdlib.h>
#include <zlib.h>

#include "base/text.h"
#include "blocks/state.h"

static const struct state_clock now = { "boot", DAY_NS, 20000 * DAY_NS };

static int read_blocks(const char *text, size_t size_bytes, struct block_list *blocks)
{
	struct state_file file = { 0 };
	struct kept_ports ports = { 0 };
	struct error error;

	state_begin_reading(&file, now);
	int status = sealed_read_file(&state_format, &file, text, size_bytes, &error);

	if (state_end_reading(&file, blocks, &ports))
		abort();
	array_free(&ports);
	return status;
}

/* Whatever was read must be written so that it reads back whole. */
static void read_back(const char *text, size_t size_bytes)
{
	struct state_file first = { now };
	struct block_list second = { 0 };
	char *written;
	size_t written_bytes;
	FILE *out = open_memstream(&written, &written_bytes);

	read_blocks(text, size_bytes, &first.blocks);
	sealed_write_file(&state_format, &first, out);
	fclose(out);
	int status = read_blocks(written, written_bytes, &second);

	assert(!status && first.blocks.count == second.count);
	for (size_t i = 0; i < second.count; i++) {
		const struct block *was = &first.blocks.items[i], *is = &second.items[i];

		assert(was->until_ns == is->until_ns &&
		       !strcmp(comment_text(was->comment), comment_text(is->comment)));
	}
	block_list_free(&first.blocks);
	block_list_free(&second);
	free(written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
	struct lines lines = lines_of((const char *)data, size_bytes);
	char line[512] = "", *sealed;
	size_t sealed_bytes;
	FILE *out = open_memstream(&sealed, &sealed_bytes);

	while (lines_next(&lines, line, sizeof(line)))
		fprintf(out, "%s %08lx\n", line, crc32(0, (const Bytef *)line, strlen(line)));
	fclose(out);
	read_back((const char *)data, size_bytes);
	read_back(sealed, sealed_bytes);
	free(sealed);
	return 0;
}
