/*
 * Finds what on this host may take a packet for which no socket waits, and then attaches or
 * detaches the program for tc. It runs as a job.
 */
#pragma once

#include <net/ethernet.h>

#include "base/error.h"
#include "firewall/tracking.h"
#include "shed/published.h"
#include "shed/tc.h"

/* Those of the bridges and VLANs. Nothing is shed on one that does not fit. */
struct macs {
	size_t count;
	uint8_t each[256][ETHER_ADDR_LEN];
};

struct survey {
	const struct tracking *tracking;
	uint32_t own_program; /* the id of our BPF program, or 0 */
	bool rules_changed;   /* else only what sends no notifications is read again */
	struct tc *tc;        /* or NULL */
	struct tc_wish tc_wish;

	int rules_status;
	struct published rules;
	bool hooks_unlisted;
	bool swept; /* of an earlier daemon's tc filters */
	bool tc_serves;
	struct error tc_failure;

	struct findings {
		struct error obstacle; /* why nothing is sure to fail; empty if the rest holds */
		struct published published; /* by rules, IPVS and raw sockets */
		struct macs macs;
	} findings;
};

/* Takes a struct survey. */
void survey_run(void *context);
