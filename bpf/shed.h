/* Shedding, as nft/shed.nft has it and explains it. What is not shed here may still be there. */
#pragma once

#include "budgets.h"
#include "probes.h"

#define DHCP_CLIENT_PORT 68
#define DHCP6_CLIENT_PORT 546

/* For a stranger's packet that is over a budget, and that no socket would take. */
static __always_inline bool shed_is_allowed(const struct segment *segment, int64_t now_ns)
{
	return now_ns < settings.shed_until_ns &&
	       !in_ranges(COPY_spared4, segment, &segment->source, now_ns);
}

static __always_inline bool is_backscatter(const struct segment *segment)
{
	return segment->flags & TCP_RST || segment->flags == (TCP_SYN | TCP_ACK);
}

/* A DHCP client may listen on a packet socket, which comes after XDP and before nftables. */
static __always_inline bool port_is_left_alone(const struct segment *segment)
{
	return has_port(&settings.published, segment->port) ||
	       has_port(&settings.ignore_ports, segment->port) ||
	       segment->port == DHCP_CLIENT_PORT || segment->port == DHCP6_CLIENT_PORT;
}

/* Whether the pre-filter should get a packet that this program does not judge. */
static __always_inline bool is_sampled(struct xdp_cpu *cpu, const struct segment *segment,
                                       int64_t now_ns)
{
	if (is_backscatter(segment))
		return spend(&cpu->backscatter, &settings.strangers, now_ns);
	enum standing standing =
		budgets_recognise(cpu, &cpu->other_admissions, budgets_source(segment), now_ns);

	return standing == RETURNING ||
	       (standing == ADMITTED && spend(&cpu->other_strangers, &settings.strangers, now_ns));
}

/* For UDP, and for TCP that may belong to a flow. Without NAT, every flow has a socket. */
static __always_inline bool shed_other(struct xdp_md *frame, struct xdp_cpu *cpu,
                                       const struct segment *segment, int64_t now_ns)
{
	if (port_is_left_alone(segment) || !probes_are_ours(cpu, segment, now_ns) ||
	    !shed_is_allowed(segment, now_ns) || probes_have_socket(frame, segment) ||
	    is_sampled(cpu, segment, now_ns))
		return false;
	if (is_backscatter(segment))
		COUNT(cpu, shed_strays);
	else
		COUNT(cpu, shed);
	return true;
}
