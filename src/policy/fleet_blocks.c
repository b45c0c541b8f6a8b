#include "policy/fleet_blocks.h"

#include "base/text.h"
#include "policy/feeds.h"
#include "policy/quorum.h"

#define LINE_BYTES 256
#define LATEST_MS (INT64_MAX / MILLISECOND_NS / 2)

struct offered {
	struct prefix source; /* first, for prefix_compare() */
	int64_t first_ns, last_ns;
	const char *names;
};

struct offered_list ARRAY_OF(struct offered);

bool fleet_may_name(struct prefix source)
{
	return (source.length == ADDR_BITS || source.length == 64) && feed_may_block(source);
}

bool fleet_shares(const struct policy *policy, const struct verdict *verdict)
{
	const struct config *config = policy->config;
	const struct zone *zone = config_zone(config, verdict->zone);
	bool is_exempt = zone && zone->mode != BLOCK_ENFORCE && config_enforces(config);

	return *config->fleet.credentials && verdict->type != VERDICT_END &&
	       (verdict->blockable || verdict->reason != SUSPECT_NONE) && !is_exempt &&
	       fleet_may_name(verdict->source) && !spared_reason(policy->spared, verdict->source);
}

/* It has sent this host nothing yet, so no interface can say which zone it is in. */
static enum block_mode mode_for(const struct config *config, struct prefix source)
{
	for (const struct zone *zone = config->zones.each;
	     zone < config->zones.each + config->zones.count; zone++)
		for (size_t i = 0; i < zone->networks.count; i++)
			if (prefix_overlaps(zone->networks.prefixes[i], source))
				return zone->mode;
	return config->block.mode;
}

static bool read_time(const char *text, int64_t now_ns, int64_t *time_ns)
{
	char *end;
	int64_t time_ms = text ? strtoll(text, &end, 10) : 0;

	if (!text || *end || time_ms < -LATEST_MS || time_ms > LATEST_MS)
		return false;
	*time_ns = MIN(time_ms * MILLISECOND_NS, now_ns);
	return true;
}

static int read_offer(struct lines *lines, int64_t now_ns, struct offered_list *list,
                      struct error *error)
{
	char line[LINE_BYTES];
	int status;

	for (const char *start = lines->at; (status = lines_next(lines, line, sizeof(line)));
	     start = lines->at) {
		char *rest = line;
		struct offered offered;

		if (status < 0 || lines->at[-1] != '\n' || list->count == block_cap(ORIGIN_FLEET) ||
		    prefix_parse(strsep(&rest, " "), &offered.source, error) ||
		    !read_time(strsep(&rest, " "), now_ns, &offered.first_ns) ||
		    !read_time(strsep(&rest, " "), now_ns, &offered.last_ns) || !rest)
			return error_set(error, -EINVAL, "the fleet's offer is faulty at line %zu",
			                 lines->number);
		offered.names = start + (rest - line);
		if (fleet_may_name(offered.source) && array_add(list, offered))
			return -ENOMEM;
	}
	return 0;
}

/* The block lasts while the quorum does, and no longer than max_time after the latest sighting. */
static int64_t end_of(const struct policy *policy, const struct offered *offered)
{
	const struct block *known = blocks_find(policy->table, offered->source);
	int64_t quorum_ns = offered->first_ns + QUORUM_WINDOW_NS;

	if (spared_reason(policy->spared, offered->source) ||
	    (known && !known->offences && known->forget_ns && quorum_ns <= known->forget_ns))
		return 0;
	return MIN(quorum_ns, offered->last_ns + policy->config->block.max_time_s * SECOND_NS);
}

static int lift_others(const struct policy *policy, const struct offered_list *list,
                       struct block_request *request)
{
	const struct block *block = NULL;
	int status = 0;

	while (!status && (block = blocks_next_to_end(policy->table, block)))
		if (block->origin == ORIGIN_FLEET &&
		    (!array_search(list, &block->source, prefix_compare) ||
		     mode_for(policy->config, block->source) != BLOCK_ENFORCE))
			status = request_add(request, (struct block_change){ CHANGE_SHORTEN,
			                                                     { block->source },
			                                                     "fleet" });
	return status;
}

/* As when a member has been removed. A sighting's time differs a little each time that it is read.
 */
static bool outlasts_quorum(const struct policy *policy, const struct block *wanted)
{
	const struct block *known = blocks_find(policy->table, wanted->source);

	return known && known->until_ns && known->origin == ORIGIN_FLEET &&
	       known->until_ns - MINUTE_NS > wanted->until_ns;
}

/* Whether a block for @wanted's source, or for its /64, makes @wanted needless. */
static bool is_needless(const struct policy *policy, const struct block *wanted, int64_t now_ns)
{
	const struct block *known = blocks_find(policy->table, wanted->source);

	if (known && known->until_ns > now_ns)
		return !block_yields_to_fleet(known, wanted->until_ns);
	return policy_is_blocked(policy, wanted->source, now_ns);
}

static int add_blocks(const struct policy *policy, const struct offered_list *list, int64_t now_ns,
                      struct fleet_choice *choice)
{
	size_t room = block_cap(ORIGIN_FLEET) + choice->enforced.changes.count;
	int status = 0;

	room -= policy->table->in_force[ORIGIN_FLEET];
	ARRAY_FOR_EACH(offered, list) {
		const struct block *known = blocks_find(policy->table, offered->source);
		struct block block = { offered->source, end_of(policy, offered) };
		enum block_mode mode = mode_for(policy->config, block.source);
		bool enforces = mode == BLOCK_ENFORCE;
		bool takes_room =
			enforces && !(known && known->until_ns && known->origin == ORIGIN_FLEET);

		if (block.until_ns < now_ns + SECOND_NS)
			block.until_ns = 0;
		if (!status && outlasts_quorum(policy, &block))
			status = request_add(
				&choice->enforced,
				(struct block_change){ CHANGE_SHORTEN, block, "fleet" });
		if (status || mode == BLOCK_IGNORE || !block.until_ns ||
		    is_needless(policy, &block, now_ns))
			continue;
		if (takes_room && !room) {
			choice->refused++;
			continue;
		}
		room -= takes_room;
		status = request_add(enforces ? &choice->enforced : &choice->observed,
		                     (struct block_change){ CHANGE_BLOCK, block, offered->names });
	}
	return status;
}

int fleet_choose(const struct policy *policy, const char *offer, size_t size_bytes, int64_t now_ns,
                 struct fleet_choice *choice, struct error *error)
{
	struct lines lines = { offer, size_bytes };
	struct offered_list list = { 0 };
	char extent[sizeof(FLEET_OFFER_SOME)] = "";

	choice->enforced.origin = choice->observed.origin = ORIGIN_FLEET;
	if (!*policy->config->fleet.credentials)
		return error_set(error, -EINVAL,
		                 "the daemon's settings have no fleet; run '" PACKAGE " reload'");
	lines_next(&lines, extent, sizeof(extent));
	int status = read_offer(&lines, now_ns, &list, error);

	array_sort(&list, prefix_compare);
	if (!status && !strcmp(extent, FLEET_OFFER_ALL))
		status = lift_others(policy, &list, &choice->enforced);
	if (!status)
		status = add_blocks(policy, &list, now_ns, choice);
	array_free(&list);
	return status == -ENOMEM ? error_system(error, status, "cannot take the fleet's offer")
	                         : status;
}
