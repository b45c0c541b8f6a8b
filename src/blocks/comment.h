/* The --reason of a manual block. All blocks of one command, and all their copies, share one. */
#pragma once

#define COMMENT_BYTES 256

struct comment;

/* With one holder, and cut to fit COMMENT_BYTES. NULL without memory. */
struct comment *comment_new(const char *text);

/* Any thread may call these. NULL stands for the empty text. */
void comment_hold(struct comment *comment);
void comment_release(struct comment *comment);
const char *comment_text(const struct comment *comment);
