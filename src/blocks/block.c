#include "blocks/block.h"

#define AS_ROW(id, ...) { __VA_ARGS__ },
const struct origin_row origin_rows[ORIGIN_COUNT] = { ORIGINS(AS_ROW) };

uint32_t block_offences(const struct block *block, int64_t now_ns)
{
	return block && now_ns < block->forget_ns ? block->offences : 0;
}

void block_keep_port(struct block *block, uint16_t port)
{
	size_t place = 0;

	while (place < block->kept_count && block->kept_ports[place] < port)
		place++;
	if (place == BLOCK_MAX_KEPT_PORTS ||
	    (place < block->kept_count && block->kept_ports[place] == port))
		return;
	block->kept_count = MIN(block->kept_count + 1, BLOCK_MAX_KEPT_PORTS);
	memmove(&block->kept_ports[place + 1], &block->kept_ports[place],
	        (block->kept_count - place - 1) * sizeof(port));
	block->kept_ports[place] = port;
}
