/* One worker's engine, and the way into it. A back end hands packets to it from drain(). */
#pragma once

#include <pthread.h>

#include "engine/engine.h"
#include "packet/cursor.h"
#include "policy/site.h"
#include "policy/zones.h"

#define INTAKE_BATCH 128

/* What a back end knows of a packet beyond its bytes. */
struct arrival {
	enum probe_path path;
	uint32_t interface, out_interface;
	const struct target *asked; /* what its flow's client asked for, before DNAT; or NULL */
	const uint8_t *mac;         /* of its last hop, or NULL */
};

struct intake {
	/* No other worker takes the lock: only the daemon does, to ask or to reconfigure. */
	pthread_mutex_t lock;
	struct engine *engine;
	const struct site *site;
	const struct zones *zones; /* NULL if there are none */
	struct counters counters;

	/* The worker's alone. */
	struct counters unflushed; /* a back end may count here */
	bool losing;               /* packets were lost among those still to be read */
	bool may_be_flooded;       /* by what is no probe */
	size_t count;
	struct probe batch[INTAKE_BATCH];

	/* These keep their inside target until they are located, since the routes lead to that. */
	size_t translated_count;
	struct translated {
		struct probe *probe;
		struct target asked;
	} translated[INTAKE_BATCH];
};

/* Parses @packet, which starts at the IP header, and adds it to the batch if it says anything. */
void intake_packet(struct intake *intake, struct cursor packet, struct arrival arrival);

/* Counts packets that never arrived. Answers may be among them. */
void intake_lost(struct intake *intake, enum counter counter, uint64_t count);

/* Judges the batch. Returns when the engine next has work. */
int64_t intake_flush(struct intake *intake);

/* The same once all that arrived by @heard_ns has been read, so that silence until then is real. */
int64_t intake_rest(struct intake *intake, int64_t heard_ns);
