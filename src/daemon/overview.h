/* The answers to "status" and "list". */
#pragma once

#include "control/server.h"
#include "daemon/monitor.h"
#include "daemon/reload.h"
#include "events/status.h"
#include "feeds/lists.h"

struct overview {
	const struct config *config;
	struct workers *workers;
	const struct blocker *blocker;
	const struct store *store;
	const struct ruleset_repair *ruleset;
	const struct reload *reload;
	struct monitor *monitor;
	const struct lists *lists;
	struct server *server;
	int64_t started_ns;
};

void overview_write_status(const struct overview *overview,
                           void (*write)(FILE *, const struct status *), FILE *out);

/* A copy of the blocks, which a job may write out. */
struct listing {
	struct block_list blocks;
	bool with_foreign_blocks;
	struct elements known; /* to tell those by */
	void (*write)(FILE *, const struct block *, struct moment);
	FILE *out;
};

/* Fails with -ENOMEM. */
int overview_copy_blocks(const struct overview *overview, struct listing *listing);

/* Takes a struct listing, and frees what it holds. */
void overview_write_list(void *context);
