#include "feeds/lists.h"

#include "config/address_list.h"
#include "feeds/list_file.h"
#include "firewall/set_dump.h"
#include "policy/feeds.h"
#include "sys/netlink.h"

#define RETRY_NS (5 * SECOND_NS)

static void free_state(struct list_state *state)
{
	for (size_t i = 0; state && i < state->count; i++)
		prefix_set_free(&state->each[i].prefixes);
	if (state)
		array_free(&state->blocked);
	free(state);
}

static void free_offers(struct list_offers *offers)
{
	ARRAY_FOR_EACH(offer, offers)
		free(offer->text.bytes);
	array_free(offers);
}

/* Empty lists, for all that the settings name. NULL without memory. */
static struct list_state *new_state(const struct config *config)
{
	struct list_state *state = calloc(1, sizeof(*state));

	for (size_t i = 0; state && i < config->feeds.count; i++) {
		struct list *list = &state->each[state->count++];

		snprintf(list->name, sizeof(list->name), LIST_FEED "%s",
		         config->feeds.each[i].name);
		list->feed = list->name + strlen(LIST_FEED);
		list->action = config->feeds.each[i].action;
	}
	for (size_t i = 0; state && i < config->block.allow.name_count; i++) {
		struct list *list = &state->each[state->count++];

		snprintf(list->name, sizeof(list->name), LIST_HOST "%s",
		         config->block.allow.names[i]);
		list->action = FEED_ALLOW;
	}
	return state;
}

static const struct list *find(const struct list_state *state, const char *name)
{
	for (size_t i = 0; state && i < state->count; i++)
		if (!strcmp(state->each[i].name, name))
			return &state->each[i];
	return NULL;
}

static struct list_offer *find_offer(const struct list_offers *offers, const char *name)
{
	ARRAY_FOR_EACH(offer, offers)
		if (!strcmp(offer->name, name))
			return offer;
	return NULL;
}

/* The relay is trusted no more than what it reads. Returns whether the list has changed. */
static bool take_offer(struct list *list, struct list_offer *offer)
{
	size_t most = list->action == FEED_ALLOW ? CONFIG_MAX_ALLOW : LIST_MAX_ENTRIES;
	struct prefix_set offered = { 0 };

	list->trouble = (struct error){ "" };
	int status = address_list_read(offer->text.bytes, offer->text.size_bytes, list->name, most,
	                               &offered, &list->trouble);

	for (size_t i = 0; i < offered.count && !list->feed && !status; i++)
		if (offered.prefixes[i].length < ADDR_BITS)
			status = error_set(&list->trouble, -EINVAL, "%s: a host has no prefix",
			                   list->name);
	size_t left_out = status ? 0 : feed_leave_out_wide(&offered, list->action);

	if (left_out)
		error_set(&list->trouble, 0,
		          "%s: %zu of its entries are too wide, and are left out", list->name,
		          left_out);
	prefix_set_seal(&offered);
	if (status || (left_out && !offered.count) || prefix_set_equal(&offered, &list->prefixes)) {
		prefix_set_free(&offered);
		return false;
	}
	prefix_set_free(&list->prefixes);
	list->prefixes = offered;
	return true;
}

static int fill_list(struct list_task *task, struct list *list, struct prefix_set *blocked)
{
	struct list_offer *offer = find_offer(&task->offers, list->name);
	const struct list *old = find(task->old, list->name);
	bool allows = list->action == FEED_ALLOW;

	/* Whom it has allowed until now, it must not block; nor the reverse. */
	if (old && old->action != list->action)
		old = NULL;
	if (old && prefix_set_add_all(&list->prefixes, old->prefixes.prefixes, old->prefixes.count))
		return -ENOMEM;
	if (old) {
		list->trouble = old->trouble;
	} else {
		list_file_read(list->name, allows, &list->prefixes, &list->trouble);
		feed_leave_out_wide(&list->prefixes, list->action);
	}
	bool changed = offer && take_offer(list, offer);

	if ((changed || (old && *old->unsaved.text)) &&
	    list_file_write(list->name, allows, &list->prefixes, &list->unsaved))
		task->has_unsaved = true;
	return feed_admit(&list->prefixes, list->action, allows ? &task->allowed : blocked);
}

