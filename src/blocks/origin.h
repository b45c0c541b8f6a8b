/* Who asks for a block. An origin is one row, and all that differs between origins is in it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* What a blocked source still reaches. This decides which of the kernel's sets hold its block. */
enum exceptions {
	EXCEPT_NOTHING,
	EXCEPT_PUBLIC_PORTS,
	EXCEPT_PUBLIC_AND_KNOWN_PORTS, /* for evidence that may be forged: one address, or a /64 */
};

struct origin_row {
	const char *name;    /* in lists and metrics */
	const char *reason;  /* in events and in the state file */
	const char *cause;   /* for a person, after "blocked" */
	size_t cap;          /* the most blocks that it may have in force */
	const char *if_full; /* what "status" says at the cap; NULL where the asker is told */
	enum exceptions exceptions;

	/* Each block is saved and reported. If not, they follow a list that is saved whole. */
	bool saved;
};

#define ORIGINS(X)                                                                                \
	X(SCAN, .name = "scan", .reason = "scan", .cause = "for a scan", .cap = 65536,            \
	  .if_full = "the limit of blocks for scans is reached, so new scanners are not blocked", \
	  .exceptions = EXCEPT_PUBLIC_AND_KNOWN_PORTS, .saved = true)                             \
	X(SUSPECT, .name = "suspect", .reason = "suspect", .cause = "as a suspect", .cap = 32768, \
	  .if_full = "the limit of blocks for suspects is reached; scanners are still blocked",   \
	  .exceptions = EXCEPT_PUBLIC_AND_KNOWN_PORTS, .saved = true)                             \
	X(FLEET, .name = "fleet", .reason = "fleet", .cause = "by the fleet", .cap = 65536,       \
	  .exceptions = EXCEPT_PUBLIC_AND_KNOWN_PORTS, .saved = true)                             \
	X(COMMAND, .name = "command", .reason = "manual", .cause = "by hand", .cap = 131072,      \
	  .exceptions = EXCEPT_NOTHING, .saved = true)                                            \
	X(FEED, .name = "feed", .reason = "feed", .cause = "by a feed", .cap = 1048576,           \
	  .if_full =                                                                              \
	          "the limit of blocks for feeds is reached, so further entries are not blocked", \
	  .exceptions = EXCEPT_PUBLIC_PORTS, .saved = false)

#define AS_ORIGIN(id, ...) ORIGIN_##id,
enum origin {
	ORIGINS(AS_ORIGIN) ORIGIN_COUNT
};

extern const struct origin_row origin_rows[ORIGIN_COUNT];

static inline size_t block_cap(enum origin origin)
{
	return origin_rows[origin].cap;
}

static inline const char *block_reason(enum origin origin)
{
	return origin_rows[origin].reason;
}

static inline const char *origin_name(enum origin origin)
{
	return origin_rows[origin].name;
}
