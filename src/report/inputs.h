/* Feeds the figures of a report from the history or from files, and says what they cover. */
#pragma once

#include "history/database.h"
#include "policy/feeds.h"
#include "replay/replay.h"
#include "report/report.h"

/* @scope comes with its period. The one before it is read too. */
int report_read_history(sqlite3 *db, struct figures *figures, struct report_scope *scope,
                        struct error *error);

struct report_files {
	char *const *paths;
	size_t count;
	const struct config *config;
	struct prefix_set homes;
	const struct labels *labels;
};

/* The period is the files' own, from scope->since_ms on. Fails with -ENODATA if that is empty. */
int report_read_files(const struct report_files *files, struct figures *figures,
                      struct report_scope *scope, struct error *error);
