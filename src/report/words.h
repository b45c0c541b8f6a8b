/* Reads a report's fields, and words its numbers and times. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/util.h"

/* Returned by value, so that several can stand in an argument list. */
struct phrase {
	char text[256];
};

/* "", 0 and false for a field that is missing. */
const char *field_text(const json_t *object, const char *key);
long long field_number(const json_t *object, const char *key);
bool field_is(const json_t *object, const char *key, const char *text);

/* Visits the items of the list in a field. */
#define FIELD_FOR_EACH(item, object, key)                                                 \
	for (size_t item##_index = 0, item##_more = 1; item##_more; item##_more = 0)      \
		for (const json_t *item;                                                  \
		     (item = json_array_get(json_object_get(object, key), item##_index)); \
		     item##_index++)

/* Appends @more to @phrase, after @separator unless either is empty. */
void phrase_add(struct phrase *phrase, const char *separator, const char *more);

struct phrase words_number(long long number); /* 12,345 */

/* "1 address", "2 addresses" */
struct phrase words_count(long long number, const char *one, const char *several);

/* "2026-01-31 12:00", from a field in RFC 3339. */
struct phrase words_minute(const json_t *object, const char *key);
