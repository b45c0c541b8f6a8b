#include "unit.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include "replay/file.h"
#include "replay/pcapng.h"

#define MICROSECONDS 0xa1b2c3d4
#define NANOSECONDS 0xa1b23c4d
#define DEFAULT_RESOLUTION 6

/* The file being built. */
static uint8_t image[3 * PCAPNG_MAX_BLOCK_BYTES];
static size_t image_bytes;
static bool big_endian;

static struct capture_file *file;
static struct error error;

static void put(uint64_t value, size_t size_bytes)
{
	for (size_t i = 0; i < size_bytes; i++)
		image[image_bytes++] = value >> 8 * (big_endian ? size_bytes - 1 - i : i);
}

static void put_text(const char *text)
{
	while (*text)
		put(*text++, 1);
}

static void start_pcap(uint32_t magic, uint32_t linktype)
{
	image_bytes = 0;
	put(magic, 4);
	put(2, 2);
	put(4, 2);
	put(0, 8);
	put(4, 4); /* a snap length that the packets exceed */
	put(linktype, 4);
}

static void put_record(uint32_t seconds, uint32_t fraction, const char *packet)
{
	put(seconds, 4);
	put(fraction, 4);
	put(strlen(packet), 4);
	put(1500, 4);
	put_text(packet);
}

static size_t start_block(uint32_t type)
{
	put(type, 4);
	put(0, 4);
	return image_bytes - 8;
}

static void end_block(size_t start)
{
	put(0, -image_bytes % 4);
	size_t end = image_bytes + 4;
	put(end - start, 4);
	memcpy(image + start + 4, image + end - 4, 4);
}

static void put_section(void)
{
	size_t start = start_block(PCAPNG_MAGIC);

	put(0x1a2b3c4d, 4);
	put(1, 2);
	put(0, 2);
	put(UINT64_MAX, 8);
	end_block(start);
}

static void put_interface(uint16_t linktype, uint8_t resolution, int64_t offset_s)
{
	size_t start = start_block(1);

	put(linktype, 2);
	put(0, 2);
	put(6, 4); /* snap length */
	if (resolution != DEFAULT_RESOLUTION) {
		put(9, 2);
		put(1, 2);
		put(resolution, 1);
		put(0, 3);
	}
	put(14, 2);
	put(8, 2);
	put(offset_s, 8);
	end_block(start);
}

static void put_packet(bool obsolete, uint32_t interface, uint64_t ticks, const char *packet)
{
	size_t start = start_block(obsolete ? 2 : 6);

	put(interface, obsolete ? 2 : 4);
	put(7, obsolete ? 2 : 0); /* drops */
	put_record(ticks >> 32, ticks, packet);
	end_block(start);
}

static void start_pcapng(uint8_t resolution, int64_t offset_s)
{
	image_bytes = 0;
	put_section();
	put_interface(1, resolution, offset_s);
}

/* Two packets in either format. Returns where the second begins. */
static size_t build_pair(bool pcapng)
{
	if (pcapng) {
		start_pcapng(DEFAULT_RESOLUTION, 0);
		put_packet(false, 0, 1, "first");
	} else {
		start_pcap(MICROSECONDS, 1);
		put_record(0, 1, "first");
	}
	size_t second = image_bytes;
	if (pcapng)
		put_packet(false, 0, 2, "second");
	else
		put_record(0, 2, "second");
	return second;
}

/* Gzips the image as two members, split at @split. Returns where the second begins. */
static size_t gzip_image(size_t split)
{
	int fd = memfd_create("gzip", 0);
	gzFile out = gzdopen(dup(fd), "w");

	gzwrite(out, image, split);
	gzflush(out, Z_FINISH);
	size_t second = lseek(fd, 0, SEEK_CUR);
	gzwrite(out, image + split, image_bytes - split);
	assert_int_equal(gzclose(out), Z_OK);
	image_bytes = pread(fd, image, sizeof(image), 0);
	close(fd);
	return second;
}

static int open_as_input(int fd)
{
	assert_int_equal(dup2(fd, STDIN_FILENO), STDIN_FILENO);
	if (fd != STDIN_FILENO)
		close(fd);
	capture_file_close(file);
	file = NULL;
	return capture_file_open(&file, "-", &error);
}

static int open_image(void)
{
	int fd = memfd_create("capture", 0);

	assert_int_equal(pwrite(fd, image, image_bytes, 0), image_bytes);
	return open_as_input(fd);
}

