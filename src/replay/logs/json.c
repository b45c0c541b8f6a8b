#include "replay/logs/json.h"

#include <jansson.h>

#include "replay/logs/formats.h"

static char *skip_spaces(char *text)
{
	while (*text == ' ')
		text++;
	return text;
}

/*
 * A quote within a string has a backslash before it, so no part of a string passes for a name.
 * strstr() takes longer to get ready than this takes to find a name that is near.
 */
static char *find_value(char *text, const char *name)
{
	size_t length = strlen(name);

	while ((text = strchr(text + 1, *name))) {
		if (text[-1] != '"' || !log_begins_with_name(text, name, length) ||
		    text[length] != '"')
			continue;
		char *colon = skip_spaces(text + length + 1);

		if (*colon == ':')
			return skip_spaces(colon + 1);
	}
	return NULL;
}

/* Within a string, whose first quote ends the search. */
static bool is_escaped(const char *quote)
{
	bool escaped = false;

	while (*--quote == '\\')
		escaped = !escaped;
	return escaped;
}

/* journalctl writes a text that is not printable UTF-8 as an array of its bytes. */
static char *unpack_bytes(char *value)
{
	json_t *bytes = json_loads(value, JSON_DISABLE_EOF_CHECK, NULL);
	size_t count = json_array_size(bytes);

	for (size_t i = 0; i < count; i++)
		value[i] = (char)json_integer_value(json_array_get(bytes, i));
	value[count] = '\0';
	json_decref(bytes);
	return count ? value : NULL;
}

static char *end_value(char *value)
{
	char *end = value;

	if (*value == '[')
		return unpack_bytes(value);
	if (*value == 'n') /* null */
		return NULL;
	if (*value == '"') {
		end = ++value;
		while (*(end = strchrnul(end, '"')) && is_escaped(end))
			end++;
	} else {
		while (*end && *end != ',' && *end != ' ' && *end != '}')
			end++;
	}
	if (!*end)
		return NULL;
	*end = '\0';
	return value;
}

void json_line_pick(char *line, const char *const *names, size_t count, char **values)
{
	char *from = line;

	for (size_t i = 0; i < count; i++) {
		values[i] = find_value(from, names[i]);
		if (!values[i] && from != line)
			values[i] = find_value(line, names[i]);
		if (values[i] && *values[i])
			from = values[i];
	}
	for (size_t i = 0; i < count; i++)
		if (values[i])
			values[i] = end_value(values[i]);
}
