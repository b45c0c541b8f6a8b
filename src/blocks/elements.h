/* The sets of the nftables table, and the elements that stand for blocks in them. */
#pragma once

#include "base/prefix_set.h"
#include "blocks/table.h"

enum set_key_flags {
	KEY_V4 = 1,
	KEY_V6 = 2,
	KEY_PORT = 4,
	KEY_RANGE = 8,
	KEY_PROTOCOL = 16, /* between the address and the port */
};

/* X(name, what its key holds). The block sets come first. */
#define SETS(X)                                     \
	X(blocked4, KEY_V4)                         \
	X(blocked6, KEY_V6)                         \
	X(blocked6_64, KEY_V6)                      \
	X(banned4, KEY_V4)                          \
	X(banned6, KEY_V6)                          \
	X(banned4_nets, KEY_V4 | KEY_RANGE)         \
	X(banned6_nets, KEY_V6 | KEY_RANGE)         \
	X(feed4, KEY_V4 | KEY_RANGE)                \
	X(feed6, KEY_V6 | KEY_RANGE)                \
	X(known4, KEY_V4 | KEY_PROTOCOL | KEY_PORT) \
	X(known6, KEY_V6 | KEY_PROTOCOL | KEY_PORT) \
	X(closed_tcp4, KEY_V4 | KEY_PORT)           \
	X(closed_tcp6, KEY_V6 | KEY_PORT)           \
	X(used_tcp4, KEY_V4 | KEY_PORT)             \
	X(used_tcp6, KEY_V6 | KEY_PORT)             \
	X(used_udp4, KEY_V4 | KEY_PORT)             \
	X(used_udp6, KEY_V6 | KEY_PORT)             \
	X(spared4, KEY_V4 | KEY_RANGE)              \
	X(spared6, KEY_V6 | KEY_RANGE)              \
	X(local4, KEY_V4 | KEY_RANGE)               \
	X(local6, KEY_V6 | KEY_RANGE)               \
	X(links6, KEY_V6 | KEY_RANGE)               \
	X(xdp_own4, KEY_V4 | KEY_RANGE)             \
	X(xdp_own6, KEY_V6 | KEY_RANGE)             \
	X(xdp_nearby4, KEY_V4 | KEY_RANGE)          \
	X(xdp_nearby6, KEY_V6 | KEY_RANGE)          \
	X(xdp_interfaces, 0)                        \
	X(flooded, KEY_PORT)                        \
	X(early_ports, KEY_PORT)                    \
	X(cookie_ports, KEY_PORT)                   \
	X(public_ports, KEY_PORT | KEY_RANGE)       \
	X(ignore_ports, KEY_PORT | KEY_RANGE)       \
	X(guarded, KEY_PORT | KEY_RANGE)            \
	X(shed_ports, KEY_PORT | KEY_RANGE)         \
	X(shed_other_ports, KEY_PORT | KEY_RANGE)   \
	X(xdp_published, KEY_PORT | KEY_RANGE)      \
	X(uplinks, 0)                               \
	X(wide_uplinks, 0)                          \
	X(syns, KEY_PORT)

#define AS_SET(name, key) SET_##name,
enum set {
	SETS(AS_SET) SET_COUNT,
	SET_LAST_FOR_SCANS = SET_blocked6_64,
	SET_LAST_BLOCK = SET_feed6,
	SET_LAST_LASTING = SET_cookie_ports, /* up to here, they are kept when the rules change */
};

struct element {
	enum set set;
	uint16_t port;
	uint8_t protocol;
	bool expired : 1;          /* of a removal: the kernel has seen to it by itself */
	bool absent : 1;           /* of an addition: the kernel was just seen to lack it */
	struct addr address, last; /* @last: of a range */
	int64_t until_ns;          /* on the steady clock; 0 removes it */
	uint64_t packets;          /* when read from the kernel: its counter */
};

struct elements ARRAY_OF(struct element);

const char *set_name(enum set set);
unsigned set_key_flags(enum set set);
size_t set_address_bytes(enum set set);

/* Whether @address is of the set's family. */
bool set_takes(enum set set, struct addr address);

/* For qsort(): by set and by key. */
int element_compare(const void *a, const void *b);

/* It takes linear time if they are sorted already, as most are. */
void elements_sort(struct elements *elements);

/* The addresses that an element of a block set stands for: for a range, a prefix around them. */
struct prefix element_source(const struct element *element);

/* Whether it shares an address with @prefixes, which must be sealed; and whether they hold all of
 * it. */
bool element_overlaps(const struct element *element, const struct prefix_set *prefixes);
bool element_is_within(const struct element *element, const struct prefix_set *prefixes);

/* The first origin whose blocks go into @set, which is one of the block sets. */
enum origin set_origin(enum set set);

/* Whether @block is one of those that go into the sets of ranges, where it may meet others. */
bool block_is_range(const struct block *block);

/* Each of the following appends to @out, and fails with -ENOMEM. */

/* The elements of a block that is no range. */
int elements_of_block(const struct block *block, struct elements *out);

/* The ranges for all blocks within @prefix. No wider range block may cover it. */
int elements_of_ranges(const struct block_table *table, struct prefix prefix, struct elements *out);

/* The elements of all blocks, in linear time. */
int elements_of_table(const struct block_table *table, struct elements *out);

/*
 * The changes that make @wanted of @present. It sorts both. Times that differ by @slack_ns or less
 * count as equal. The changes are sorted too, and a range is removed before it is added anew.
 */
int elements_diff(struct elements *present, struct elements *wanted, int64_t slack_ns,
                  struct elements *out);

/* How many of @count sorted changes, about @wanted, can go to the kernel without the rest. */
size_t elements_slice(const struct element *changes, size_t count, size_t wanted);

/* Until when @table wants an element that is no range; 0 if it does not. */
int64_t element_wanted_until(const struct block_table *table, const struct element *element);
