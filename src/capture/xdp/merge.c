#include "capture/xdp/merge.h"

#include <string.h>

#include "packet/parse.h"

/* By the client's end, since DNAT may have changed the other. */
static bool follows_from(const struct probe *probe, const struct probe *syn)
{
	if (probe->path == PATH_CLOSED || probe->protocol != syn->protocol)
		return false;
	return (addr_equal(probe->source, syn->source) && probe->source_port == syn->source_port) ||
	       (addr_equal(probe->destination, syn->source) && probe->port == syn->source_port);
}

static void move_to_end(struct intake *intake, struct probe *probe)
{
	struct probe moved = *probe, *last = &intake->batch[intake->count - 1];

	memmove(probe, probe + 1, (last - probe) * sizeof(*probe));
	*last = moved;
	for (size_t i = 0; i < intake->translated_count; i++) {
		struct probe **translated = &intake->translated[i].probe;

		if (*translated >= probe)
			*translated = *translated == probe ? last : *translated - 1;
	}
}

void merge_at_marker(struct intake *intake, struct cursor syn)
{
	struct probe marker, *probe = intake->batch;

	if (packet_parse(syn, &marker) != PARSE_PROBE)
		return;
	for (size_t left = intake->count; left; left--)
		if (follows_from(probe, &marker))
			move_to_end(intake, probe);
		else
			probe++;
}
