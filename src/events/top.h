/* The largest scans, and the ports that suspects and sweeps went for, since the start. */
#pragma once

#include "base/ports.h"
#include "engine/verdict.h"

#define TOP_COUNT 5

/* All zeroes is empty. */
struct top {
	size_t scan_count;
	struct verdict
		scans[TOP_COUNT]; /* most probes first, then the latest; one for each source */
	uint32_t port_scans[PORT_COUNT];
};

void top_note(struct top *top, const struct verdict *verdict);

/* The most often tried come first. Returns how many. */
size_t top_ports(const struct top *top, uint16_t ports[TOP_COUNT]);
