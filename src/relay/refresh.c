#include "relay/refresh.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdlib.h>

#include "config/text_value.h"
#include "control/client.h"
#include "feeds/list_file.h"
#include "relay/feed_text.h"
#include "relay/http.h"
#include "sys/clock.h"

#define FEED_MAX_BYTES (32 << 20)
#define NAME_GAP_NS (10 * SECOND_NS)
#define FIRST_RETRY_NS (5 * SECOND_NS)
#define MAX_ADDRESSES 64

static int fetch(const struct origin_of_list *from, struct prefix_set *prefixes,
                 struct error *error)
{
	struct contents text = { 0 };
	int status;

	if (text_is_url(from->source))
		status = http_get(from->source, FEED_MAX_BYTES, &text, error);
	else if ((status = file_read(AT_FDCWD, from->source, FEED_MAX_BYTES, &text)) == -EFBIG)
		error_set(error, status, "it is larger than %d MiB", FEED_MAX_BYTES >> 20);
	else if (status)
		error_system(error, status, "cannot read %s", from->source);
	if (!status)
		status = feed_text_read(text.bytes, text.size_bytes, from->max_count, prefixes,
		                        error);
	free(text.bytes);
	return status;
}

static int resolve(const struct origin_of_list *from, struct prefix_set *prefixes,
                   struct error *error)
{
	struct addrinfo wanted = { .ai_socktype = SOCK_STREAM }, *answers;
	int result = getaddrinfo(from->source, NULL, &wanted, &answers), status = 0;

	if (result)
		return error_set(error, -EIO, "%s", gai_strerror(result));
	for (const struct addrinfo *answer = answers;
	     answer && prefixes->count < from->max_count && !status; answer = answer->ai_next) {
		const struct sockaddr_in *v4 = (const void *)answer->ai_addr;
		const struct sockaddr_in6 *v6 = (const void *)answer->ai_addr;

		status = prefix_set_add(
			prefixes,
			prefix_of(answer->ai_family == AF_INET
		                          ? addr_from_bytes(&v4->sin_addr, sizeof(v4->sin_addr))
		                          : addr_from_bytes(&v6->sin6_addr, sizeof(v6->sin6_addr)),
		                  ADDR_BITS));
	}
	freeaddrinfo(answers);
	prefix_set_seal(prefixes);
	return status ? error_system(error, status, "cannot keep the addresses") : 0;
}

/* As they came: the daemon leaves out an entry that is too wide, and not those under it. */
static int keep(struct followed *list, const struct prefix_set *prefixes, struct error *error)
{
	struct contents request = { 0 };
	FILE *out = open_memstream(&request.bytes, &request.size_bytes);

	if (out)
		fprintf(out, "%s\n", list->from.name);
	for (size_t i = 0; out && i < prefixes->count; i++)
		fprintf(out, "%s\n", prefix_text(prefixes->prefixes[i]).text);
	if (!out || fclose(out))
		return error_system(error, -ENOMEM, "cannot keep the addresses");
	if (!list->request.bytes || strcmp(request.bytes, list->request.bytes) != 0)
		list->sent_epoch = 0;
	free(list->request.bytes);
	list->request = request;
	return 0;
}

/* "feed-drop" as "feed drop". */
static struct error subject_of(const struct followed *list)
{
	struct error subject;

	error_set(&subject, 0, "%s", list->from.name);
	*strchrnul(subject.text, '-') = strchr(subject.text, '-') ? ' ' : '\0';
	return subject;
}

