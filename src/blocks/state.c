#include "blocks/state.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <zlib.h>

#include "base/text.h"

#define MAGIC "scanward-state"
#define FORMAT_VERSION 1
#define LINE_BYTES 320
#define FIRST_PORT_FIELD 5
#define MAX_FIELDS (FIRST_PORT_FIELD + 16)
#define MAX_ENTRIES (1 << 20)
#define LONGEST_MS (400 * DAY_NS / MILLISECOND_NS)

/* Each line has a checksum of its own, so damage costs that line and cannot block a stranger. */
static void seal_line(FILE *out, const char *line)
{
	fprintf(out, "%s %08lx\n", line, crc32(0, (const Bytef *)line, strlen(line)));
}

static int64_t left_ms(int64_t until_ns, const struct state_clock *now)
{
	return MAX(0, until_ns - now->steady_ns) / MILLISECOND_NS;
}

static bool is_scan_source(struct prefix source)
{
	return source.length == ADDR_BITS || source.length == 64;
}

void state_write_more(FILE *out, const struct block_list *changed, size_t earlier,
                      const struct state_clock *now)
{
	char line[LINE_BYTES];

	snprintf(line, sizeof(line), "clock %s %" PRId64 " %" PRId64, now->boot_id,
	         now->steady_ns / MILLISECOND_NS, now->wall_ns / MILLISECOND_NS);
	seal_line(out, line);
	ARRAY_FOR_EACH(block, changed) {
		enum origin origin = is_scan_source(block->source) ? block->origin : ORIGIN_COMMAND;

		snprintf(line, sizeof(line), "%s %s %" PRId64 " %" PRIu32 " %" PRId64,
		         block_reason(origin), prefix_text(block->source).text,
		         left_ms(block->until_ns, now), block->offences,
		         block->forget_ns ? left_ms(block->forget_ns, now) : 0);
		seal_line(out, line);
	}
	snprintf(line, sizeof(line), "end %zu", earlier + changed->count);
	seal_line(out, line);
}

void state_write(FILE *out, const struct block_list *all, const struct state_clock *now)
{
	fprintf(out, MAGIC " %d\n", FORMAT_VERSION);
	state_write_more(out, all, 0, now);
}

struct reader {
	struct block_table *table;
	const struct state_clock *now;
	int64_t away_ms, saved_ns;
	int64_t entries;
	bool timed, ended, short_of_memory;
	char *fields[MAX_FIELDS];
	size_t field_count;
};

static bool number(const char *text, int64_t most, int64_t *value)
{
	char *end;

	*value = strtoll(text, &end, 10);
	return end != text && !*end && *value >= 0 && *value <= most;
}

static bool split(struct reader *reader, char *line)
{
	char *checksum = strrchr(line, ' '), *end, *rest;

	if (!checksum)
		return false;
	*checksum++ = '\0';
	if (strtoul(checksum, &end, 16) != crc32(0, (const Bytef *)line, strlen(line)) || *end)
		return false;
	reader->field_count = 0;
	for (char *field = strtok_r(line, " ", &rest); field; field = strtok_r(NULL, " ", &rest)) {
		if (reader->field_count == MAX_FIELDS)
			return false;
		reader->fields[reader->field_count++] = field;
	}
	return reader->field_count > 1;
}

static bool read_clock(struct reader *reader)
{
	int64_t steady_ms, wall_ms;

	if (reader->field_count != 4 || !number(reader->fields[2], INT64_MAX, &steady_ms) ||
	    !number(reader->fields[3], INT64_MAX, &wall_ms))
		return false;
	bool same_boot = !strcmp(reader->fields[1], reader->now->boot_id);
	int64_t away_ms = same_boot ? reader->now->steady_ns / MILLISECOND_NS - steady_ms
	                            : reader->now->wall_ns / MILLISECOND_NS - wall_ms;

	if (same_boot && away_ms >= 0)
		reader->saved_ns = (steady_ms + 1) * MILLISECOND_NS - 1;
	reader->away_ms = MIN(MAX(0, away_ms), LONGEST_MS);
	reader->timed = true;
	return true;
}

static int64_t time_after(const struct reader *reader, int64_t saved_ms)
{
	return reader->now->steady_ns + (saved_ms - reader->away_ms) * MILLISECOND_NS;
}

