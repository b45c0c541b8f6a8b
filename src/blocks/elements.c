#include "blocks/elements.h"

#include "blocks/spans.h"

static const struct {
	const char *name;
	unsigned key;
} sets[] = {
#define AS_ROW(name, key) { #name, key },
	SETS(AS_ROW)
};

const char *set_name(enum set set)
{
	return sets[set].name;
}

unsigned set_key_flags(enum set set)
{
	return sets[set].key;
}

size_t set_address_bytes(enum set set)
{
	return (sets[set].key & KEY_V4 ? 4 : 0) + (sets[set].key & KEY_V6 ? 16 : 0);
}

bool set_takes(enum set set, struct addr address)
{
	return sets[set].key & (addr_is_v4(address) ? KEY_V4 : KEY_V6);
}

int element_compare(const void *a, const void *b)
{
	const struct element *left = a, *right = b;
	int order = (int)left->set - (int)right->set;

	order = order ? order : addr_compare(left->address, right->address);
	order = order ? order : addr_compare(left->last, right->last);
	order = order ? order : left->protocol - right->protocol;
	return order ? order : left->port - right->port;
}

struct prefix element_source(const struct element *element)
{
	bool wide = element->set == SET_blocked6_64;
	struct prefix source = prefix_of(element->address, wide ? 64 : ADDR_BITS);

	while (sets[element->set].key & KEY_RANGE &&
	       addr_compare(prefix_last(source), element->last) < 0)
		source = prefix_of(source.addr, source.length - 1);
	return source;
}

/* Looks among the prefixes that make it up for one that @prefixes overlap, or one that they do not
 * cover. */
static bool has_part(const struct element *element, const struct prefix_set *prefixes,
                     bool overlapped)
{
	struct prefix source = element_source(element);
	bool range = sets[element->set].key & KEY_RANGE;
	struct addr last = range ? element->last : prefix_last(source);

	RANGE_FOR_EACH_PREFIX(part, range ? element->address : source.addr, last)
		if (overlapped ? prefix_set_overlap(prefixes, part) != NULL
		               : !prefix_set_cover(prefixes, part))
			return true;
	return false;
}

bool element_overlaps(const struct element *element, const struct prefix_set *prefixes)
{
	return has_part(element, prefixes, true);
}

bool element_is_within(const struct element *element, const struct prefix_set *prefixes)
{
	return !has_part(element, prefixes, false);
}

/* Each names the IPv4 set, which that for IPv6 follows, and then any for a /64. */
static const struct {
	enum set addresses, ranges; /* SET_COUNT: there is none, and the other takes all */
} block_sets[] = {
	[EXCEPT_NOTHING] = { SET_banned4, SET_banned4_nets },
	[EXCEPT_PUBLIC_PORTS] = { SET_COUNT, SET_feed4 },
	[EXCEPT_PUBLIC_AND_KNOWN_PORTS] = { SET_blocked4, SET_COUNT },
};

enum origin set_origin(enum set set)
{
	if (set <= SET_LAST_FOR_SCANS)
		return ORIGIN_SCAN;
	return set < SET_feed4 ? ORIGIN_COMMAND : ORIGIN_FEED;
}

static enum set addresses_of(const struct block *block)
{
	return block_sets[origin_rows[block->origin].exceptions].addresses;
}

static enum set ranges_of(const struct block *block)
{
	return block_sets[origin_rows[block->origin].exceptions].ranges;
}

bool block_is_range(const struct block *block)
{
	return block->until_ns && ranges_of(block) != SET_COUNT &&
	       (block->source.length < ADDR_BITS || addresses_of(block) == SET_COUNT);
}

static enum set set_for(enum set first, struct prefix source)
{
	if (addr_is_v4(source.addr))
		return first;
	return first + (source.length == ADDR_BITS ? 1 : 2);
}

static enum set main_set_of(const struct block *block)
{
	return set_for(addresses_of(block), block->source);
}

int elements_of_block(const struct block *block, struct elements *out)
{
	struct element element = { main_set_of(block), .address = block->source.addr,
		                   .until_ns = block->until_ns };

	return block->until_ns && !block_is_range(block) ? array_add(out, element) : 0;
}

