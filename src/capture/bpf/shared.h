/* What the programs in bpf/ and the daemon agree on. It is built for both, so no C library. */
#pragma once

#include "base/bucket.h"
#include "base/counters.h"
#include "base/hash.h"
#include "base/ports.h"
#include "host/tcp_offer.h"

#define XDP_MAC_BYTES 6
#define XDP_MAX_INTERFACES 256
#define XDP_MAX_RINGS 8
#define XDP_MAX_COOKIE_PORTS 64

/* For this long after a worker was woken, a stranger's probe does not wake it again. */
#define XDP_BATCH_NS (20 * MILLISECOND_NS)

/* The sets of the nftables table that the program has copies of. IPv6 follows its IPv4 twin. */
#define COPIED_ELEMENT_SETS(X) \
	X(blocked4) X(blocked6) X(blocked6_64) X(known4) X(known6) X(banned4) X(banned6)
#define COPIED_RANGE_SETS(X) \
	X(banned4_nets)      \
	X(banned6_nets)      \
	X(feed4)             \
	X(feed6) X(spared4) X(spared6) X(xdp_own4) X(xdp_own6) X(xdp_nearby4) X(xdp_nearby6)

#define AS_COPY(name) COPY_##name,
enum copy {
	COPY_NONE,
	COPIED_ELEMENT_SETS(AS_COPY) COPIED_RANGE_SETS(AS_COPY) COPY_COUNT,
	COPY_FIRST_RANGE = COPY_banned4_nets,
};

/* In network order. IPv4 takes the first four bytes, and the rest is zero. */
union copy_address {
	uint8_t bytes[16];
	uint32_t words[4];
	uint64_t halves[2];
};

/* The key of both copies. The value is when the entry ends, on the steady clock. */
struct copy_key {
	union {
		uint32_t port; /* of an element; 0 where its set has none */
		uint32_t bits; /* of a range: COPY_KEY_SET_BITS and the prefix's length */
	};
	uint32_t set; /* enum copy */
	union copy_address address;
};

#define COPY_KEY_SET_BITS 32

struct xdp_interface {
	uint8_t mac[XDP_MAC_BYTES];
	bool judged; /* nft/xdp.nft leaves its probes to the program; else only blocks apply */
};

struct program_rate {
	int64_t interval_ns, burst;
};

struct program_settings {
	struct hash_key key;
	struct program_rate source, total, strangers, admissions;
	struct program_rate unshed; /* strangers that go on to the pre-filter in a flood */
	uint32_t share_mask;
	uint32_t filled;      /* a bit for each copy that may hold something: most never do */
	uint32_t own_version; /* rises from 1 with each change to this host's addresses */
	struct ports public_ports, ignore_ports, published;

	/* For each pair of sets of ranges: the first 16 bits of all that it has ever held. */
	struct ports range_hints[(COPY_COUNT - COPY_FIRST_RANGE) / 2];

	int64_t shed_until_ns; /* so that it stops if the daemon does */
	bool shed_all_kinds;   /* and not only what this program judges */
	struct tcp_offer offer;
	int64_t cookies_until_ns; /* so that they stop if the daemon does */
};

/* Each CPU has its own. */
struct program_cpu {
	struct bucket total, strangers, admissions, markers;
	struct bucket other_strangers, other_admissions, backscatter; /* for what nftables judges */

	/* The last destination that was this host's, to spare a search. */
	union copy_address own;
	uint32_t own_version;
	bool own_v6;

	int64_t woken_ns[XDP_MAX_RINGS];
	struct counters counters;
};

/* A probe in a ring buffer: the start of the packet, from its IP header on. */
struct xdp_record {
	uint32_t interface;
	uint16_t size_bytes;
	bool is_marker;     /* and no probe: see capture/xdp/merge.h */
	uint8_t packet[80]; /* the longest IPv4 header, and TCP without options */
};
