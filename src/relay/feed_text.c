#include "relay/feed_text.h"

#include <ctype.h>
#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "config/address_list.h"
#include "config/encoding.h"

#define SPACES " \t\v\f\n"
#define SEPARATORS SPACES ",;|\"'"
#define DIGITS "0123456789"
#define WORD_BYTES 96

/* More faulty entries than both of these, and the list is not what it should be. */
#define FEW_FAULTS 3
#define FEW_FAULTS_PERCENT 10

/* Lists by service or region name an address many times. */
#define MAX_REPEATS 4

/* Nobody lists the two ends of so large a network as two hosts. */
#define PLAIN_RANGE_BITS 8

struct reading {
	struct prefix_set *prefixes;
	size_t max_count;
	size_t line, entries, faults;
	size_t announced; /* how many entries it says that it has */
	bool has_ranges;
	struct error first_fault;
};

static void note_fault(struct reading *reading, const struct error *fault)
{
	if (!reading->faults++)
		error_set(&reading->first_fault, 0, "line %zu: %s", reading->line, fault->text);
}

static int add(struct reading *reading, struct prefix prefix, struct error *error)
{
	if (++reading->entries > MAX_REPEATS * reading->max_count)
		return error_set(error, -E2BIG, "more than %zu addresses", reading->max_count);
	return prefix_set_add(reading->prefixes, prefix)
	               ? error_system(error, -ENOMEM, "cannot keep it")
	               : 0;
}

static int add_word(struct reading *reading, const char *word, struct error *error)
{
	struct prefix prefix;

	if (!prefix_parse(word, &prefix, error))
		return add(reading, prefix, error);
	note_fault(reading, error);
	return 0;
}

/* Also a mistyped one; but no number, date, time or name. */
static bool looks_like_address(const char *word)
{
	size_t dots = 0, colons = 0;

	for (const char *c = word; *c; c++) {
		dots += *c == '.';
		colons += *c == ':';
	}
	if (!colons)
		return dots >= 3 && !word[strspn(word, DIGITS "./-*")];
	return (colons >= 7 || strstr(word, "::")) && !word[strspn(word, DIGITS "abcdefABCDEF:./")];
}

static const char *take_word(const char *text, char word[WORD_BYTES])
{
	text += strspn(text, SEPARATORS);
	size_t length = strcspn(text, SEPARATORS), kept = MIN(length, WORD_BYTES - 1);

	memcpy(word, text, kept);
	word[kept] = '\0';
	return text + length;
}

/* DShield has written them with leading zeroes, as in 198.051.100.000. */
static bool read_padded(const char *word, struct addr *addr)
{
	char plain[WORD_BYTES];
	size_t length = 0;

	for (const char *c = word; *c; c++)
		if (*c != '0' || !isdigit((unsigned char)c[1]) ||
		    (length && plain[length - 1] != '.'))
			plain[length++] = *c;
	plain[length] = '\0';
	return addr_parse(plain, addr);
}

/* Two addresses are a range only if they are the ends of one prefix. */
static bool read_range(const char *first_word, const char *last_word, struct prefix *range)
{
	struct addr first, last;

	if (!read_padded(first_word, &first) || !read_padded(last_word, &last))
		return false;
	*range = prefix_widest_from(first, last);
	return addr_equal(prefix_last(*range), last);
}

/* As in "allow": several addresses, or one with its netmask. */
static int read_address_list(struct reading *reading, char *line, struct error *error)
{
	struct prefix prefix;
	int status = 0, found;

	for (char *c = line; (c = strpbrk(c, "\"';|"));)
		*c = ' ';
	for (const char *rest = line;
	     !status && (found = address_list_next(&rest, &prefix, error));) {
		if (found < 0) {
			note_fault(reading, error);
			break;
		}
		status = add(reading, prefix, error);
	}
	return status;
}

static int read_line(struct reading *reading, char *line, struct error *error)
{
	char first[WORD_BYTES], second[WORD_BYTES], third[WORD_BYTES];
	struct prefix range;

	take_word(take_word(take_word(line, first), second), third);
	bool is_heading = !reading->entries && !strpbrk(line, ".:");
	bool is_spaced_range = !strcmp(second, "-") && looks_like_address(third);
	bool is_pair = looks_like_address(second) && !looks_like_address(third);

	if (!*first || is_heading)
		return 0;
	/* Further columns may be empty, or pass for a comment, as "#N/A" does. */
	if (is_pair && read_range(first, second, &range) &&
	    (*third || reading->has_ranges || range.length <= ADDR_BITS - PLAIN_RANGE_BITS)) {
		reading->has_ranges = true;
		return add(reading, range, error);
	}
	if (is_pair && reading->has_ranges) {
		error_set(error, 0, "'%s' and '%s' are not the ends of one prefix", first, second);
		note_fault(reading, error);
		return 0;
	}
	if (looks_like_address(second) || is_spaced_range || *second == '/' ||
	    first[strlen(first) - 1] == '/')
		return read_address_list(reading, line, error);
	return add_word(reading, first, error);
}

/* FireHOL's lists say "# Entries : 4420 subnets, 611 unique IPs", or the second alone. */
static void take_comment(struct reading *reading, char *line)
{
	static const char count_start[] = "# Entries ";

	if (!strncmp(line, count_start, strlen(count_start)) && strchr(line, ':'))
		reading->announced = strtoul(strchr(line, ':') + 1, NULL, 10);
	/* A ';' within a word starts no comment: it separates columns. */
	for (char *c = line; (c = strpbrk(c, "#;")); c++)
		if (*c == '#' || c == line || strchr(SPACES ",", c[-1])) {
			*c = '\0';
			return;
		}
}

