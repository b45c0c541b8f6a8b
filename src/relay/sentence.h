/* An event or a digest as one sentence, for a person to read in a chat or a mail. */
#pragma once

#include <jansson.h>

/*
 * Returns one line of UTF-8, for the caller to free; NULL without memory. Whatever the event's
 * fields hold, no chat takes any of it for a mention or for markup.
 */
char *sentence_of(json_t *event);
