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

static void list_open_ports(struct block_event *event, const struct block *block,
                            const struct ports *public_ports)
{
	struct port_range range;

	for (size_t i = 0; i < block->kept_count; i++)
		if (!ports_has(public_ports, block->kept_ports[i]))
			event->open[event->open_count++] =
				(struct port_range){ block->kept_ports[i], block->kept_ports[i] };
	for (unsigned cursor = 0, ranges = 0;
	     ranges++ < EVENT_MAX_PUBLIC_RANGES && ports_next(public_ports, &cursor, &range);)
		event->open[event->open_count++] = range;
}

struct event event_of_block(const struct block *block, uint32_t seconds,
                            const struct ports *public_ports)
{
	struct event event = { EVENT_BLOCK, .block = { block->source, block->origin, seconds,
		                                       block->offences } };

	if (block->origin != ORIGIN_COMMAND)
		list_open_ports(&event.block, block, public_ports);
	return event;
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
