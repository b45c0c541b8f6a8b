#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>

#include "known/saved.h"
#include "unit.h"

#define TODAY_S (20000 * DAY_S)
#define ADMIN "203.0.113.9"

static struct known_table table;

static int clear(void **state)
{
	(void)state;
	known_free(&table);
	table = (struct known_table){ 0 };
	return 0;
}

static struct known_client tcp(const char *source, uint16_t port)
{
	return (struct known_client){ prefix(source), IPPROTO_TCP, port, .last_s = TODAY_S,
		                      .proof = KNOWN_BY_SERVER };
}

static struct known_client stranger(uint32_t number, enum known_proof proof)
{
	return (struct known_client){ prefix_of(addr_from_v4(0xc6120000 + number), ADDR_BITS),
		                      known_protocol(proof), 8443, .last_s = TODAY_S,
		                      .proof = proof };
}

static void use_on(struct known_client client, int64_t day)
{
	client.last_s += day * DAY_S;
	known_use(&table, &client);
}

static void use_at(struct known_client client, int64_t at_ns)
{
	client.first_ns = at_ns;
	known_use(&table, &client);
}

static bool knows(struct known_client client)
{
	return known_find(&table, &client);
}

static const char *ports_of(const char *asked)
{
	static char text[256];
	int used = 0;

	*text = '\0';
	KNOWN_FOR_EACH(client, &table, prefix(asked))
		used += snprintf(text + used, sizeof(text) - used, "%s%u", used ? " " : "",
		                 client->port);
	return text;
}

TEST(those_seen_on_the_fewest_days_give_way)
{
	for (int day = 0; day < 3; day++)
		use_on(tcp(ADMIN, 22), day);
	for (int time = 0; time < 100; time++)
		use_on(tcp("203.0.113.10", 22), 20);
	for (uint32_t n = 0; n < 100000; n++)
		use_on(stranger(n, KNOWN_BY_SERVER), 21);

	assert_int_equal(table.count[KNOWN_BY_SERVER], KNOWN_MAX_TCP);
	assert_true(knows(tcp(ADMIN, 22)) && knows(stranger(99999, KNOWN_BY_SERVER)));
	assert_false(knows(tcp("203.0.113.10", 22)));
}

TEST(udp_pushes_no_tcp_client_out_and_opens_no_tcp_port)
{
	use_on(tcp(ADMIN, 22), 0);
	for (int day = 1; day <= 2; day++)
		for (uint32_t n = 0; n < KNOWN_MAX_TCP + KNOWN_MAX_UDP; n++)
			use_on(stranger(n, KNOWN_BY_DATAGRAMS), day);

	assert_int_equal(table.count[KNOWN_BY_DATAGRAMS], KNOWN_MAX_UDP);
	assert_true(knows(tcp(ADMIN, 22)));
	assert_false(knows(stranger(KNOWN_MAX_TCP + KNOWN_MAX_UDP - 1, KNOWN_BY_SERVER)));
}

TEST(a_mere_handshake_pushes_out_nobody_whom_a_server_has_accepted)
{
	struct known_client handshake = tcp(ADMIN, 22);

	handshake.proof = KNOWN_BY_HANDSHAKE;
	use_on(handshake, 0);
	use_on(tcp(ADMIN, 22), 0);
	use_on(handshake, 0);
	for (int day = 1; day <= 2; day++)
		for (uint32_t n = 0; n <= KNOWN_MAX_TCP; n++)
			use_on(stranger(n, KNOWN_BY_HANDSHAKE), day);

	assert_int_equal(table.count[KNOWN_BY_HANDSHAKE], KNOWN_MAX_TCP);
	assert_int_equal(table.count[KNOWN_BY_SERVER], 1);
	assert_true(knows(tcp(ADMIN, 22)));
}

TEST(one_source_keeps_its_low_and_its_regular_ports)
{
	use_on(tcp(ADMIN, 22), -20);
	use_on(tcp(ADMIN, 50022), -20);
	use_on(tcp(ADMIN, 50022), -19);
	for (int port = 30000; port < 35000; port++)
		use_on(tcp(ADMIN, port), 0);
	use_on(tcp(ADMIN, 21), 0);
	use_on(tcp(ADMIN, 60022), 0);

	assert_int_equal(table.count[KNOWN_BY_SERVER], KNOWN_MAX_PORTS_A_SOURCE);
	assert_true(knows(tcp(ADMIN, 21)) && knows(tcp(ADMIN, 22)));
	assert_true(knows(tcp(ADMIN, 50022)) && knows(tcp(ADMIN, 60022)));
}

