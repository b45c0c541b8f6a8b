/* Requests and the policy that writes them, against a fake kernel. */
#include "fake_kernel.h"

#include "policy/blocking.h"

static struct fake_kernel kernel;
static struct blocks blocks;
static struct config config;
static struct spared spared;
static const struct policy policy = { &config, &spared, &blocks.table };
static struct block_request request;
static struct error error, skipped;
static int64_t now_ns;

static void new_request(void)
{
	array_free(&request.changes);
	request = (struct block_request){ 0 };
}

static int fresh(void **state)
{
	(void)state;
	blocks_free(&blocks.table);
	blocks_free(&blocks.listed);
	blocks.commit = fake_commit;
	blocks.context = &kernel;
	array_free(&kernel.held);
	kernel = (struct fake_kernel){ 0 };
	spared_free(&spared);
	new_request();
	config.block.mode = BLOCK_ENFORCE;
	config.block.time_s = 600;
	config.block.max_time_s = 3600;
	now_ns = 100 * DAY_NS;
	return 0;
}

static struct prefix numbered(uint32_t number, unsigned length)
{
	return prefix_of(addr_from_v4(0xf0000000 + (number << (32 - length))),
	                 ADDR_V4_OFFSET_BITS + length);
}

static int take_all_steps(struct block_request *steps)
{
	while (!request_step(steps, &blocks, now_ns))
		;
	return steps->status;
}

static int apply(void)
{
	int status = take_all_steps(&request);

	new_request();
	return status;
}

static void add_scan(struct prefix source)
{
	uint32_t seconds = policy_verdict_seconds(
		&policy, &(struct verdict){ .source = source, .blockable = true }, now_ns);

	request.origin = ORIGIN_SCAN;
	if (seconds)
		request_add(&request,
		            (struct block_change){ CHANGE_BLOCK,
		                                   { source, now_ns + seconds * SECOND_NS } });
}

static const struct block *scan(struct prefix source)
{
	add_scan(source);
	return apply() ? NULL : blocks_find(&blocks.table, source);
}

static int block(struct prefix source, int64_t duration_ns)
{
	char remarks[4096];
	FILE *out = fmemopen(remarks, sizeof(remarks), "w");
	int status = policy_block(&policy, &(struct prefix_set){ &source, 1 },
	                          &(struct block){ .until_ns = now_ns + duration_ns }, &request,
	                          out, &skipped, &error);

	fclose(out);
	return status ? status : apply();
}

static int unblock(struct prefix source)
{
	assert_int_equal(
		policy_unblock(&policy, &(struct prefix_set){ &source, 1 }, 0, &request, &error),
		0);
	return apply();
}

static void pass(int64_t duration_ns)
{
	const struct block *first;

	now_ns += duration_ns;
	while ((first = blocks_next_to_end(&blocks.table, NULL)) && first->until_ns <= now_ns) {
		assert_int_equal(policy_expire(&policy, now_ns, &request), 0);
		assert_int_equal(apply(), 0);
	}
	blocks_prune(&blocks.table, now_ns, SIZE_MAX);
}

static void add_many(enum change_type type, uint32_t first, uint32_t count, unsigned length)
{
	request.origin = ORIGIN_COMMAND;
	for (uint32_t i = first; i < first + count; i++)
		request_add(&request, (struct block_change){
					      type, { numbered(i, length), now_ns + HOUR_NS } });
}

static void assert_kernel_in_step(void)
{
	struct elements wanted = { 0 }, changes = { 0 };

	assert_int_equal(blocks_list_elements(&blocks, &wanted), 0);
	assert_int_equal(elements_diff(&kernel.held, &wanted, 0, &changes), 0);
	assert_int_equal(changes.count, 0);
	array_free(&wanted);
	array_free(&changes);
}

TEST(blocks_double_up_to_the_limit_and_are_forgiven_in_time)
{
	static const int64_t minutes[] = { 10, 20, 40, 60, 60 };

	for (size_t i = 0; i < ARRAY_SIZE(minutes); i++) {
		assert_int_equal(scan(numbered(1, 32))->until_ns - now_ns, minutes[i] * MINUTE_NS);
		assert_int_equal(scan(numbered(1, 32))->offences, i + 1);
		pass(minutes[i] * MINUTE_NS);
	}
	pass(BLOCK_HISTORY_NS - 1);
	assert_int_equal(blocks.table.count, 1);
	pass(1);
	assert_int_equal(blocks.table.count, 0);
}

