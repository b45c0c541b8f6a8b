/* Events as typed values. They hold no pointer but to constant text, so a copy may be kept. */
#pragma once

#include <net/if.h>

#include "base/counters.h"
#include "base/event_type.h"
#include "base/ports.h"
#include "blocks/block.h"
#include "config/config.h"
#include "engine/verdict.h"

/* Past this many runs of public ports, a block's report would be all ports. */
#define EVENT_MAX_PUBLIC_RANGES 32
#define EVENT_MAX_KNOWN_PORTS 64

#define EVENT_MEMBERS_BYTES 128
#define EVENT_NAME_BYTES 64

/* What all events about one scan or suspect share. Any of it may be zero or empty. */
struct sighting {
	uint64_t scan_id;
	char interface[IF_NAMESIZE];
	char zone[CONFIG_NAME_BYTES];
	char label[CONFIG_NAME_BYTES]; /* the feed that names the source */
	uint8_t mac[MAC_BYTES];
	bool shared; /* with the fleet */
};

struct event {
	enum event_type type;
	struct sighting sighting;
	union {
		struct {
			const char *backend, *mode;
			unsigned workers;
		} ready;
		struct verdict scan;
		struct suspects_event {
			uint64_t count, seconds;
			uint64_t of[SUSPECT_REASON_COUNT];
		} suspects;
		/* A scanner or suspect got an answer. Only the history gets EVENT_REACHED. */
		struct reach_event {
			struct prefix source;
			struct target target;
			char service[EVENT_NAME_BYTES], process[EVENT_NAME_BYTES]; /* or empty */
		} reach;
		/* The cloak's work since the last such event. Only the history gets it. */
		struct {
			uint64_t count, passed, seconds;
		} cloaked;
		struct block_event {
			struct prefix source;
			enum origin origin;
			uint32_t seconds, offences;
			uint32_t open_count;
			char members[EVENT_MEMBERS_BYTES]; /* of ORIGIN_FLEET, with commas */
			union {
				struct port_range
					open[EVENT_MAX_KNOWN_PORTS + EVENT_MAX_PUBLIC_RANGES];
				char comment[COMMENT_BYTES]; /* of ORIGIN_COMMAND */
			};
		} block;
		struct {
			struct prefix source;
			const char *reason;
		} release;
		struct {
			enum counter counter;
			uint64_t count;
			unsigned lost_percent; /* 0 where that has no meaning */
		} loss;
		struct {
			uint16_t port;
			uint64_t rate, seconds;
		} flood;
		uint64_t count;
		char message[1024];
	};
};

typedef void event_fn(void *context, const struct event *event);

/* The caller may add the interface and the MAC address. */
struct event event_of_verdict(const struct verdict *verdict, const struct config *config);
struct event event_of_block(const struct block *block, uint32_t seconds);

/* For a block that is not made by hand. */
void event_list_open_ports(struct block_event *event, const struct ports *known_ports,
                           const struct ports *public_ports);

/* How many bytes from its start are in use. A queue need keep no more. */
size_t event_size_bytes(const struct event *event);
