/* Everything that is counted. One row drives status, the metrics, the health check and nft. */
#pragma once

#include <stdint.h>

/* X(name, what it counts, what to do when it rises). Advice marks a loss that is reported. */
#define COUNTERS(X)                                                                                   \
	X(probes, "Probes that reached the engine", NULL)                                             \
	X(frames, "Frames that the packet back end read", NULL)                                       \
	X(scans, "Scans recognised", NULL)                                                            \
	X(suspects, "Suspects named", NULL)                                                           \
	X(malformed, "Packets too short or inconsistent to parse", NULL)                              \
	X(repeats, "Repeats of a probe, left in the kernel", NULL)                                    \
	X(blocked_packets, "Packets dropped by a block", NULL)                                        \
	X(cloaked, "SYNs that the cloak left unanswered", NULL)                                       \
	X(cloak_passed, "Clients that repeated their SYN, and passed the cloak", NULL)                \
	X(cloak_full,                                                                                 \
	  "First SYNs that the cloak could not note: a stack's passed, a crafted one did not",        \
	  NULL)                                                                                       \
	X(shed, "Packets of a flood that were dropped early, being sure to fail", NULL)               \
	X(shed_strays, "Those of the shed packets that were RSTs or SYN-ACKs", NULL)                  \
	X(strays, "RSTs and SYN-ACKs for no connection that were not shed", NULL)                     \
	X(open_syns, "SYNs to open ports", NULL)                                                      \
	X(unqueued, "New flows that NFQUEUE mode let pass without waiting", NULL)                     \
	X(cookies_sent, "SYNs that the SYN guard answered with a cookie", NULL)                       \
	X(cookies_early, "Those of the cookies sent ahead of the site's firewall", NULL)              \
	X(cookies_from_xdp, "Those of the early cookies that XDP sent", NULL)                         \
	X(cookie_acks, "Clients that seemed to return a cookie", NULL)                                \
	X(cookie_acks_passed, "ACKs from those clients that the site's firewall accepted", NULL)      \
	X(cookies_valid, "Cookies that came back and were good", NULL)                                \
	X(cookie_connections, "Connections made by cookie", NULL)                                     \
	X(sources_evicted, "Sources forgotten because the table was full", NULL)                      \
	X(suspects_evicted, "Suspects forgotten because the table was full", NULL)                    \
	X(clients_evicted, "Known clients forgotten because the table was full", NULL)                \
	X(clients_missed, "Packets of new clients that came too fast to be noted", NULL)              \
	X(source_rate_limited, "Probes over their source's own budget", NULL)                         \
	X(rate_limited, "Probes over the aggregate budget",                                           \
	  "likely a flood, so scans are seen later; if the traffic is normal, raise total_rate")      \
	X(overflow_limited, "Probes over the budget shared by sources without a meter",               \
	  "more sources probe than there are meters; scans are seen late")                            \
	X(set_full, "Probes that found a kernel set full",                                            \
	  "only the aggregate budget applies until the flood ends; lower total_rate if it lasts")     \
	X(ringbuf_full, "Probes lost because the XDP ring buffer was full",                           \
	  "the daemon reads too slowly; lower total_rate or add workers")                             \
	X(kernel_dropped, "Probes lost because a socket's buffer was full",                           \
	  "the daemon reads too slowly; lower total_rate or add workers")                             \
	X(waits_dropped, "Probes not judged because too many awaited an answer",                      \
	  "likely a flood; sources that return are still seen")                                       \
	X(suspects_withheld, "Probes that would have made a suspect, but for a flood",                \
	  "likely a forged flood, so nobody becomes a suspect; scans are still seen")                 \
	X(queue_dropped, "Verdicts lost because the blocker's queue was full",                        \
	  "scans come faster than blocks can be made; those that go on are blocked later")            \
	X(blocks_refused, "Blocks not made because the limit was reached or the kernel refused",      \
	  "the limit is 65536 blocks; if the scans are forged, run 'scanward unblock --all'")         \
	X(conntrack_full, "Seconds in which conntrack was 80% full, or tracked only TCP for that",    \
	  "conntrack has run short; raise net.netfilter.nf_conntrack_max, or guard the flooded port") \
	X(read_failures, "Failures to read the kernel's counters",                                    \
	  "losses cannot be seen; check the table with 'nft list table inet scanward'")               \
	X(repairs, "Times that the table was restored after a change from outside", NULL)             \
	X(history_lost, "Events that could not be written to the history", NULL)                      \
	X(history_trimmed, "Events deleted from the history to make room", NULL)                      \
	X(log_suppressed, "Log lines held back", NULL)

#define AS_COUNTER(name, help, advice) COUNTER_##name,
enum counter {
	COUNTERS(AS_COUNTER) COUNTER_COUNT
};

struct counters {
	uint64_t of[COUNTER_COUNT];
};

struct counter_info {
	const char *name, *help, *advice;
};

extern const struct counter_info counter_info[COUNTER_COUNT];

void counters_add(struct counters *sum, const struct counters *part);
