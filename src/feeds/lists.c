#include "feeds/lists.h"

#include "config/address_list.h"
#include "feeds/list_file.h"
#include "policy/feeds.h"

#define RETRY_NS (5 * SECOND_NS)

static void free_state(struct list_state *state)
{
	for (size_t i = 0; state && i < state->count; i++)
		prefix_set_free(&state->each[i].prefixes);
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

static bool follows_settings(const struct lists *lists)
{
	const struct config *config = lists->config;
	const struct allow_list *allow = &config->block.allow;

	if (!lists->state || lists->state->count != config->feeds.count + allow->name_count)
		return false;
	const struct list *list = lists->state->each;

	for (size_t i = 0; i < config->feeds.count; i++, list++)
		if (!list->feed || strcmp(list->feed, config->feeds.each[i].name) != 0 ||
		    list->action != config->feeds.each[i].action)
			return false;
	for (size_t i = 0; i < allow->name_count; i++, list++)
		if (list->feed || strcmp(list->name + strlen(LIST_HOST), allow->names[i]) != 0)
			return false;
	return true;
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

static int fill_list(struct list_task *task, struct list *list)
{
	struct list_offer *offer = find_offer(&task->offers, list->name);
	const struct list *old = find(task->old, list->name);

	/* Whom it has allowed until now, it must not block; nor the reverse. */
	if (old && old->action != list->action)
		old = NULL;
	if (old && prefix_set_add_all(&list->prefixes, old->prefixes.prefixes, old->prefixes.count))
		return -ENOMEM;
	if (old) {
		list->trouble = old->trouble;
	} else {
		list_file_read(list->name, list->action, &list->prefixes, &list->trouble);
		feed_leave_out_wide(&list->prefixes, list->action);
	}
	bool changed = offer && take_offer(list, offer);

	if ((changed || (old && *old->unsaved.text)) &&
	    list_file_write(list->name, list->action, &list->prefixes, &list->unsaved))
		task->has_unsaved = true;
	if (list->action == FEED_BLOCK)
		return feed_add_public(&list->prefixes, &task->blocked);
	if (list->action == FEED_LABEL)
		return labels_add(&task->labels, list->feed, &list->prefixes);
	return prefix_set_add_all(&task->allowed, list->prefixes.prefixes, list->prefixes.count);
}

static bool is_in_state(void *state, const char *name)
{
	return find(state, name);
}

static void run_task(void *context)
{
	struct list_task *task = context;

	list_file_remove_others(is_in_state, task->new);
	for (size_t i = 0; i < task->new->count && !task->status; i++)
		task->status = fill_list(task, &task->new->each[i]);
	prefix_set_seal(&task->allowed);
	prefix_set_seal(&task->blocked);
}

static void note_failure(struct lists *lists, int status, int64_t now_ns)
{
	error_system(&lists->failure, status, "cannot follow the feeds and host names");
	lists->retry_ns = now_ns + RETRY_NS;
}

static void start_task(struct lists *lists, int64_t now_ns)
{
	struct list_state *state = new_state(lists->config);

	lists->retry_ns = 0;
	if (!state) {
		note_failure(lists, -ENOMEM, now_ns);
		return;
	}
	lists->task = (struct list_task){ lists->state, state, lists->offers };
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

static void discard_result(struct list_task *task)
{
	free_offers(&task->offers);
	prefix_set_free(&task->allowed);
	prefix_set_free(&task->blocked);
	labels_free(&task->labels);
	free_state(task->new);
}

static void take_result(struct lists *lists, int64_t now_ns)
{
	struct list_task *task = &lists->task;

	if (task->status) {
		note_failure(lists, task->status, now_ns);
		discard_result(task);
		return;
	}
	free_offers(&task->offers);
	lists->failure = (struct error){ "" };
	if (task->has_unsaved)
		lists->retry_ns = now_ns + RETRY_NS;
	tell_of_changes(lists, task->new);
	host_state_set_listed(lists->host, task->allowed);
	feed_blocks_set(&lists->blocker->feeds, task->blocked, &task->labels);
	free_state(lists->state);
	lists->state = task->new;
}

void lists_open(struct lists *lists)
{
	start_task(lists, 0);
	if (job_wait(&lists->job))
		take_result(lists, 0);
}

void lists_close(struct lists *lists)
{
	if (job_poll(&lists->job))
		discard_result(&lists->task);
	/* It may be waiting for a disk. */
	if (lists->job.running) {
		job_abandon(&lists->job);
		return;
	}
	free_offers(&lists->offers);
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

static bool is_outdated(const struct lists *lists)
{
	return !follows_settings(lists) && !*lists->failure.text;
}

int64_t lists_advance(struct lists *lists, int64_t now_ns)
{
	if (job_poll(&lists->job)) {
		take_result(lists, now_ns);
		return now_ns;
	}
	if (lists->job.running)
		return NEVER_NS;
	if (lists->offers.count || is_outdated(lists) ||
	    (lists->retry_ns && now_ns >= lists->retry_ns))
		start_task(lists, now_ns);
	return lists->retry_ns ? lists->retry_ns : NEVER_NS;
}

bool lists_have_settled(const struct lists *lists)
{
	return !is_outdated(lists) && lists->blocker->feeds.due_ns;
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

static const char *blocking_feed(const struct lists *lists, struct prefix prefix)
{
	const struct list *list = NULL;

	if (!blocker_enforces_feeds(lists->blocker) || !feed_may_block(prefix))
		return NULL;
	while ((list = lists_next_with(lists, prefix, list)))
		if (list->action == FEED_BLOCK && prefix_set_cover(&list->prefixes, prefix))
			return list->feed;
	return NULL;
}

struct feed_answer lists_explain(const struct lists *lists, struct prefix prefix)
{
	struct feed_answer answer = { .label = labels_find(&lists->blocker->feeds.labels, prefix) };

	if (!spared_reason(&lists->host->spared, prefix)) {
		answer.blocked = blocks_cover(&lists->blocker->blocks.listed, prefix);
		answer.feed = blocking_feed(lists, prefix);
	}
	return answer;
}

void feed_answer_write(FILE *out, const struct feed_answer *answer, struct prefix prefix)
{
	struct addr_text asked = prefix_text(prefix);

	if (answer->label)
		fprintf(out, "%s is labelled by the feed %s\n", asked.text, answer->label);
	if (answer->feed && answer->blocked)
		fprintf(out,
		        "%s is blocked by the feed %s\n"
		        "  to lift it: add it to allow, and run " PACKAGE " reload\n",
		        asked.text, answer->feed);
	else if (answer->feed)
		fprintf(out, "%s is in the feed %s, whose blocks are not all in force yet\n",
		        asked.text, answer->feed);
	else if (answer->blocked)
		fprintf(out, "%s is in no feed any more, and its block is about to be lifted\n",
		        asked.text);
}
