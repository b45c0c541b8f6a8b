/* The sets of nft/cloak.nft that the daemon fills. Each call is one transaction. */
#pragma once

#include "cloak/doubts.h"
#include "config/config.h"

struct mnl_socket;

/* The lengths of prefix that there are sets for, the longest first. Past the last, 0. */
unsigned cloak_sets_length(struct addr address, size_t number);

/* The rest return 0 or a negative errno. */

/* Makes each source doubted until its time, or no longer if that has passed. */
int cloak_sets_write(struct mnl_socket *socket, const struct doubt *doubts, size_t count,
                     int64_t now_ns);
int cloak_sets_clear(struct mnl_socket *socket);

/* The rules follow @mode for @duration_ns, and then drop nothing. */
int cloak_sets_lease(struct mnl_socket *socket, enum cloak_mode mode, int64_t duration_ns);

/* Gives each zone's set the interfaces that match its patterns now. */
int cloak_sets_write_zones(struct mnl_socket *socket, const struct config *config);
