/*
 * Picks members from a line of flat JSON, in place. Building the whole object, as jansson does,
 * takes six times as long as all else that is done with a line.
 */
#pragma once

#include <stddef.h>

/*
 * @line is not empty. Each of @values becomes the member's text, without quotes and with its
 * escapes as they are, or NULL if it is absent, null or cut off. It is quickest if the order is
 * the line's.
 */
void json_line_pick(char *line, const char *const *names, size_t count, char **values);
