/* The answer to "should I worry?", from a report's figures. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/*
 * A new object with a "level" ("act", "check", "fine" or "unknown"), a "headline", the "findings",
 * each with a "fact" and its "advice", perhaps a "hint" about those, and "paragraphs" of
 * "sentences".
 */
json_t *conclusion_of(const json_t *report);

/* The same as a list of sentences. */
json_t *conclusion_sentences(const json_t *report);

/* Whether the period before is on record whole. Otherwise it would make a false trend. */
bool conclusion_compares(const json_t *report);
