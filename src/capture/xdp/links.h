/*
 * Keeps the XDP program on the interfaces that should have it. Each attachment is a BPF link,
 * which cannot displace another program and ends with the process.
 */
#pragma once

#include "capture/bpf/program.h"

struct xdp_link {
	uint32_t index;
	char name[IF_NAMESIZE];
	uint8_t mac[XDP_MAC_BYTES];
	uint32_t mtu;
	uint32_t program_id; /* of whichever program it has; 0 for none */
	bool direct;         /* what XDP sees here, nftables sees from this same interface */

	int fd;        /* -1 unless attached */
	bool occupied; /* by another program, and that has been said */
	bool refused;  /* in both modes, and that has been said */
};

struct xdp_links {
	struct mnl_socket *socket;
	struct log *log;
	const struct program *program;
	int map_fd;
	bool overflowed;
	size_t count;
	struct xdp_link each[XDP_MAX_INTERFACES];
};

/* @links must be zeroed. Closing is due either way. */
int xdp_links_open(struct xdp_links *links, const struct program *program, struct log *log,
                   struct error *error);
void xdp_links_close(struct xdp_links *links);

/*
 * Attaches and detaches as the host and @wanted now demand; an interface that cannot have the
 * program is logged, and is no failure. Returns 1 if xdp_links_direct() may have changed, else 0.
 */
int xdp_links_follow(struct xdp_links *links, const struct interface_list *wanted,
                     struct error *error);

/* Lists the interfaces on which the program can judge probes, and returns how many. */
size_t xdp_links_direct(const struct xdp_links *links, const char *names[XDP_MAX_INTERFACES]);

/* Tells the program of the interfaces, and whether to judge on the direct ones. */
int xdp_links_publish(const struct xdp_links *links, bool judging, struct error *error);

/* How many frames the interfaces with the program have failed to send. 0 or a negative errno. */
int xdp_links_count_unsent(struct xdp_links *links, uint64_t *unsent);
