/*
 * The input is packets for the parser and the engine. Before each come three bytes: its length, its
 * path, and the power of two of milliseconds that pass first.
 */
#include "fuzz.h"

#include <stdlib.h>

#include "engine/engine.h"
#include "events/format.h"
#include "packet/parse.h"
#include "policy/site.h"

static void check_verdict(void *context, const struct verdict *verdict)
{
	if (verdict->type == VERDICT_ANSWERED)
		return;
	struct event typed = event_of_verdict(verdict, NULL);
	json_t *event = event_object(&typed);

	(void)context;
	assert(event && verdict->probes && verdict->began_ns <= verdict->last_ns);
	assert(!verdict->blockable || verdict->source.length == ADDR_BITS ||
	       (verdict->source.length == 64 && !addr_is_v4(verdict->source.addr)));
	json_decref(event);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
	static const struct config config = { .capture.total_rate = 1000000,
		                              .detect.threshold = 3,
		                              .block.cloak = CLOAK_AUTO };
	static const struct site site;
	/* So many shards make the tables small enough to overflow. */
	struct engine_setup setup = {
		.key = { { 0x243f6a8885a308d3, 0x13198a2e03707344, 0xa4093822299f31d0,
		           0x082efa98ec4e6c89 } },
		.shards = 4096,
		.config = &config,
		.emit = check_verdict,
	};
	struct cursor input = { data, size_bytes };
	int64_t now_ns = DAY_NS;
	struct engine *engine;
	const uint8_t *head, *bytes;

	if (engine_new(&engine, &setup))
		return 0;
	while ((head = cursor_take(&input, 3)) && (bytes = cursor_take(&input, head[0]))) {
		uint8_t *packet = malloc(head[0] + !head[0]);
		struct probe probe;

		memcpy(packet, bytes, head[0]);
		now_ns += MILLISECOND_NS << head[2] % 28;
		engine_advance(engine, now_ns, now_ns);
		if (packet_parse((struct cursor){ packet, head[0] }, &probe) == PARSE_PROBE) {
			probe.path = head[1] % (PATH_RECORDED + 1);
			site_locate(&site, &probe);
			engine_observe(engine, &probe, 1);
		}
		free(packet);
	}
	engine_finish(engine);
	engine_free(engine);
	return 0;
}