TEST(forgeries_displace_neither_blocks_nor_repeat_offenders)
{
	uint32_t made = 1;

	blocks.commit = NULL;
	pass(scan(numbered(0, 32))->until_ns - now_ns);
	pass(scan(numbered(0, 32))->until_ns - now_ns);
	blocks_put(&blocks.table,
	           &(struct block){ prefix("203.0.113.1"), .forget_ns = now_ns + DAY_NS });
	for (int round = 0; round < 3; round++) {
		while (scan(numbered(made, 32)))
			made++;
		assert_int_equal(blocks.table.in_force[ORIGIN_SCAN], block_cap(ORIGIN_SCAN));
		assert_int_equal(block(prefix("192.0.2.0/24"), DAY_NS), 0);
		pass(HOUR_NS);
		assert_int_equal(blocks.table.count, BLOCKS_MAX_HISTORY + 1);
	}
	assert_int_equal(blocks_find(&blocks.table, numbered(0, 32))->offences, 2);
	assert_non_null(blocks_find(&blocks.table, prefix("203.0.113.1")));
}

TEST(one_change_among_many_sends_only_itself)
{
	add_many(CHANGE_BLOCK, 0, 2000, 24);
	assert_int_equal(apply(), 0);
	kernel.sent = 0;
	assert_int_equal(block(numbered(3000, 24), HOUR_NS), 0);
	assert_int_equal(unblock(numbered(7, 24)), 0);
	assert_int_equal(kernel.sent, 2);

	/* Its range is cut in two, and one goes between. */
	assert_int_equal(block(numbered(8 * 16 + 3, 28), DAY_NS), 0);
	assert_int_equal(kernel.sent, 2 + 4);
	assert_int_equal(block(numbered(9 * 16, 28), MINUTE_NS), 0);
	assert_int_equal(kernel.sent, 2 + 4);
	assert_kernel_in_step();
}

TEST(an_address_that_expires_needs_no_transaction)
{
	scan(numbered(1, 32));
	block(numbered(2, 32), MINUTE_NS);
	kernel.sent = 0;
	pass(HOUR_NS);
	assert_int_equal(kernel.sent + kernel.held.count, 0);
}

TEST(a_long_request_that_fails_is_undone_but_a_scan_between_its_slices_stays)
{
	static const enum change_type types[] = { CHANGE_BLOCK, CHANGE_FORGET };

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		fresh(NULL);
		add_many(CHANGE_BLOCK, 0, 4 * REQUEST_SLICE, 24);
		apply();
		now_ns += MINUTE_NS;
		add_many(types[i], REQUEST_SLICE, 5 * REQUEST_SLICE, 24);
		struct block_request longer = request;

		request = (struct block_request){ 0 };
		assert_false(request_step(&longer, &blocks, now_ns));
		assert_non_null(scan(prefix("203.0.113.1")));
		kernel.refused_commit = kernel.commits + 2;
		assert_int_equal(take_all_steps(&longer), -ENFILE);
		array_free(&longer.changes);

		assert_int_equal(blocks.table.in_force[ORIGIN_SCAN], 1);
		assert_int_equal(blocks.table.in_force[ORIGIN_COMMAND], 4 * REQUEST_SLICE);
		BLOCKS_FOR_EACH_WITHIN(entry, &blocks.table, prefix("240.0.0.0/4"))
			assert_int_equal(entry->until_ns, now_ns - MINUTE_NS + HOUR_NS);
		assert_kernel_in_step();
	}
}

static bool refuses_sevens(const struct element *change)
{
	return change->address.low % 8 == 7;
}

TEST(a_scan_that_the_kernel_refuses_costs_the_others_nothing)
{
	kernel.refuses = refuses_sevens;
	for (uint32_t i = 0; i < 100; i++)
		add_scan(numbered(i, 32));
	request_apply_each(&request, &blocks, now_ns);
	for (uint32_t i = 0; i < 100; i++) {
		const struct block *entry = blocks_find(&blocks.table, numbered(i, 32));

		assert_int_equal(request.changes.items[i].status, i % 8 == 7 ? -ENFILE : 0);
		assert_int_equal(block_offences(entry, now_ns), i % 8 != 7);
	}
	assert_kernel_in_step();
}