/* The sets may not exist, and then they are empty. */
static int find_changes(struct list_task *task)
{
	struct elements present = { 0 };
	struct mnl_socket *socket = NULL;
	int status = task->reads_kernel ? netlink_open(&socket, NETLINK_NETFILTER, 0) : 0;

	for (enum set set = SET_feed4; set <= SET_feed6 && socket && !status; set++) {
		status = set_dump(socket, set, &present);
		status = status == -ENOENT ? 0 : status;
	}
	for (size_t i = 0; !socket && task->old && i < task->old->blocked.count && !status; i++)
		status = array_add(&present, task->old->blocked.items[i]);
	if (!status)
		status = elements_diff(&present, &task->new->blocked, 0, &task->changes);
	array_free(&present);
	netlink_close(&socket);
	return status;
}

static void run_task(void *context)
{
	struct list_task *task = context;
	struct prefix_set blocked = { 0 };
	int status = 0;

	for (size_t i = 0; i < task->new->count && !status; i++)
		status = fill_list(task, &task->new->each[i], &blocked);
	prefix_set_seal(&task->allowed);
	prefix_set_seal(&blocked);
	for (size_t i = 0; i < blocked.count && task->blocks && !status; i++) {
		struct prefix prefix = blocked.prefixes[i];

		status = array_add(
			&task->new->blocked,
			(struct element){ addr_is_v4(prefix.addr) ? SET_feed4 : SET_feed6,
		                          .address = prefix.addr, prefix_last(prefix), NEVER_NS });
	}
	prefix_set_free(&blocked);
	task->status = status ? status : find_changes(task);
}

static void note_failure(struct lists *lists, int64_t now_ns)
{
	lists->in_kernel = false;
	lists->retry_ns = now_ns + RETRY_NS;
	array_free(&lists->changes);
}

/* External rules keep their sets, which may hold what a killed daemon's feeds have left. */
static bool has_work(const struct lists *lists)
{
	return lists->state || lists->config->capture.ruleset == RULESET_EXTERNAL ||
	       lists->config->feeds.count || lists->config->block.allow.name_count;
}

static void start_task(struct lists *lists, int64_t now_ns)
{
	const struct ruleset_repair *ruleset = lists->ruleset;
	struct list_state *state = new_state(lists->config);

	lists->in_kernel &= lists->loads == ruleset->loads;
	lists->loads = ruleset->loads;
	lists->retry_ns = 0;
	if (!state) {
		error_system(&lists->failure, -ENOMEM, "cannot follow the feeds and host names");
		note_failure(lists, now_ns);
		return;
	}
	lists->task = (struct list_task){ lists->state, state, lists->offers,
		                          ruleset->sets && ruleset->plan.parts & RULES_FEEDS,
		                          ruleset->sets && !lists->in_kernel };
	lists->offers = (struct list_offers){ 0 };
	job_start(&lists->job, run_task, &lists->task);
}

static void tell_of_changes(const struct lists *lists, const struct list_state *new)
{
	for (const struct list *list = new->each; list < new->each + new->count; list++) {
		const struct list *old = find(lists->state, list->name);
		const struct prefix_set *now = &list->prefixes;

		if (!old || prefix_set_equal(&old->prefixes, now))
			continue;
		if (list->feed)
			log_message(lists->log, EVENT_NOTICE,
			            "feed %s has changed, from %zu entries to %zu", list->feed,
			            old->prefixes.count, now->count);
		else if (now->count)
			log_message(lists->log, EVENT_NOTICE, "%s is now %s%s",
			            list->name + strlen(LIST_HOST),
			            prefix_text(*now->prefixes).text,
			            now->count > 1 ? ", among others" : "");
	}
}

static void take_result(struct lists *lists, int64_t now_ns)
{
	struct list_task *task = &lists->task;

	free_offers(&task->offers);
	lists->changes = task->changes;
	lists->made = 0;
	lists->in_kernel = true;
	lists->failure = (struct error){ "" };
	if (task->status) {
		error_system(&lists->failure, task->status,
		             "cannot follow the feeds and host names");
		note_failure(lists, now_ns);
		prefix_set_free(&task->allowed);
		free_state(task->new);
		return;
	}
	if (task->has_unsaved)
		lists->retry_ns = now_ns + RETRY_NS;
	tell_of_changes(lists, task->new);
	host_state_set_listed(lists->host, task->allowed);
	free_state(lists->state);
	lists->state = task->new;
}

