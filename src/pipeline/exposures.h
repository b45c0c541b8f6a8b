/* Turns the answers that scanners and suspects get into the events "reached" and "exposed". */
#pragma once

#include "host/host_state.h"
#include "known/exposed.h"
#include "state/journal.h"

/* Start with the first three fields alone. */
struct exposures {
	const struct config *config;
	const struct host_state *host;
	struct log *log;

	struct exposed_table named;
	bool is_full;
	struct journal journal; /* the caller advances it and closes it */
};

/* Reads the file, and waits for that. @exposures must not be moved. */
void exposures_open(struct exposures *exposures, int run_directory, int wake_fd);

/* @verdict is a VERDICT_ANSWERED. */
void exposures_take(struct exposures *exposures, const struct verdict *verdict,
                    const struct sighting *sighting);
