/*
 * Shedding in BPF at tc ingress, ahead of the rules. The program is loaded at the start, while the
 * daemon has the privilege, and is attached only for a flood.
 */
#pragma once

#include "capture/capture.h"
#include "shed/tc_links.h"

/* A build without BPF lacks these functions, so every call must depend on this. */
#ifdef HAVE_XDP
#define TC_IS_BUILT true
#else
#define TC_IS_BUILT false
#endif

struct tc;

/* Before the sets are filled, since the program needs copies. */
int tc_open(struct tc **tc, const struct config *config, struct sets *sets, struct log *log,
            struct error *error);
void tc_close(struct tc *tc);

uint32_t tc_program_id(const struct tc *tc);

/* An order replaces the last. While one is in force, the host's addresses must be followed. */
void tc_order(struct tc *tc, const struct shed_order *order);
void tc_follow_addresses(struct tc *tc, const struct prefix_set *own);

void tc_count(struct tc *tc, struct counters *totals);

/* The one call for a job. It is tc_links_follow(), but false once the copies have failed. */
bool tc_follow_links(struct tc *tc, const struct netlink_messages *links,
                     const struct tc_wish *wish, struct error *error);
