#include "events/format.h"

#include <inttypes.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <time.h>

#include "base/units.h"

/* Enough digits for a time in milliseconds, and few enough to hide binary fractions. */
#define DUMP_FLAGS (JSON_COMPACT | JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12))

struct time_text time_text(int64_t wall_ns)
{
	time_t seconds = wall_ns / SECOND_NS;
	struct time_text out;
	struct tm utc;
	size_t used =
		strftime(out.text, sizeof(out.text), "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &utc));

	snprintf(out.text + used, sizeof(out.text) - used, ".%03dZ",
	         (int)(wall_ns % SECOND_NS / MILLISECOND_NS));
	return out;
}

struct time_text duration_text(int64_t duration_ns)
{
	static const struct {
		int64_t ns;
		char letter;
	} units[] = { { DAY_NS, 'd' }, { HOUR_NS, 'h' }, { MINUTE_NS, 'm' }, { SECOND_NS, 's' } };
	struct time_text out;
	size_t unit = 0;

	while (unit + 1 < ARRAY_SIZE(units) && duration_ns < units[unit].ns)
		unit++;
	int64_t rest_ns = duration_ns % units[unit].ns;
	int used = snprintf(out.text, sizeof(out.text), "%d%c", (int)(duration_ns / units[unit].ns),
	                    units[unit].letter);

