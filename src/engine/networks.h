/*
 * Scans that are spread over a /24, a /48 or the /64 of a link. A network's evidence also makes
 * suspects of its addresses. It is never ground for a block, since the network has other users.
 */
#pragma once

#include "engine/records.h"

struct networks {
	struct records records;
	uint32_t failures; /* of all networks; it wraps */
};

/* Sizes the records for the highest @threshold of any zone. Fails with -ENOMEM. */
int networks_resize(struct networks *networks, uint32_t threshold);

/* The key of the record that @probe would be added to. */
uint64_t networks_hash(const struct networks *networks, const struct probe *probe);

/* Adds a failure that is new for its source. */
void networks_add(struct networks *networks, const struct failed_probe *failed);

/* @probe's @target has answered after all. */
void networks_retract(struct networks *networks, const struct probe *probe, uint32_t target);

/* @probe's source is a scanner by itself, so its failures say nothing about its neighbours. */
void networks_discount(struct networks *networks, const struct probe *probe);

bool networks_is_reported(struct networks *networks, const struct probe *probe);

/* Whether the other addresses in @probe's network have failed at `threshold` between them. */
bool networks_others_scan(struct networks *networks, const struct probe *probe);

/* Gives the verdicts that are due; or all that wait. */
void networks_advance(struct networks *networks);
void networks_finish(struct networks *networks);

/* The failures that make a spread scan. */
uint32_t networks_needed(const struct limits *limits);
