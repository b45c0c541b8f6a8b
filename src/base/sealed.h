/*
 * Lines of words that end with their own CRC-32, for the files in the state directory. Damage then
 * costs one line, and cannot change what a line says.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/util.h"

/* Room for any line, with its checksum. */
#define SEALED_LINE_BYTES 1024

void sealed_write(FILE *out, const char *format, ...) PRINTF_LIKE(2, 3);

/* Cuts @line into words. Returns how many; 0 if it is damaged, or has more than @most. */
size_t sealed_split(char *line, char **words, size_t most);

/* Whether @word is a number from 0 to @most. */
bool sealed_number(const char *word, int64_t most, int64_t *value);