	if (unit + 1 < ARRAY_SIZE(units) && rest_ns >= units[unit + 1].ns)
		snprintf(out.text + used, sizeof(out.text) - used, "%d%c",
		         (int)(rest_ns / units[unit + 1].ns), units[unit + 1].letter);
	return out;
}

json_t *event_string(const char *text)
{
	json_t *string = json_string(text);
	char *ascii = string ? NULL : strdup(text);

	if (!ascii)
		return string;
	for (char *c = ascii; *c; c++)
		if (*c & 0x80)
			*c = '?';
	string = json_string(ascii);
	free(ascii);
	return string;
}

json_t *event_target(const struct target *target)
{
	struct addr_text address = addr_text(target->address);
	bool v4 = addr_is_v4(target->address);
	const char *protocol;

	switch (target->protocol) {
	case IPPROTO_TCP:
		protocol = "tcp";
		break;
	case IPPROTO_UDP:
		protocol = "udp";
		break;
	case IPPROTO_SCTP:
		protocol = "sctp";
		break;
	case IPPROTO_ICMP:
	case IPPROTO_ICMPV6:
		return json_sprintf("%s/icmp", address.text);
	default:
		return json_sprintf("%s/proto%u", address.text, target->protocol);
	}
	return json_sprintf("%s%s%s:%u/%s", v4 ? "" : "[", address.text, v4 ? "" : "]",
	                    target->port, protocol);
}

static json_t *target_list(const struct target *targets, size_t count)
{
	json_t *list = json_array();

	for (size_t i = 0; i < count; i++)
		json_array_append_new(list, event_target(&targets[i]));
	return list;
}

json_t *event_targets(const struct verdict *verdict)
{
	return target_list(verdict->samples, verdict->sample_count);
}

static bool is_sweep(const struct verdict *verdict)
{
	const struct target *first = verdict->samples;

	for (const struct target *other = first + 1; other < first + verdict->sample_count; other++)
		if (other->port != first->port || addr_equal(other->address, first->address))
			return false;
	return verdict->sample_count > 1;
}

static json_t *scan_fields(const struct verdict *verdict, const char *interface)
{
	int64_t duration_ms = (verdict->last_ns - verdict->began_ns) / MILLISECOND_NS;
	json_t *reached = verdict->type == VERDICT_END
	                          ? target_list(verdict->reached, verdict->reached_count)
	                          : NULL;

	return json_pack("{ss ss sI sf so so* so* ss* so*}",                       //
	                 "source", prefix_text(verdict->source).text,              //
	                 "kind", probe_kind_name(verdict->kind),                   //
	                 "probes", (json_int_t)verdict->probes,                    //
	                 "seconds", (double)duration_ms / 1000,                    //
	                 "targets", event_targets(verdict),                        //
	                 "sweep", is_sweep(verdict) ? json_true() : NULL,          //
	                 "interface", *interface ? event_string(interface) : NULL, //
	                 "tool", probe_tool_name(verdict->tool),                   //
	                 "reached", reached);
}

static json_t *suspect_fields(const struct verdict *verdict, const char *interface)
{
	return json_pack("{ss ss ss so so* ss*}",                                  //
	                 "source", prefix_text(verdict->source).text,              //
	                 "reason", suspect_reason_name(verdict->reason),           //
	                 "kind", probe_kind_name(verdict->kind),                   //
	                 "targets", event_targets(verdict),                        //
	                 "interface", *interface ? event_string(interface) : NULL, //
	                 "tool", probe_tool_name(verdict->tool));
}

static json_t *suspects_fields(const struct suspects_event *suspects)
{
	json_t *fields = json_pack("{sI sI}", "count", (json_int_t)suspects->count, "seconds",
	                           (json_int_t)suspects->seconds);

	for (int reason = SUSPECT_NONE + 1; reason < SUSPECT_REASON_COUNT; reason++)
		json_object_set_new(fields, suspect_reason_name(reason),
		                    json_integer((json_int_t)suspects->of[reason]));
	return fields;
}

static json_t *reach_fields(const struct reach_event *reach)
{
	return json_pack("{ss so so so*}",                                                      //
	                 "source", prefix_text(reach->source).text,                             //
	                 "target", event_target(&reach->target),                                //
	                 "service", event_string(*reach->service ? reach->service : "unknown"), //
	                 "process", *reach->process ? event_string(reach->process) : NULL);
}

static json_t *open_ports(const struct block_event *block)
{
	json_t *list = json_array();

	for (size_t i = 0; i < block->open_count; i++) {
		struct port_range range = block->open[i];

		if (range.last - range.first > 1) {
			json_array_append_new(list, json_sprintf("%u-%u", range.first, range.last));
			continue;
		}
		for (unsigned port = range.first; port <= range.last; port++)
			json_array_append_new(list, json_integer(port));
	}
	return list;
}

static json_t *member_list(const char *names)
{
	json_t *list = *names ? json_array() : NULL;

	for (size_t length; (length = strcspn(names += strspn(names, ","), ",")); names += length)
		json_array_append_new(list, json_stringn(names, length));
	return list;
}

static json_t *block_fields(const struct block_event *block)
{
	bool manual = block->origin == ORIGIN_COMMAND;
	json_t *offences = block->origin == ORIGIN_SCAN ? json_integer(block->offences) : NULL;
	json_t *comment = manual && *block->comment ? event_string(block->comment) : NULL;

	return json_pack("{ss sI ss so* so* so* so*}",                    //
	                 "source", prefix_text(block->source).text,       //
	                 "seconds", (json_int_t)block->seconds,           //
	                 "reason", block_reason(block->origin),           //
	                 "offences", offences,                            //
	                 "open_ports", manual ? NULL : open_ports(block), //
	                 "members", member_list(block->members),          //
	                 "comment", comment);
}

static json_t *loss_fields(const struct event *event)
{
	const struct counter_info *counter = &counter_info[event->loss.counter];
	unsigned percent = event->loss.lost_percent;

	return json_pack("{ss sI so* ss*}",                                      //
	                 "counter", counter->name,                               //
	                 "count", (json_int_t)event->loss.count,                 //
	                 "lost_percent", percent ? json_integer(percent) : NULL, //
	                 "advice", event->type == EVENT_DEGRADED ? counter->advice : NULL);
}

static json_t *fields_of(const struct event *event)
{
	switch (event->type) {
	case EVENT_READY:
		return json_pack("{ss ss si ss}", "backend", event->ready.backend, "mode",
		                 event->ready.mode, "workers", event->ready.workers, "version",
		                 PACKAGE_VERSION);
	case EVENT_SCAN:
	case EVENT_SCAN_END:
		return scan_fields(&event->scan, event->sighting.interface);
	case EVENT_SUSPECT:
		return suspect_fields(&event->scan, event->sighting.interface);
	case EVENT_SUSPECTS:
		return suspects_fields(&event->suspects);
	case EVENT_EXPOSED:
	case EVENT_REACHED:
		return reach_fields(&event->reach);
	case EVENT_CLOAKED:
		return json_pack("{sI sI sI}", "count", (json_int_t)event->cloaked.count, "passed",
		                 (json_int_t)event->cloaked.passed, "seconds",
		                 (json_int_t)event->cloaked.seconds);
	case EVENT_BLOCK:
	case EVENT_WOULD_BLOCK:
		return block_fields(&event->block);
	case EVENT_UNBLOCK:
	case EVENT_SPARED:
		return json_pack("{ss ss}", "source", prefix_text(event->release.source).text,
		                 "reason", event->release.reason);
	case EVENT_DEGRADED:
	case EVENT_RECOVERED:
		return loss_fields(event);
	case EVENT_SYNFLOOD:
		return json_pack("{si sI}", "port", event->flood.port, "rate",
		                 (json_int_t)event->flood.rate);
	case EVENT_SYNFLOOD_END:
		return json_pack("{si sI sI}", "port", event->flood.port, "rate",
		                 (json_int_t)event->flood.rate, "seconds",
		                 (json_int_t)event->flood.seconds);
	case EVENT_RELOADED:
		return json_object();
	case EVENT_SUPPRESSED:
		return json_pack("{sI}", "count", (json_int_t)event->count);
	default:
		return json_pack("{so}", "message", event_string(event->message));
	}
}

static json_t *sighting_fields(const struct sighting *sighting)
{
	static const uint8_t none[MAC_BYTES];
	const uint8_t *mac = sighting->mac;
	json_t *scan_id = sighting->scan_id ? json_sprintf("%016" PRIx64, sighting->scan_id) : NULL;
	json_t *mac_text = memcmp(mac, none, sizeof(none)) != 0
	                           ? json_sprintf("%02x:%02x:%02x:%02x:%02x:%02x", mac[0], mac[1],
	                                          mac[2], mac[3], mac[4], mac[5])
	                           : NULL;

	return json_pack("{so* so* ss* ss* so* so*}", //
	                 "interface",
	                 *sighting->interface ? event_string(sighting->interface) : NULL, //
	                 "mac", mac_text,                                                 //
	                 "zone", *sighting->zone ? sighting->zone : NULL,                 //
	                 "label", *sighting->label ? sighting->label : NULL,              //
	                 "scan_id", scan_id,                                              //
	                 "shared", sighting->shared ? json_true() : NULL);
}

json_t *event_object(const struct event *event)
{
	json_t *object = json_pack("{ss}", "event", event_type_name(event->type));

	if (!json_object_update_new(object, fields_of(event)) &&
	    !json_object_update_new(object, sighting_fields(&event->sighting)))
		return object;
	json_decref(object);
	return NULL;
}

char *event_json(json_t *event, int64_t wall_ns, const char *host)
{
	json_t *timed = json_pack("{ss}", "time", time_text(wall_ns).text);
	char *line =
		json_object_update(timed, event) ||
				(host && json_object_set_new(timed, "host", event_string(host)))
			? NULL
			: json_dumps(timed, DUMP_FLAGS);

	json_decref(timed);
	return line;
}

/* A word stands bare. Anything else is quoted as in JSON, so it cannot pass for another field. */
static void write_scalar(FILE *out, const json_t *value)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789.:/[]_-";
	const char *text = json_string_value(value);

	if (text && *text && !text[strspn(text, plain)])
		fputs(text, out);
	else
		json_dumpf(value, out, DUMP_FLAGS);
}

static void write_value(FILE *out, const json_t *value)
{
	if (!json_is_array(value))
		write_scalar(out, value);
	else if (!json_array_size(value))
		fputs("none", out);
	for (size_t i = 0; i < json_array_size(value); i++) {
		fputs(i ? "," : "", out);
		write_scalar(out, json_array_get(value, i));
	}
}

char *event_syslog(json_t *event)
{
	char *line = NULL;
	size_t size_bytes;
	FILE *out = event ? open_memstream(&line, &size_bytes) : NULL;

	if (!out)
		return NULL;
	for (void *field = json_object_iter(event); field;
	     field = json_object_iter_next(event, field)) {
		if (strcmp(json_object_iter_key(field), "event") != 0)
			fprintf(out, " %s=", json_object_iter_key(field));
		write_value(out, json_object_iter_value(field));
	}
	fclose(out);
	return line;
}
