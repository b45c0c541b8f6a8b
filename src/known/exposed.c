#include "known/exposed.h"

#include <errno.h>
#include <stdlib.h>

static bool is_same(const struct target *a, const struct target *b)
{
	return a->port == b->port && a->protocol == b->protocol &&
	       addr_equal(a->address, b->address);
}

int exposed_note(struct exposed_table *table, const struct exposed_target *naming)
{
	size_t place = table->count;

	for (size_t i = 0; i < table->count; i++) {
		const struct exposed_target *entry = &table->entries[i];
		/* Either way: a date that was once far ahead must not silence a target. */
		bool is_recent = llabs(naming->named_s - entry->named_s) < EXPOSED_GAP_S;

		if (is_same(&entry->target, &naming->target)) {
			if (is_recent)
				return -EALREADY;
			place = i;
			break;
		}
		if (!is_recent && table->count == EXPOSED_MAX_TARGETS)
			place = i;
	}
	if (place == EXPOSED_MAX_TARGETS)
		return -ENOSPC;
	table->count += place == table->count;
	table->entries[place] = *naming;
	return 0;
}