static bool read_block(struct reader *reader, enum origin origin)
{
	int64_t block_ms, offences, history_ms;
	struct block block = { .origin = origin };
	bool manual = origin == ORIGIN_COMMAND;
	struct error ignored;

	if (reader->field_count < 5 || prefix_parse(reader->fields[1], &block.source, &ignored) ||
	    !number(reader->fields[2], LONGEST_MS, &block_ms) ||
	    !number(reader->fields[3], UINT32_MAX, &offences) ||
	    !number(reader->fields[4], LONGEST_MS, &history_ms) ||
	    (!manual && !is_scan_source(block.source)) || reader->table->count == MAX_ENTRIES)
		return false;
	block.until_ns = block_ms > reader->away_ms ? time_after(reader, block_ms) : 0;
	block.offences = offences;
	block.forget_ns =
		offences || history_ms > reader->away_ms ? time_after(reader, history_ms) : 0;
	reader->short_of_memory |= blocks_put(reader->table, &block) != 0;
	reader->entries++;
	return true;
}

static bool read_line(struct reader *reader, char *line)
{
	int64_t entries;

	if (!split(reader, line))
		return false;
	const char *type = reader->fields[0];

	if (!strcmp(type, "clock"))
		return read_clock(reader);
	for (enum origin origin = 0; origin < ORIGIN_COUNT; origin++)
		if (origin_rows[origin].saved && !strcmp(type, block_reason(origin)))
			return read_block(reader, origin);
	reader->ended = !strcmp(type, "end") && number(reader->fields[1], INT64_MAX, &entries) &&
	                entries == reader->entries;
	return !strcmp(type, "end");
}

/*
 * A crash may cut an append short. Such a tail has sound lines, no "end" among them, and then
 * perhaps part of one more. Returns the size without it.
 */
static size_t without_torn_tail(const char *text, size_t size_bytes)
{
	const char *end = memrchr(text, '\n', size_bytes), *start;
	struct reader reader;
	char line[LINE_BYTES];

	for (; end && (start = memrchr(text, '\n', end - text)); end = start) {
		struct lines lines = { start + 1, end - start };

		if (lines_next(&lines, line, sizeof(line)) <= 0 || !split(&reader, line))
			break;
		if (!strcmp(reader.fields[0], "end"))
			return end + 1 - text;
	}
	return size_bytes;
}

int state_read(const char *text, size_t size_bytes, struct block_table *table,
               const struct state_clock *now, int64_t *saved_ns, struct error *error)
{
	struct reader reader = { table, now, .saved_ns = *saved_ns };
	struct lines lines = lines_of(text, without_torn_tail(text, size_bytes));
	size_t first_damaged = 0;
	char line[LINE_BYTES];
	int64_t version;
	int status;

	while ((status = lines_next(&lines, line, sizeof(line)))) {
		if (status > 0 && lines.number == 1 && !strncmp(line, MAGIC " ", sizeof(MAGIC)) &&
		    number(line + sizeof(MAGIC), INT64_MAX, &version)) {
			if (version != FORMAT_VERSION)
				return error_set(error, -EPROTONOSUPPORT,
				                 "format version %" PRId64 " is unknown", version);
		} else if (status < 0 || (*line && !read_line(&reader, line))) {
			first_damaged = first_damaged ? first_damaged : lines.number;
		}
	}
	blocks_prune(table, now->steady_ns, SIZE_MAX);
	*saved_ns = reader.saved_ns;
	if (reader.short_of_memory)
		return error_system(error, -ENOMEM, "cannot keep the blocks");
	if (first_damaged)
		return error_set(error, -EBADMSG, "line %zu is damaged", first_damaged);
	return reader.timed && reader.ended ? 0 : error_set(error, -EBADMSG, "lines are missing");
}

int state_read_kept_ports(const char *text, size_t size_bytes, struct kept_ports *ports)
{
	struct lines lines = lines_of(text, size_bytes);
	struct reader reader;
	char line[LINE_BYTES];
	struct prefix source;
	struct error ignored;
	int64_t port;

	for (int status; (status = lines_next(&lines, line, sizeof(line)));) {
		if (status < 0 || !split(&reader, line))
			continue;
		for (size_t i = FIRST_PORT_FIELD; i < reader.field_count; i++)
			if (!prefix_parse(reader.fields[1], &source, &ignored) &&
			    is_scan_source(source) && number(reader.fields[i], UINT16_MAX, &port) &&
			    array_add(ports, (struct kept_port){ source, port }))
				return -ENOMEM;
	}
	return 0;
}
