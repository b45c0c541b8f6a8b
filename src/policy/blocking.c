#include "policy/blocking.h"

#include "policy/fleet_blocks.h"
#include "policy/quorum.h"

#define MAX_REMARKS 20
#define MAX_NAMED_SPARED 5

static bool is_in_force(const struct block *block, int64_t now_ns)
{
	return block && block->until_ns > now_ns;
}

/* A scanner's /64 is one source, so any of its addresses names it. */
static const struct block *block_on_64(const struct block_table *table, struct prefix source)
{
	if (addr_is_v4(source.addr) || source.length <= 64)
		return NULL;
	return blocks_find(table, prefix_of(source.addr, 64));
}

bool policy_is_blocked(const struct policy *policy, struct prefix source, int64_t now_ns)
{
	return is_in_force(blocks_find(policy->table, source), now_ns) ||
	       is_in_force(block_on_64(policy->table, source), now_ns);
}

bool policy_enforces(const struct policy *policy, const struct verdict *verdict)
{
	const struct zone *zone = config_zone(policy->config, verdict->zone);

	return (zone ? zone->mode : policy->config->block.mode) == BLOCK_ENFORCE;
}

uint32_t policy_verdict_seconds(const struct policy *policy, const struct verdict *verdict,
                                int64_t now_ns)
{
	const struct config *config = policy->config;
	const struct zone *zone = config_zone(config, verdict->zone);
	uint32_t time_s = zone ? zone->time_s : config->block.time_s;
	bool is_suspect = verdict->reason != SUSPECT_NONE;

	if (is_suspect ? !(zone ? zone->suspects : config->block.suspects) : !verdict->blockable)
		return 0;
	const struct block *block = blocks_find(policy->table, verdict->source);

	if (spared_reason(policy->spared, verdict->source) ||
	    (is_in_force(block, now_ns) && (is_suspect || block->origin != ORIGIN_SUSPECT)) ||
	    is_in_force(block_on_64(policy->table, verdict->source), now_ns))
		return 0;
	/* One packet is too easy to forge for its blocks to grow. */
	if (is_suspect)
		return time_s;
	return MIN((uint64_t)time_s << MIN(block_offences(block, now_ns), 32),
	           MAX(time_s, config->block.max_time_s));
}

static int check_blockable(const struct policy *policy, const struct prefix_set *sources,
                           struct error *error)
{
	size_t total = policy->table->in_force[ORIGIN_COMMAND];

	if (!config_enforces(policy->config))
		return error_set(error, -EPERM, "nothing is blocked while [block] mode is observe");
	for (size_t i = 0; i < sources->count; i++)
		total += !spared_reason(policy->spared, sources->prefixes[i]) &&
		         !block_is_manual(blocks_find(policy->table, sources->prefixes[i]));
	if (total > block_cap(ORIGIN_COMMAND))
		return error_set(error, -ENOSPC,
		                 "at most %zu blocks can be made by hand; nothing was blocked",
		                 block_cap(ORIGIN_COMMAND));
	return 0;
}

static void remark_on_spared(const struct spared *spared, struct prefix source, FILE *out,
                             size_t *remarks)
{
	for (int reason = 0; reason < SPARE_COUNT && *remarks < MAX_REMARKS; reason++) {
		const struct prefix *inside = prefix_set_overlap(&spared->by[reason], source);

		if (!inside)
			continue;
		fprintf(out, "%s holds %s, which stays spared (%s)\n", prefix_text(source).text,
		        prefix_text(*inside).text, spared_reason(spared, *inside));
		++*remarks;
	}
}

static void name_spared(struct error *skipped, size_t number, struct prefix source,
                        const char *reason)
{
	struct error earlier = *skipped;

	if (number <= MAX_NAMED_SPARED)
		error_set(skipped, 0, "%s%s%s is spared (%s)", earlier.text, number > 1 ? ", " : "",
		          prefix_text(source).text, reason);
}

int policy_block(const struct policy *policy, const struct prefix_set *sources,
                 const struct block *terms, struct block_request *request, FILE *out,
                 struct error *skipped, struct error *error)
{
	int status = check_blockable(policy, sources, error);
	size_t remarks = 0, spared = 0;
	struct error named = { "" };

	request->origin = ORIGIN_COMMAND;
	for (size_t i = 0; i < sources->count && !status; i++) {
		struct prefix source = sources->prefixes[i];
		const char *reason = spared_reason(policy->spared, source);
		struct block_change change = { CHANGE_BLOCK, *terms };

		change.block.source = source;
		if (reason)
			name_spared(&named, ++spared, source, reason);
		else if (request_add(request, change))
			status = error_system(error, -ENOMEM, "cannot block");
		else
			remark_on_spared(policy->spared, source, out, &remarks);
	}
	const char *rest =
		request->changes.count ? "the others were blocked" : "nothing was blocked";

	*skipped = named;
	if (spared > MAX_NAMED_SPARED)
		error_set(skipped, 0, "%s, and so are %zu more; %s", named.text,
		          spared - MAX_NAMED_SPARED, rest);
	else if (spared)
		error_set(skipped, 0, "%s; %s", named.text, rest);
	return status;
}

static int add_lift(struct block_request *request, enum change_type type, const struct block *block,
                    const char *reason)
{
	return request_add(request, (struct block_change){ type, { block->source }, reason });
}

static int forget_within(const struct policy *policy, struct prefix prefix,
                         struct block_request *request)
{
	const struct block_table *table = policy->table;
	const struct block *around = block_on_64(table, prefix);
	int status = around && !block_is_manual(around)
	                     ? add_lift(request, CHANGE_FORGET, around, "manual")
	                     : 0;

