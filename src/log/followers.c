#include "log/followers.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "events/format.h"
#include "sys/clock.h"
#include "sys/netlink.h"

/* The kernel counts about a kilobyte for each event. */
#define BUFFER_BYTES (4 << 20)

struct followers {
	pthread_mutex_t lock;
	_Atomic size_t count;
	struct follower {
		int fd;
		uint64_t missed;
	} each[MAX_FOLLOWERS];
};

struct followers *followers_new(void)
{
	struct followers *followers = calloc(1, sizeof(*followers));

	if (followers)
		pthread_mutex_init(&followers->lock, NULL);
	return followers;
}

static void drop_the_gone(struct followers *followers)
{
	for (size_t i = followers->count; i--;) {
		if (poll(&(struct pollfd){ followers->each[i].fd }, 1, 0) <= 0)
			continue;
		close(followers->each[i].fd);
		followers->each[i] = followers->each[--followers->count];
	}
}

int followers_add(void *context, int fd)
{
	struct followers *followers = context;

	pthread_mutex_lock(&followers->lock);
	drop_the_gone(followers);
	int status = followers->count < MAX_FOLLOWERS ? 0 : -EUSERS;

	if (!status) {
		netlink_set_buffer(fd, SO_SNDBUF, BUFFER_BYTES);
		send(fd, "0\n", 2, MSG_NOSIGNAL | MSG_DONTWAIT);
		followers->each[followers->count++] = (struct follower){ fd };
	}
	pthread_mutex_unlock(&followers->lock);
	return status;
}

bool followers_exist(const void *followers)
{
	return ((const struct followers *)followers)->count;
}

/* A line this short is sent whole or not at all. */
static bool send_line(int fd, const char *line)
{
	return line && send(fd, line, strlen(line), MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

static void tell_missed(struct follower *follower)
{
	char *line = follower->missed ? sink_json_line(&(struct event){ EVENT_SUPPRESSED,
	                                                                .count = follower->missed },
	                                               clock_wall_ns())
	                              : NULL;

	if (send_line(follower->fd, line))
		follower->missed = 0;
	free(line);
}

static void write_event(void *context, const struct event *event, int64_t wall_ns)
{
	struct followers *followers = context;
	char *line = sink_json_line(event, wall_ns);

	pthread_mutex_lock(&followers->lock);
	for (size_t i = 0; i < followers->count; i++) {
		struct follower *follower = &followers->each[i];

		tell_missed(follower);
		follower->missed += follower->missed || !send_line(follower->fd, line);
	}
	pthread_mutex_unlock(&followers->lock);
	free(line);
}

static int64_t rest(void *context)
{
	struct followers *followers = context;
	bool owing = false;

	pthread_mutex_lock(&followers->lock);
	drop_the_gone(followers);
	for (size_t i = 0; i < followers->count; i++) {
		tell_missed(&followers->each[i]);
		owing |= followers->each[i].missed != 0;
	}
	pthread_mutex_unlock(&followers->lock);
	return owing ? clock_steady_ns() + SECOND_NS : NEVER_NS;
}

static void end(void *context)
{
	struct followers *followers = context;

	while (followers->count)
		close(followers->each[--followers->count].fd);
	free(followers);
}

const struct sink_calls followers_calls = { write_event, rest, end };
