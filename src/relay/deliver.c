#include "relay/deliver.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "events/format.h"
#include "relay/command.h"
#include "relay/sentence.h"
#include "relay/transfer.h"
#include "sys/clock.h"
#include "sys/random.h"

#define DUMP_FLAGS (JSON_COMPACT | JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12))
#define MAX_SUBJECT_BYTES 200
#define MAX_FIELD_BYTES 900 /* a line of a mail has 998 at most */

#define BIT(type) (UINT32_C(1) << EVENT_##type)
#define FOR_PROGRAMS (BIT(SCAN) | BIT(BLOCK) | BIT(EXPOSED))
#define FOR_PEOPLE (BIT(EXPOSED) | BIT(SYNFLOOD) | BIT(DEGRADED) | BIT(ERROR))
#define BY_ZONE                                                                                    \
	(BIT(SCAN) | BIT(SCAN_END) | BIT(SUSPECT) | BIT(BLOCK) | BIT(WOULD_BLOCK) | BIT(UNBLOCK) | \
	 BIT(SPARED))

static int no_memory(struct error *error)
{
	return error_system(error, -ENOMEM, "cannot write the message");
}

static int run_command(const struct notify_settings *settings, json_t *event, struct error *error)
{
	char *json = json_dumps(event, DUMP_FLAGS);
	int status = json ? command_run_with(settings->command, json, error) : no_memory(error);

	free(json);
	return status;
}

/* Slack and Mattermost show "text", and Discord shows "content". Each ignores the other fields. */
static int post(const struct notify_settings *settings, json_t *event, struct error *error)
{
	char *sentence = sentence_of(event), *json = NULL;
	json_t *body = json_copy(event);

	if (!json_object_update_new(body,
	                            json_pack("{ss ss}", "text", sentence, "content", sentence)))
		json = json_dumps(body, DUMP_FLAGS);
	int status = json ? transfer_post_json(settings->webhook, json, error) : no_memory(error);

	free(json);
	json_decref(body);
	free(sentence);
	return status;
}

/* The sentence, as far as it is short and ASCII, which a header must be. */
static void write_subject(FILE *out, const char *sentence)
{
	int length = 0;

	while (sentence[length] && !(sentence[length] & 0x80) && length < MAX_SUBJECT_BYTES)
		length++;
	fprintf(out, "Subject: %.*s%s\r\n", length, sentence, sentence[length] ? "..." : "");
}

static void write_headers(FILE *out, const char *recipients, const struct hash_key *unique)
{
	time_t now = time(NULL);
	const char *start = "To: ";
	char date[64];
	struct tm utc;

	for (size_t length; (length = strcspn(recipients += strspn(recipients, ", "), ", "));
	     recipients += length, start = ",\r\n ")
		fprintf(out, "%s%.*s", start, (int)length, recipients);
	strftime(date, sizeof(date), "%a, %d %b %Y %T +0000", gmtime_r(&now, &utc));
	fprintf(out, "\r\nDate: %s\r\nMessage-ID: <%016" PRIx64 "%016" PRIx64 "@" PACKAGE ">\r\n",
	        date, unique->words[0], unique->words[1]);
	fputs("Auto-Submitted: auto-generated\r\nMIME-Version: 1.0\r\n"
	      "Content-Type: text/plain; charset=UTF-8\r\nContent-Transfer-Encoding: 8bit\r\n",
	      out);
}

/* As JSON, so that no value can break its line. */
static void write_fields(FILE *out, json_t *event)
{
	const char *key;
	json_t *value;

	json_object_foreach(event, key, value) {
		char *text = json_dumps(value, DUMP_FLAGS);

		fprintf(out, "%s: %.*s\r\n", key, MAX_FIELD_BYTES, text ? text : "");
		free(text);
	}
}

static int mail(const struct notify_settings *settings, json_t *event, struct error *error)
{
	struct contents message = { 0 };
	struct hash_key unique;
	int status = random_key(&unique, error);

	if (status)
		return status;
	char *sentence = sentence_of(event);
	FILE *out = sentence ? open_memstream(&message.bytes, &message.size_bytes) : NULL;

	if (out) {
		write_subject(out, sentence);
		write_headers(out, settings->mail, &unique);
		fprintf(out, "\r\n%s\r\n\r\n", sentence);
		write_fields(out, event);
	}
	status = out && !fclose(out)
	                 ? transfer_mail(settings->smtp, settings->mail, message.bytes, error)
	                 : no_memory(error);
	free(message.bytes);
	free(sentence);
	return status;
}

const struct way ways[WAY_COUNT] = {
	{ "command", offsetof(struct notify_settings, command), FOR_PROGRAMS, run_command },
	{ "webhook", offsetof(struct notify_settings, webhook), FOR_PROGRAMS, post },
	{ "mail", offsetof(struct notify_settings, mail), FOR_PEOPLE, mail },
};

bool way_is_set(const struct way *way, const struct notify_settings *settings)
{
	return ((const char *)settings)[way->offset];
}

static bool is_among(const char *name, const char *names)
{
	for (size_t length; name && (length = strcspn(names += strspn(names, ", "), ", "));
	     names += length)
		if (length == strlen(name) && !strncasecmp(name, names, length))
			return true;
	return false;
}

bool way_wants(const struct way *way, const struct notify_settings *settings, const json_t *event)
{
	const char *name = json_string_value(json_object_get(event, "event"));
	uint32_t events = settings->events ? settings->events : way->usual_events;

	if (*settings->zones &&
	    !is_among(json_string_value(json_object_get(event, "zone")), settings->zones))
		events &= ~BY_ZONE;
	for (enum event_type type = 0; name && type < EVENT_TYPE_COUNT; type++)
		if (!strcmp(name, event_type_name(type)))
			return way_is_set(way, settings) && events >> type & 1;
	return false;
}

int ways_test(const struct notify_settings *settings, struct error *error)
{
	char host[HOST_NAME_MAX + 1] = "";
	unsigned tried = 0, failed = 0;

	gethostname(host, sizeof(host) - 1);
	json_t *event = json_pack("{ss ss so}", "time", time_text(clock_wall_ns()).text, "event",
	                          "test", "host", event_string(host));

	for (const struct way *way = ways; way < ways + WAY_COUNT; way++) {
		if (!way_is_set(way, settings))
			continue;
		bool fails = way->deliver(settings, event, error);

		printf("%s: %s%s\n", way->name, fails ? "failed: " : "sent",
		       fails ? error->text : "");
		fflush(stdout);
		tried++;
		failed += fails;
	}
	json_decref(event);
	if (!tried)
		return error_set(error, -EINVAL,
		                 "[notify] has no command, webhook or mail to test");
	return failed ? error_set(error, -EIO, "%u of %u failed", failed, tried) : 0;
}
