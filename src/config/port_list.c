#include "config/port_list.h"

#include <stdio.h>

#include "config/number.h"
#include "config/syntax.h"

#define QUOTED_MAX 60

/* A port or a range, and its text. */
struct item {
	const char *start, *end;
	uint32_t first, last;
	bool valid;
	bool grouped;      /* a number in it has a thousands separator */
	bool leading_zero; /* after such a separator, as in "10,000" */
};

/* With @thousands, "10,000", "10 000" and "10.000" are each one number. */
static bool take_port(struct item *item, bool thousands, uint32_t *port)
{
	const char *start = item->end;
	uint32_t units;

	if (!number_take(&item->end, port))
		return false;
	if (!thousands || *start == '0' || !*item->end || !strchr(", .", *item->end))
		return true;
	const char *digits = item->end + 1, *end = digits;

	if (!number_take(&end, &units) || end - digits != 3 || *port >= 1000)
		return true;
	/* "80,443" is too large to be one port. So is "70,000", but nobody writes port 0 like that.
	 */
	if (*port * 1000 + units < PORT_COUNT || !units) {
		*port = *port * 1000 + units;
		item->end = end;
		item->grouped = true;
		item->leading_zero |= *digits == '0';
	}
	return true;
}

static struct item read_item(const char *text, bool thousands)
{
	struct item item = { text, text };

	item.valid = take_port(&item, thousands, &item.first);
	item.last = item.first;

	const char *dash = item.end + strspn(item.end, SYNTAX_SPACES);

	if (item.valid && (*dash == '-' || *item.end == ':')) {
		item.end = dash + 1 + strspn(dash + 1, SYNTAX_SPACES);
		item.valid = take_port(&item, thousands, &item.last);
	}
	size_t surplus = strcspn(item.end, SYNTAX_SEPARATORS);

	item.end += surplus;
	item.valid = item.valid && !surplus && item.first <= item.last && item.last < PORT_COUNT;
	return item;
}

static int quoted_length(const struct item *item)
{
	return (int)MIN(item->end - item->start, QUOTED_MAX);
}

/* Whether the text of @whole is also a list of good items, as "8,443" is. */
static bool is_also_a_list(const struct item *whole)
{
	for (const char *text = whole->start; text < whole->end;) {
		struct item item = read_item(text, false);

		if (!item.valid)
			return false;
		text = item.end + strspn(item.end, SYNTAX_SEPARATORS);
	}
	return !whole->leading_zero;
}

/*
 * "22,443" is surely two ports, since it starts with a port that is often listed. "8,443" may be
 * one. So may "25,565" on a line that has a space after its other commas.
 */
static bool is_doubtful(const struct item *whole, const char *line)
{
	static const uint32_t common_ports[] = { 20, 21, 22, 23, 25, 53 };
	uint32_t before_separator = read_item(whole->start, false).last;

	if (strstr(line, ", "))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(common_ports); i++)
		if (before_separator == common_ports[i])
			return false;
	return true;
}

/* Returns false if @whole cannot be meant as several items. */
static bool check_thousands(const struct item *whole, const char *line, struct problems *problems)
{
	char spelling[24];

	if (whole->first == whole->last)
		snprintf(spelling, sizeof(spelling), "%u", whole->first);
	else
		snprintf(spelling, sizeof(spelling), "%u-%u", whole->first, whole->last);
	if (!is_also_a_list(whole)) {
		problems_error(problems, "'%.*s' has a thousands separator; write '%s'",
		               quoted_length(whole), whole->start, spelling);
		return false;
	}
	if (is_doubtful(whole, line))
		problems_warn(problems,
		              "'%.*s' is read as separate items; write '%s' if it is one, "
		              "or else separate them with ', '",
		              quoted_length(whole), whole->start, spelling);
	return true;
}

void port_list_read(struct ports *ports, const char *line, struct problems *problems)
{
	for (const char *text = line; *(text += strspn(text, SYNTAX_SEPARATORS));) {
		struct item item = read_item(text, false), whole = read_item(text, true);

		if (whole.valid && whole.grouped && !check_thousands(&whole, line, problems)) {
			text = whole.end;
			continue;
		}
		if (whole.leading_zero)
			item = whole;
		if (!item.valid)
			problems_error(
				problems,
				"'%.*s' is not a port up to 65535 or a range such as 6881-6889",
				quoted_length(&item), item.start);
		else
			ports_add_range(ports, (struct port_range){ item.first, item.last });
		text = item.end;
	}
}
