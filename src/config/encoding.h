/* Text files as editors save them. */
#pragma once

#include "base/error.h"

/*
 * Reads UTF-8, or UTF-16 with a byte order mark. Gives a string, to be freed, whose lines end in
 * "\n" and which has one space for each run of spaces and tabs. Fails with -ENOMEM, or with -EINVAL
 * and the @line of what is no text.
 */
int encoding_read(const char *bytes, size_t size_bytes, char **text, unsigned *line,
                  struct error *error);

/* Both fail with -EINVAL, and show the place. Only comments, paths and commands need more than
 * ASCII. */
int encoding_check_ascii(const char *line, struct error *error);

/* Takes letters of any kind, but not the spaces, dashes and quotes of a word processor. */
int encoding_check_punctuation(const char *line, struct error *error);
