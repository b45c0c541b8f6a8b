/* Times the parser and the engine, as a worker drives them. Prints NAME=NANOSECONDS for one run. */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "capture/intake.h"
#include "synthetic.h"
#include "sys/clock.h"
#include "sys/random.h"

#define SOURCES 1000000
#define PASSES 4
#define SCANNERS 128
#define TEAMS 100

static void ignore(void *context, const struct verdict *verdict)
{
	(void)context;
	(void)verdict;
}

static struct intake *new_intake(unsigned shards)
{
	static const struct config config = { .capture.total_rate = 4096, .detect.threshold = 10 };
	static const struct site site;
	struct engine_setup setup = { .shards = shards, .config = &config, .emit = ignore };
	struct intake *intake = calloc(1, sizeof(*intake));
	struct error error;

	if (!intake || random_key(&setup.key, &error) || engine_new(&intake->engine, &setup))
		errx(1, "cannot make an engine");
	intake->site = &site;
	return intake;
}

static void free_intake(struct intake *intake)
{
	engine_free(intake->engine);
	free(intake);
}

static void feed(struct intake *intake, const struct segment *packet)
{
	intake_packet(intake, (struct cursor){ packet->bytes, sizeof(packet->bytes) },
	              (struct arrival){ PATH_CLOSED });
}

struct share {
	struct intake *intake;
	const struct segment *packets;
	size_t count;
};

static void *judge_share(void *context)
{
	const struct share *share = context;

	for (int pass = 0; pass < PASSES; pass++)
		for (size_t i = 0; i < share->count; i++)
			feed(share->intake, &share->packets[i]);
	intake_flush(share->intake);
	return NULL;
}

/* The first round only makes the tables resident. */
static double time_flood(const struct segment *packets, unsigned workers)
{
	struct share shares[2];
	pthread_t threads[2];
	int64_t began_ns = 0;

	for (unsigned i = 0; i < workers; i++)
		shares[i] = (struct share){ new_intake(workers), packets + i * SOURCES / workers,
			                    SOURCES / workers };
	for (int round = 0; round < 2; round++) {
		began_ns = clock_steady_ns();
		for (unsigned i = 0; i < workers; i++)
			if (pthread_create(&threads[i], NULL, judge_share, &shares[i]))
				errx(1, "cannot start a thread");
		for (unsigned i = 0; i < workers; i++)
			pthread_join(threads[i], NULL);
	}
	int64_t elapsed_ns = clock_steady_ns() - began_ns;

	for (unsigned i = 0; i < workers; i++)
		free_intake(shares[i].intake);
	return (double)elapsed_ns / SOURCES / PASSES;
}

/* Scanners with the numbers from @team * SCANNERS on try the ports side by side. */
static double time_ports(struct intake *intake, unsigned team, unsigned first, unsigned last)
{
	static struct segment packets[SCANNERS];
	int64_t elapsed_ns = 0;

	for (unsigned port = first; port <= last; port++) {
		for (unsigned i = 0; i < SCANNERS; i++)
			packets[i] = segment(forged_source(team * SCANNERS + i), 40000, HOST, port,
			                     TH_SYN);
		int64_t began_ns = clock_steady_ns();

		for (unsigned i = 0; i < SCANNERS; i++)
			feed(intake, &packets[i]);
		intake_flush(intake);
		elapsed_ns += clock_steady_ns() - began_ns;
	}
	return (double)elapsed_ns / SCANNERS / (last - first + 1);
}

/* Ten ports around the tenth, since every tenth brings a verdict. */
static double time_young_scans(struct intake *intake)
{
	double sum_ns = 0;

	for (unsigned team = 1; team <= TEAMS; team++) {
		time_ports(intake, team, 1, 5);
		sum_ns += time_ports(intake, team, 6, 15);
	}
	return sum_ns / TEAMS;
}

int main(void)
{
	struct segment *packets = calloc(SOURCES, sizeof(*packets));
	struct intake *intake = new_intake(1);

	if (!packets)
		errx(1, "out of memory");
	for (uint32_t i = 0; i < SOURCES; i++)
		packets[i] = segment(forged_source(i), 40000, HOST, scattered_port(i), TH_SYN);
	printf("one_core=%.1f ", time_flood(packets, 1));
	printf("two_cores=%.1f ", time_flood(packets, 2));

	printf("port_10=%.1f ", time_young_scans(intake));
	time_ports(intake, 0, 1, 59500);
	printf("port_60000=%.1f\n", time_ports(intake, 0, 59501, 60500));
	free_intake(intake);
	free(packets);
	return 0;
}
