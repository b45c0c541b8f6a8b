#include "relay/refresh.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "config/text_value.h"
#include "control/client.h"
#include "relay/list.h"
#include "relay/shared.h"
#include "sys/clock.h"
#include "sys/job.h"

#define NAME_GAP_NS (10 * SECOND_NS)
#define RESEND_GAP_NS MINUTE_NS

/* How long an attempt may take before "status" tells of it: with no addresses yet, and with some.
 */
#define FIRST_OVERDUE_NS (5 * SECOND_NS)
#define OVERDUE_NS (15 * SECOND_NS)

/* So long at most, other lists wait for one that allows, lest they block whom that will spare. */
#define ALLOW_LEAD_NS SECOND_NS

struct slot {
	struct followed_list list; /* the job's while it runs, but for reading its source */
	struct job job;
	bool is_wanted; /* by the settings. If not, it goes as soon as its job has ended. */
	int64_t gap_ns;

	bool is_busy, is_stale;
	int64_t began_ns, overdue_ns;

	int64_t send_ns; /* NEVER_NS while the daemon has it */
	struct error refusal;

	struct slot *next;
};

struct refresher {
	struct relay *relay;
	uint64_t epoch;
	struct slot *slots;
};

/* "feed-drop" is "feed drop" to a reader. */
static void set_trouble(struct relay *relay, const struct slot *slot, const struct error *trouble)
{
	char subject[LIST_NAME_BYTES];

	memcpy(subject, slot->list.source.name, sizeof(subject));
	*strchrnul(subject, '-') = ' ';
	relay_set_trouble(relay, subject, trouble && *trouble->text ? trouble : NULL);
}

static bool is_same_source(const struct list_source *a, const struct list_source *b)
{
	return !strcmp(a->name, b->name) && !strcmp(a->place, b->place) && a->allows == b->allows;
}

/* Those that allow stand first, and so are started and handed in first. */
static void want(struct refresher *refresher, const struct list_source *source, int64_t gap_ns)
{
	struct slot **link = &refresher->slots;

	while (*link && !is_same_source(&(*link)->list.source, source))
		link = &(*link)->next;
	struct slot *slot = *link;

	if (!slot) {
		if (!(slot = calloc(1, sizeof(*slot))))
			return;
		slot->list = (struct followed_list){ *source, refresher->relay->folder };
		slot->job.wake_fd = refresher->relay->wake_fd;
		list_restore(&slot->list);
		link = source->allows ? &refresher->slots : link;
		slot->next = *link;
		*link = slot;
	}
	slot->is_wanted = true;
	slot->gap_ns = gap_ns;
	slot->send_ns = 0;
	/* A reload is the way to say that a file has been edited. */
	slot->is_stale = source->kind == LIST_FROM_FILE;
}

/* With the lock held. */
static void follow_settings(struct refresher *refresher, const struct config *config)
{
	for (struct slot *slot = refresher->slots; slot; slot = slot->next)
		slot->is_wanted = false;
	for (const struct feed *feed = config->feeds.each;
	     feed < config->feeds.each + config->feeds.count; feed++) {
		struct list_source source = {
			.kind = text_is_url(feed->source) ? LIST_FROM_URL : LIST_FROM_FILE,
			.allows = feed->action == FEED_ALLOW,
		};

		snprintf(source.name, sizeof(source.name), LIST_FEED "%.*s", CONFIG_NAME_BYTES,
		         feed->name);
		snprintf(source.place, sizeof(source.place), "%s", feed->source);
		want(refresher, &source, feed->refresh_s * SECOND_NS);
	}
	for (size_t i = 0; i < config->block.allow.name_count; i++) {
		const char *name = config->block.allow.names[i];
		struct list_source source = { .kind = LIST_FROM_DNS, .allows = true };

		snprintf(source.name, sizeof(source.name), LIST_HOST "%s", name);
		snprintf(source.place, sizeof(source.place), "%s", name);
		want(refresher, &source, NAME_GAP_NS);
	}
}

static bool is_name_wanted(const struct refresher *refresher, const char *name)
{
	for (const struct slot *slot = refresher->slots; slot; slot = slot->next)
		if (slot->is_wanted && !strcmp(slot->list.source.name, name))
			return true;
	return false;
}

static void end_attempt(struct slot *slot)
{
	download_free(&slot->list.download);
	slot->is_busy = false;
	slot->send_ns = slot->list.is_new ? 0 : slot->send_ns;
	slot->list.is_new = false;
}

