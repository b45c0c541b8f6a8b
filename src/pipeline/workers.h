/* The threads that read a back end, each into an engine of its own. */
#pragma once

#include <stdatomic.h>

#include "capture/capture.h"
#include "pipeline/verdict_queue.h"

struct worker {
	struct workers *team;
	pthread_t thread;
	bool started;
	uint64_t told_probes; /* its count when it last said that it was busy */
	struct intake intake;
};

struct workers {
	const struct capture_backend *backend;
	void *capture;
	struct queue *verdicts;
	int stop_fd;
	unsigned count;
	_Atomic unsigned shares; /* how many of them the rules share the sources among */
	atomic_bool busy;
	struct zones *zones;
	struct worker each[CONFIG_MAX_WORKERS];
};

/* @workers must be zeroed. workers_free() is due whether or not this fails. */
int workers_init(struct workers *workers, struct engine_setup setup, struct queue *verdicts,
                 struct error *error);
void workers_free(struct workers *workers);

/* The back end must be open, and the site set. */
int workers_start(struct workers *workers, struct error *error);

/* Sums up the scans that are running. */
void workers_stop(struct workers *workers);

/* Whether one has seen signs of a flood since the last call. That wakes the daemon. */
bool workers_were_busy(struct workers *workers);

/* The administrator's rules may be made for fewer workers. */
void workers_set_shares(struct workers *workers, unsigned shares);

/* Each tells the back end, if it cares: that the settings or the interfaces have changed; of
 * cookies. */
void workers_refresh(struct workers *workers, const struct config *config);
void workers_order_cookies(void *context, const struct cookie_order *order);

/* Each of these stops one worker at a time, for a moment. After the first, the old site is free. */
void workers_set_site(struct workers *workers, const struct site *site);
int workers_configure(struct workers *workers, const struct config *config, struct error *error);
void workers_note_loss(struct workers *workers);
void workers_note_answered(struct workers *workers, const struct probe *question);
void workers_count(struct workers *workers, struct counters *totals);
void workers_forget(struct workers *workers, const struct prefix_set *prefixes);
size_t workers_explain(struct workers *workers, struct prefix prefix,
                       struct evidence_summary *summaries, size_t capacity);
size_t workers_list_suspects(struct workers *workers, struct prefix prefix, struct suspect *found,
                             size_t capacity);