TEST(the_spared_are_neither_blocked_nor_restored_and_are_let_go)
{
	struct block_list saved = { 0 };

	scan(prefix("203.0.113.1"));
	block(prefix("203.0.0.0/16"), HOUR_NS);
	prefix_set_add(&spared.by[SPARE_ALLOW], prefix("203.0.113.0/24"));
	prefix_set_add(&spared.by[SPARE_GATEWAY], prefix("240.0.0.0/8"));
	block(prefix("203.0.113.2"), HOUR_NS);
	assert_string_equal(skipped.text, "203.0.113.2 is spared (allow); nothing was blocked");
	assert_null(scan(prefix("203.0.113.2")));
	assert_int_equal(policy_review(&policy, &request), 0);
	assert_int_equal(request.changes.count, 1);
	assert_string_equal(request.changes.items->reason, "allow");
	apply();

	array_add(&saved, (struct block){ prefix("198.51.100.1"), now_ns + HOUR_NS });
	for (uint32_t i = 0; i < 2 * REQUEST_SLICE; i++)
		array_add(&saved, (struct block){ numbered(i, 32), now_ns + HOUR_NS });
	kernel.sent = 0;
	assert_int_equal(policy_restore(&policy, &saved, true, &request), 0);
	apply();
	assert_int_equal(kernel.sent, 1);

	saved.count = 0;
	array_add(&saved, (struct block){ prefix("198.51.100.1"), now_ns + DAY_NS,
	                                  .origin = ORIGIN_FLEET });
	assert_int_equal(policy_restore(&policy, &saved, true, &request), 0);
	apply();
	assert_true(policy_is_blocked(&policy, prefix("198.51.100.1"), now_ns));
	array_free(&saved);
}

TEST(an_address_names_its_scanning_64_but_no_prefix_made_by_hand)
{
	struct prefix inside = prefix("2001:db8:2::1");

	scan(prefix("2001:db8:1::/64"));
	block(prefix("2001:db8:2::/64"), HOUR_NS);
	assert_null(scan(prefix("2001:db8:1::1")));
	unblock(prefix("2001:db8:1::1"));
	unblock(inside);
	assert_int_equal(blocks_in_force(&blocks.table), 1);
	assert_int_equal(
		policy_check_unblocked(&policy, &(struct prefix_set){ &inside, 1 }, &error),
		-EBUSY);
}

TEST(an_ipv6_range_that_meets_the_mapped_addresses_blocks_no_ipv4)
{
	block(prefix("::/80"), HOUR_NS);
	block(prefix("::fffe:0:0/96"), DAY_NS);
	assert_int_equal(fake_blocks_until(&kernel, addr("192.0.2.1"), true), 0);
}

static void take_feed_slice(struct feed_changes *changes)
{
	request.origin = ORIGIN_FEED;
	assert_int_equal(feed_changes_take(changes, &blocks.listed, &request), 0);
	assert_int_equal(apply(), 0);
}

static bool feed_holds(struct prefix source)
{
	ARRAY_FOR_EACH(held, &kernel.held)
		if (set_origin(held->set) == ORIGIN_FEED &&
		    prefix_covers(element_source(held), source))
			return true;
	return false;
}

TEST(an_address_stays_blocked_while_a_feed_splits_and_joins_its_prefix)
{
	struct prefix_set whole = { 0 }, parts = { 0 }, none = { 0 };
	const struct prefix_set *versions[] = { &whole, &parts, &whole };
	struct feed_changes changes = { 0 };
	struct prefix last = numbered(2 * 1500, 32);

	prefix_set_add(&whole, numbered(0, 16));
	for (uint32_t i = 0; i <= 1500; i++)
		prefix_set_add(&parts, numbered(2 * i, 32));
	assert_int_equal(block(last, HOUR_NS), 0);
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
		assert_int_equal(feed_changes_find(&changes, &blocks.listed, versions[i]), 0);
		while (feed_changes_left(&changes)) {
			take_feed_slice(&changes);
			assert_true(feed_holds(last));
			assert_kernel_in_step();
		}
		assert_int_equal(blocks_count_of(&blocks, ORIGIN_FEED), versions[i]->count);
	}
	assert_int_equal(feed_changes_find(&changes, &blocks.listed, &none), 0);
	take_feed_slice(&changes);
	feed_changes_free(&changes);
	assert_false(feed_holds(last));
	assert_int_equal(fake_blocks_until(&kernel, last.addr, true), now_ns + HOUR_NS);
	prefix_set_free(&whole);
	prefix_set_free(&parts);
}