static void expect_frame(int64_t time_ns, uint32_t linktype, const char *packet)
{
	struct capture_frame frame;

	assert_row(error.text, capture_file_read(file, &frame, &error) == CAPTURE_FRAME);
	assert_int_equal(frame.time_ns, time_ns);
	assert_int_equal(frame.linktype, linktype);
	assert_int_equal(frame.size_bytes, strlen(packet));
	assert_memory_equal(frame.bytes, packet, frame.size_bytes);
}

static int next(void)
{
	struct capture_frame frame;

	return capture_file_read(file, &frame, &error);
}

static void expect_refusal(const char *says)
{
	int result = open_image();

	if (!result)
		while ((result = next()) == CAPTURE_FRAME)
			continue;
	assert_row(says, result == -EINVAL);
	assert_row(error.text, strstr(error.text, "standard input: ") && strstr(error.text, says));
}

TEST(pcap_is_read_in_each_byte_order_and_precision)
{
	for (int variant = 0; variant < 4; variant++) {
		int64_t tick_ns = variant & 2 ? 1 : 1000;

		big_endian = variant & 1;
		start_pcap(variant & 2 ? NANOSECONDS : MICROSECONDS, 0x24000000 | 101);
		put_record(UINT32_MAX, 999999, "after 2038");
		put_record(5, 1, "");
		assert_int_equal(open_image(), 0);
		expect_frame(UINT32_MAX * SECOND_NS + 999999 * tick_ns, 101, "after 2038");
		expect_frame(5 * SECOND_NS + tick_ns, 101, "");
		assert_int_equal(next(), CAPTURE_END);
		assert_int_equal(capture_file_percent(file), 100);
	}
}

TEST(pcapng_mixes_sections_link_types_and_blocks)
{
	image_bytes = 0;
	for (int section = 0; section < 2; section++) {
		big_endian = section;
		put_section();
		put_interface(1 + section, DEFAULT_RESOLUTION, 0);
		put_interface(113, 9, 0);
		put_packet(false, 1, 7, "enhanced");
		size_t start = start_block(0xbad);
		image_bytes += PCAPNG_MAX_BLOCK_BYTES;
		end_block(start);
		put_packet(true, 1, 8, "obsolete");
		start = start_block(3);
		put(1500, 4);
		put_text("simple");
		end_block(start);
	}
	assert_int_equal(open_image(), 0);
	assert_in_range(capture_file_percent(file), 0, 50);
	for (int section = 0; section < 2; section++) {
		expect_frame(7, 113, "enhanced");
		expect_frame(8, 113, "obsolete");
		expect_frame(8, 1 + section, "simple");
	}
	assert_int_equal(next(), CAPTURE_END);
}

TEST(pcapng_times_follow_the_interface)
{
	static const struct {
		uint8_t resolution;
		int64_t offset_s;
		uint64_t ticks;
		int64_t want_ns;
	} cases[] = {
		{ DEFAULT_RESOLUTION, 0, 1700000000000001, 1700000000000001000 },
		{ 0, 10, 5, 15 * SECOND_NS },
		{ 12, -1, 2000000001000, SECOND_NS + 1 },
		{ 19, 0, UINT64_C(15000000000000000000), 1500 * MILLISECOND_NS },
		{ 0x80 | 10, 0, 1536, 1500 * MILLISECOND_NS },
		{ 0x80 | 63, 0, UINT64_C(3) << 62, 1500 * MILLISECOND_NS },
		{ 9, -10, 1, 0 },
		{ 0, INT64_MAX, UINT64_MAX, 4611686017 * SECOND_NS },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		big_endian = i % 2;
		start_pcapng(cases[i].resolution, cases[i].offset_s);
		put_packet(false, 0, cases[i].ticks, "x");
		assert_int_equal(open_image(), 0);
		expect_frame(cases[i].want_ns, 1, "x");
	}
}

TEST(a_cut_anywhere_in_a_record_gives_its_position)
{
	for (int variant = 0; variant < 4; variant++) {
		bool gzipped = variant & 2;
		size_t second = build_pair(variant & 1);
		size_t stored = gzipped ? gzip_image(second) : second;
		char says[64];

		snprintf(says, sizeof(says), "standard input: packet 2, at byte %zu", second);
		while (--image_bytes >= stored) {
			assert_int_equal(open_image(), 0);
			expect_frame(1000, 1, "first");
			int result = next();
			/* A cut in gzip's trailer loses no packet, but is told all the same. */
			if (gzipped && result == CAPTURE_FRAME) {
				assert_int_equal(next(), CAPTURE_TRUNCATED);
			} else if (image_bytes > stored) {
				assert_int_equal(result, CAPTURE_TRUNCATED);
				assert_row(error.text, strstr(error.text, says));
			} else {
				assert_int_equal(result, CAPTURE_END);
			}
		}
	}
}

