#include "blocks/block.h"

#define AS_ROW(id, ...) { __VA_ARGS__ },
const struct origin_row origin_rows[ORIGIN_COUNT] = { ORIGINS(AS_ROW) };

uint32_t block_offences(const struct block *block, int64_t now_ns)
{
	return block && now_ns < block->forget_ns ? block->offences : 0;
}
