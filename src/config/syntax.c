#include "config/syntax.h"

#include <errno.h>
#include <ini.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/encoding.h"
#include "config/setting.h"

#define SECTION_BYTES 48

struct reader {
	char *unread;     /* the lines to come */
	const char *rest; /* what inih has not had of this line */
	bool have_key;    /* since the last heading */
	bool wants_more;  /* the line before ended in a comma or a backslash */
	bool refused;     /* the last key's line was bad, so those that continue it are skipped */
	char heading[SECTION_BYTES + 2]; /* the last one, in the form that inih takes */
	char *value;                     /* the pieces of this line's value, joined again */
	size_t value_length;
	struct syntax_entry entry;
	syntax_handler *handler;
	void *context;
	struct problems *problems;
};

char *syntax_trim(char *text)
{
	text += strspn(text, SYNTAX_SPACES);
	size_t length = strlen(text);
	while (length && strchr(SYNTAX_SPACES, text[length - 1]))
		length--;
	text[length] = '\0';
	return text;
}

/* Only text holds a quote, ';' or '#', so quotes protect nothing and only have to pair up. */
static bool strip_comment_and_quotes(struct reader *reader, char *line)
{
	char *comment = line + strcspn(line, ";#");

	reader->entry.semicolon = *comment == ';' && comment > line &&
	                          !strchr(" ,=", comment[-1]) && *syntax_trim(comment + 1);
	*comment = '\0';
	for (char *open = line; (open = strpbrk(open, "\"'"));) {
		char *close = strchr(open + 1, *open);

		if (!close)
			return false;
		*open = *close = ' ';
	}
	return true;
}

/*
 * inih reports no heading, and would ignore whatever follows the bracket. A bad heading still
 * starts its section, or every key below it would be reported as misplaced.
 */
static void read_heading(struct reader *reader, const char *line)
{
	const char *close = strchr(line, ']');
	char name[SECTION_BYTES];

	snprintf(name, sizeof(name), "%.*s", (int)strcspn(line + 1, "]"), line + 1);
	struct syntax_entry entry = { .section = syntax_trim(name) };

	if (!close || close[1] || close - line > SECTION_BYTES)
		problems_error(reader->problems,
		               "expected [section] alone on its line, not '%.60s'", line);
	else
		reader->handler(reader->context, &entry);
	snprintf(reader->heading, sizeof(reader->heading), "[%s]", entry.section);
	reader->rest = reader->heading;
	reader->have_key = false;
}

/* "key: value" is told from an IPv6 address by the space after its first colon. */
static bool has_key(const char *line)
{
	const char *colon = strchr(line, ':');

	return strchr(line, '=') || (colon && (colon[1] == ' ' || !colon[1]));
}

/* Passes over the rest of a bad line. */
static void refuse_line(struct reader *reader)
{
	reader->rest = "";
	reader->refused = true;
}

/* Text goes around inih, which would cut it at a ';' or at the end of its buffer. */
static bool read_text(struct reader *reader, char *line)
{
	size_t key_length = strcspn(line, "=:");
	char key[32], section[sizeof(reader->heading)], quote = '\0';

	snprintf(key, sizeof(key), "%.*s", (int)MIN(key_length, sizeof(key)), line);
	if (!line[key_length] || !setting_key_is_text(syntax_trim(key)))
		return false;
	char *value = line + key_length + 1, *end = value;

	for (; *end && (quote || !strchr(";#", *end) || (end > value && end[-1] != ' ')); end++)
		if (quote ? *end == quote : *end == '"' || *end == '\'')
			quote = (char)(quote ? '\0' : *end);
	*end = '\0';
	snprintf(section, sizeof(section), "%.*s", (int)strcspn(reader->heading + 1, "]"),
	         reader->heading + 1);
	reader->handler(reader->context,
	                &(struct syntax_entry){ section, syntax_trim(key), syntax_trim(value) });
	reader->have_key = reader->wants_more = reader->refused = false;
	return true;
}