TEST(a_pipe_yields_each_packet_without_waiting_for_more)
{
	for (int variant = 0; variant < 4; variant++) {
		size_t second = build_pair(variant & 1);
		int ends[2];

		if (variant & 2) {
			second = gzip_image(second);
			put(0, 8); /* padding */
		}
		assert_int_equal(pipe(ends), 0);
		assert_int_equal(write(ends[1], image, second), second);
		alarm(60);
		assert_int_equal(open_as_input(ends[0]), 0);
		expect_frame(1000, 1, "first");
		alarm(0);
		assert_int_equal(write(ends[1], image + second, image_bytes - second),
		                 image_bytes - second);
		close(ends[1]);
		expect_frame(2000, 1, "second");
		assert_int_equal(next(), CAPTURE_END);
		assert_int_equal(capture_file_percent(file), -1);
	}
}

TEST(what_is_no_capture_is_named)
{
	static const struct {
		const char *bytes, *says;
	} cases[] = {
		{ "\xff\xfeJ", "iconv" },
		{ "12:00:00 IP 192.0.2.1.1 > 192.0.2.2.80", "not a pcap or pcapng file" },
		{ "\xd4\xc3\xb2\xa1\x02", "ends inside its header" },
		{ "\x1f\x8b\x08", "ends inside its header" },
		{ "\x1f\x8b and no deflate", "damaged gzip data" },
		{ "\x28\xb5\x2f\xfd", "zstdcat" },
		{ "\3757zXZ", "xzcat" },
	};
	struct capture_file *none;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		image_bytes = 0;
		put_text(cases[i].bytes);
		expect_refusal(cases[i].says);
	}
	assert_int_equal(capture_file_open(&none, "/", &error), -EISDIR);
	assert_string_equal(error.text, "/: a directory, not a capture file");
	assert_int_equal(capture_file_open(&none, "/dev/null/x", &error), -ENOTDIR);
}

TEST(damage_is_an_error_with_a_position)
{
	static const struct {
		bool pcapng;
		size_t at; /* from the second record's start */
		uint32_t value;
		const char *says;
	} cases[] = {
		{ false, 8, 1 << 30, "packet 2, at byte 45: " },
		{ true, 4, 0, "packet 2, at byte 100: a block has the impossible length 0" },
		{ true, 4, 1 << 30, "exceeds the limit" },
		{ true, 8, 1, "interface 1 has not been described" },
		{ true, 20, 9, "a packet of 9 bytes overruns its block" },
		{ true, 36, 44, "lengths differ" },
		{ true, 0, PCAPNG_MAGIC, "no byte order mark" },
	};

	big_endian = false;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		size_t second = build_pair(cases[i].pcapng), whole = image_bytes;

		image_bytes = second + cases[i].at;
		put(cases[i].value, 4);
		image_bytes = whole;
		expect_refusal(cases[i].says);
	}
	gzip_image(build_pair(false));
	image[image_bytes - 8] ^= 1; /* the checksum */
	expect_refusal("damaged gzip data");
	start_pcapng(20, 0);
	expect_refusal("resolution is too fine");
	start_pcapng(9, 0);
	for (int i = 0; i < PCAPNG_MAX_INTERFACES; i++)
		put_interface(1, 9, 0);
	expect_refusal("more than 4096 interfaces");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pcap_is_read_in_each_byte_order_and_precision),
		cmocka_unit_test(pcapng_mixes_sections_link_types_and_blocks),
		cmocka_unit_test(pcapng_times_follow_the_interface),
		cmocka_unit_test(a_cut_anywhere_in_a_record_gives_its_position),
		cmocka_unit_test(a_pipe_yields_each_packet_without_waiting_for_more),
		cmocka_unit_test(what_is_no_capture_is_named),
		cmocka_unit_test(damage_is_an_error_with_a_position),
	};
	int failed = cmocka_run_group_tests(tests, NULL, NULL);

	capture_file_close(file);
	return failed;
}
