/* The engine's output. */
#pragma once

#include "base/units.h"
#include "engine/classes.h"

#define VERDICT_SAMPLES 5
#define VERDICT_REACHED 32

struct target {
	struct addr address;
	uint16_t port;
	uint8_t protocol;
};

static inline struct target target_of(const struct probe *probe)
{
	return (struct target){ probe->destination, probe->port, probe->protocol };
}

static inline bool target_equal(struct target a, struct target b)
{
	return a.port == b.port && a.protocol == b.protocol && addr_equal(a.address, b.address);
}

enum verdict_type {
	VERDICT_SCAN,          /* once, when it is recognised */
	VERDICT_GOES_ON,       /* enough for a block, or as much again: no new report */
	VERDICT_END,           /* the sum, when it has stopped */
	VERDICT_SUSPECT,       /* once a day for a source */
	VERDICT_SUSPECT_AGAIN, /* a further sign: no new report, but a block may be due */
	/*
	 * A scanner or suspect has got an answer from samples[0], now or within the minute before
	 * it was named. Once a day for a source and a target. It has no reason, and is never
	 * blockable. began_ns is the scan's, or else the second in which it was named.
	 */
	VERDICT_ANSWERED,
};

/* X(id, name, the sign). Where a probe shows several signs, the first holds. */
#define SUSPECT_REASONS(X)                                                    \
	X(TRAP, "trap", "a SYN to a closed port in traps")                    \
	X(STATELESS, "stateless", "a SYN that no TCP stack would have built") \
	X(PORTS, "ports", "three closed ports in a day")                      \
	X(NETWORK, "network", "a failure from a network that has made a scan")

#define AS_SUSPECT_REASON(id, name, sign) SUSPECT_##id,
enum suspect_reason {
	SUSPECT_NONE,
	SUSPECT_REASONS(AS_SUSPECT_REASON) SUSPECT_REASON_COUNT
};

/* NULL for SUSPECT_NONE. */
const char *suspect_reason_name(enum suspect_reason reason);
const char *suspect_reason_sign(enum suspect_reason reason);

struct verdict {
	enum verdict_type type;
	struct prefix source;
	bool blockable; /* of a scan. Whether a suspect is blocked is up to the settings */
	enum suspect_reason reason; /* SUSPECT_NONE for a scan */
	enum probe_kind kind;
	enum probe_tool tool;
	uint32_t interface;
	uint64_t probes; /* the failures that the engine saw; a block hides any further ones */
	int64_t began_ns, last_ns;
	size_t sample_count;
	struct target samples[VERDICT_SAMPLES];
	uint64_t scan_id; /* 0 for a suspect */
	uint8_t zone;
	uint8_t mac[MAC_BYTES];
	bool is_network; /* the scan is spread over the addresses of source */
	bool is_outward; /* its probes leave by the default route */
	/*
	 * Of a VERDICT_END: the targets that have answered since a minute before it began. Of
	 * another verdict on a source: those whose port first answered, on any host, after it
	 * began.
	 */
	size_t reached_count;
	struct target reached[VERDICT_REACHED];
};

typedef void verdict_fn(void *context, const struct verdict *verdict);

/* The evidence on one source or network. */
struct evidence_summary {
	struct prefix source;
	bool is_network;
	bool scanning;
	uint32_t recent_targets, day_targets;
	uint32_t percent; /* of what makes a scan */
	struct verdict so_far;

	/* Of a source only. */
	uint32_t block_percent;
	uint32_t failures[CLASS_COUNT]; /* within a day */
	uint32_t answers;               /* each cancels a failure */
	struct limits limits;
};

/* A source that has been named. */
struct suspect {
	struct addr address; /* the one that showed the sign */
	uint32_t named_s;
	uint32_t last_s; /* of its latest sign */
	uint16_t port;   /* of the probe for which it was named */
	uint8_t reason;  /* enum suspect_reason */
	uint8_t tool;    /* enum probe_tool */
	uint8_t named_length;
};

static inline struct prefix suspect_source(const struct suspect *suspect)
{
	return prefix_of(suspect->address, suspect->named_length);
}
