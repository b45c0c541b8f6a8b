#include "relay/outbox.h"

#define SINGLE_INTERVAL_NS (10 * SECOND_NS)
#define FIRST_GAP_NS (2 * SECOND_NS)
#define LONGEST_GAP_NS (10 * MINUTE_NS)

static void add_count(json_t *object, const char *key, json_int_t more)
{
	json_object_set_new(object, key,
	                    json_integer(json_integer_value(json_object_get(object, key)) + more));
}

/* @item may be NULL. */
static void add_item(json_t *list, const json_t *item)
{
	for (size_t i = 0; i < json_array_size(list); i++)
		if (json_equal(json_array_get(list, i), item))
			return;
	if (item && json_array_size(list) < DIGEST_ITEMS)
		json_array_append_new(list, json_deep_copy(item));
}

/* An event has one item, and an earlier digest has a list of them. */
static void add_items(json_t *digest, const char *list_key, const json_t *event, const char *key)
{
	const json_t *earlier = json_object_get(event, list_key);
	json_t *list = json_object_get(digest, list_key);

	add_item(list, json_object_get(event, key));
	for (size_t i = 0; i < json_array_size(earlier); i++)
		add_item(list, json_array_get(earlier, i));
}

static void begin_digest(struct outbox *outbox, const json_t *first, int64_t now_ns)
{
	const json_t *since = json_object_get(first, "since");

	outbox->digest = json_pack("{sn ss si s{} s[] s[] so? so?}", "time", "event", "digest",
	                           "count", 0, "events", "sources", "exposed", "since",
	                           json_deep_copy(since ? since : json_object_get(first, "time")),
	                           "host", json_deep_copy(json_object_get(first, "host")));
	outbox->gap_ns = now_ns < outbox->gap_holds_until_ns
	                         ? MIN(2 * outbox->gap_ns, LONGEST_GAP_NS)
	                         : FIRST_GAP_NS;
	outbox->digest_due_ns = now_ns + outbox->gap_ns;
}

void outbox_add_undelivered(struct outbox *outbox, const json_t *event, int64_t now_ns)
{
	const char *name = json_string_value(json_object_get(event, "event"));
	json_t *counts = json_object_get(event, "events"), *count;

	if (!outbox->digest)
		begin_digest(outbox, event, now_ns);
	json_t *digest = outbox->digest, *all_counts = json_object_get(digest, "events");

	json_object_set_new(digest, "time", json_deep_copy(json_object_get(event, "time")));
	add_items(digest, "sources", event, "source");
	add_items(digest, "exposed", event, "target");
	if (!counts) {
		add_count(digest, "count", 1);
		add_count(all_counts, name, 1);
	}
	json_object_foreach(counts, name, count) {
		add_count(digest, "count", json_integer_value(count));
		add_count(all_counts, name, json_integer_value(count));
	}
}

void outbox_add(struct outbox *outbox, const json_t *event, int64_t now_ns)
{
	if (outbox->digest || outbox->count == OUTBOX_SINGLES ||
	    !bucket_take(&outbox->pace, now_ns, SINGLE_INTERVAL_NS, OUTBOX_SINGLES))
		outbox_add_undelivered(outbox, event, now_ns);
	else
		outbox->singles[outbox->count++] = json_deep_copy(event);
}

json_t *outbox_take(struct outbox *outbox, int64_t now_ns, int64_t *due_ns)
{
	json_t *next = outbox->count ? *outbox->singles : outbox->digest;

	*due_ns = outbox->digest ? outbox->digest_due_ns : NEVER_NS;
	if (outbox->count) {
		for (size_t i = 1; i < outbox->count; i++)
			outbox->singles[i - 1] = outbox->singles[i];
		outbox->count--;
		return next;
	}
	if (now_ns < *due_ns)
		return NULL;
	outbox->digest = NULL;
	/* Long enough for a delivery that fails by its time limits, and for the next few singles.
	 */
	outbox->gap_holds_until_ns = now_ns + outbox->gap_ns + MINUTE_NS;
	return next;
}