/* A typed file may lack its last line end too. But 203.0.113.7/3, an eighth of IPv4, was a /32. */
static bool ends_within_prefix(const char *line)
{
	const char *last = line + strlen(line);
	char address[WORD_BYTES];
	struct error ignored;
	struct prefix prefix;
	struct addr addr;

	while (last > line && !strchr(SEPARATORS, last[-1]))
		last--;
	snprintf(address, sizeof(address), "%.*s", (int)strcspn(last, "/"), last);
	if (!addr_parse(address, &addr) || prefix_parse(last, &prefix, &ignored))
		return false;
	int offset_bits = addr_is_v4(addr) ? ADDR_V4_OFFSET_BITS : 0;
	bool may_lack_digit = 10 * (prefix.length - offset_bits) <= ADDR_BITS - offset_bits;

	return may_lack_digit && !addr_equal(addr, prefix.addr);
}

static int read_lines(struct reading *reading, char *text, struct error *error)
{
	int status = 0;

	for (char *line; !status && (line = strsep(&text, "\n")); reading->line++) {
		size_t earlier_faults = reading->faults;

		if (!text && ends_within_prefix(line))
			return error_set(error, -EINVAL, "it is cut off within its last prefix");
		take_comment(reading, line);
		status = read_line(reading, line, error);
		if (!text && reading->faults > earlier_faults)
			return error_at(error, -EINVAL, "it may be cut off in line %zu",
			                reading->line);
	}
	return status;
}

/* Spamhaus writes an object a line, and the count of those in a last one. */
static void note_outer_key(struct reading *reading, const char *key, const char *rest)
{
	rest += strspn(rest, SPACES);
	if (*rest == ':' && !strcmp(key, "sblid"))
		reading->announced = SIZE_MAX;
	else if (*rest == ':' && !strcmp(key, "records") && reading->entries)
		reading->announced = strtoul(rest + 1, NULL, 10);
}

/* Moves @text past the string that it begins with. */
static int read_string(struct reading *reading, const char **text, bool is_outer,
                       struct error *error)
{
	json_error_t fault;
	json_t *string = json_loads(
		*text, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &fault);
	const char *word = json_string_value(string);
	int status = 0;

	if (!string)
		return error_set(error, -EINVAL, "its JSON is cut off or faulty in line %zu",
		                 reading->line);
	*text += fault.position;
	if (looks_like_address(word))
		status = add_word(reading, word, error);
	else if (is_outer)
		note_outer_key(reading, word, *text);
	json_decref(string);
	return status;
}

/*
 * Only the strings and the nesting matter, so jansson gets one string at a time. Its tree of a
 * hostile text would take eighty times that text's size.
 */
static int read_json(struct reading *reading, const char *text, struct error *error)
{
	int status = 0;
	long depth = 0;

	while (!status && depth >= 0 && (text = strpbrk(text, "\"{}[]\n"))) {
		if (*text == '"') {
			status = read_string(reading, &text, depth == 1, error);
			continue;
		}
		char mark = *text++;

		reading->line += mark == '\n';
		depth += (mark == '{' || mark == '[') - (mark == '}' || mark == ']');
	}
	if (!status && depth)
		return error_set(error, -EINVAL, "its JSON is cut off or faulty in line %zu",
		                 reading->line);
	return status;
}

static int judge(const struct reading *reading, struct error *error)
{
	size_t faults = reading->faults, all = reading->entries + faults;

	if (reading->announced == SIZE_MAX)
		return error_set(error, -EINVAL, "it is cut off before its count");
	if (all < reading->announced)
		return error_set(error, -EINVAL, "it is cut off: it has %zu of %zu entries", all,
		                 reading->announced);
	if (!all)
		return error_set(error, -EINVAL, "it is empty, or names no address");
	if (faults > reading->entries ||
	    (faults > FEW_FAULTS && 100 * faults > FEW_FAULTS_PERCENT * all))
		return error_set(error, -EINVAL, "%zu of its %zu entries are faulty, as in %s",
		                 faults, all, reading->first_fault.text);
	if (reading->prefixes->count > reading->max_count)
		prefix_set_seal(reading->prefixes);
	if (reading->prefixes->count > reading->max_count)
		return error_set(error, -E2BIG, "more than %zu addresses", reading->max_count);
	*error = (struct error){ "" };
	if (faults)
		error_set(error, 0, "%zu faulty %s left out; %s", faults,
		          faults > 1 ? "entries are" : "entry is", reading->first_fault.text);
	return 0;
}

static int read_text(struct reading *reading, char *text, struct error *error)
{
	char first = text[strspn(text, SPACES)];

	if (first == '<')
		return error_set(error, -EINVAL, "it is HTML, and no list");
	return (first == '{' || first == '[') ? read_json(reading, text, error)
	                                      : read_lines(reading, text, error);
}

int feed_text_read(const char *bytes, size_t size_bytes, size_t max_count,
                   struct prefix_set *prefixes, struct error *error)
{
	struct reading reading = { .prefixes = prefixes, .max_count = max_count, .line = 1 };
	unsigned line = 1;
	char *text;
	int status = encoding_read(bytes, size_bytes, &text, &line, error);

	if (status)
		return error_at(error, status, "line %u", line);
	status = read_text(&reading, text, error);
	free(text);
	return status ? status : judge(&reading, error);
}