static int commit_within_buffer(void *context, const struct element *changes, size_t count,
                                struct error *failure)
{
	(void)changes;
	if (count > *(size_t *)context)
		return error_set(failure, -EMSGSIZE, "too large");
	kernel.commits++;
	return 0;
}

TEST(a_long_request_takes_few_transactions_unless_the_socket_is_too_small)
{
	static const struct {
		size_t most_changes, commits;
	} cases[] = { { SIZE_MAX, 32 }, { 600, 128 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		fresh(NULL);
		blocks.commit = commit_within_buffer;
		blocks.context = (void *)&cases[i].most_changes;
		add_many(CHANGE_BLOCK, 0, 65536, 24);
		assert_int_equal(apply(), 0);
		assert_int_equal(kernel.commits, cases[i].commits);
	}
}

static const struct block *apply_for_fleet(enum change_type type, int64_t until_ns)
{
	request.origin = ORIGIN_FLEET;
	request_add(&request, (struct block_change){ type, { numbered(1, 32), until_ns } });
	assert_int_equal(apply(), 0);
	assert_kernel_in_step();
	return blocks_find(&blocks.table, numbered(1, 32));
}

TEST(the_fleet_lengthens_a_scans_block_but_cannot_cut_it_short)
{
	int64_t own_ns = scan(numbered(1, 32))->until_ns;

	assert_int_equal(apply_for_fleet(CHANGE_BLOCK, own_ns - MINUTE_NS)->origin, ORIGIN_SCAN);
	assert_int_equal(apply_for_fleet(CHANGE_BLOCK, now_ns + DAY_NS)->until_ns, now_ns + DAY_NS);
	assert_int_equal(apply_for_fleet(CHANGE_SHORTEN, now_ns + HOUR_NS)->origin, ORIGIN_FLEET);
	assert_int_equal(apply_for_fleet(CHANGE_SHORTEN, 0)->until_ns, own_ns);
	assert_int_equal(blocks.table.in_force[ORIGIN_SCAN], 1);

	apply_for_fleet(CHANGE_BLOCK, now_ns + DAY_NS);
	pass(HOUR_NS);
	assert_int_equal(apply_for_fleet(CHANGE_SHORTEN, 0)->until_ns, 0);
	block(numbered(1, 32), MINUTE_NS);
	assert_true(block_is_manual(apply_for_fleet(CHANGE_BLOCK, now_ns + DAY_NS)));
}

static int block_with_comment(const char *text)
{
	struct block terms = { .until_ns = now_ns + HOUR_NS, .comment = comment_new(text) };
	struct prefix source = numbered(1, 32);

	now_ns += SECOND_NS;
	policy_block(&policy, &(struct prefix_set){ &source, 1 }, &terms, &request, stderr,
	             &skipped, &error);
	int status = apply();

	comment_release(terms.comment);
	return status;
}

TEST(a_comment_outlasts_a_refused_change_and_one_that_has_none)
{
	assert_int_equal(block_with_comment("first"), 0);
	kernel.refused_commit = kernel.commits + 1;
	assert_int_equal(block_with_comment("second"), -ENFILE);
	assert_int_equal(block(numbered(1, 32), DAY_NS), 0);
	assert_string_equal(comment_text(blocks_find(&blocks.table, numbered(1, 32))->comment),
	                    "first");
}

#define PLACES 96

static struct addr place(unsigned number)
{
	static const char *const corners[] = { "255.255.255.224", "::", "2001:db8::" };
	struct addr corner = addr(corners[number / 32]);

	return number < 64 ? (struct addr){ corner.high, corner.low + number % 32 }
	                   : (struct addr){ corner.high + number % 4, number % 32 / 4 };
}

static void change_at_random(uint64_t *seed)
{
	struct addr address = place(random_below(seed, PLACES));
	unsigned widest = addr_is_v4(address) ? 32 : ADDR_BITS;
	struct prefix source = prefix_of(
		address, ADDR_BITS - random_below(seed, random_below(seed, 4) ? 6 : widest + 1));
	struct prefix scanner =
		prefix_of(address, addr_is_v4(address) || random_below(seed, 2) ? ADDR_BITS : 64);

	kernel.refused_commit = random_below(seed, 8) ? 0 : kernel.commits + 1;
	switch (random_below(seed, 6)) {
	case 0:
	case 1:
		scan(scanner);
		break;
	case 2:
		unblock(source);
		break;
	case 3:
		kernel.refused_commit = 0;
		pass(random_below(seed, 5) * MINUTE_NS);
		break;
	default:
		block(source, (1 + random_below(seed, 30)) * MINUTE_NS);
	}
}

TEST(after_any_changes_the_kernel_drops_each_address_for_as_long_as_a_block_holds_it)
{
	for (uint64_t run = 0; run < 40; run++) {
		uint64_t seed = run;

		fresh(NULL);
		for (int step = 0; step < 150; step++) {
			change_at_random(&seed);
			assert_kernel_in_step();
			for (unsigned i = 0; i < PLACES; i++) {
				struct addr address = place(i);
				int64_t wanted_ns[2] = { 0 };

				for (const struct block *entry = NULL;
				     (entry = blocks_next_to_end(&blocks.table, entry));)
					if (prefix_has(entry->source, address))
						wanted_ns[block_is_manual(entry)] = entry->until_ns;
				for (int manual = 0; manual < 2; manual++)
					assert_int_equal(
						fake_blocks_until(&kernel, address, manual),
						wanted_ns[manual]);
			}
		}
	}
}

TEST(sets_that_hold_anything_are_mended_slice_by_slice_with_no_gap)
{
	for (uint64_t run = 0; run < 100; run++) {
		struct elements wanted = { 0 }, changes = { 0 };
		uint64_t seed = run;

		fresh(NULL);
		for (int step = 0; step < 60; step++) {
			blocks.commit = step < 30 ? fake_commit : NULL;
			change_at_random(&seed);
		}
		elements_of_table(&blocks.table, &wanted);
		elements_diff(&kernel.held, &wanted, 0, &changes);
		kernel.refused_commit = 0;
		for (size_t done = 0, count; done < changes.count; done += count) {
			bool dropped[PLACES];

			for (unsigned i = 0; i < PLACES; i++)
				dropped[i] = fake_blocks_until(&kernel, place(i), true);
			count = elements_slice(changes.items + done, changes.count - done, 1);
			for (struct element *change = changes.items + done;
			     change < changes.items + done + count; change++)
				assert_true(fake_is_range(change) ||
				            element_wanted_until(&blocks.table, change) ==
				                    change->until_ns);
			fake_commit(&kernel, changes.items + done, count, &error);
			for (unsigned i = 0; i < PLACES && fake_is_range(&changes.items[done]); i++)
				if (dropped[i] && fake_blocks_until(&(struct fake_kernel){ wanted },
				                                    place(i), true))
					assert_true(fake_blocks_until(&kernel, place(i), true));
		}
		assert_kernel_in_step();
		array_free(&wanted);
		array_free(&changes);
	}
}

#define FRESH_TEST(name) cmocka_unit_test_setup_teardown(name, fresh, fresh)

int main(void)
{
	const struct CMUnitTest tests[] = {
		FRESH_TEST(blocks_double_up_to_the_limit_and_are_forgiven_in_time),
		FRESH_TEST(forgeries_displace_neither_blocks_nor_repeat_offenders),
		FRESH_TEST(one_change_among_many_sends_only_itself),
		FRESH_TEST(an_address_that_expires_needs_no_transaction),
		FRESH_TEST(a_long_request_that_fails_is_undone_but_a_scan_between_its_slices_stays),
		FRESH_TEST(a_scan_that_the_kernel_refuses_costs_the_others_nothing),
		FRESH_TEST(the_spared_are_neither_blocked_nor_restored_and_are_let_go),
		FRESH_TEST(an_address_names_its_scanning_64_but_no_prefix_made_by_hand),
		FRESH_TEST(an_address_stays_blocked_while_a_feed_splits_and_joins_its_prefix),
		FRESH_TEST(a_long_request_takes_few_transactions_unless_the_socket_is_too_small),
		FRESH_TEST(the_fleet_lengthens_a_scans_block_but_cannot_cut_it_short),
		FRESH_TEST(a_comment_outlasts_a_refused_change_and_one_that_has_none),
		FRESH_TEST(an_ipv6_range_that_meets_the_mapped_addresses_blocks_no_ipv4),
		FRESH_TEST(
			after_any_changes_the_kernel_drops_each_address_for_as_long_as_a_block_holds_it),
		FRESH_TEST(sets_that_hold_anything_are_mended_slice_by_slice_with_no_gap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
