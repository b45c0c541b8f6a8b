/* Capture files and logs, through the same parser and engine as live traffic. */
#pragma once

#include "base/prefix_set.h"
#include "config/config.h"
#include "engine/verdict.h"
#include "replay/logs/packet.h"

struct replay_setup {
	const struct config *config;
	struct prefix_set homes;  /* the guarded networks, sealed; may be empty */
	verdict_fn *take_verdict; /* gets every verdict, dated by the files; on any thread, one at a
	                             time */
	void *context;
};

struct replay_summary {
	int64_t first_ns, last_ns; /* on the files' clock; both 0 without a packet */
	uint64_t packets;          /* a connection in Zeek's log counts as one */
	uint64_t ip_packets, malformed;
	uint64_t unjudged;            /* came too thick */
	uint64_t skipped[LOG_PACKET]; /* lines of logs, by enum log_line */
	bool shows_answers; /* false for firewalls' logs, which cannot tell what was reached */
};

/*
 * Reads the files as one recording; "-" is standard input. Warnings, and progress if that is a
 * terminal, go to standard error. After a failure, the verdicts and @summary cover what was read.
 */
int replay_files(const struct replay_setup *setup, char *const *paths, size_t count,
                 struct replay_summary *summary, struct error *error);
