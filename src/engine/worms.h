/*
 * An infected machine tries one port in many networks, and too few hosts in any one of them for a
 * scan. So a source has a further record for such a port, in which each network is one target.
 */
#pragma once

#include "engine/records.h"

/* Within an hour. Also the capacity of the records. */
#define WORM_NETWORKS 100

void worms_prefetch(const struct records *worms, const struct probe *probe);

/* Adds a failure that is new for its source, if a worm might have sent it. */
void worms_add(struct records *worms, const struct failed_probe *failed);
