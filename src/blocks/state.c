#include "blocks/state.h"

/* Only the calls that are alike in NetBSD and OpenBSD are used. */
#define LIBBSD_NETBSD_VIS 1
#include <bsd/vis.h>
#include <inttypes.h>

#include "base/util.h"

#define MAX_ENTRIES (1 << 20)
#define LONGEST_MS (400 * DAY_NS / MILLISECOND_NS)

/* The words of a block's line. */
enum {
	WORD_ORIGIN,
	WORD_SOURCE,
	WORD_BLOCK_MS,
	WORD_OFFENCES,
	WORD_HISTORY_MS,
	WORD_REST, /* of a manual block, its seconds; of any other, in version 1, its ports */
};

static int64_t left_ms(const struct state_writer *writer, int64_t until_ns)
{
	return until_ns ? MAX(0, until_ns - writer->now_ns) / MILLISECOND_NS : 0;
}

static bool is_scan_source(struct prefix source)
{
	return source.length == ADDR_BITS || source.length == 64;
}

void state_write_clock(struct state_writer *writer, struct state_clock now, FILE *out)
{
	*writer = (struct state_writer){ now.steady_ns };
	sealed_write(out, "clock %s %" PRId64 " %" PRId64, now.boot_id,
	             now.steady_ns / MILLISECOND_NS, now.wall_ns / MILLISECOND_NS);
}

/* It holds for the manual blocks that follow, since a command gives one to very many. */
static void write_comment(struct state_writer *writer, const char *text, FILE *out)
{
	char word[3 * COMMENT_BYTES];

	if (!strcmp(text, writer->comment))
		return;
	snprintf(writer->comment, sizeof(writer->comment), "%s", text);
	strvis(word, writer->comment, VIS_HTTPSTYLE);
	sealed_write(out, "comment%s%s", *word ? " " : "", word);
}

void state_write_block(struct state_writer *writer, const struct block *block, FILE *out)
{
	enum origin origin = is_scan_source(block->source) ? block->origin : ORIGIN_COMMAND;
	char seconds[16] = "";

	if (block_is_manual(block)) {
		write_comment(writer, comment_text(block->comment), out);
		snprintf(seconds, sizeof(seconds), " %" PRIu32, block->seconds);
	}
	sealed_write(out, "%s %s %" PRId64 " %" PRIu32 " %" PRId64 "%s", block_reason(origin),
	             prefix_text(block->source).text, left_ms(writer, block->until_ns),
	             block->offences, left_ms(writer, block->forget_ns), seconds);
}

static void write_lines(void *context, FILE *out)
{
	const struct state_file *file = context;
	struct state_writer writer;

	state_write_clock(&writer, file->now, out);
	ARRAY_FOR_EACH(block, &file->blocks)
		state_write_block(&writer, block, out);
}

static bool read_clock(struct state_file *file, char **words, size_t count)
{
	int64_t steady_ms, wall_ms;

	if (count != 4 || !sealed_number(words[2], INT64_MAX, &steady_ms) ||
	    !sealed_number(words[3], INT64_MAX, &wall_ms))
		return false;
	bool same_boot = !strcmp(words[1], file->now.boot_id);
	int64_t away_ms = same_boot ? file->now.steady_ns / MILLISECOND_NS - steady_ms
	                            : file->now.wall_ns / MILLISECOND_NS - wall_ms;

	if (same_boot && away_ms >= 0)
		file->saved_ns = (steady_ms + 1) * MILLISECOND_NS - 1;
	file->away_ms = MIN(MAX(0, away_ms), LONGEST_MS);
	return true;
}

static bool read_comment(struct state_file *file, char **words, size_t count)
{
	char text[SEALED_LINE_BYTES];

	if (count == 1)
		return true;
	return count == 2 && strunvisx(text, words[1], VIS_HTTPSTYLE) >= 0 &&
	       (file->comment = comment_new(text));
}

static bool read_ports(struct state_file *file, struct prefix source, char **words, size_t count)
{
	int64_t port;

	for (size_t i = WORD_REST; i < count; i++)
		if (!sealed_number(words[i], UINT16_MAX, &port) ||
		    array_add(&file->ports, (struct kept_port){ source, port }))
			return false;
	return true;
}

static int64_t time_after(const struct state_file *file, int64_t saved_ms)
{
	return file->now.steady_ns + (saved_ms - file->away_ms) * MILLISECOND_NS;
}

static bool read_block(struct state_file *file, enum origin origin, char **words, size_t count)
{
	int64_t block_ms, offences, history_ms, seconds = 0;
	struct block block = { .origin = origin };
	struct error ignored;

	if (count < WORD_REST || prefix_parse(words[WORD_SOURCE], &block.source, &ignored) ||
	    !sealed_number(words[WORD_BLOCK_MS], LONGEST_MS, &block_ms) ||
	    !sealed_number(words[WORD_OFFENCES], UINT32_MAX, &offences) ||
	    !sealed_number(words[WORD_HISTORY_MS], LONGEST_MS, &history_ms) ||
	    file->table.count == MAX_ENTRIES)
		return false;
	if (origin == ORIGIN_COMMAND) {
		if (count > WORD_REST && !sealed_number(words[WORD_REST], UINT32_MAX, &seconds))
			return false;
	} else if (!is_scan_source(block.source) || !read_ports(file, block.source, words, count)) {
		return false;
	}
	block.until_ns = block_ms > file->away_ms ? time_after(file, block_ms) : 0;
	block.offences = offences;
	block.forget_ns = offences || history_ms > file->away_ms ? time_after(file, history_ms) : 0;
	if (block_is_manual(&block)) {
		block.seconds = seconds;
		block.comment = file->comment;
	}
	return !blocks_put(&file->table, &block);
}

static void forget_comment(struct state_file *file)
{
	comment_release(file->comment);
	file->comment = NULL;
}

static bool read_line(void *context, char **words, size_t count)
{
	struct state_file *file = context;

	for (enum origin origin = 0; count && origin < ORIGIN_COUNT; origin++)
		if (origin_rows[origin].saved && !strcmp(words[WORD_ORIGIN], block_reason(origin)))
			return read_block(file, origin, words, count);
	/* Also at a damaged line, which may have been another comment. */
	forget_comment(file);
	if (count && !strcmp(words[0], "comment"))
		return read_comment(file, words, count);
	return count && !strcmp(words[0], "clock") && read_clock(file, words, count);
}

const struct sealed_format state_format = {
	.name = "state",
	.version = 2,
	.read_line = read_line,
	.write_lines = write_lines,
};

void state_begin_reading(struct state_file *file, struct state_clock now)
{
	file->now = now;
	file->away_ms = 0;
	file->saved_ns = INT64_MIN;
	blocks_init(&file->table);
}

int state_end_reading(struct state_file *file, struct block_list *blocks, struct kept_ports *ports)
{
	blocks_prune(&file->table, file->now.steady_ns, SIZE_MAX);
	int status = blocks ? blocks_copy(&file->table, blocks) : 0;

	ARRAY_FOR_EACH(port, &file->ports)
		if (blocks && !status)
			status = array_add(ports, *port);
	array_free(&file->ports);
	blocks_free(&file->table);
	forget_comment(file);
	return status;
}
