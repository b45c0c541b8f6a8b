/* What the feeds want, and how far the table of their blocks is from it. */
#pragma once

#include "policy/feeds.h"

/* All zeroes wants nothing. */
struct feed_blocks {
	struct prefix_set wanted;
	struct labels labels;
	int64_t due_ns;       /* of the next slice; NEVER_NS once the table has what is wanted */
	struct error trouble; /* why it has not; or empty */

	bool compared; /* the changes lead from the table to what is wanted now */
	struct feed_changes changes;
};

/* Takes over the sealed @wanted, which is all that the feeds are to block now, and @labels. */
void feed_blocks_set(struct feed_blocks *feeds, struct prefix_set wanted,
                     const struct labels *labels);
void feed_blocks_free(struct feed_blocks *feeds);

/* The table is to be compared with what is wanted again, at that time. */
void feed_blocks_compare_at(struct feed_blocks *feeds, int64_t due_ns);

/* Fills an empty @request. Unless they are @enforced, all are lifted. Fails with -ENOMEM. */
int feed_blocks_write_slice(struct feed_blocks *feeds, const struct block_table *listed,
                            bool enforced, struct block_request *request);

/* That request has its status. */
void feed_blocks_end_slice(struct feed_blocks *feeds, const struct block_request *request,
                           int64_t now_ns);
