/* Keeps the XDP program's copies of the nftables sets. Calls return 0 or a negative errno. */
#pragma once

#include "capture/xdp/shared.h"
#include "firewall/sets.h"

struct xdp_copies {
	int elements_fd, ranges_fd;
	struct xdp_settings *settings;
	uint32_t skipped; /* a bit for each copy that is to stay empty */
};

/* As in struct sets_observer. A set that the program has no use for is passed over. */
int xdp_copy_elements(struct xdp_copies *copies, const struct element *changes, size_t count);
void xdp_copy_ports(struct xdp_copies *copies, enum set set, const struct ports *ports);
