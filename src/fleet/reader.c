#include "fleet/reader.h"

#include <inttypes.h>
#include <openssl/evp.h>

#include "fleet/server_config.h"
#include "sys/clock.h"

#define MAX_BATCH 512
#define MAX_WAITING 8192
#define CHECK_GAP_NS (15 * SECOND_NS)
#define HELLO_GAP_NS HOUR_NS
#define MAX_BODY_BYTES 1024

/* It saves when this many messages are new, and this part of all: so its work stays linear. */
#define FEWEST_UNSAVED 500
#define UNSAVED_PART 32

#define REPLIES "_INBOX.fetch."

static void take(struct fleet_reader *reader, const char *subject, const char *body,
                 size_t size_bytes, int64_t stored_ns)
{
	struct message message;
	int status = message_read(subject, body, size_bytes, stored_ns, &message);

	reader->take(reader->context, &message, status, stored_ns);
}

/* A message that has been purged, or has grown old, is passed over. */
static natsStatus take_fetched(struct fleet_reader *reader, natsMsg *reply)
{
	json_t *answer = json_loadb(natsMsg_GetData(reply), natsMsg_GetDataLength(reply), 0, NULL);
	const char *subject, *time, *data = "";
	unsigned char body[MAX_BODY_BYTES] = "";
	int code = 0;

	if (!json_unpack(answer, "{s{ss ss s?s}}", "message", "subject", &subject, "time", &time,
	                 "data", &data)) {
		code = JSNoMessageFoundErr;
		if (strlen(data) < sizeof(body))
			EVP_DecodeBlock(body, (const unsigned char *)data, (int)strlen(data));
		take(reader, subject, (char *)body, strlen((char *)body),
		     MIN(stream_read_time(time) + reader->offset_ns, clock_steady_ns()));
	}
	json_unpack(answer, "{s{si}}", "error", "err_code", &code);
	json_decref(answer);
	reader->position += code == JSNoMessageFoundErr;
	return code == JSNoMessageFoundErr ? NATS_OK : NATS_NO_RESPONDERS;
}

/* The requests go out together, so that a distant server costs one round trip for all of them. */
static natsStatus fetch(struct fleet_reader *reader, struct link *link, natsSubscription *replies,
                        size_t count)
{
	natsMsg *answers[MAX_BATCH] = { 0 }, *answer;
	uint64_t first = reader->position + 1;
	natsStatus result = NATS_OK;
	char reply_to[64], request[64];

	for (uint64_t number = first; number < first + count && !result; number++) {
		snprintf(reply_to, sizeof(reply_to), REPLIES "%" PRIu64, number);
		snprintf(request, sizeof(request), "{\"seq\":%" PRIu64 "}", number);
		result = natsConnection_PublishRequestString(
			link->connection, FLEET_API ".STREAM.MSG.GET." FLEET_STREAM, reply_to,
			request);
	}
	for (size_t missing = count; missing && !result;) {
		if ((result = natsSubscription_NextMsg(&answer, replies, LINK_PATIENCE_MS)))
			break;
		uint64_t place =
			strtoull(natsMsg_GetSubject(answer) + strlen(REPLIES), NULL, 10) - first;

		if (place >= count || answers[place]) {
			natsMsg_Destroy(answer);
			continue;
		}
		answers[place] = answer;
		missing--;
	}
	for (size_t i = 0; i < count; i++) {
		result = result ? result : take_fetched(reader, answers[i]);
		natsMsg_Destroy(answers[i]);
	}
	return result;
}

/* Our hello, or something later, is then the last message, and its time is the server's "now". */
static int say_hello(struct fleet_reader *reader, struct link *link, struct error *error)
{
	int64_t now_ns = clock_steady_ns();
	struct stream_state state;
	int status = link_find_stream(link, &state, error);

	if (!status)
		status = link_publish(link, &(struct message){ MESSAGE_HELLO, reader->own }, error);
	/* Withdrawals may have used up the quota. Another member's last hello will then do. */
	if ((status && status != -EDQUOT) || (status = link_find_stream(link, &state, error)))
		return status;
	reader->offset_ns = now_ns - state.last_ns;
	reader->hello_ns = now_ns + HELLO_GAP_NS;
	return 0;
}

static int catch_up(struct fleet_reader *reader, struct link *link, natsSubscription *replies,
                    struct error *error)
{
	struct stream_state state;
	natsStatus result = NATS_OK;
	int status = clock_steady_ns() >= reader->hello_ns ? say_hello(reader, link, error) : 0;

	if (status || (status = link_find_stream(link, &state, error)))
		return status;
	if (state.created_ns != reader->created_ns || state.last < reader->position)
		reader->saved = reader->position =
			reader->restore(reader->context, &state, reader->offset_ns);
	reader->created_ns = state.created_ns;
	reader->position = MAX(reader->position + 1, state.first) - 1;
	while (reader->position < state.last && !result) {
		result = fetch(reader, link, replies,
		               MIN(state.last - reader->position, reader->batch));
		/* A server drops all requests when too many wait, as when many members start. */
		reader->batch = result ? reader->batch / 4 + 1 : MIN(reader->batch + 1, MAX_BATCH);
	}
	if (result)
		return link_result(result, "catching up", error);
	reader->caught_up(reader->context);
	if (reader->position - reader->saved >=
	    MAX(FEWEST_UNSAVED, (state.last + 1 - state.first) / UNSAVED_PART)) {
		reader->save(reader->context, reader);
		reader->saved = reader->position;
	}
	return 0;
}

/* The publisher may have added such a header too. The server's is the last. 0 if there is none. */
static uint64_t number_of(natsMsg *message)
{
	const char **values = NULL;
	int count = 0;

	natsMsgHeader_Values(message, JSSequence, &values, &count);
	uint64_t number = count ? strtoull(values[count - 1], NULL, 10) : 0;

	free((void *)values);
	return number;
}

/* Until a message is missing, or it is time to ask whether one is. */
static int read_live(struct fleet_reader *reader, natsSubscription *live, struct error *error)
{
	int64_t check_ns = clock_steady_ns() + CHECK_GAP_NS;
	natsStatus result = NATS_OK;
	natsMsg *message;

	for (uint64_t number = reader->position; number && number <= reader->position;) {
		int timeout_ms = clock_timeout_ms(check_ns);

		if (!timeout_ms || (result = natsSubscription_NextMsg(&message, live, timeout_ms)))
			break;
		number = number_of(message);
		if (number == reader->position + 1) {
			reader->position++;
			take(reader, natsMsg_GetSubject(message), natsMsg_GetData(message),
			     natsMsg_GetDataLength(message), clock_steady_ns());
		}
		natsMsg_Destroy(message);
	}
	return result == NATS_TIMEOUT || result == NATS_SLOW_CONSUMER
	               ? 0
	               : link_result(result, "reading", error);
}

int fleet_reader_follow(struct fleet_reader *reader, struct link *link, struct error *error)
{
	natsSubscription *live = NULL, *replies = NULL;
	natsStatus result;

	if (!(result = natsConnection_SubscribeSync(&live, link->connection, "live.>")) &&
	    !(result = natsSubscription_SetPendingLimits(live, MAX_WAITING, -1)))
		result = natsConnection_SubscribeSync(&replies, link->connection, REPLIES "*");
	int status = link_result(result, "subscribing", error);

	reader->hello_ns = 0;
	reader->batch = reader->batch ? reader->batch : MAX_BATCH;
	while (!status && !(status = catch_up(reader, link, replies, error)))
		status = read_live(reader, live, error);
	natsSubscription_Destroy(live);
	natsSubscription_Destroy(replies);
	return status;
}
