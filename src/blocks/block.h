/* One source's block, and what is remembered of its earlier ones. */
#pragma once

#include "base/addr.h"
#include "base/array.h"
#include "base/units.h"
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
};

struct block_list ARRAY_OF(struct block);

/* Those that still count. @block may be NULL. */
uint32_t block_offences(const struct block *block, int64_t now_ns);

/* Whether it is in force, and by hand. @block may be NULL. */
static inline bool block_is_manual(const struct block *block)
{
	return block && block->until_ns && block->origin == ORIGIN_COMMAND;
}
