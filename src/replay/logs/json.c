#include "replay/logs/json.h"

#include <string.h>

static char *skip_spaces(char *text)
{
	while (*text == ' ')
		text++;
	return text;
}

/* A quote within a string has a backslash before it, so no part of a string passes for a name. */
static char *find_value(char *text, const char *name)
{
	while ((text = strstr(text, name))) {
		text = skip_spaces(text + strlen(name));
		if (*text == ':')
			return skip_spaces(text + 1);
	}
	return NULL;
}

static char *end_value(char *value)
{
	char *end = value;

	if (*value == '"') {
		end = ++value;
		while (*(end += strcspn(end, "\"\\")) == '\\' && end[1])
			end += 2;
	} else {
		end += strcspn(end, ", }");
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
		if (values[i])
			from = values[i];
	}
	for (size_t i = 0; i < count; i++)
		if (values[i])
			values[i] = end_value(values[i]);
}
