/* The quorum, the members' messages, and what the daemon makes of an offer. */
#include "unit.h"

#include <inttypes.h>

#include "fleet/message.h"
#include "fleet/stream.h"
#include "policy/fleet_blocks.h"

#define SOURCES 12
#define MEMBERS 48           /* more than are kept of one source */
#define NOW_NS (3 * HOUR_NS) /* so that most sightings are from before the host started */

static struct quorum quorum;
static struct witnesses witnesses;

static void renew(uint32_t capacity, uint64_t *seed)
{
	quorum_free(&quorum);
	assert_int_equal(quorum_init(&quorum, capacity,
	                             (struct hash_key){ { random_next(seed), random_next(seed),
	                                                  random_next(seed), random_next(seed) } }),
	                 0);
}

static struct prefix numbered(uint32_t number)
{
	return prefix_of(addr_from_v4(0xc6120000 + number), ADDR_BITS);
}

/* Few sources are seen by many, and many by few. */
static struct fleet_sighting random_sighting(uint64_t *seed)
{
	uint32_t source = random_below(seed, SOURCES);

	return (struct fleet_sighting){
		numbered(source), NOW_NS - random_below(seed, 200) * 10 * MINUTE_NS,
		random_below(seed, 1 + MEMBERS * source * source / SOURCES / SOURCES),
		random_below(seed, 3) == 0
	};
}

/* The rule as the manual states it: when the latest sighting of the last member needed was. */
static int64_t model(const struct fleet_sighting *all, size_t count, struct prefix source,
                     struct quorum_rule rule, uint16_t removed)
{
	for (int64_t since_ns = NOW_NS; NOW_NS - since_ns < DAY_NS; since_ns -= 10 * MINUTE_NS) {
		uint64_t members = 0;

		for (const struct fleet_sighting *each = all; each < all + count; each++)
			if (prefix_equal(each->source, source) && each->time_ns >= since_ns &&
			    each->member != removed && (rule.counts_suspects || !each->suspect))
				members |= UINT64_C(1) << each->member;
		if ((uint32_t)__builtin_popcountll(members) >= rule.members)
			return since_ns;
	}
	return NEVER_NS;
}

static int64_t met_since(struct prefix source, struct quorum_rule rule)
{
	return quorum_is_met(&quorum, source, rule, NOW_NS, &witnesses)
	               ? witnesses.each[rule.members - 1].time_ns
	               : NEVER_NS;
}

/* Over the wire, with a delay before it is sent, and a sender whose clock says anything. */
static void deliver(struct fleet_sighting sighting, uint64_t *seed)
{
	int64_t wrong_ns = ((int64_t)random_below(seed, 2000) - 1000) * DAY_NS;
	int64_t sent_ns = sighting.time_ns + random_below(seed, 7200) * SECOND_NS;
	struct message sent = { sighting.suspect ? MESSAGE_SUSPECT : MESSAGE_SCAN,
		                { "a.00000001" },
		                sighting },
		       got;

	sent.sighting.time_ns += wrong_ns;
	char *body = message_body(&sent, sent_ns + wrong_ns);

	assert_int_equal(message_read(message_subject(sent.kind, &sent.member).text, body,
	                              strlen(body), sent_ns, &got),
	                 0);
	free(body);
	got.sighting.member = sighting.member;
	quorum_add(&quorum, &got.sighting);
}

TEST(order_duplicates_delay_and_wrong_clocks_change_nothing)
{
	static struct fleet_sighting all[1500];

	for (uint64_t round = 1; round <= 40; round++) {
		uint64_t seed = round;
		size_t count = 1 + random_below(&seed, round % 2 ? 40 : ARRAY_SIZE(all));
		size_t removal = random_below(&seed, count);
		uint16_t removed = random_below(&seed, 6);

		for (size_t i = 0; i < count; i++)
			all[i] = random_sighting(&seed);
		renew(2 * ARRAY_SIZE(all), &seed);
		for (size_t i = 0; i < count; i++) {
			if (i == removal)
				quorum_remove_member(&quorum, removed);
			deliver(all[random_below(&seed, count)], &seed);
			deliver(all[i], &seed);
		}
		for (uint32_t source = 0; source < SOURCES; source++)
			for (uint32_t members = 1; members <= 16; members += members / 2 + 1) {
				struct quorum_rule rule = { members, random_below(&seed, 2) };

				assert_int_equal(
					met_since(numbered(source), rule),
					model(all, count, numbered(source), rule, removed));
			}
	}
}

TEST(one_member_is_no_quorum_however_often_it_speaks)
{
	uint64_t seed = 1;

	renew(16, &seed);
	for (int i = 0; i < 100; i++)
		quorum_add(&quorum,
		           &(struct fleet_sighting){ numbered(1), i * SECOND_NS, 7, i % 2 });
	assert_false(quorum_is_met(&quorum, numbered(1), (struct quorum_rule){ 2, true }, NOW_NS,
	                           &witnesses));
	assert_int_equal(witnesses.count, 1);
}

