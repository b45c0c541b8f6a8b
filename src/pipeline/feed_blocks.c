#include "pipeline/feed_blocks.h"

#define RETRY_NS (5 * SECOND_NS)

void feed_blocks_set(struct feed_blocks *feeds, struct prefix_set wanted,
                     const struct labels *labels)
{
	feed_blocks_free(feeds);
	feeds->wanted = wanted;
	feeds->labels = *labels;
	feed_blocks_compare_at(feeds, 0);
}

void feed_blocks_free(struct feed_blocks *feeds)
{
	prefix_set_free(&feeds->wanted);
	labels_free(&feeds->labels);
	feed_changes_free(&feeds->changes);
}

void feed_blocks_compare_at(struct feed_blocks *feeds, int64_t due_ns)
{
	feed_changes_free(&feeds->changes);
	feeds->compared = false;
	feeds->due_ns = due_ns;
}

int feed_blocks_write_slice(struct feed_blocks *feeds, const struct block_table *listed,
                            bool enforced, struct block_request *request)
{
	static const struct prefix_set none;
	int status = 0;

	if (!feeds->compared)
		status = feed_changes_find(&feeds->changes, listed,
		                           enforced ? &feeds->wanted : &none);
	feeds->compared = true;
	request->origin = ORIGIN_FEED;
	return status ? status : feed_changes_take(&feeds->changes, listed, request);
}

void feed_blocks_end_slice(struct feed_blocks *feeds, const struct block_request *request,
                           int64_t now_ns)
{
	size_t left = feed_changes_left(&feeds->changes);

	if (request->status) {
		error_set(&feeds->trouble, 0, "the feeds' blocks are not up to date: %s",
		          request->error.text);
		feed_blocks_compare_at(feeds, now_ns + RETRY_NS);
	} else if (left) {
		error_set(&feeds->trouble, 0,
		          "the feeds' blocks are being changed, with %zu changes to go", left);
	} else if (feeds->compared) {
		feeds->trouble = (struct error){ "" };
		feed_blocks_compare_at(feeds, NEVER_NS);
	}
}
