/*
 * The one way to change blocks. A request is applied whole or not at all, and only what it changes
 * goes to the kernel. A long one is applied a slice at a time, so that a scan's block can come
 * between; if a slice fails, those before it are undone. The kernel may refuse the undoing too, so
 * after a failure the caller compares its sets with the table.
 */
#pragma once

#include "blocks/elements.h"

/* The changes in one transaction, unless request_slice() asks for more. */
#define REQUEST_SLICE 512

enum change_type {
	CHANGE_BLOCK,   /* until .until_ns, unless one in force goes first. A scan counts an offence
	                 */
	CHANGE_SHORTEN, /* a fleet's block, to .until_ns, or with 0 lifts it. A scan's block returns
	                 */
	CHANGE_EXPIRE,  /* lifts it if its time is over */
	CHANGE_LIFT,    /* the history stays */
	CHANGE_FORGET,  /* lifts it, forgets its offences, and sets .forget_ns */
	CHANGE_RESTORE, /* merges a saved entry with what is there */
};

struct block_change {
	enum change_type type;
	struct block block; /* the source and the arguments; once applied, the entry as it became */
	const char *reason; /* for its report: of a lift, or the members behind a fleet's block */

	bool changed;
	bool renewed; /* it repeats the command that made the block, whose time starts anew */
	int status;   /* from request_apply_each() */
	struct block before; /* without its comment, once the request has ended */
};

/* Start with the first three fields alone. The caller frees the changes. */
struct block_request {
	enum origin origin; /* of the blocks that it makes */
	struct ARRAY_OF(struct block_change) changes;
	size_t slice; /* the most changes in one transaction; 0 for request_slice() of them all */

	size_t applied;
	int status; /* a negative errno once it has failed */
	struct error error;
};

struct blocks {
	/* A source may be in both, and its two blocks then end apart. */
	struct block_table table;  /* of the origins that are saved */
	struct block_table listed; /* of the feeds */

	/* Makes all of the changes or none. NULL while there are no sets. */
	int (*commit)(void *context, const struct element *changes, size_t count,
	              struct error *error);
	void *context;
};

/* The elements of both tables, as elements_of_table() gives them. */
int blocks_list_elements(const struct blocks *blocks, struct elements *out);

/* How many are in force, in both tables: of @origin, and of all. */
size_t blocks_count_of(const struct blocks *blocks, enum origin origin);
size_t blocks_count(const struct blocks *blocks);

/*
 * How many of @count changes to send in one transaction: a multiple of REQUEST_SLICE. Newer kernels
 * rebuild a set of ranges whenever it changes, so the number of transactions must not grow with it.
 */
size_t request_slice(size_t count);

/* Fails with -ENOMEM. */
int request_add(struct block_request *request, struct block_change change);

/* Applies or undoes one slice. Returns true when that was the last; the status is then final. */
bool request_step(struct block_request *request, struct blocks *blocks, int64_t now_ns);

/*
 * Takes each change as a request of its own, with a status of its own, and still sends them to the
 * kernel together. The request's status and error are those of the first that the kernel refused.
 */
void request_apply_each(struct block_request *request, struct blocks *blocks, int64_t now_ns);