TEST(a_full_table_keeps_the_latest)
{
	struct fleet_sighting each;
	uint64_t seed = 2;
	uint32_t next = 1000;

	renew(64, &seed);
	for (uint32_t i = 0; i < next; i++)
		quorum_add(&quorum, &(struct fleet_sighting){ numbered(i), NOW_NS });
	for (uint32_t i = 0; i < next; i++)
		assert_int_equal(met_since(numbered(i), (struct quorum_rule){ 1 }),
		                 i >= next - 64 ? NOW_NS : NEVER_NS);
	for (struct quorum_cursor cursor = { 0 }; quorum_next(&quorum, &cursor, NOW_NS, &each);)
		assert_true(prefix_equal(each.source, numbered(--next)));
	assert_int_equal(next, 1000 - 64);
	for (struct quorum_cursor cursor = { .oldest_first = true };
	     quorum_next(&quorum, &cursor, NOW_NS, &each);)
		assert_true(prefix_equal(each.source, numbered(next++)));
	assert_int_equal(next, 1000);
}

TEST(a_walk_does_not_start_again_when_a_sighting_is_added)
{
	struct quorum_cursor cursor = { 0 };
	struct fleet_sighting each;
	uint64_t seed = 3;

	renew(64, &seed);
	quorum_add(&quorum, &(struct fleet_sighting){ numbered(1), NOW_NS });
	assert_true(quorum_next(&quorum, &cursor, NOW_NS, &each));
	assert_false(quorum_next(&quorum, &cursor, NOW_NS, &each));
	quorum_add(&quorum, &(struct fleet_sighting){ numbered(2), NOW_NS });
	assert_false(quorum_next(&quorum, &cursor, NOW_NS, &each));
}

TEST(a_withdrawal_takes_back_one_members_word_on_one_source)
{
	struct quorum_rule anybody = { 1, true };
	uint64_t seed = 4;

	renew(16, &seed);
	for (int i = 0; i < 8; i++)
		quorum_add(&quorum,
		           &(struct fleet_sighting){ numbered(i / 4), NOW_NS, i / 2 % 2, i % 2 });
	quorum_withdraw(&quorum, 1, numbered(0));
	assert_false(quorum_has_seen(&quorum, 1, numbered(0)));
	quorum_is_met(&quorum, numbered(0), anybody, NOW_NS, &witnesses);
	assert_true(witnesses.count == 1 && witnesses.each->member == 0);
	quorum_is_met(&quorum, numbered(1), anybody, NOW_NS, &witnesses);
	assert_int_equal(witnesses.count, 2);
}

/* As nats-server 2.12 describes the stream, with the settings of @change on top. */
static int read_info_with(const char *change, struct stream_state *stream)
{
	json_t *answer = json_loads(
		"{\"config\":{\"name\":\"scanward\",\"subjects\":[\"fleet.*.*.*\"],"
		"\"retention\":\"limits\",\"max_consumers\":-1,\"max_msgs\":-1,\"max_bytes\":-1,"
		"\"max_age\":86400000000000,\"max_msgs_per_subject\":20000,\"max_msg_size\":512,"
		"\"discard\":\"new\",\"storage\":\"file\",\"num_replicas\":1,"
		"\"duplicate_window\":120000000000,\"compression\":\"none\","
		"\"republish\":{\"src\":\"fleet.>\",\"dest\":\"live.>\"},\"allow_direct\":false,"
		"\"mirror_direct\":false,\"discard_new_per_subject\":true,\"sealed\":false,"
		"\"deny_delete\":false,\"deny_purge\":false,\"allow_rollup_hdrs\":false,"
		"\"consumer_limits\":{},\"allow_msg_ttl\":false,"
		"\"metadata\":{\"_nats.level\":\"2\",\"_nats.req.level\":\"0\"}},"
		"\"created\":\"1970-01-02T00:00:00.5Z\",\"state\":{\"messages\":0,\"first_seq\":3,"
		"\"last_seq\":7,\"last_ts\":\"0001-01-01T00:00:00Z\"}}",
		0, NULL);
	struct error error;

	assert_int_equal(json_object_update_new(json_object_get(answer, "config"),
	                                        json_loads(change, 0, NULL)),
	                 0);
	int status = stream_read_info(answer, 1, stream, &error);

	json_decref(answer);
	return status;
}

