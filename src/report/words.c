#include "report/words.h"

#include <stdio.h>
#include <string.h>

const char *field_text(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

long long field_number(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

bool field_is(const json_t *object, const char *key, const char *text)
{
	return !strcmp(field_text(object, key), text);
}

void phrase_add(struct phrase *phrase, const char *separator, const char *more)
{
	size_t used = strlen(phrase->text);

	/* All or nothing, so that no character is cut in two. */
	if (*more && used + strlen(separator) + strlen(more) < sizeof(phrase->text))
		snprintf(phrase->text + used, sizeof(phrase->text) - used, "%s%s",
		         used ? separator : "", more);
}

struct phrase words_number(long long number)
{
	struct phrase phrase = { "" };
	char digits[24], *out = phrase.text;
	int length = snprintf(digits, sizeof(digits), "%llu", (unsigned long long)number);

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	return phrase;
}

struct phrase words_count(long long number, const char *one, const char *several)
{
	struct phrase phrase = words_number(number);

	phrase_add(&phrase, " ", number == 1 ? one : several);
	return phrase;
}

struct phrase words_minute(const json_t *object, const char *key)
{
	const char *time = field_text(object, key), *clock = strchrnul(time, 'T');
	struct phrase phrase;

	snprintf(phrase.text, sizeof(phrase.text), "%.10s %.5s", time, clock + (*clock != '\0'));
	return phrase;
}
