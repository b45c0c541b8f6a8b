/* Tells bpf/cookies.h which ports to answer for, and sees to it that the answers really leave. */
#pragma once

#include "capture/capture.h"
#include "capture/xdp/links.h"

struct xdp_cookies {
	/* For the caller to fill in; the rest starts as zeroes. */
	int map_fd; /* the program's "cookie_ports" */
	int cpu_count;
	struct program_settings *settings;
	struct xdp_links *links;

	size_t count;
	uint16_t ports[XDP_MAX_COOKIE_PORTS];
	uint64_t unsent; /* by the interfaces, when last asked */
	bool unable;     /* to send from XDP, and that has been said */
};

/* Ports that do not fit, or that the kernel refuses, stay with nftables. */
void xdp_cookies_order(struct xdp_cookies *cookies, const struct cookie_order *order);

void xdp_cookies_count(struct xdp_cookies *cookies, struct synwatch *watch);
