/*
 * Blocks that are in the kernel's sets and that no daemon knows of: added with nft, loaded from a
 * saved ruleset, or left by a daemon that was killed. Both calls may take seconds.
 */
#pragma once

#include "blocks/elements.h"

/* Appends all but the @known, which it sorts, to @out. Returns 0 or a negative errno. */
int foreign_blocks_read(struct elements *known, struct block_list *out);

/* While no daemon runs: lifts what the sealed @prefixes name, and says how many. -EBUSY: a wider
 * one stays. */
int foreign_blocks_lift(const struct prefix_set *prefixes, size_t *count, struct error *error);
