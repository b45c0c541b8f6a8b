#include "policy/zones.h"

#include <fnmatch.h>

int zones_init(struct zones *zones, const struct config *config)
{
	int status = 0;

	for (; zones->count < config->zones.count && !status; zones->count++) {
		const struct network_list *networks = &config->zones.each[zones->count].networks;

		status = prefix_set_add_all(&zones->networks[zones->count], networks->prefixes,
		                            networks->count);
		prefix_set_seal(&zones->networks[zones->count]);
	}
	return status;
}

static int compare_interfaces(const void *a, const void *b)
{
	const struct zoned_interface *left = a, *right = b;

	return (left->index > right->index) - (left->index < right->index);
}

bool zone_has_interface(const struct zone *zone, const char *name)
{
	for (size_t i = 0; i < zone->interfaces.count; i++)
		if (!fnmatch(zone->interfaces.names[i], name, 0))
			return true;
	return false;
}

int zones_add_interface(struct zones *zones, const struct config *config, const char *name,
                        uint32_t index)
{
	size_t place = 0, count = zones->interfaces.count;

	while (place < zones->count && !zone_has_interface(&config->zones.each[place], name))
		place++;
	if (place == zones->count)
		return 0;
	if (array_add(&zones->interfaces, (struct zoned_interface){ index, place + 1 }))
		return -ENOMEM;
	if (count && zones->interfaces.items[count - 1].index > index)
		array_sort(&zones->interfaces, compare_interfaces);
	return 0;
}

void zones_free(struct zones *zones)
{
	for (size_t i = 0; i < zones->count; i++)
		prefix_set_free(&zones->networks[i]);
	array_free(&zones->interfaces);
	zones->count = 0;
}

uint8_t zones_find(const struct zones *zones, const struct probe *probe)
{
	const struct zoned_interface *interface =
		array_search(&zones->interfaces, &(struct zoned_interface){ probe->interface },
	                     compare_interfaces);

	for (size_t place = 0; place < zones->count; place++)
		if ((interface && interface->zone == place + 1) ||
		    prefix_set_cover(&zones->networks[place], prefix_of(probe->source, ADDR_BITS)))
			return place + 1;
	return NO_ZONE;
}
