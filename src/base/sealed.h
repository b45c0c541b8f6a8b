/*
 * Lines of words that end with their own CRC-32, for the files in the state directory. Damage then
 * costs one line, and cannot change what a line says.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

/* Room for any line, with its checksum. */
#define SEALED_LINE_BYTES 1024

void sealed_write(FILE *out, const char *format, ...) PRINTF_LIKE(2, 3);

/* Whether @word is a number from 0 to @most. */
bool sealed_number(const char *word, int64_t most, int64_t *value);

/*
 * A file for one table: "scanward-NAME VERSION", a line for each entry, and "end". Groups of lines
 * for entries that have changed may then be appended, each with its own "end".
 */
struct sealed_format {
	const char *name;
	int version; /* read_line() takes the lines of the earlier ones too */
	bool (*read_line)(void *table, char **words, size_t count); /* whether it makes sense */
	void (*write_lines)(void *table, FILE *out);
};

void sealed_write_file(const struct sealed_format *format, void *table, FILE *out);
void sealed_write_end(FILE *out);

/*
 * Reads all sound lines, but not a last group that a crash has cut short. read_line() gets no words
 * for a damaged line. Fails with -EBADMSG if there is one, or with -EPROTONOSUPPORT, and then reads
 * none.
 */
int sealed_read_file(const struct sealed_format *format, void *table, const char *text,
                     size_t size_bytes, struct error *error);
