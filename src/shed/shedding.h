/*
 * Tells the kernel which ports it may shed, while a flood lasts and for as long as that is known to
 * be safe. The order lapses by itself, and is withdrawn as soon as another firewall changes.
 * The same goes for leaving a flood untracked.
 */
#pragma once

#include "repair/ruleset_repair.h"
#include "shed/survey.h"

/* Start with the first six fields alone. */
struct shedding {
	const struct config *config;
	struct workers *workers;
	struct ruleset_repair *ruleset;
	const struct host_state *host;
	struct log *log;
	struct job job;

	struct tc *tc; /* or NULL */
	bool tc_serves;
	struct error tc_failure; /* the last that was logged */

	struct mnl_socket *notifications;
	struct survey survey;
	int64_t surveyed_ns;           /* when the last one began */
	struct set_names changed_sets; /* since the rules were last read */
	bool rules_changed, host_changed, tracking_wanted;

	struct findings findings; /* the last that no change overtook */
	bool current;             /* nothing has changed since */

	int64_t flood_until_ns;
	int64_t ordered_until_ns; /* 0 while nothing is shed */
	struct ports ignored;     /* by the last order */
	struct error failure;     /* of the last order */
};

/* Before the table is installed for @backend: loads the program for tc, if that is possible. */
void shedding_prepare(struct shedding *shedding, const struct capture_backend *backend);

/* Once the table is installed. It waits for the first survey. */
int shedding_open(struct shedding *shedding, struct error *error);
void shedding_close(struct shedding *shedding);

/* -1 without nftables. */
int shedding_fd(const struct shedding *shedding);

/* Returns when to call it again. */
int64_t shedding_advance(struct shedding *shedding, int64_t now_ns);

/* More packets come than the pre-filter passes on. */
void shedding_note_flood(struct shedding *shedding, int64_t now_ns);
bool shedding_expects_flood(const struct shedding *shedding, int64_t now_ns);

/* An interface has changed, or somebody wants to know how things stand. */
void shedding_request_survey(struct shedding *shedding);

/* Adds what is counted outside the table and the back end. */
void shedding_count(struct shedding *shedding, struct counters *totals);

/* What sheds first: "xdp", "tc" or "nftables". NULL where shedding is off or impossible. */
const char *shedding_place(const struct shedding *shedding);

/* "off", "impossible", "ready" or "active". *@reason is for the first two, and else NULL. */
const char *shedding_state(const struct shedding *shedding, const char **reason);