static void drop_unwanted(struct refresher *refresher)
{
	for (struct slot **link = &refresher->slots, *slot; (slot = *link);) {
		bool is_gone =
			!slot->is_wanted && !is_name_wanted(refresher, slot->list.source.name);

		if (is_gone) {
			set_trouble(refresher->relay, slot, NULL);
			unlinkat(refresher->relay->folder, slot->list.source.name, 0);
		}
		if (slot->is_wanted || slot->job.running) {
			link = &slot->next;
			continue;
		}
		*link = slot->next;
		list_free(&slot->list);
		free(slot);
	}
}

static void refresh(void *list)
{
	list_refresh(list);
}

/* Returns when the next attempt is due. */
static int64_t advance_attempt(struct slot *slot, int64_t now_ns)
{
	struct followed_list *list = &slot->list;

	if (!slot->is_busy) {
		int64_t due_ns = list_due_ns(list, slot->gap_ns);

		if (now_ns < due_ns && !slot->is_stale)
			return due_ns;
		slot->is_busy = true;
		slot->is_stale = false;
		slot->began_ns = now_ns;
		slot->overdue_ns = now_ns + (list->request.bytes ? OVERDUE_NS : FIRST_OVERDUE_NS);
		if (list->source.kind == LIST_FROM_URL)
			download_start(&list->download, list->source.place, list->etag,
			               FEED_MAX_BYTES);
	}
	if (!slot->job.running && !list->download.is_running)
		job_start(&slot->job, refresh, list);
	return now_ns < slot->overdue_ns ? slot->overdue_ns : NEVER_NS;
}

/* If the daemon is away, its return brings a new epoch. */
static void send_list(struct slot *slot, int64_t now_ns)
{
	struct reply reply = { 0 };
	int status = client_ask_as(CLIENT_RELAY, REQUEST_RELAY_LIST, slot->list.request, &reply,
	                           &slot->refusal);

	if (!status && reply.exit_status)
		error_set(&slot->refusal, 0, "%s", reply.complaint);
	else if (!status || status == -ECONNREFUSED)
		slot->refusal = (struct error){ "" };
	slot->send_ns = *slot->refusal.text ? now_ns + RESEND_GAP_NS : NEVER_NS;
	free(reply.whole.bytes);
}

/* What the last attempt has met stays until the next has ended, or is overdue. */
static void tell_of_trouble(struct relay *relay, const struct slot *slot, int64_t now_ns)
{
	struct error trouble = { "it is overdue: its source is slow, or does not answer" };

	if (!slot->is_busy)
		trouble = *slot->refusal.text ? slot->refusal : list_trouble(&slot->list);
	if (!slot->is_busy || now_ns >= slot->overdue_ns)
		set_trouble(relay, slot, &trouble);
}

/* Returns when it next has work. */
static int64_t attend(struct refresher *refresher, int64_t now_ns)
{
	int64_t due_ns = NEVER_NS, lead_ends_ns = 0;

	for (struct slot *slot = refresher->slots; slot; slot = slot->next) {
		bool allows = slot->list.source.allows;

		if (job_poll(&slot->job))
			end_attempt(slot);
		if (!slot->is_wanted)
			continue;
		int64_t send_ns = allows ? slot->send_ns : MAX(slot->send_ns, lead_ends_ns);

		if (!slot->job.running && slot->list.request.bytes) {
			if (now_ns >= send_ns)
				send_list(slot, now_ns);
			due_ns = MIN(due_ns, now_ns >= send_ns ? slot->send_ns : send_ns);
		}
		tell_of_trouble(refresher->relay, slot, now_ns);
		int64_t attempt_ns = advance_attempt(slot, now_ns);

		due_ns = MIN(due_ns, attempt_ns);
		if (allows && slot->is_busy)
			lead_ends_ns = MAX(lead_ends_ns, slot->began_ns + ALLOW_LEAD_NS);
	}
	return due_ns;
}

void *refresh_lists(void *context)
{
	struct refresher refresher = { context };
	struct relay *relay = context;

	for (;;) {
		eventfd_read(relay->wake_fd, &(eventfd_t){ 0 });
		pthread_mutex_lock(&relay->lock);
		if (refresher.epoch != relay->epoch)
			follow_settings(&refresher, &relay->config);
		refresher.epoch = relay->epoch;
		pthread_mutex_unlock(&relay->lock);
		int64_t due_ns = attend(&refresher, clock_steady_ns());

		drop_unwanted(&refresher);
		downloads_advance(relay->wake_fd, due_ns);
	}
	return NULL;
}
