/* What sample and hold makes of total_rate, on every back end. nft/prefilter.nft explains it. */
#pragma once

#include "base/units.h"

/* How long a source is remembered after its last probe, and a target after it was tried. */
#define SAMPLING_SEEN_NS (2 * SECOND_NS)
#define SAMPLING_TRIED_NS SECOND_NS

/* A held source has a meter for each. With one, it could hide a scan behind its own filler. */
enum sampling_class {
	SAMPLING_SYN,
	SAMPLING_ACK,        /* with or without FIN */
	SAMPLING_IMPOSSIBLE, /* all other TCP */
	SAMPLING_OTHER,
	SAMPLING_CLASSES
};

/* Probes a second from sources that have not come back. Also the burst of both rates. */
static inline uint32_t sampling_stranger_rate(uint32_t total_rate)
{
	return (total_rate + 1) / 2;
}

/* Strangers a second that are noted, where that has a price. */
static inline uint32_t sampling_admission_rate(uint32_t total_rate)
{
	return 4 * total_rate;
}
