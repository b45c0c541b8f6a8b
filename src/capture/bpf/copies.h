/* Keeps a BPF program's copies of the nftables sets. Calls return 0 or a negative errno. */
#pragma once

#include "capture/bpf/shared.h"
#include "firewall/sets.h"

struct copies {
	int elements_fd, ranges_fd;
	struct program_settings *settings;
	uint32_t skipped; /* a bit for each copy that is to stay empty */
};

/* As in struct sets_observer. A set that the program has no use for is passed over. */
int copies_set_elements(struct copies *copies, const struct element *changes, size_t count);
void copies_set_ports(struct copies *copies, enum set set, const struct ports *ports);