void lists_open(struct lists *lists)
{
	if (has_work(lists))
		start_task(lists, 0);
	if (job_wait(&lists->job))
		take_result(lists, 0);
}

void lists_close(struct lists *lists)
{
	/* It may be waiting for a disk. */
	if (lists->job.running && !job_poll(&lists->job)) {
		job_abandon(&lists->job);
		return;
	}
	free_offers(&lists->offers);
	array_free(&lists->changes);
	free_state(lists->state);
}

static bool is_configured(const struct config *config, const char *name)
{
	struct list_state *state = new_state(config);
	bool found = find(state, name);

	free_state(state);
	return found;
}

int lists_offer(struct lists *lists, const char *body, size_t size_bytes, struct error *error)
{
	const char *end = size_bytes ? memchr(body, '\n', MIN(size_bytes, LIST_NAME_BYTES)) : NULL;
	struct list_offer offer = { "" };

	if (end)
		memcpy(offer.name, body, end - body);
	if (!end || !is_configured(lists->config, offer.name))
		return error_set(error, -ENOENT,
		                 "the daemon's settings do not have it; run '" PACKAGE " reload'");
	struct list_offer *earlier = find_offer(&lists->offers, offer.name);

	offer.text.size_bytes = size_bytes - (end + 1 - body);
	offer.text.bytes = calloc(1, offer.text.size_bytes + 1);
	if (!offer.text.bytes || (!earlier && array_add(&lists->offers, offer))) {
		free(offer.text.bytes);
		return error_system(error, -ENOMEM, "cannot keep the list");
	}
	memcpy(offer.text.bytes, end + 1, offer.text.size_bytes);
	if (earlier) {
		free(earlier->text.bytes);
		*earlier = offer;
	}
	return 0;
}

/* A slice in each round, so that a scan's block waits for one at most. */
static void make_changes(struct lists *lists, int64_t now_ns)
{
	const struct element *rest = lists->changes.items + lists->made;
	size_t count = elements_slice(rest, lists->changes.count - lists->made, REQUEST_SLICE);

	lists->made += count;
	if (sets_commit(lists->ruleset->sets, rest, count, &lists->failure))
		note_failure(lists, now_ns);
	else if (lists->made == lists->changes.count)
		array_free(&lists->changes);
}

int64_t lists_advance(struct lists *lists, int64_t now_ns)
{
	if (job_poll(&lists->job)) {
		take_result(lists, now_ns);
		return now_ns;
	}
	if (lists->job.running || !has_work(lists) ||
	    (lists->ruleset->sets && ruleset_repair_is_busy(lists->ruleset)))
		return NEVER_NS;
	if (lists->loads != lists->ruleset->loads) {
		array_free(&lists->changes);
	} else if (lists->changes.count) {
		make_changes(lists, now_ns);
		return now_ns;
	} else if (!lists->offers.count && (!lists->retry_ns || now_ns < lists->retry_ns)) {
		return lists->retry_ns ? lists->retry_ns : NEVER_NS;
	}
	start_task(lists, now_ns);
	return lists->retry_ns ? lists->retry_ns : NEVER_NS;
}

const struct list *lists_next_with(const struct lists *lists, struct prefix prefix,
                                   const struct list *after)
{
	const struct list_state *state = lists->state;

	if (!state)
		return NULL;
	for (const struct list *list = after ? after + 1 : state->each;
	     list < state->each + state->count; list++)
		if (list->prefixes.count && prefix_set_overlap(&list->prefixes, prefix))
			return list;
	return NULL;
}

const struct elements *lists_blocked(const struct lists *lists)
{
	static const struct elements none;

	return lists->state ? &lists->state->blocked : &none;
}

const char *lists_blocking_feed(const struct lists *lists, struct prefix prefix)
{
	const struct list *list = NULL;

	if (!lists_blocked(lists)->count || !feed_may_block(prefix) ||
	    spared_reason(&lists->host->spared, prefix))
		return NULL;
	while ((list = lists_next_with(lists, prefix, list)))
		if (list->action == FEED_BLOCK && prefix_set_cover(&list->prefixes, prefix))
			return list->feed;
	return NULL;
}