TEST(a_prefix_has_the_clients_that_share_an_address_with_it)
{
	static const char *const sources[] = {
		"192.0.2.1",     "192.0.2.2",     "2001:db8:1::/64", "2001:db8:1::1",
		"2001:db8:1::5", "2001:db8:1::9", "2001:db8:2::/64",
	};
	static const struct {
		const char *asked, *ports;
	} cases[] = {
		{ "192.0.2.2", "2" },
		{ "192.0.2.0/24", "1 2" },
		{ "192.0.2.3", "" },
		{ "2001:db8:1::5", "3 5" },
		{ "2001:db8:1::6", "3" },
		{ "2001:db8:1::/64", "3 4 5 6" },
		{ "2001:db8:1::4/126", "3 5" },
		{ "2001:db8:2::7", "7" },
		{ "2001:db8:1:1::1", "" },
		{ "::/0", "3 4 5 6 7" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		use_on(tcp(sources[i], i + 1), 0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_row(cases[i].asked, !strcmp(ports_of(cases[i].asked), cases[i].ports));
}

TEST(a_scan_teaches_nothing)
{
	const int64_t began_ns = HOUR_NS;
	struct verdict scan = { .source = prefix(ADMIN),
		                .began_ns = began_ns,
		                .reached_count = 3,
		                .reached = { { .port = 19, IPPROTO_TCP },
		                             { .port = 20, IPPROTO_TCP },
		                             { .port = 21, IPPROTO_UDP } } };

	use_at(tcp(ADMIN, 19), began_ns - MINUTE_NS);
	use_at(tcp(ADMIN, 20), began_ns - 20 * MILLISECOND_NS);
	use_at(tcp(ADMIN, 21), began_ns - 1);
	use_at(tcp(ADMIN, 21), began_ns + 1);
	use_at(tcp(ADMIN, 22), began_ns + 1);
	use_at(tcp(ADMIN, 22), began_ns - 1);
	use_at(tcp(ADMIN, 23), began_ns + 1);
	use_at(tcp(ADMIN, 23), began_ns + KNOWN_SETTLING_NS);
	use_at(tcp(ADMIN, 24), began_ns + 1);
	use_at(tcp(ADMIN, 24), began_ns + 1 + KNOWN_SETTLING_NS);
	use_at(tcp("203.0.113.10", 22), began_ns + 1);
	known_forget_found(&table, &scan);

	assert_string_equal(ports_of(ADMIN), "19 21 24");
	assert_string_equal(ports_of("203.0.113.10"), "22");
}

TEST(a_wrong_date_deletes_nothing)
{
	use_on(tcp(ADMIN, 22), 0);
	known_expire(&table, TODAY_S + 70 * DAY_S, false);
	assert_string_equal(ports_of(ADMIN), "");
	known_expire(&table, TODAY_S, true);
	assert_string_equal(ports_of(ADMIN), "22");
	known_expire(&table, TODAY_S + 1, true);
	assert_int_equal(table.count[KNOWN_BY_SERVER], 0);
}

enum {
	SOURCES = 12,
	PORTS = 4
};

/* What a reader that hears only of changes has: the kernel, and the appended file. */
struct follower {
	bool in_kernel[SOURCES][PORTS];
	FILE *file;
	struct known_client heard[2 * SOURCES * PORTS];
	size_t count;
};

static void follow(void *context, const struct known_client *client)
{
	struct follower *follower = context;

	follower->heard[follower->count++] = *client;
	known_write(follower->file, client);
}

static struct known_client numbered(unsigned source, unsigned port)
{
	struct known_client client = stranger(source, source % KNOWN_PROOF_COUNT);

	client.port = port;
	return client;
}

TEST(changes_are_enough_to_follow_the_table)
{
	struct follower follower = { 0 };
	struct known_table loaded = { 0 };
	int64_t last_s[SOURCES][PORTS] = { 0 }, now_s = TODAY_S;
	uint64_t seed = 1;
	struct error error;
	size_t size_bytes;
	char *text;

	follower.file = open_memstream(&text, &size_bytes);
	sealed_write_file(&known_format, &table, follower.file);
	table = (struct known_table){ follow, &follower };
	for (int step = 0; step < 5000; step++) {
		unsigned source = random_below(&seed, SOURCES), port = random_below(&seed, PORTS);
		struct known_client client = numbered(source, port);

		now_s += random_below(&seed, DAY_S / 4);
		client.last_s = last_s[source][port] = now_s;
		known_use(&table, &client);
		if (!random_below(&seed, 20)) {
			known_forget_found(&table, &(struct verdict){ .source = client.source,
			                                              .began_ns = -1 });
			for (port = 0; port < PORTS; port++)
				if (last_s[source][port] >= table.horizon_s)
					last_s[source][port] = 0;
		}
		/* A date that is far ahead for a moment. */
		bool is_wrong = !random_below(&seed, 10);

		known_expire(&table, now_s + (is_wrong ? 100 : -5) * DAY_S,
		             !is_wrong && !random_below(&seed, 4));
		while (follower.count) {
			const struct known_client *heard = &follower.heard[--follower.count];

			follower.in_kernel[heard->source.addr.low & 0xff][heard->port] =
				knows(*heard);
		}
		for (unsigned i = 0; i < SOURCES * PORTS; i++) {
			bool wanted = last_s[i / PORTS][i % PORTS] >= table.horizon_s;

			assert_int_equal(knows(numbered(i / PORTS, i % PORTS)), wanted);
			assert_int_equal(follower.in_kernel[i / PORTS][i % PORTS], wanted);
		}
	}
	known_expire(&table, now_s - 5 * DAY_S, true);
	table.changed = NULL;
	sealed_write_end(follower.file);
	fclose(follower.file);
	assert_int_equal(sealed_read_file(&known_format, &loaded, text, size_bytes, &error), 0);
	assert_true(table.count[KNOWN_BY_SERVER] && table.count[KNOWN_BY_DATAGRAMS]);
	assert_memory_equal(loaded.count, table.count, sizeof(table.count));
	KNOWN_FOR_EACH(client, &table, PREFIX_ALL_V4)
		assert_int_equal(known_find(&loaded, client)->days, client->days);
	known_free(&loaded);
	free(text);
}

#define HEAD "scanward-clients 1\n"
#define SSH ADMIN " tcp 22 3 1728000000 4993e4a9\n"
#define VPN "2001:db8:1::/64 udp 51820 1 1728000000 e7b58e2d\n"
#define END "end 00fc33b1\n"

TEST(damage_costs_one_line)
{
	static const struct {
		const char *label, *text;
		int status;
		size_t clients;
	} cases[] = {
		{ "sound", HEAD SSH VPN END, 0, 2 },
		{ "appended", HEAD SSH END VPN END, 0, 2 },
		{ "an append is torn", HEAD SSH END "2001:db8:1::/64 ud", 0, 1 },
		{ "cut short", HEAD SSH, -EBADMSG, 1 },
		{ "empty", "", -EBADMSG, 0 },
		{ "no head", "scanw\1rd\n" SSH VPN END, -EBADMSG, 2 },
		{ "changed", HEAD ADMIN " tcp 23 3 1728000000 4993e4a9\n" VPN END, -EBADMSG, 1 },
		{ "a wide prefix", HEAD "0.0.0.0/0 tcp 22 3 1728000000 09dfd169\n" END, -EBADMSG,
		  0 },
		{ "from the future", "scanward-clients 2\n" SSH END, -EPROTONOSUPPORT, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct error error;
		int status = sealed_read_file(&known_format, &table, cases[i].text,
		                              strlen(cases[i].text), &error);

		assert_row(cases[i].label, status == cases[i].status);
		assert_row(cases[i].label,
		           table.count[KNOWN_BY_SERVER] + table.count[KNOWN_BY_DATAGRAMS] ==
		                   cases[i].clients);
		clear(NULL);
	}
}

TEST(a_target_is_named_once_a_week)
{
	static struct exposed_table named;
	struct exposed_target redis = { { addr("192.0.2.10"), 6379, IPPROTO_TCP }, TODAY_S };
	struct exposed_target other = redis;

	assert_int_equal(exposed_note(&named, &redis), 0);
	for (other.target.port = 1; other.target.port < EXPOSED_MAX_TARGETS; other.target.port++)
		assert_int_equal(exposed_note(&named, &other), 0);
	assert_int_equal(exposed_note(&named, &other), -ENOSPC);
	redis.named_s += EXPOSED_GAP_S - 1;
	assert_int_equal(exposed_note(&named, &redis), -EALREADY);
	other.named_s = ++redis.named_s;
	assert_int_equal(exposed_note(&named, &redis), 0);
	assert_int_equal(exposed_note(&named, &other), 0);
	assert_int_equal(exposed_note(&named, &redis), -EALREADY);
}

static void an_old_naming_displaces_no_recent_one(void **state)
{
	static struct exposed_table named;
	struct exposed_target redis = { { addr("192.0.2.10"), 6379, IPPROTO_TCP }, TODAY_S };
	struct exposed_target old = { { addr("192.0.2.10"), 22, IPPROTO_TCP },
		                      TODAY_S - 2 * EXPOSED_GAP_S };

	(void)state;
	assert_int_equal(exposed_note(&named, &redis), 0);
	assert_int_equal(exposed_note(&named, &old), 0);
	assert_int_equal(exposed_note(&named, &redis), -EALREADY);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_old_naming_displaces_no_recent_one),
		cmocka_unit_test_teardown(those_seen_on_the_fewest_days_give_way, clear),
		cmocka_unit_test_teardown(udp_pushes_no_tcp_client_out_and_opens_no_tcp_port,
		                          clear),
		cmocka_unit_test_teardown(
			a_mere_handshake_pushes_out_nobody_whom_a_server_has_accepted, clear),
		cmocka_unit_test_teardown(one_source_keeps_its_low_and_its_regular_ports, clear),
		cmocka_unit_test_teardown(a_prefix_has_the_clients_that_share_an_address_with_it,
		                          clear),
		cmocka_unit_test_teardown(a_scan_teaches_nothing, clear),
		cmocka_unit_test_teardown(a_wrong_date_deletes_nothing, clear),
		cmocka_unit_test_teardown(changes_are_enough_to_follow_the_table, clear),
		cmocka_unit_test_teardown(damage_costs_one_line, clear),
		cmocka_unit_test(a_target_is_named_once_a_week),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
