/* Text that people have typed or saved: walks it line by line, and prints it safely. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

struct lines {
	const char *at;
	size_t left;
	size_t number; /* of the line last returned */
};

/* Skips a UTF-8 byte order mark. */
struct lines lines_of(const char *text, size_t size_bytes);

/*
 * Copies the next line, without its end (LF, CRLF or CR), and returns 1; or 0 after the last.
 * A line that does not fit, or holds a NUL, is passed over with -EINVAL.
 */
int lines_next(struct lines *lines, char *line, size_t size_bytes);

bool text_is_one_of(const char *word, const char *const *words, size_t count);

/* The length of the character at @at if a terminal would obey it rather than show it, else 0. */
size_t text_control_bytes(const char *at);

/* With '?' for each such character. */
void text_write_printable(FILE *out, const char *text);
