#include "fleet/message.h"

#include <netinet/in.h>

#include "policy/fleet_blocks.h"

#define VERSION_WRITTEN 1

static const char *const kinds[MESSAGE_KIND_COUNT] = {
	[MESSAGE_SCAN] = "scan",   [MESSAGE_SUSPECT] = "suspect", [MESSAGE_WITHDRAWAL] = "hello",
	[MESSAGE_HELLO] = "hello", [MESSAGE_REMOVED] = "removed",
};

bool member_name_is_valid(const char *name, size_t length)
{
	return length && length < MEMBER_NAME_BYTES && *name != '-' &&
	       strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_") ==
	               length;
}

bool member_id_read(const char *text, struct member_id *id)
{
	const char *dot = strchr(text, '.');

	if (!dot || !member_name_is_valid(text, dot - text) ||
	    strspn(dot + 1, "0123456789abcdef") != MEMBER_SERIAL_DIGITS ||
	    dot[1 + MEMBER_SERIAL_DIGITS])
		return false;
	snprintf(id->text, sizeof(id->text), "%s", text);
	return true;
}

int member_name_length(const struct member_id *id)
{
	return (int)strcspn(id->text, ".");
}

struct subject message_subject(enum message_kind kind, const struct member_id *member)
{
	struct subject subject;

	snprintf(subject.text, sizeof(subject.text), "fleet.%s.%s", kinds[kind], member->text);
	return subject;
}

struct subject sighting_service(const struct fleet_sighting *sighting)
{
	struct subject service = { "" };

	if (sighting->protocol)
		snprintf(service.text, sizeof(service.text), "%u/%s", sighting->port,
		         sighting->protocol == IPPROTO_TCP ? "tcp" : "udp");
	return service;
}

char *message_body(const struct message *message, int64_t now_ns)
{
	const struct fleet_sighting *sighting = &message->sighting;
	struct addr_text source = prefix_text(sighting->source);
	struct subject service = sighting_service(sighting);
	json_int_t age_ms = (now_ns - sighting->time_ns) / MILLISECOND_NS;
	json_t *body;

	if (message->kind > MESSAGE_SUSPECT)
		body = json_pack("{si ss*}", "version", VERSION_WRITTEN, "withdraws",
		                 message->kind == MESSAGE_WITHDRAWAL ? source.text : NULL);
	else
		body = json_pack("{si ss sI ss* ss*}", "version", VERSION_WRITTEN, //
		                 "source", source.text, "age_ms", age_ms,          //
		                 "service", *service.text ? service.text : NULL,   //
		                 "tool", probe_tool_name(sighting->tool));
	char *text = json_dumps(body, JSON_COMPACT);

	json_decref(body);
	return text;
}

static const char *text_of(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

static bool read_source(const char *text, struct fleet_sighting *sighting)
{
	struct error ignored;

	return !prefix_parse(text, &sighting->source, &ignored) && fleet_may_name(sighting->source);
}

/* A service or a tool that this version does not know is left out. */
static bool read_sighting(const json_t *object, const char *service, enum message_kind kind,
                          struct fleet_sighting *sighting)
{
	const char *tool = text_of(object, "tool");
	char *protocol;

	sighting->suspect = kind == MESSAGE_SUSPECT;
	for (enum probe_tool known = TOOL_UNKNOWN + 1; known < TOOL_COUNT; known++)
		sighting->tool = !strcmp(tool, probe_tool_name(known)) ? known : sighting->tool;
	sighting->port = strtoul(service, &protocol, 10);
	sighting->protocol = !strcmp(protocol, "/tcp")   ? IPPROTO_TCP
	                     : !strcmp(protocol, "/udp") ? IPPROTO_UDP
	                                                 : 0;
	return read_source(text_of(object, "source"), sighting);
}

static enum message_kind kind_named(const char *name, size_t length)
{
	enum message_kind kind = 0;

	while (kind < MESSAGE_KIND_COUNT &&
	       (strlen(kinds[kind]) != length || strncmp(name, kinds[kind], length) != 0))
		kind++;
	return kind;
}

static bool read_body(const json_t *body, struct message *message)
{
	const json_t *age = json_object_get(body, "age_ms");
	json_int_t age_ms = json_integer_value(age);

	if (json_integer_value(json_object_get(body, "version")) != VERSION_WRITTEN)
		return false;
	if (message->kind == MESSAGE_WITHDRAWAL && json_object_get(body, "withdraws"))
		return read_source(text_of(body, "withdraws"), &message->sighting);
	if (message->kind == MESSAGE_WITHDRAWAL)
		message->kind = MESSAGE_HELLO;
	if (message->kind > MESSAGE_SUSPECT)
		return message->kind < MESSAGE_KIND_COUNT;
	if (!json_is_integer(age) || age_ms < 0)
		return false;
	message->sighting.time_ns -=
		MIN(age_ms, QUORUM_WINDOW_NS / MILLISECOND_NS) * MILLISECOND_NS;
	return read_sighting(body, text_of(body, "service"), message->kind, &message->sighting);
}

int message_read(const char *subject, const char *body, size_t size_bytes, int64_t stored_ns,
                 struct message *message)
{
	const char *kind = strchr(subject, '.'), *member = kind ? strchr(kind + 1, '.') : NULL;

	*message = (struct message){ .sighting.time_ns = stored_ns };
	if (!member || !member_id_read(member + 1, &message->member))
		return -EINVAL;
	message->kind = kind_named(kind + 1, member - kind - 1);
	json_t *object = json_loadb(body, size_bytes, 0, NULL);
	bool readable = read_body(object, message);

	json_decref(object);
	return readable ? 0 : -EINVAL;
}

bool message_of_event(const json_t *event, int64_t now_ns, struct message *message)
{
	const char *name = text_of(event, "event");
	const char *target =
		json_string_value(json_array_get(json_object_get(event, "targets"), 0));
	const char *colon = target ? strrchr(target, ':') : NULL;

	*message = (struct message){ kind_named(name, strlen(name)), .sighting.time_ns = now_ns };
	if (!strcmp(name, "unblock") && !strcmp(text_of(event, "reason"), "manual")) {
		message->kind = MESSAGE_WITHDRAWAL;
		return read_source(text_of(event, "source"), &message->sighting);
	}
	return message->kind <= MESSAGE_SUSPECT && json_is_true(json_object_get(event, "shared")) &&
	       read_sighting(event, colon ? colon + 1 : "", message->kind, &message->sighting);
}
