#include "blocks/block.h"

#define AS_ROW(id, ...) { __VA_ARGS__ },
const struct origin_row origin_rows[ORIGIN_COUNT] = { ORIGINS(AS_ROW) };

uint32_t block_offences(const struct block *block, int64_t now_ns)
{
	return block && now_ns < block->forget_ns ? block->offences : 0;
}

int block_list_add(struct block_list *list, const struct block *block)
{
	if (array_add(list, *block))
		return -ENOMEM;
	comment_hold(block->comment);
	return 0;
}

void block_list_free(struct block_list *list)
{
	ARRAY_FOR_EACH(block, list)
		comment_release(block->comment);
	array_free(list);
}

/* A sighting's time differs a little each time that it is read, which is to change nothing. */
bool block_yields_to_fleet(const struct block *block, int64_t until_ns)
{
	int64_t slack_ns = block->origin == ORIGIN_FLEET ? MINUTE_NS : SECOND_NS;

	return !block_is_manual(block) && until_ns - slack_ns > block->until_ns;
}
