#include "blocks/comment.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct comment {
	atomic_size_t holders;
	char text[];
};

struct comment *comment_new(const char *text)
{
	size_t length = strnlen(text, COMMENT_BYTES - 1);
	struct comment *comment = calloc(1, sizeof(*comment) + length + 1);

	if (comment) {
		comment->holders = 1;
		memcpy(comment->text, text, length);
	}
	return comment;
}

void comment_hold(struct comment *comment)
{
	if (comment)
		comment->holders++;
}

void comment_release(struct comment *comment)
{
	if (comment && !--comment->holders)
		free(comment);
}

const char *comment_text(const struct comment *comment)
{
	return comment ? comment->text : "";
}
