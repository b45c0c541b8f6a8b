#include "relay/list.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <netdb.h>
#include <stdlib.h>

#include "base/text.h"
#include "events/format.h"
#include "feeds/list_file.h"
#include "relay/feed_text.h"
#include "sys/clock.h"

#define FIRST_RETRY_NS (5 * SECOND_NS)
#define MAX_DOUBLINGS 20
#define LONGEST_RETRY_AFTER_S (7 * DAY_NS / SECOND_NS)
#define MAX_FAMILY_ADDRESSES 32

/* Spamhaus bans a client that comes more often. */
#define POLITE_GAP_NS HOUR_NS

/* About an hour of look-ups. */
#define DOUBTED_DENIALS 360

#define SAVED_VERSION 1

int64_t list_due_ns(const struct followed_list *list, int64_t gap_ns)
{
	const struct attempt *last = &list->attempt;

	if (!last->is_made)
		return 0;
	if (last->failures && last->was_answered)
		gap_ns = MIN(gap_ns, POLITE_GAP_NS);
	else if (last->failures)
		gap_ns = MIN(gap_ns, FIRST_RETRY_NS << MIN(last->failures - 1, MAX_DOUBLINGS));
	return last->ended_ns + MAX(gap_ns, last->retry_after_ns);
}

struct error list_trouble(const struct followed_list *list)
{
	struct error trouble = *list->faults.text ? list->faults : list->unsaved;

	if (list->attempt.failures)
		error_set(&trouble, 0, "%.400s%s", list->attempt.failure.text,
		          list->request.bytes ? "; the last good addresses stay" : "");
	return trouble;
}

/* As they came: the daemon leaves out an entry that is too wide, and not those under it. */
static int keep(struct followed_list *list, const struct prefix_set *prefixes, struct error *error)
{
	struct contents request = { 0 };
	FILE *out = open_memstream(&request.bytes, &request.size_bytes);

	if (out)
		fprintf(out, "%s\n", list->source.name);
	for (size_t i = 0; out && i < prefixes->count; i++) {
		fputs(prefix_text(prefixes->prefixes[i]).text, out);
		fputc('\n', out);
	}
	if (!out || fclose(out))
		return error_system(error, -ENOMEM, "cannot keep the addresses");
	list->is_new |= !list->request.bytes || strcmp(request.bytes, list->request.bytes) != 0;
	free(list->request.bytes);
	list->request = request;
	return 0;
}

static int take_text(struct followed_list *list, const struct contents *text, struct error *error)
{
	struct prefix_set prefixes = { 0 };
	int status = feed_text_read(text->bytes, text->size_bytes,
	                            list->source.allows ? CONFIG_MAX_ALLOW : LIST_MAX_ENTRIES,
	                            &prefixes, error);

	if (!status && !(status = keep(list, &prefixes, error)))
		list->faults = *error;
	prefix_set_free(&prefixes);
	return status;
}

static int take_download(struct followed_list *list, struct error *error)
{
	struct download *download = &list->download;

	list->attempt.was_answered = download->was_answered;
	list->attempt.retry_after_ns =
		MIN(MAX(download->retry_after_s, 0), LONGEST_RETRY_AFTER_S) * SECOND_NS;
	*error = download->error;
	if (download->status || download->is_unchanged)
		return download->status;
	int status = take_text(list, &download->body, error);

	if (!status)
		memcpy(list->etag, download->etag, sizeof(list->etag));
	return status;
}

static int take_file(struct followed_list *list, struct error *error)
{
	struct contents text = { 0 };
	int status = file_read(AT_FDCWD, list->source.place, FEED_MAX_BYTES, &text);

	if (status == -EFBIG)
		error_set(error, status, "it is larger than %d MiB", FEED_MAX_BYTES >> 20);
	else if (status)
		error_system(error, status, "cannot read %s", list->source.place);
	else
		status = take_text(list, &text, error);
	free(text.bytes);
	return status;
}

static struct addr address_of(const struct addrinfo *answer)
{
	const struct sockaddr_in *v4 = (const void *)answer->ai_addr;
	const struct sockaddr_in6 *v6 = (const void *)answer->ai_addr;

	return answer->ai_family == AF_INET
	               ? addr_from_bytes(&v4->sin_addr, sizeof(v4->sin_addr))
	               : addr_from_bytes(&v6->sin6_addr, sizeof(v6->sin6_addr));
}

/* Returns what getaddrinfo() does. */
static int look_up(const char *name, int family, struct prefix_set *prefixes)
{
	struct addrinfo wanted = { .ai_family = family, .ai_socktype = SOCK_STREAM }, *answers;
	int result = getaddrinfo(name, NULL, &wanted, &answers);
	size_t most = prefixes->count + MAX_FAMILY_ADDRESSES;

	if (result)
		return result;
	for (const struct addrinfo *answer = answers; answer && prefixes->count < most && !result;
	     answer = answer->ai_next)
		if (prefix_set_add(prefixes, prefix_of(address_of(answer), ADDR_BITS)))
			result = EAI_MEMORY;
	freeaddrinfo(answers);
	return result;
}

/* "No such name" is also what a name service that comes after DNS says when DNS has failed. */
static bool is_no_answer(int result, unsigned failures)
{
	return result == EAI_AGAIN || result == EAI_FAIL || result == EAI_SYSTEM ||
	       result == EAI_MEMORY || (result == EAI_NONAME && failures < DOUBTED_DENIALS);
}

