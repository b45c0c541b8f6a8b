/* The blocks of nft/block.nft, on copies of its sets. What passes here still meets the original. */
#pragma once

#include "segment.h"

static __always_inline bool is_listed(void *map, const struct copy_key *key, int64_t now_ns)
{
	if (!(settings.filled >> key->set & 1))
		return false;
	const int64_t *until_ns = bpf_map_lookup_elem(map, key);

	return until_ns && *until_ns > now_ns;
}

/* @set4 is the IPv4 set of a pair. */
static __always_inline bool in_ranges(enum copy set4, const struct segment *segment,
                                      const union copy_address *address, int64_t now_ns)
{
	/* A search of the trie takes as long as all the rest of this program. */
	if (!has_port(&settings.range_hints[(set4 - COPY_FIRST_RANGE) / 2],
	              address->bytes[0] << 8 | address->bytes[1]))
		return false;
	struct copy_key key = { .bits = COPY_KEY_SET_BITS + 8 * sizeof(*address),
		                .set = set4 + segment->v6,
		                .address = *address };

	return is_listed(&ranges, &key, now_ns);
}

static __always_inline bool in_elements(enum copy set4, const struct segment *segment,
                                        uint16_t port, int64_t now_ns)
{
	struct copy_key key = { .port = port,
		                .set = set4 + segment->v6,
		                .address = segment->source };

	return is_listed(&elements, &key, now_ns);
}

/* The same, or else its /64 in @set_of_64s. */
static __always_inline bool in_elements_or_64(enum copy set4, enum copy set_of_64s,
                                              const struct segment *segment, uint16_t port,
                                              int64_t now_ns)
{
	struct copy_key key = { .port = port,
		                .set = set_of_64s,
		                .address.halves = { segment->source.halves[0] } };

	return in_elements(set4, segment, port, now_ns) ||
	       (segment->v6 && is_listed(&elements, &key, now_ns));
}

/* The origins' exceptions, as blocks/origin.h has them. */
static __always_inline bool is_blocked(const struct segment *segment, int64_t now_ns)
{
	if (in_elements(COPY_banned4, segment, 0, now_ns) ||
	    in_ranges(COPY_banned4_nets, segment, &segment->source, now_ns))
		return true;
	if (has_port(&settings.public_ports, segment->port))
		return false;
	/* Only nftables can tell what a local source sends by the default route. */
	return in_ranges(COPY_feed4, segment, &segment->source, now_ns) ||
	       (in_elements_or_64(COPY_blocked4, COPY_blocked6_64, segment, 0, now_ns) &&
	        !in_elements_or_64(COPY_known4, COPY_known6, segment, segment->port, now_ns) &&
	        !in_ranges(COPY_xdp_nearby4, segment, &segment->source, now_ns));
}

static __always_inline bool blocks_refuse(const struct segment *segment, int64_t now_ns)
{
	return is_blocked(segment, now_ns) &&
	       !in_ranges(COPY_spared4, segment, &segment->source, now_ns);
}
