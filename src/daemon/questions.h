/* The answers to "status" and "list". */
#pragma once

#include "control/server.h"
#include "daemon/monitor.h"
#include "daemon/reload.h"
#include "events/status.h"
#include "feeds/lists.h"

struct questions {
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

void questions_write_status(const struct questions *questions,
                            void (*write)(FILE *, const struct status *), FILE *out);

/* A copy of the blocks, which a job may write out. */
struct listing {
	struct block_list blocks;
	bool with_strays;
	struct elements known; /* to tell those by */
	void (*write)(FILE *, const struct block *, struct moment);
	FILE *out;
};

/* Fails with -ENOMEM. */
int questions_copy_blocks(const struct questions *questions, struct listing *listing);

/* Takes a struct listing, and frees what it holds. */
void questions_write_list(void *context);
