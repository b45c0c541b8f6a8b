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

/* Walks the table and the list side by side. */
struct difference {
	const struct block *block;
	const struct prefix_set *wanted;
	size_t place;
};

/* Gives the next source that is only @wanted, or only in force. Returns false after the last. */
static bool next_difference(struct difference *walk, struct prefix *source, bool *is_wanted)
{
	for (;;) {
		while (walk->block && !walk->block->until_ns)
			walk->block = blocks_after(walk->block);
		bool wants_more = walk->place < walk->wanted->count;
		int order = walk->block ? -1 : 1;

		if (!walk->block && !wants_more)
			return false;
		if (walk->block && wants_more)
			order = prefix_compare(&walk->block->source,
			                       &walk->wanted->prefixes[walk->place]);
		if (order <= 0) {
			*source = walk->block->source;
			walk->block = blocks_after(walk->block);
		}
		if (order >= 0)
			*source = walk->wanted->prefixes[walk->place++];
		*is_wanted = order > 0;
		if (order)
			return true;
	}
}

/* Adds the blocks, or the lifts, up to @most changes in all. Counts those that do not fit. */
static int add_changes(struct difference walk, enum change_type type, size_t most,
                       struct block_request *request, size_t *left)
{
	struct prefix source;
	bool is_wanted;
	int status = 0;

	while (!status && next_difference(&walk, &source, &is_wanted)) {
		if (is_wanted != (type == CHANGE_BLOCK))
			continue;
		if (request->changes.count < most)
			status = request_add(request,
			                     (struct block_change){ type, { source, NEVER_NS } });
		else
			++*left;
	}
	return status;
}

/* Blocks go before lifts, so that an address stays blocked while its prefix is split or joined. */
int feeds_next_changes(const struct block_table *listed, const struct prefix_set *wanted,
                       struct block_request *request, size_t *left)
{
	struct difference walk = { blocks_from(listed, PREFIX_ALL_V4), wanted };
	size_t in_force = blocks_in_force(listed), room = block_cap(ORIGIN_FEED) - in_force;

	request->origin = ORIGIN_FEED;
	request->slice = request_slice(MAX(in_force, wanted->count));
	*left = 0;
	int status = add_changes(walk, CHANGE_BLOCK, MIN(request->slice, room), request, left);

	if (!status)
		status = add_changes(walk, CHANGE_LIFT, request->slice, request, left);
	/* What is past the cap is not waited for. */
	if (!request->changes.count)
		*left = 0;
	return status;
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