/* After a failure it tries again soon, and then ever later. */
static void refresh(struct refresher *refresher, struct followed *list)
{
	struct prefix_set prefixes = { 0 };
	struct error error, trouble;
	int status = (refresher->of_feeds ? fetch : resolve)(&list->from, &prefixes, &error);

	if (!status)
		status = keep(list, &prefixes, &error);
	prefix_set_free(&prefixes);
	list->retry_gap_ns =
		status ? MIN(MAX(2 * list->retry_gap_ns, FIRST_RETRY_NS), list->from.gap_ns) : 0;
	list->due_ns = clock_steady_ns() + (status ? list->retry_gap_ns : list->from.gap_ns);
	if (status)
		error_set(&trouble, 0, "%s; the last good addresses stay", error.text);
	if (status || list->sent_epoch)
		relay_set_trouble(refresher->relay, subject_of(list).text,
		                  status ? &trouble : NULL);
}

/* If the daemon is away, its return brings a new epoch. */
static void send_list(struct refresher *refresher, struct followed *list, uint64_t epoch)
{
	struct reply reply = { 0 };
	struct error error;
	int status = client_ask_as(CLIENT_RELAY, REQUEST_RELAY_LIST, list->request, &reply, &error);

	if (!status && reply.exit_status)
		status = error_set(&error, -EIO, "%s", reply.complaint);
	list->sent_epoch = epoch;
	list->is_refused = status;
	if (!list->retry_gap_ns)
		relay_set_trouble(refresher->relay, subject_of(list).text,
		                  status && status != -ECONNREFUSED ? &error : NULL);
	free(reply.whole.bytes);
}

static struct origin_of_list origin_at(const struct refresher *refresher, size_t place)
{
	const struct config *config = &refresher->relay->config;
	const struct feed *feed = &config->feeds.each[place];
	struct origin_of_list from = { .max_count = MAX_ADDRESSES, NAME_GAP_NS };

	if (refresher->of_feeds && place < config->feeds.count) {
		snprintf(from.name, sizeof(from.name), LIST_FEED "%s", feed->name);
		snprintf(from.source, sizeof(from.source), "%s", feed->source);
		from.max_count = feed->action == FEED_ALLOW ? CONFIG_MAX_ALLOW : LIST_MAX_ENTRIES;
		from.gap_ns = feed->refresh_s * SECOND_NS;
	} else if (!refresher->of_feeds && place < config->block.allow.name_count) {
		snprintf(from.name, sizeof(from.name), LIST_HOST "%s",
		         config->block.allow.names[place]);
		snprintf(from.source, sizeof(from.source), "%s", config->block.allow.names[place]);
	}
	return from;
}

/* Returns when it next has work. */
static int64_t attend(struct refresher *refresher, struct followed *list,
                      const struct origin_of_list *from, uint64_t epoch)
{
	if (memcmp(&list->from, from, sizeof(*from)) != 0) {
		relay_set_trouble(refresher->relay, subject_of(list).text, NULL);
		free(list->request.bytes);
		*list = (struct followed){ *from };
	}
	if (!*from->name)
		return NEVER_NS;
	/* A reload is the way to say that a file has been edited. */
	if (clock_steady_ns() >= list->due_ns ||
	    (list->read_epoch != epoch && !text_is_url(from->source))) {
		list->sent_epoch = list->is_refused ? 0 : list->sent_epoch;
		refresh(refresher, list);
	}
	list->read_epoch = epoch;
	if (list->request.bytes && list->sent_epoch != epoch)
		send_list(refresher, list, epoch);
	return list->due_ns;
}

void *refresher_run(void *context)
{
	struct refresher *refresher = context;
	struct relay *relay = refresher->relay;

	pthread_mutex_lock(&relay->lock);
	for (;;) {
		uint64_t epoch = relay->epoch;
		int64_t due_ns = NEVER_NS;

		for (size_t place = 0; place < CONFIG_MAX_NAMED; place++) {
			struct origin_of_list from = origin_at(refresher, place);

			pthread_mutex_unlock(&relay->lock);
			int64_t next_ns = attend(refresher, &refresher->each[place], &from, epoch);

			due_ns = MIN(due_ns, next_ns);
			pthread_mutex_lock(&relay->lock);
		}
		while (epoch == relay->epoch && clock_steady_ns() < due_ns)
			relay_wait(relay, due_ns);
	}
	return NULL;
}
