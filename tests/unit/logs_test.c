/* Random packets, written as each kind of log writes them; and the order of a log's probes. */
#include "unit.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>

#include "replay/logs/line.h"
#include "replay/order.h"

#define LINE_BYTES 512
#define ROUNDS 2000

struct sample {
	struct addr source, destination;
	unsigned source_port, port, second;
	bool has_options;
};

enum format {
	NETFILTER,
	JOURNAL,
	PF,
	MIKROTIK,
	ZEEK,
	ZEEK_JSON,
	FORMAT_COUNT
};

static struct addr random_address(uint64_t *seed, bool v4)
{
	if (v4)
		return addr_from_v4(0xf0000000 | random_below(seed, 1 << 27) << 1);
	return (struct addr){ UINT64_C(0x20010db8) << 32 | random_below(seed, 9),
		              random_next(seed) >> random_below(seed, 64) };
}

static struct sample random_sample(uint64_t *seed)
{
	bool v4 = random_below(seed, 2);
	struct sample sample = { .source = random_address(seed, v4) };

	sample.destination = random_address(seed, v4);
	sample.source_port = random_below(seed, 65536);
	sample.port = random_below(seed, 65536);
	sample.second = random_below(seed, 60);
	sample.has_options = random_below(seed, 2);
	return sample;
}

/* Each line is of a SYN, at 00:00 on the second day of 1970. */
static void write_line(FILE *out, enum format format, const struct sample *sample)
{
	struct addr_text from = addr_text(sample->source), to = addr_text(sample->destination);
	bool v4 = addr_is_v4(sample->source);
	unsigned tcp_bytes = sample->has_options ? 40 : 20, ip_bytes = tcp_bytes + (v4 ? 20 : 40);
	unsigned seconds = 86400 + sample->second;

	if (format == JOURNAL)
		fprintf(out, "{\"__REALTIME_TIMESTAMP\":\"%u000000\",\"MESSAGE\":\"", seconds);
	else if (format < ZEEK)
		fprintf(out, "1970-01-02T00:00:%02uZ host ", sample->second);
	switch (format) {
	case PF:
		fprintf(out, v4 ? "filterlog: 1,,,2,em0,match,block,in,4,0x0,,64,1,0,DF,6,tcp,"
		                : "filterlog: 1,,,2,em0,match,block,in,6,0x00,0x00000,64,TCP,6,");
		fprintf(out, "%u,%s,%s,%u,%u,0,S,7,,64240,,", v4 ? ip_bytes : tcp_bytes, from.text,
		        to.text, sample->source_port, sample->port);
		break;
	case MIKROTIK:
		fprintf(out,
		        v4 ? "input: in:a out:(none), proto TCP (SYN), %s:%u->%s:%u, len %u"
		           : "input: in:a out:(none), proto TCP (SYN), [%s]:%u->[%s]:%u, len %u",
		        from.text, sample->source_port, to.text, sample->port,
		        v4 ? ip_bytes : tcp_bytes);
		break;
	case ZEEK:
		fprintf(out, "%u.0\tC\t%s\t%u\t%s\t%u\ttcp\t-\t-\t-\t-\tS0\t-\t-\t0\tS\t1\t%u\t0",
		        seconds, from.text, sample->source_port, to.text, sample->port, ip_bytes);
		break;
	case ZEEK_JSON:
		fprintf(out,
		        "{\"ts\":%u,\"id.orig_h\":\"%s\",\"id.orig_p\":%u,\"id.resp_h\":\"%s\",\"id.resp_p\":%u,"
		        "\"proto\":\"tcp\",\"conn_state\":\"S0\",\"orig_pkts\":1,\"orig_ip_bytes\":%u}",
		        seconds, from.text, sample->source_port, to.text, sample->port, ip_bytes);
		break;
	default:
		fprintf(out,
		        "IN=a OUT= SRC=%s DST=%s LEN=%u TTL=64 ID=1 DF PROTO=TCP SPT=%u DPT=%u WINDOW=64240 SYN URGP=0%s",
		        from.text, to.text, ip_bytes, sample->source_port, sample->port,
		        format == JOURNAL ? "\"}" : "");
	}
}

static void make_line(char line[LINE_BYTES], enum format format, const struct sample *sample)
{
	FILE *out = fmemopen(line, LINE_BYTES, "w");

	write_line(out, format, sample);
	fclose(out);
}

/* From a copy of just that size, for the sanitizer. */
static bool read_probe(struct log_reader *reader, const char *line, size_t length,
                       struct probe *probe)
{
	char *copy = strndup(line, length);
	struct logged_packet packet;
	enum log_line kind = log_line_read(reader, copy, &packet);

	free(copy);
	return kind == LOG_PACKET && logged_packet_parse(&packet, probe) == PARSE_PROBE;
}

static bool is_of(const struct probe *probe, const struct sample *sample)
{
	return addr_equal(probe->source, sample->source) &&
	       addr_equal(probe->destination, sample->destination) &&
	       probe->source_port == sample->source_port && probe->port == sample->port &&
	       probe->kind == KIND_SYN && probe->tool == TOOL_UNKNOWN;
}

TEST(every_format_gives_the_same_probe)
{
	struct log_reader reader = { 0 };
	char line[LINE_BYTES];
	struct probe probe = { 0 };
	uint64_t seed = 1;

	for (int round = 0; round < FORMAT_COUNT * ROUNDS; round++) {
		struct sample sample = random_sample(&seed);

		make_line(line, round % FORMAT_COUNT, &sample);
		assert_row(line,
		           read_probe(&reader, line, LINE_BYTES, &probe) && is_of(&probe, &sample));
		assert_row(line, probe.stateless == !sample.has_options);
		assert_row(line, reader.clock.time_ns == DAY_NS + sample.second * SECOND_NS);
	}
}

TEST(a_line_that_is_cut_gives_its_probe_or_none)
{
	struct log_reader reader = { 0 };
	char line[LINE_BYTES];
	struct probe probe;
	uint64_t seed = 2;

	for (int round = 0; round < FORMAT_COUNT * 20; round++) {
		struct sample sample = random_sample(&seed);

		make_line(line, round % FORMAT_COUNT, &sample);
		for (size_t length = 0; length < strlen(line); length++)
			if (read_probe(&reader, line, length, &probe))
				assert_row(line + length,
				           is_of(&probe, &sample) &&
				                   !(probe.stateless && sample.has_options));
	}
}

TEST(probes_come_out_once_each_and_in_order)
{
	struct order order = { 0 };
	uint32_t added = 0, next = 0;
	uint64_t seed = 3;

	/* Each run of 16 comes in an order of its own. */
	for (int round = 0; round < 200; round++) {
		for (uint32_t runs = 1 + random_below(&seed, 99); runs--; added += 16) {
			uint32_t shuffle = random_below(&seed, 8);

			for (uint32_t i = added; i < added + 16; i++)
				assert_int_equal(
					order_add(&order, i ^ shuffle,
				                  &(struct probe){ .interface = i ^ shuffle },
				                  FATE_FAILED),
					0);
		}
		size_t count = random_below(&seed, order.count + 1);

		assert_int_equal(order_sort(&order), 0);
		for (size_t i = 0; i < count; i++)
			assert_int_equal(order_probe(&order, i)->interface, next++);
		order_remove(&order, count);
	}
	assert_int_equal(order.count, added - next);
	order_free(&order);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_format_gives_the_same_probe),
		cmocka_unit_test(a_line_that_is_cut_gives_its_probe_or_none),
		cmocka_unit_test(probes_come_out_once_each_and_in_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
