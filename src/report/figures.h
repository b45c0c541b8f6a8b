/* Counts what a report tells. The history, files and the fleet all feed it the same rows. */
#pragma once

#include <jansson.h>

#include "base/array.h"
#include "base/event_type.h"
#include "engine/verdict.h"
#include "report/counts.h"

/* One event. What it does not have is zero or NULL. */
struct report_row {
	int64_t time_ms;
	enum event_type type;
	struct prefix source;
	uint64_t probes;
	uint64_t hidden, passed; /* by the cloak */
	const char *tool, *label, *process;
	size_t target_count;
	struct target targets[VERDICT_SAMPLES];
};

enum period {
	PERIOD_NOW,
	PERIOD_BEFORE,
	PERIOD_COUNT
};

/* What a source has been in a period. */
enum role {
	ROLE_SUSPECT = 1 << 0,
	ROLE_SCANNER = 1 << 1,
	ROLE_ANSWERED = 1 << 2,
	ROLE_BLOCKED = 1 << 3,
	ROLE_WOULD_BE_BLOCKED = 1 << 4,
	ROLE_SPARED = 1 << 5,
};

#define ROLES_THAT_PROBE (ROLE_SUSPECT | ROLE_SCANNER | ROLE_ANSWERED)

/* The counts are of PERIOD_NOW. */
struct source_counts {
	struct count_key key;
	uint8_t roles[PERIOD_COUNT];
	bool is_part; /* of a wider source, which has its counts too */
	bool scans_many_ports;
	bool is_lower_bound;  /* the probes */
	uint16_t tool, label; /* numbers of names, or 0 */
	uint32_t scans, ends, suspicions, blocks;
	uint32_t addresses; /* that were named, of a network */
	uint32_t probes;
	uint32_t reported_probes,
		parts_probes;       /* each may be more than the scans that have ended */
	uint32_t first_meetings[2]; /* each a thing in a period; further ones are pairs */
};

enum topic {
	TOPIC_SERVICE_TRIED = 1,
	TOPIC_SERVICE_REACHED,
	TOPIC_TARGET_REACHED,
	TOPIC_TOOL,
	TOPIC_LABEL,
};

/* What is counted by the number of different sources. */
struct thing {
	struct count_key key;
	enum topic topic;
	struct target target; /* a service has no address */
	uint16_t name;        /* of the tool, the label, or the process behind the target */
	uint32_t sources[PERIOD_COUNT], networks[PERIOD_COUNT];
	int64_t last_ms;
};

struct totals {
	uint64_t scans, blocks, degradations, hidden, passed; /* events and packets */
	uint64_t sources, suspects, scanners, networks, blocked, would_be_blocked; /* each once */
};

struct figures {
	int64_t since_ms; /* earlier rows are of PERIOD_BEFORE */
	struct totals totals[PERIOD_COUNT];
	struct count_table sources, things, pairs;
	struct ARRAY_OF(struct moment_of_row {
		int64_t time_ms;
		enum event_type type;
	}) moments;
	json_t *names, *numbers; /* from 1 */
	bool short_of_memory;
};

/* figures_free() is due also after a failure. */
int figures_init(struct figures *figures, int64_t since_ms, struct error *error);
void figures_free(struct figures *figures);

void figures_add(struct figures *figures, const struct report_row *row);

/* Whether an EVENT_SPARED on @source has been added. */
bool figures_is_spared(const struct figures *figures, struct prefix source);

/* After the last row: adds addresses to their networks, and makes the totals. */
void figures_finish(struct figures *figures);

/* A new reference; JSON's null for 0. */
json_t *figures_name(const struct figures *figures, uint16_t number);

/* Whether several addresses spread a scan between them. One source may have a whole /64. */
bool source_is_network(const struct source_counts *source);
