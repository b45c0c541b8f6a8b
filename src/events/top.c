#include "events/top.h"

/* A scan's samples say little, unless they are all of one port. A suspect's are all that it tried.
 */
static void note_ports(struct top *top, const struct verdict *verdict)
{
	size_t same = 0;

	while (same < verdict->sample_count &&
	       verdict->samples[same].port == verdict->samples->port)
		same++;
	if (same && same == verdict->sample_count)
		top->port_scans[verdict->samples->port]++;
	else if (verdict->type == VERDICT_SUSPECT)
		for (size_t i = 0; i < verdict->sample_count; i++)
			top->port_scans[verdict->samples[i].port]++;
}

void top_note(struct top *top, const struct verdict *verdict)
{
	size_t place = 0;

	if (verdict->type == VERDICT_SUSPECT || verdict->type == VERDICT_SCAN)
		note_ports(top, verdict);
	if (verdict->reason != SUSPECT_NONE || verdict->type == VERDICT_ANSWERED)
		return;

	/* The place that gives way: the source's own, else a free one, else the last. */
	while (place < top->scan_count && !prefix_equal(top->scans[place].source, verdict->source))
		place++;
	place = MIN(place, TOP_COUNT - 1);
	if (place < top->scan_count && top->scans[place].probes > verdict->probes)
		return;
	top->scan_count = MAX(top->scan_count, place + 1);
	for (; place && top->scans[place - 1].probes <= verdict->probes; place--)
		top->scans[place] = top->scans[place - 1];
	top->scans[place] = *verdict;
}

size_t top_ports(const struct top *top, uint16_t ports[TOP_COUNT])
{
	size_t count = 0;

	/* Port 0 stands for the protocols that have none. */
	for (unsigned port = 1; port < PORT_COUNT; port++) {
		uint32_t scans = top->port_scans[port];

		if (!scans || (count == TOP_COUNT && top->port_scans[ports[count - 1]] >= scans))
			continue;
		count = MIN(count + 1, TOP_COUNT);
		size_t place = count - 1;

		for (; place && top->port_scans[ports[place - 1]] < scans; place--)
			ports[place] = ports[place - 1];
		ports[place] = port;
	}
	return count;
}
