/*
 * Opens and resets connections on several hosts, and prints for each how many a second of CPU time
 * makes: "connections SOURCES [CLIENT LISTENER]...". They come from so many random addresses in
 * 100.64.0.0/10. The rest are inherited descriptors: the client's network namespace, and a
 * listening IPv4 socket. The hosts take short turns, so that all meet the same noise.
 */
#include <err.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/units.h"

#define FIRST_SOURCE 0x64400001
#define MAX_HOSTS 16
#define TURNS 41
#define CONNECTIONS_A_TURN 100

static int64_t cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * SECOND_NS + now.tv_nsec;
}

static int64_t turn_ns(long sources, int namespace, int listener)
{
	struct linger reset = { 1, 0 };
	struct sockaddr_in address;
	socklen_t size = sizeof(address);

	if (setns(namespace, CLONE_NEWNET) ||
	    getsockname(listener, (struct sockaddr *)&address, &size))
		err(1, "cannot use the descriptors");
	int64_t began_ns = cpu_ns();

	for (int i = 0; i < CONNECTIONS_A_TURN; i++) {
		int client = socket(AF_INET, SOCK_STREAM, 0);
		struct sockaddr_in source = { .sin_family = AF_INET,
			                      .sin_addr.s_addr =
			                              htonl(FIRST_SOURCE + random() % sources) };

		if (setsockopt(client, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset)) ||
		    setsockopt(client, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &(int){ 1 },
		               sizeof(int)) ||
		    bind(client, (struct sockaddr *)&source, size) ||
		    connect(client, (struct sockaddr *)&address, size))
			err(1, "cannot connect");
		int server = accept(listener, NULL, NULL);

		close(client);
		close(server);
	}
	return cpu_ns() - began_ns;
}

static int compare(const void *a, const void *b)
{
	const int64_t *left = a, *right = b;

	return (*left > *right) - (*left < *right);
}

int main(int argc, char **argv)
{
	static int64_t turns_ns[MAX_HOSTS][TURNS];
	int hosts = argc / 2 - 1;

	if (argc % 2 || hosts > MAX_HOSTS)
		errx(2, "usage: connections SOURCES [CLIENT LISTENER]...");
	srandom(getpid());
	for (int turn = 0; turn < TURNS; turn++)
		for (int host = 0; host < hosts; host++)
			turns_ns[host][turn] = turn_ns(strtol(argv[1], NULL, 10),
			                               (int)strtol(argv[2 + 2 * host], NULL, 10),
			                               (int)strtol(argv[3 + 2 * host], NULL, 10));
	for (int host = 0; host < hosts; host++) {
		qsort(turns_ns[host], TURNS, sizeof(int64_t), compare);
		printf("%" PRId64 "\n", CONNECTIONS_A_TURN * SECOND_NS / turns_ns[host][TURNS / 2]);
	}
	return 0;
}
