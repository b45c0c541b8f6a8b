/*
 * Learns the known clients, and keeps the kernel's sets and the disk in step with their table.
 *
 * The rules note each flow that is really used, and these notes are read every second. A job walks
 * through the open connections as well, for those that are idle or older than the daemon.
 */
#pragma once

#include "host/host_state.h"
#include "host/sessions.h"
#include "pipeline/known_sets.h"
#include "state/journal.h"

/* Start with the first five fields alone. */
struct known_clients {
	const struct config *config;
	const struct host_state *host;
	const struct block_table *blocks;
	struct log *log;
	struct job job;

	struct known_table table;
	struct journal journal;
	int64_t read_ns;      /* when next to read the notes */
	int64_t rewritten_ns; /* when the file was last replaced */
	int64_t wall_lead_ns; /* of the date over the steady clock */
	int64_t trusted_ns;   /* from when clients may be deleted by the date */

	struct known_sets kernel;
	bool is_preparing;

	int64_t walk_ns, newest_ns; /* when next to walk; when a client was last new */
	int64_t walked_ns;          /* when the last walk began */
	struct ports public_ports;  /* the job's copy */
	struct ARRAY_OF(struct session) open;
	int status;
	struct error error;
};

/* Reads the file, and waits for that. @known must not be moved. */
void known_clients_open(struct known_clients *known, int run_directory);

/* Before the sets are closed. One that was never opened may be closed too. */
void known_clients_close(struct known_clients *known);

/* The kernel's sets are new, or others have changed them. The first call waits for a walk. */
void known_clients_restore(struct known_clients *known, struct sets *sets);

/* A port that a block of release 0.1.0 has kept. */
void known_clients_adopt(struct known_clients *known, struct prefix source, uint16_t port);

/* Call it at least once a second. Returns when it must be called sooner. */
int64_t known_clients_advance(struct known_clients *known, int64_t now_ns);

/* Reads the latest notes, so that the table is up to date. */
void known_clients_refresh(struct known_clients *known);

/*
 * Before blocks are made. The first call is for each source, and forgets the ports that @scan, if
 * any, has found. The second sees that the kernel has those that are left.
 */
void known_clients_prepare(struct known_clients *known, struct prefix source,
                           const struct verdict *scan);
void known_clients_send_prepared(struct known_clients *known);

/* Whether the source of a VERDICT_ANSWERED was a known client of that port before its scan. */
bool known_clients_had_before(struct known_clients *known, const struct verdict *answer);

/* A source that is blocked loses that port, which it may have reached just before the block. */
void known_clients_take_back(struct known_clients *known, const struct verdict *answer);

/* What is wrong, or NULL. */
const char *known_clients_trouble(const struct known_clients *known);
