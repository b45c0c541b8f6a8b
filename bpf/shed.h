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

/* For a packet that is sure to fail. It counts what is not to go on to the pre-filter. */
static __always_inline bool is_sampled(struct program_cpu *cpu, const struct segment *segment,
                                       int64_t now_ns)
{
	if (is_backscatter(segment)) {
		if (spend(&cpu->backscatter, &settings.unshed, now_ns))
			return true;
		COUNT(cpu, shed_strays);
		return false;
	}
	enum standing standing =
		budgets_recognise(cpu, &cpu->other_admissions, budgets_source(segment), now_ns);

	if (standing == RETURNING) {
		if (!blocks_refuse(segment, now_ns))
			return true;
		COUNT(cpu, blocked_packets);
		return false;
	}
	if (standing == ADMITTED && spend(&cpu->other_strangers, &settings.unshed, now_ns))
		return true;
	COUNT(cpu, shed);
	return false;
}

/*
 * For a packet that is left to the pre-filter to judge. Unless it is a SYN, the host must have no
 * NAT, so that every flow has a socket.
 */
static __always_inline bool shed_unjudged(void *frame, struct program_cpu *cpu,
                                          const struct segment *segment, int64_t now_ns)
{
	return !port_is_left_alone(segment) && shed_is_allowed(segment, now_ns) &&
	       !probes_have_socket(frame, segment) && !is_sampled(cpu, segment, now_ns);
}
