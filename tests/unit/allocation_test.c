/* Linked with --wrap, so that every allocation by the project's code passes through here. */
#include "rig.h"

#include "packet/parse.h"

static size_t allocations;

#define COUNTED(name, parameters, arguments)    \
	void *__real_##name parameters;         \
	void *__wrap_##name parameters;         \
	void *__wrap_##name parameters          \
	{                                       \
		allocations++;                  \
		return __real_##name arguments; \
	}

COUNTED(malloc, (size_t size), (size))
COUNTED(calloc, (size_t count, size_t size), (count, size))
COUNTED(realloc, (void *old, size_t size), (old, size))
COUNTED(reallocarray, (void *old, size_t count, size_t size), (old, count, size))
COUNTED(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
COUNTED(strdup, (const char *text), (text))

#define IPV6_BYTES 40
#define TRANSPORT_BYTES 20

/* Half come from a few sources, which scan; the rest overflow the tables. */
static struct cursor make_packet(uint8_t packet[IPV6_BYTES + TRANSPORT_BYTES], uint64_t *seed)
{
	static const uint8_t header4[20] = { 0x45, [3] = 40, [8] = 64, [12] = 198, 16, [16] = 10 };
	static const uint8_t header6[IPV6_BYTES] = {
		0x60, [5] = TRANSPORT_BYTES, [7] = 64, 0x20, 1, 0xd, 0xb8, [24] = 0xfd
	};
	static const uint8_t protocols[] = { IPPROTO_TCP,  IPPROTO_TCP,  IPPROTO_TCP, IPPROTO_UDP,
		                             IPPROTO_SCTP, IPPROTO_ICMP, IPPROTO_GRE };
	static const uint8_t flags[] = { 0x02, 0x02, 0x02, 0x10, 0x12, 0x14, 0x29 };
	uint64_t random = random_next(seed);
	bool v6 = random & 1, scanner = random & 2;
	size_t size = v6 ? sizeof(header6) : sizeof(header4);
	uint8_t protocol = protocols[random_next(seed) % ARRAY_SIZE(protocols)];
	uint8_t *transport = packet + size;

	memcpy(packet, v6 ? header6 : header4, size);
	packet[13] |= scanner ? 0 : (random >> 2) & 0x03;
	packet[14] = scanner ? 0 : random >> 8;
	packet[15] = random >> 16;
	packet[size - 1] = random >> 24;

	memset(transport, 0, TRANSPORT_BYTES);
	transport[3] = random >> 32;
	if (protocol == IPPROTO_TCP) {
		transport[12] = 0x50;
		transport[13] = flags[(random >> 40) % ARRAY_SIZE(flags)];
	} else if (protocol == IPPROTO_UDP) {
		transport[5] = TRANSPORT_BYTES;
	} else if (protocol == IPPROTO_SCTP) {
		transport[12] = 1; /* INIT */
	} else if (protocol == IPPROTO_ICMP) {
		protocol = v6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP;
		transport[0] = v6 ? 128 : 8; /* echo request */
	}
	packet[v6 ? 6 : 9] = protocol;
	return (struct cursor){ packet, size + TRANSPORT_BYTES };
}

TEST(a_million_probes_allocate_nothing)
{
	uint8_t packet[IPV6_BYTES + TRANSPORT_BYTES];
	uint64_t seed = 1;
	struct probe probe;

	start_engine(1, 8);
	assert_true(allocations > 0);
	allocations = 0;
	for (unsigned i = 0; i < 1000000; i++) {
		assert_int_equal(packet_parse(make_packet(packet, &seed), &probe), PARSE_PROBE);
		observe(probe, random_next(&seed) % (PATH_RECORDED + 1));
		wait_ns(MILLISECOND_NS / 4);
	}
	engine_finish(rig.engine);
	assert_int_equal(allocations, 0);
	assert_true(scans() > 100 && rig.count[VERDICT_END] == scans());
	assert_true(engine_counters(rig.engine)->of[COUNTER_sources_evicted] > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_million_probes_allocate_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
