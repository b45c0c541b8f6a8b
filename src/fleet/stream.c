#include "fleet/stream.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

#include "policy/quorum.h"

#define MAX_MESSAGE_BYTES 512
#define STREAM_NOT_FOUND 10059

json_t *stream_settings(size_t replicas)
{
	return json_pack("{ss s[s] s{ss ss} ss ss sI si sI si ss sb si si si sI}", //
	                 "name", FLEET_STREAM, "subjects", "fleet.*.*.*",          //
	                 "republish", "src", "fleet.>", "dest", "live.>",          //
	                 "retention", "limits", "storage", "file",                 //
	                 "num_replicas", (json_int_t)replicas,                     //
	                 "max_msg_size", MAX_MESSAGE_BYTES,                        //
	                 "max_age", (json_int_t)QUORUM_WINDOW_NS,                  //
	                 "max_msgs_per_subject", FLEET_QUOTA,                      //
	                 "discard", "new", "discard_new_per_subject", true,        //
	                 "max_msgs", -1, "max_bytes", -1, "max_consumers", -1,     //
	                 "duplicate_window", (json_int_t)(2 * MINUTE_NS));
}

/* The server is written in Go, where a setting that nobody has made is false, 0 or empty. */
static bool is_unset(json_t *value)
{
	const char *key;
	json_t *member;

	json_object_foreach(value, key, member)
		if (!is_unset(member))
			return false;
	return !json_is_true(value) && json_number_value(value) == 0 &&
	       !json_string_length(value) && !json_array_size(value);
}

/* What newer servers fill in by themselves. No member can use direct gets. */
static bool is_harmless(const char *key, json_t *value)
{
	const char *word = json_string_value(value);

	return is_unset(value) || !strcmp(key, "metadata") || !strcmp(key, "allow_direct") ||
	       (!strcmp(key, "compression") && word && !strcmp(word, "none"));
}

/* The first member to connect makes the stream, and that one might not be honest. */
static int check_settings(json_t *found, json_t *wanted, struct error *error)
{
	const char *key, *unsafe = NULL;
	json_t *value;

	json_object_foreach(wanted, key, value)
		if (!json_equal(value, json_object_get(found, key)))
			unsafe = key;
	json_object_foreach(found, key, value)
		if (!json_object_get(wanted, key) && !is_harmless(key, value))
			unsafe = key;
	if (!unsafe)
		return 0;
	return error_set(
		error, -EPROTO,
		"its stream has unsafe settings, such as %.60s; stop the servers and delete their stores",
		unsafe);
}

int stream_read_info(json_t *answer, size_t replicas, struct stream_state *state,
                     struct error *error)
{
	const char *created, *last_time, *refusal = "the answer is faulty";
	json_int_t first, last;
	json_t *found;
	int code = 0;

	if (json_unpack(answer, "{so ss s{sI sI ss}}", "config", &found, "created", &created,
	                "state", "first_seq", &first, "last_seq", &last, "last_ts", &last_time)) {
		json_unpack(answer, "{s{s?i s?s}}", "error", "err_code", &code, "description",
		            &refusal);
		return error_set(error, code == STREAM_NOT_FOUND ? -ENOENT : -EIO,
		                 "its stream: %.200s", refusal);
	}
	json_t *wanted = stream_settings(replicas);
	int status = wanted ? check_settings(found, wanted, error)
	                    : error_system(error, -ENOMEM, "its stream");

	json_decref(wanted);
	if (!status)
		*state = (struct stream_state){ .first = first,
			                        .last = last,
			                        .created_ns = stream_read_time(created),
			                        .last_ns = stream_read_time(last_time) };
	return status;
}

int64_t stream_read_time(const char *text)
{
	struct tm date = { 0 };
	const char *fraction = strptime(text, "%Y-%m-%dT%T", &date);
	time_t seconds = fraction ? timegm(&date) : 0;

	/* An empty stream's last message is dated in the year 1. */
	if (seconds <= 0 || seconds >= INT64_MAX / SECOND_NS)
		return 0;
	return seconds * SECOND_NS +
	       (*fraction == '.' ? (int64_t)(MIN(strtod(fraction, NULL), 1) * SECOND_NS) : 0);
}
