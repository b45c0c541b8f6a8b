/* Which zone of the settings a probe is in: the first that has its interface or its source. */
#pragma once

#include "base/array.h"
#include "base/prefix_set.h"
#include "config/config.h"
#include "packet/probe.h"

/* All zeroes has none. */
struct zones {
	size_t count;
	struct prefix_set networks[CONFIG_MAX_NAMED];
	struct ARRAY_OF(struct zoned_interface {
		uint32_t index;
		uint8_t zone;
	}) interfaces;
};

/* Both fail with -ENOMEM. @zones must be zeroed, and zones_free() is due either way. */
int zones_init(struct zones *zones, const struct config *config);
int zones_add_interface(struct zones *zones, const struct config *config, const char *name,
                        uint32_t index);
void zones_free(struct zones *zones);

bool zone_has_interface(const struct zone *zone, const char *name);

/* As probe->zone has it. */
uint8_t zones_find(const struct zones *zones, const struct probe *probe);