	if (!status && !around && *policy->config->fleet.credentials && fleet_may_name(prefix) &&
	    !blocks_find(table, prefix))
		status = add_lift(request, CHANGE_FORGET, &(struct block){ prefix }, "manual");
	BLOCKS_FOR_EACH_WITHIN(block, table, prefix)
		status = status ? status : add_lift(request, CHANGE_FORGET, block, "manual");
	return status;
}

int policy_unblock(const struct policy *policy, const struct prefix_set *sources, int64_t now_ns,
                   struct block_request *request, struct error *error)
{
	struct prefix_set others = { 0 };
	int status = 0;

	request->origin = ORIGIN_COMMAND;
	for (size_t i = 0; sources && i < sources->count && !status; i++) {
		const struct block *block = blocks_find(policy->table, sources->prefixes[i]);

		status = block_is_manual(block) ? add_lift(request, CHANGE_FORGET, block, "manual")
		                                : prefix_set_add(&others, sources->prefixes[i]);
	}
	if (!sources)
		status = prefix_set_add_all(&others, PREFIXES_ALL, ARRAY_SIZE(PREFIXES_ALL));
	prefix_set_seal(&others);
	for (size_t i = 0; i < others.count && !status; i++)
		status = forget_within(policy, others.prefixes[i], request);
	prefix_set_free(&others);
	ARRAY_FOR_EACH(change, &request->changes)
		if (*policy->config->fleet.credentials)
			change->block.forget_ns = now_ns + QUORUM_WINDOW_NS;
	return status ? error_system(error, status, "cannot unblock") : 0;
}

static bool blocks_suspects(const struct config *config)
{
	for (size_t i = 0; i < config->zones.count; i++)
		if (config->zones.each[i].suspects)
			return true;
	return config->block.suspects;
}

/* The change that lifts @block, if it may no longer be in force. Else one with no reason. */
static struct block_change lift_for(const struct policy *policy, const struct block *block)
{
	struct block_change lift = { CHANGE_LIFT, { block->source } };

	if (!block->until_ns)
		return lift;
	if (!config_enforces(policy->config))
		lift.reason = "observe";
	else if (block->origin == ORIGIN_SUSPECT && !blocks_suspects(policy->config))
		lift.reason = "suspects";
	else
		lift.reason = spared_reason(policy->spared, block->source);
	if (!lift.reason && block->origin == ORIGIN_FLEET && !*policy->config->fleet.credentials)
		return (struct block_change){ CHANGE_SHORTEN, { block->source }, "fleet" };
	return lift;
}

static int lift_within(const struct policy *policy, const struct prefix *prefixes, size_t count,
                       struct block_request *request)
{
	for (size_t i = 0; i < count; i++) {
		BLOCKS_FOR_EACH_WITHIN(block, policy->table, prefixes[i]) {
			struct block_change lift = lift_for(policy, block);

			if (lift.reason && request_add(request, lift))
				return -ENOMEM;
		}
	}
	return 0;
}

int policy_review(const struct policy *policy, struct block_request *request)
{
	const struct prefix_set *spared = policy->spared->by;
	int status = 0;

	if (!config_enforces(policy->config) ||
	    (!blocks_suspects(policy->config) && policy->table->in_force[ORIGIN_SUSPECT]) ||
	    (!*policy->config->fleet.credentials && policy->table->in_force[ORIGIN_FLEET]))
		return lift_within(policy, PREFIXES_ALL, ARRAY_SIZE(PREFIXES_ALL), request);
	for (int reason = 0; reason < SPARE_COUNT && !status; reason++)
		status =
			lift_within(policy, spared[reason].prefixes, spared[reason].count, request);
	return status;
}

int policy_restore(const struct policy *policy, const struct block_list *saved, bool reviews,
                   struct block_request *request)
{
	int status = 0;

	for (size_t i = 0; i < saved->count && !status; i++) {
		struct block_change lift = lift_for(policy, &saved->items[i]);
		bool lifts = reviews && lift.reason;
		const struct block *present = blocks_find(policy->table, saved->items[i].source);

		/* The lift would take a block of another origin with it. */
		if (lifts && present && present->until_ns)
			continue;
		/* The pair must be in one slice, so that the kernel never hears of it. */
		if (lifts && request->changes.count % REQUEST_SLICE == REQUEST_SLICE - 1)
			status = request_add(request, lift);
		status = status ? status
		                : request_add(request, (struct block_change){ CHANGE_RESTORE,
		                                                              saved->items[i] });
		if (lifts && !status)
			status = request_add(request, lift);
	}
	return status;
}

int policy_expire(const struct policy *policy, int64_t now_ns, struct block_request *request)
{
	const struct block *block = NULL;
	int status = 0;

	request->slice = request_slice(blocks_in_force(policy->table));
	while (!status && request->changes.count < request->slice &&
	       (block = blocks_next_to_end(policy->table, block)) && block->until_ns <= now_ns)
		status = add_lift(request, CHANGE_EXPIRE, block, "expired");
	return status;
}

int policy_check_unblocked(const struct policy *policy, const struct prefix_set *sources,
                           struct error *error)
{
	for (size_t i = 0; i < sources->count; i++) {
		struct prefix source = sources->prefixes[i];
		const struct block *wider = blocks_cover(policy->table, source);

		if (block_is_manual(wider) || (wider && wider->source.length < source.length))
			return error_set(error, -EBUSY, "%s stays blocked as part of %s",
			                 prefix_text(source).text, prefix_text(wider->source).text);
	}
	return 0;
}