/* All ranges of one table go into the same pair of sets. */
struct ranges {
	struct spans spans;
	enum set set4;
	struct elements *out;
};

static int add_span(void *context, const struct span *span)
{
	struct ranges *ranges = context;

	return array_add(ranges->out, (struct element){ .set = ranges->set4 + !span->v4,
	                                                .address = span->first,
	                                                .last = span->last,
	                                                .until_ns = span->until_ns });
}

static void ranges_begin(struct ranges *ranges, struct elements *out)
{
	ranges->out = out;
	spans_begin(&ranges->spans, add_span, ranges);
}

static void ranges_add(struct ranges *ranges, const struct block *block)
{
	ranges->set4 = ranges_of(block);
	spans_add(&ranges->spans, block->source, block->until_ns);
}

int elements_of_ranges(const struct block_table *table, struct prefix prefix, struct elements *out)
{
	struct ranges ranges;

	ranges_begin(&ranges, out);
	BLOCKS_FOR_EACH_WITHIN(block, table, prefix)
		if (block_is_range(block))
			ranges_add(&ranges, block);
	return spans_end(&ranges.spans);
}

int elements_of_table(const struct block_table *table, struct elements *out)
{
	struct ranges ranges;
	int status = 0;

	ranges_begin(&ranges, out);
	for (const struct block *block = blocks_from(table, PREFIX_ALL_V4); block && !status;
	     block = blocks_after(block)) {
		if (block_is_range(block))
			ranges_add(&ranges, block);
		else
			status = elements_of_block(block, out);
	}
	return status ? status : spans_end(&ranges.spans);
}

static int add_removal(struct elements *out, struct element element)
{
	element.until_ns = 0;
	return array_add(out, element);
}

static int add_renewal(struct elements *out, struct element element)
{
	int status = sets[element.set].key & KEY_RANGE ? add_removal(out, element) : 0;

	return status ? status : array_add(out, element);
}

void elements_sort(struct elements *elements)
{
	size_t sorted = 1;

	while (sorted < elements->count &&
	       element_compare(&elements->items[sorted - 1], &elements->items[sorted]) <= 0)
		sorted++;
	if (sorted < elements->count)
		array_sort(elements, element_compare);
}

int elements_diff(struct elements *present, struct elements *wanted, int64_t slack_ns,
                  struct elements *out)
{
	size_t p = 0, w = 0;
	int status = 0;

	elements_sort(present);
	elements_sort(wanted);
	while (!status && (p < present->count || w < wanted->count)) {
		int order = p == present->count ? 1 : -1;

		if (p < present->count && w < wanted->count)
			order = element_compare(&present->items[p], &wanted->items[w]);
		if (order < 0)
			status = add_removal(out, present->items[p]);
		else if (order > 0)
			status = array_add(out, wanted->items[w]);
		else if (llabs(present->items[p].until_ns - wanted->items[w].until_ns) > slack_ns)
			status = add_renewal(out, wanted->items[w]);
		p += order <= 0;
		w += order >= 0;
	}
	return status;
}

/* Ranges that overlap go together: the kernel takes a new one only if the old one leaves with it.
 */
size_t elements_slice(const struct element *changes, size_t count, size_t wanted)
{
	struct addr reach = { 0 };

	for (size_t i = 0; i < count; i++) {
		bool overlaps = i && sets[changes[i].set].key & KEY_RANGE &&
		                changes[i].set == changes[i - 1].set &&
		                addr_compare(changes[i].address, reach) <= 0;

		if (i >= wanted && !overlaps)
			return i;
		if (!overlaps || addr_compare(changes[i].last, reach) > 0)
			reach = changes[i].last;
	}
	return count;
}

int64_t element_wanted_until(const struct block_table *table, const struct element *element)
{
	const struct block *block = blocks_find(table, element_source(element));

	if (!block || block_is_range(block) || element->set != main_set_of(block))
		return 0;
	return block->until_ns;
}