TEST(a_stream_setting_that_is_not_known_to_be_safe_is_refused)
{
	static const char *const unsafe[] = {
		"{\"subject_transform\":{\"src\":\"fleet.*.*.*\",\"dest\":\"fleet.scan.$1.$3\"}}",
		"{\"republish\":{\"src\":\"fleet.>\",\"dest\":\"live.>\",\"headers_only\":true}}",
		"{\"subjects\":[\"fleet.*.*.*\",\"other\"]}",
		"{\"sources\":[{\"name\":\"\"}]}",
		"{\"allow_msg_ttl\":true}",
		"{\"allow_msg_schedules\":true}",
		"{\"first_seq\":9000}",
		"{\"persist_mode\":\"async\"}",
		"{\"max_age\":0}",
		"{\"not_yet_invented\":{\"depth\":1}}",
	};
	struct stream_state stream;

	assert_int_equal(read_info_with("{\"not_yet_invented\":{\"depth\":0}}", &stream), 0);
	assert_true(stream.first == 3 && stream.last == 7 && !stream.last_ns);
	assert_int_equal(stream.created_ns, DAY_NS + SECOND_NS / 2);
	for (size_t i = 0; i < ARRAY_SIZE(unsafe); i++)
		assert_row(unsafe[i], read_info_with(unsafe[i], &stream) == -EPROTO);
}

TEST(faulty_messages_are_refused)
{
	static const char good[] = "{\"version\":1,\"source\":\"203.0.113.1\",\"age_ms\":0}";
	static const char *const cases[][2] = {
		{ "fleet.scan.a", good },
		{ "fleet.scan.a.0000000g", good },
		{ "fleet.scan.a b.00000001", good },
		{ "fleet.scans.a.00000001", good },
		{ "fleet.hello.a.00000001", "{\"version\":2}" },
		{ "fleet.hello.a.00000001", "{\"version\":1,\"withdraws\":\"0.0.0.0/0\"}" },
		{ "fleet.scan.a.00000001", "[1]" },
		{ "fleet.scan.a.00000001", "{\"version\":1,\"source\":\"203.0.113.1\"}" },
		{ "fleet.scan.a.00000001",
		  "{\"version\":1,\"source\":\"203.0.113.0/24\",\"age_ms\":0}" },
		{ "fleet.scan.a.00000001",
		  "{\"version\":1,\"source\":\"192.168.1.1\",\"age_ms\":0}" },
		{ "fleet.scan.a.00000001", "{\"version\":1,\"source\":\"::/64\",\"age_ms\":0}" },
	};
	struct message message;

	assert_int_equal(message_read("live.scan.a.00000001", good, strlen(good), 0, &message), 0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_row(cases[i][1], message_read(cases[i][0], cases[i][1], strlen(cases[i][1]),
		                                     0, &message) == -EINVAL);
}

TEST(fleet_blocks_have_a_cap_of_their_own_and_the_rest_are_counted)
{
	static struct config config = { .block.max_time_s = 3600, .fleet.credentials = "/x" };
	static struct spared spared;
	static struct blocks blocks;
	struct policy policy = { &config, &spared, &blocks.table };
	size_t cap = block_cap(ORIGIN_FLEET), size_bytes;
	struct fleet_choice choice = { 0 };
	struct error error;
	char *offer;
	FILE *out = open_memstream(&offer, &size_bytes);

	blocks_init(&blocks.table);
	for (uint32_t i = 0; i < cap - 2; i++)
		blocks_put(&blocks.table,
		           &(struct block){ numbered(i), 2 * NOW_NS, .origin = ORIGIN_FLEET });
	blocks_put(&blocks.table,
	           &(struct block){ numbered(cap), 2 * NOW_NS, .origin = ORIGIN_SCAN });
	fputs("some\n", out);
	for (uint32_t i = 0; i < 6; i++)
		fprintf(out, "%s 0 %" PRId64 " a,b\n", prefix_text(numbered(cap + i)).text,
		        1000 * NOW_NS / MILLISECOND_NS);
	fclose(out);
	assert_int_equal(fleet_choose(&policy, offer, size_bytes, NOW_NS, &choice, &error), 0);
	assert_int_equal(choice.refused, 3);
	assert_int_equal(choice.enforced.changes.items[0].block.until_ns, NOW_NS + HOUR_NS);
	assert_true(request_step(&choice.enforced, &blocks, NOW_NS) && !choice.enforced.status);
	assert_int_equal(blocks.table.in_force[ORIGIN_FLEET], cap);
	array_free(&choice.enforced.changes);
	blocks_free(&blocks.table);
	free(offer);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(order_duplicates_delay_and_wrong_clocks_change_nothing),
		cmocka_unit_test(one_member_is_no_quorum_however_often_it_speaks),
		cmocka_unit_test(a_full_table_keeps_the_latest),
		cmocka_unit_test(a_walk_does_not_start_again_when_a_sighting_is_added),
		cmocka_unit_test(a_withdrawal_takes_back_one_members_word_on_one_source),
		cmocka_unit_test(a_stream_setting_that_is_not_known_to_be_safe_is_refused),
		cmocka_unit_test(faulty_messages_are_refused),
		cmocka_unit_test(fleet_blocks_have_a_cap_of_their_own_and_the_rest_are_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
