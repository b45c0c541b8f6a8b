/* The input is what comes by way of the relay: a message, an event, a feed or an offer. */
#include "fuzz.h"

#include "fleet/message.h"
#include "fleet/stream.h"
#include "policy/fleet_blocks.h"
#include "relay/feed_text.h"
#include "relay/sentence.h"

static void try_offer(const char *text, size_t size_bytes)
{
	static const struct config config = { .block.max_time_s = 60, .fleet.credentials = "/x" };
	static const struct spared spared;
	static const struct block_table table;
	struct fleet_choice choice = { 0 };
	struct error error;

	fleet_choose(&(struct policy){ &config, &spared, &table }, text, size_bytes, DAY_NS,
	             &choice, &error);
	ARRAY_FOR_EACH(change, &choice.enforced.changes)
		assert(fleet_may_name(change->block.source) &&
		       change->block.until_ns <= DAY_NS + MINUTE_NS &&
		       memchr(change->reason, '\n', text + size_bytes - change->reason));
	array_free(&choice.enforced.changes);
}

static void try_json(const char *text, size_t size_bytes)
{
	json_t *json = json_loadb(text, size_bytes, 0, NULL);
	char *sentence = sentence_of(json);
	struct stream_state stream;
	struct error error;

	stream_read_info(json, 1, &stream, &error);
	assert(sentence && !strpbrk(sentence, "@<>&*~`#|\\\r\n"));
	free(sentence);
	json_decref(json);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
	struct prefix_set feed = { 0 };
	struct message message;
	struct error error;

	if (!message_read("fleet.scan.a.00000001", (const char *)data, size_bytes, 0, &message))
		assert(fleet_may_name(message.sighting.source) && message.sighting.time_ns <= 0);
	try_json((const char *)data, size_bytes);
	try_offer((const char *)data, size_bytes);
	if (!feed_text_read((const char *)data, size_bytes, 100, &feed, &error))
		assert(feed.count && feed.count <= 100);
	prefix_set_free(&feed);
	return 0;
}
