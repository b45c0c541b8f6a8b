#include "policy/feeds.h"

#include <stdio.h>

#define V4(first, second, length)                                                         \
	{                                                                                 \
		{ 0, UINT64_C(0xffff) << 32 | (uint64_t)(first) << 24 | (second) << 16 }, \
			ADDR_V4_OFFSET_BITS + (length)                                    \
	}
#define V6(first, length)                           \
	{                                           \
		{ (uint64_t)(first) << 48 }, length \
	}

static bool is_too_wide(struct prefix prefix, enum feed_action action)
{
	/* Lists of bogons have 224.0.0.0/3. */
	unsigned widest_v4 = action == FEED_ALLOW ? 8 : 3,
		 widest_v6 = action == FEED_ALLOW ? 16 : 8;

	return prefix.length <
	       (addr_is_v4(prefix.addr) ? ADDR_V4_OFFSET_BITS + widest_v4 : widest_v6);
}

size_t feed_leave_out_wide(struct prefix_set *feed, enum feed_action action)
{
	size_t count = feed->count;

	feed->count = 0;
	for (size_t i = 0; i < count; i++)
		if (!is_too_wide(feed->prefixes[i], action))
			feed->prefixes[feed->count++] = feed->prefixes[i];
	return count - feed->count;
}

static const struct prefix *private_overlap(struct prefix prefix)
{
	static const struct prefix ranges[] = { V4(0, 0, 8),      V4(10, 0, 8),     V4(100, 64, 10),
		                                V4(127, 0, 8),    V4(169, 254, 16), V4(172, 16, 12),
		                                V4(192, 168, 16), V4(224, 0, 4),    V6(0, 64),
		                                V6(0xfc00, 7),    V6(0xfe80, 10),   V6(0xff00, 8) };

	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
		if (prefix_overlaps(ranges[i], prefix))
			return &ranges[i];
	return NULL;
}

bool feed_may_block(struct prefix prefix)
{
	return !private_overlap(prefix);
}

/* A prefix that holds a private range is halved until each part lies inside or outside. */
static int add_public(struct prefix whole, struct prefix_set *out)
{
	struct addr last = prefix_last(whole);
	int status = 0;

	for (struct prefix part = whole; part.length <= ADDR_BITS && !status;) {
		const struct prefix *private = private_overlap(part);

		if (private && private->length > part.length) {
			part.length++;
			continue;
		}
		status = private ? 0 : prefix_set_add(out, part);
		part = prefix_widest_after(part, last);
	}
	return status;
}

int feed_add_public(const struct prefix_set *feed, struct prefix_set *out)
{
	int status = 0;

	for (size_t i = 0; i < feed->count && !status; i++)
		status = add_public(feed->prefixes[i], out);
	return status;
}

int feed_changes_find(struct feed_changes *changes, const struct block_table *listed,
                      const struct prefix_set *wanted)
{
	size_t place = 0, count = MIN(wanted->count, block_cap(ORIGIN_FEED));
	const struct block *block = blocks_from(listed, PREFIX_ALL_V4);
	int status = 0;

	feed_changes_free(changes);
	changes->slice = request_slice(MAX(blocks_in_force(listed), count));
	while (!status && (block || place < count)) {
		int order = block ? -1 : 1;

		if (block && place < count)
			order = prefix_compare(&block->source, &wanted->prefixes[place]);
		if (order < 0 && block->until_ns)
			status = prefix_set_add(&changes->lifts.sources, block->source);
		else if (order > 0 || (!order && !block->until_ns))
			status = prefix_set_add(&changes->blocks.sources, wanted->prefixes[place]);
		block = order <= 0 ? blocks_after(block) : block;
		place += order >= 0;
	}
	return status;
}

void feed_changes_free(struct feed_changes *changes)
{
	prefix_set_free(&changes->blocks.sources);
	prefix_set_free(&changes->lifts.sources);
	*changes = (struct feed_changes){ 0 };
}

static int take_sources(struct source_queue *queue, enum change_type type, size_t most,
                        struct block_request *request)
{
	int status = 0;

	while (!status && queue->taken < queue->sources.count && request->changes.count < most) {
		struct block block = { queue->sources.prefixes[queue->taken++], NEVER_NS };

		status = request_add(request, (struct block_change){ type, block });
	}
	return status;
}

/* Blocks go before lifts, so that an address stays blocked while its prefix is split or joined. */
int feed_changes_take(struct feed_changes *changes, const struct block_table *listed,
                      struct block_request *request)
{
	size_t room = block_cap(ORIGIN_FEED) - blocks_in_force(listed);

	request->slice = changes->slice;
	int status =
		take_sources(&changes->blocks, CHANGE_BLOCK, MIN(changes->slice, room), request);

	return status ? status
	              : take_sources(&changes->lifts, CHANGE_LIFT, changes->slice, request);
}

size_t feed_changes_left(const struct feed_changes *changes)
{
	return changes->blocks.sources.count - changes->blocks.taken +
	       changes->lifts.sources.count - changes->lifts.taken;
}

int labels_add(struct labels *labels, const char *name, const struct prefix_set *prefixes)
{
	struct label *label = &labels->each[labels->count++];

	snprintf(label->name, sizeof(label->name), "%s", name);
	return prefix_set_add_all(&label->prefixes, prefixes->prefixes, prefixes->count);
}

void labels_free(struct labels *labels)
{
	while (labels->count)
		prefix_set_free(&labels->each[--labels->count].prefixes);
}

const char *labels_find(const struct labels *labels, struct prefix source)
{
	/* A /64 is one source, of which a list may name only the addresses in use. */
	bool by_any_part = source.length == 64;

	for (size_t i = 0; labels && i < labels->count; i++) {
		const struct prefix_set *prefixes = &labels->each[i].prefixes;

		if (by_any_part ? prefix_set_overlap(prefixes, source)
		                : prefix_set_cover(prefixes, source))
			return labels->each[i].name;
	}
	return NULL;
}
