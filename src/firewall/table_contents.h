/* The chains, sets, counters and rules that the table has in the kernel now. */
#pragma once

#include "firewall/ruleset.h"

struct mnl_socket;

/*
 * Commands that take the table apart, to be loaded together with the ruleset. They leave the
 * lasting sets and the counters; for a @repair, only the blocks and the spared. The caller frees
 * them.
 */
int table_contents_write_removal(struct mnl_socket *socket, bool repair, char **commands);

/*
 * Fails with -ENOENT if the table is dormant, lacks a part that @plan has, has a chain emptied, or
 * feeds a group that nobody reads. Sets @shares to the number of workers that its rules are made
 * for, or 1 in doubt.
 */
int table_contents_verify(struct mnl_socket *socket, const struct ruleset_plan *plan,
                          unsigned *shares, struct error *error);
