/* The engine's output. */
#pragma once

#include "base/units.h"
#include "packet/probe.h"

#define VERDICT_SAMPLES 5
#define VERDICT_REACHED 32

/* Evidence is dated in whole milliseconds, so a scan may have begun this much after began_ns. */
#define VERDICT_SLACK_NS MILLISECOND_NS

struct target {
	struct addr address;
	uint16_t port;
	uint8_t protocol;
};

enum verdict_type {
	VERDICT_SCAN,          /* once, when it is recognised */
	VERDICT_GOES_ON,       /* as much evidence again: no new report, but a block may be due */
	VERDICT_END,           /* the sum, when it has stopped */
	VERDICT_SUSPECT,       /* once a day for a source */
	VERDICT_SUSPECT_AGAIN, /* a further sign: no new report, but a block may be due */
	/*
	 * A scanner or suspect has got an answer from samples[0], now or within the minute before
	 * it was named. Once a day for a source and a target. It has no reason, and is never
	 * blockable.
	 */
	VERDICT_ANSWERED,
};

/* X(id, name, the sign). Where a probe shows several signs, the first holds. */
#define SUSPECT_REASONS(X)                                                    \
	X(TRAP, "trap", "a SYN to a closed port in traps")                    \
	X(STATELESS, "stateless", "a SYN that no TCP stack would have built") \
	X(PORTS, "ports", "three unrelated closed ports in a day")            \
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
	bool is_network;      /* the scan is spread over the addresses of source */
	size_t reached_count; /* of a VERDICT_END */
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
};
