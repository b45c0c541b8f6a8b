/*
 * Renews the lease in nft/inline.nft, by sending the loopback interface a packet that a rule takes.
 *
 * Not by a transaction: each of those makes every other reader of the ruleset start over, so that
 * nft would never finish with a large set, and each waits for whatever another program is loading.
 */
#pragma once

#include "base/error.h"

/* Takes CAP_NET_RAW. The caller closes @fd. */
int lease_open(int *fd, struct error *error);

/* Never waits. If it fails the lease lapses, and the ruleset counts what passes meanwhile. */
void lease_renew(int fd);
