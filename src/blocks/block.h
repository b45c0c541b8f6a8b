/* One source's block, and what is remembered of its earlier ones. */
#pragma once

#include "base/addr.h"
#include "base/array.h"
#include "base/units.h"
#include "blocks/comment.h"
#include "blocks/origin.h"

#define BLOCK_HISTORY_NS (7 * DAY_NS)

struct block {
	struct prefix source;
	int64_t until_ns; /* 0: not in force */
	/*
	 * When its offences are forgotten. With none, it has been unblocked by hand, and this is
	 * when all that the fleet had seen until then is out of date; or 0.
	 */
	int64_t forget_ns;
	uint32_t offences;
	uint8_t origin;

	/* Of a manual block in force: what the command gave. A table or a list holds the comment.
	 */
	uint32_t seconds;
	struct comment *comment;
};

struct block_list ARRAY_OF(struct block);

/* Fails with -ENOMEM. */
int block_list_add(struct block_list *list, const struct block *block);
void block_list_free(struct block_list *list);

/* Whether a block by the fleet until @until_ns is to take the place of @block, which is in force.
 */
bool block_yields_to_fleet(const struct block *block, int64_t until_ns);

/* When its last block for a scan ends or ended, even if the fleet's has taken its place; or 0. */
static inline int64_t block_scan_until_ns(const struct block *block)
{
	return block->offences ? block->forget_ns - BLOCK_HISTORY_NS : 0;
}

/* Those that still count. @block may be NULL. */
uint32_t block_offences(const struct block *block, int64_t now_ns);

/* Whether it is in force, and by hand. @block may be NULL. */
static inline bool block_is_manual(const struct block *block)
{
	return block && block->until_ns && block->origin == ORIGIN_COMMAND;
}