static void start_line(struct reader *reader)
{
	char *line = strsep(&reader->unread, "\n");
	bool may_continue = *line == ' ' || reader->wants_more;
	struct error odd;

	reader->problems->place.line++;
	if (read_text(reader, line))
		return;
	bool quotes_pair = strip_comment_and_quotes(reader, line);

	line = syntax_trim(line);
	if (!*line)
		return;

	char *last = line + strlen(line) - 1;
	reader->wants_more = *last == ',' || *last == '\\';
	if (*last == '\\')
		*last = '\0';
	reader->rest = syntax_trim(line);
	reader->value_length = 0;
	reader->entry.continued = !has_key(line) && *line != '[';
	if (!reader->entry.continued) {
		reader->have_key = true;
		reader->refused = false;
	}
	if (encoding_check_ascii(line, &odd)) {
		problems_error(reader->problems, "%s", odd.text);
		refuse_line(reader);
	} else if (*line == '[') {
		read_heading(reader, line);
	} else if (!quotes_pair) {
		problems_error(reader->problems, "a quote is not closed");
		refuse_line(reader);
	} else if (reader->entry.continued && !(reader->have_key && may_continue)) {
		problems_error(reader->problems, "expected key = value, not '%.60s'%s", line,
		               reader->have_key ? "; indent a line that continues a list" : "");
		refuse_line(reader);
	} else if (reader->refused) {
		refuse_line(reader);
	}
}

/* How much of the line's rest fits in @room without cutting an item or a key; 0 if none does. */
static size_t piece_length(const struct reader *reader, size_t room, bool indented)
{
	size_t length = strnlen(reader->rest, room + 1);

	if (length <= room)
		return length;
	for (length = room; length && !strchr(" ,", reader->rest[length]);)
		length--;
	return indented || strcspn(reader->rest, "=:") < length ? length : 0;
}

/* inih's fgets(). It takes an indented line, and no other, as more for the same key. */
static char *next_piece(char *buffer, int size, void *context)
{
	struct reader *reader = context;

	while (!problems_enough(reader->problems)) {
		bool within_line = *reader->rest;

		if (!within_line && !reader->unread)
			break;
		if (!within_line)
			start_line(reader);

		/* Room for the indent, newline and NUL; a full buffer would make inih ask for more.
		 */
		bool indented = within_line || reader->entry.continued;
		size_t length = piece_length(reader, size - 4, indented);

		if (length) {
			snprintf(buffer, size, "%s%.*s\n", indented ? " " : "", (int)length,
			         reader->rest);
			reader->rest += length;
			return buffer;
		}
		if (*reader->rest) {
			problems_error(reader->problems, "'%.40s...' is too long",
			               reader->rest + strspn(reader->rest, " ,"));
			refuse_line(reader);
		}
	}
	return NULL;
}

static int take_value(void *context, const char *section, const char *key, const char *value)
{
	struct reader *reader = context;
	struct syntax_entry entry = reader->entry;

	/* Some builds of inih announce headings, or pass on keys that have no value. */
	if (!key || !value)
		return 1;
	/* An item's meaning can depend on the next, so the handler gets the whole line. */
	if (reader->value_length && *value != ',')
		reader->value[reader->value_length++] = ' ';
	memcpy(reader->value + reader->value_length, value, strlen(value) + 1);
	reader->value_length += strlen(value);
	entry.section = section;
	entry.key = key;
	entry.value = reader->value;
	if (!*reader->rest)
		reader->handler(reader->context, &entry);
	return 1;
}

int syntax_read(const char *text, size_t size_bytes, syntax_handler *handler, void *context,
                struct problems *problems)
{
	struct reader reader = {
		.rest = "", .handler = handler, .context = context, .problems = problems
	};
	struct error error;
	char *lines;

	problems->place = (struct place){ 0 };
	int status = encoding_read(text, size_bytes, &lines, &problems->place.line, &error);

	if (status == -EINVAL)
		problems_error(problems, "%s", error.text);
	if (status)
		return status == -EINVAL ? 0 : status;
	reader.unread = lines;
	reader.value = malloc(strlen(lines) + 1);
	if (!reader.value) {
		status = -ENOMEM;
	} else if (ini_parse_stream(next_piece, &reader, take_value, &reader) &&
	           !problems->error_count) {
		problems->place.line = 0;
		problems_error(problems, "the INI library could not read it");
	}
	free(reader.value);
	free(lines);
	return status;
}
