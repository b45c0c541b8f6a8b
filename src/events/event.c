#include "events/event.h"

struct event event_of_verdict(const struct verdict *verdict, const struct config *config)
{
	const struct zone *zone = config_zone(config, verdict->zone);
	struct event event = { verdict->type == VERDICT_END ? EVENT_SCAN_END : EVENT_SCAN,
		               { verdict->scan_id },
		               .scan = *verdict };

	if (verdict->reason != SUSPECT_NONE)
		event.type = EVENT_SUSPECT;
	if (zone)
		memcpy(event.sighting.zone, zone->name, sizeof(zone->name));
	return event;
}

void event_list_open_ports(struct block_event *event, const struct ports *known_ports,
                           const struct ports *public_ports)
{
	struct port_range range;

	for (unsigned cursor = 0; ports_next(known_ports, &cursor, &range);)
		for (unsigned port = range.first; port <= range.last; port++)
			if (event->open_count < EVENT_MAX_KNOWN_PORTS &&
			    !ports_has(public_ports, port))
				event->open[event->open_count++] =
					(struct port_range){ port, port };
	for (unsigned cursor = 0, ranges = 0;
	     ranges++ < EVENT_MAX_PUBLIC_RANGES && ports_next(public_ports, &cursor, &range);)
		event->open[event->open_count++] = range;
}

struct event event_of_block(const struct block *block, uint32_t seconds)
{
	return (struct event){ EVENT_BLOCK, .block = { block->source, block->origin, seconds,
		                                       block->offences } };
}

size_t event_size_bytes(const struct event *event)
{
#define AS_SIZE(type, name, priority, member) sizeof(event->member),
	static const size_t sizes[] = { EVENT_TYPES(AS_SIZE) };
	size_t used = sizes[event->type];

	if (event->type == EVENT_BLOCK || event->type == EVENT_WOULD_BLOCK)
		used = offsetof(struct block_event, open) +
		       (event->block.origin == ORIGIN_COMMAND
		                ? strlen(event->block.comment) + 1
		                : event->block.open_count * sizeof(struct port_range));
	else if (event->type == EVENT_SCAN || event->type == EVENT_SUSPECT)
		used -= sizeof(event->scan.reached);
	else if (event->type >= EVENT_REPAIRED)
		used = strlen(event->message) + 1;
	return offsetof(struct event, message) + used;
}