/* Returns whether there were any. */
static bool add_last_good(const struct followed_list *list, int family, struct prefix_set *prefixes)
{
	struct lines lines = lines_of(list->request.bytes, list->request.size_bytes);
	size_t count = prefixes->count;
	struct addr_text line;
	struct addr addr;

	for (int status; (status = lines_next(&lines, line.text, sizeof(line.text)));)
		if (status > 0 && addr_parse(line.text, &addr) &&
		    addr_is_v4(addr) == (family == AF_INET))
			prefix_set_add(prefixes, prefix_of(addr, ADDR_BITS));
	return prefixes->count > count;
}

/* Asked for both families at once, the resolver hides that one of them has failed. */
static int take_answers(struct followed_list *list, struct error *error)
{
	static const int families[] = { AF_INET, AF_INET6 };
	struct prefix_set prefixes = { 0 };
	int results[ARRAY_SIZE(families)], status = 0;

	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		results[i] = look_up(list->source.place, families[i], &prefixes);
	if (!prefixes.count)
		return error_set(error, -EIO, "%s", gai_strerror(*results));
	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		if (is_no_answer(results[i], list->attempt.failures) &&
		    add_last_good(list, families[i], &prefixes))
			status =
				error_set(error, -EIO, "for IPv%d: %s",
			                  families[i] == AF_INET ? 4 : 6, gai_strerror(results[i]));
	prefix_set_seal(&prefixes);
	if (keep(list, &prefixes, error))
		status = -ENOMEM;
	prefix_set_free(&prefixes);
	return status;
}

/* One line of JSON, and then the request. */
static int save(const struct followed_list *list)
{
	const struct attempt *last = &list->attempt;
	json_t *head = json_pack("{si so ss so so sI sI si sb}", "version", SAVED_VERSION,        //
	                         "source", event_string(list->source.place), "etag", list->etag,  //
	                         "faults", event_string(list->faults.text),                       //
	                         "failure", event_string(last->failure.text),                     //
	                         "time_ms", (json_int_t)(clock_wall_ns() / MILLISECOND_NS),       //
	                         "retry_after_s", (json_int_t)(last->retry_after_ns / SECOND_NS), //
	                         "failures", (int)last->failures, "answered", last->was_answered);
	char *line = json_dumps(head, JSON_COMPACT);
	struct contents text = { 0 };
	int status = -ENOMEM;

	if (line && asprintf(&text.bytes, "%s\n%s", line,
	                     list->request.bytes ? list->request.bytes : "") >= 0) {
		text.size_bytes = strlen(text.bytes);
		status = file_replace(list->folder, list->source.name, &text);
		free(text.bytes);
	}
	free(line);
	json_decref(head);
	return status;
}

static bool restore_head(struct followed_list *list, json_t *head)
{
	const char *place, *etag, *faults, *failure;
	json_int_t time_ms, retry_after_s;
	int version, failures, was_answered;

	if (json_unpack(head, "{si ss ss ss ss sI sI si sb}", "version", &version, "source", &place,
	                "etag", &etag, "faults", &faults, "failure", &failure, "time_ms", &time_ms,
	                "retry_after_s", &retry_after_s, "failures", &failures, "answered",
	                &was_answered) ||
	    version != SAVED_VERSION || strcmp(place, list->source.place) != 0)
		return false;
	/* A clock that has been set back delays the next attempt by one gap at most. */
	int64_t now_ms = clock_wall_ns() / MILLISECOND_NS;
	int64_t age_ms = now_ms - MIN(MAX(time_ms, 0), now_ms);

	/* An attempt that no server has answered, as at a boot, may be made again at once. */
	list->attempt = (struct attempt){
		.is_made = was_answered,
		.was_answered = was_answered,
		.ended_ns = clock_steady_ns() - age_ms * MILLISECOND_NS,
		.retry_after_ns = MIN(MAX(retry_after_s, 0), LONGEST_RETRY_AFTER_S) * SECOND_NS,
		.failures = was_answered ? failures : 0,
	};
	error_set(&list->attempt.failure, 0, "%s", failure);
	error_set(&list->faults, 0, "%s", faults);
	snprintf(list->etag, sizeof(list->etag), "%s", etag);
	return true;
}

void list_restore(struct followed_list *list)
{
	struct contents text = { 0 };
	struct stat ignored;

	if (list->source.kind == LIST_FROM_FILE ||
	    file_read_plain(list->folder, list->source.name, FEED_MAX_BYTES, &text, &ignored))
		return;
	size_t head_bytes = strcspn(text.bytes, "\n");
	json_t *head = json_loadb(text.bytes, head_bytes, 0, NULL);

	if (restore_head(list, head) && head_bytes + 1 < text.size_bytes) {
		list->request.bytes = strdup(text.bytes + head_bytes + 1);
		list->request.size_bytes = list->request.bytes ? strlen(list->request.bytes) : 0;
	}
	if (!list->request.bytes)
		*list->etag = '\0';
	json_decref(head);
	free(text.bytes);
}

void list_refresh(struct followed_list *list)
{
	static int (*const takers[])(struct followed_list *, struct error *) = {
		[LIST_FROM_URL] = take_download,
		[LIST_FROM_FILE] = take_file,
		[LIST_FROM_DNS] = take_answers,
	};
	enum list_kind kind = list->source.kind;
	struct attempt *attempt = &list->attempt;
	int status = takers[kind](list, &attempt->failure);

	attempt->is_made = true;
	attempt->ended_ns = clock_steady_ns();
	attempt->failures = status ? attempt->failures + 1 : 0;
	if (kind == LIST_FROM_FILE ||
	    (kind == LIST_FROM_DNS && !list->is_new && !*list->unsaved.text))
		return;
	list->unsaved = (struct error){ "" };
	if (list->folder >= 0 && (status = save(list)))
		error_system(&list->unsaved, status, "cannot save it in the relay's folder");
}

void list_free(struct followed_list *list)
{
	download_free(&list->download);
	free(list->request.bytes);
}
