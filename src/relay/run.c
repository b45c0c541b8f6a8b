#include "relay/run.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <syslog.h>
#include <unistd.h>

#include "control/client.h"
#include "events/event.h"
#include "relay/member.h"
#include "relay/notify.h"
#include "relay/refresh.h"
#include "relay/transfer.h"
#include "sys/privilege.h"
#include "sys/service.h"

#define RELAY_DIR STATE_DIR "-relay"
#define RECONNECT_GAP_NS (200 * MILLISECOND_NS)

/* The threads are never ended, so all this lasts as long as the process. */
static struct relay relay;
static struct channel channels[WAY_COUNT];

static bool is_event(const json_t *event, enum event_type type)
{
	const char *name = json_string_value(json_object_get(event, "event"));

	return name && !strcmp(name, event_type_name(type));
}

static void take_event(const char *line)
{
	json_t *event = json_loads(line, 0, NULL);

	/* A reload may have been among the events that it has missed. */
	if (is_event(event, EVENT_RELOADED) || is_event(event, EVENT_SUPPRESSED))
		kill(getpid(), SIGHUP);
	pthread_mutex_lock(&relay.lock);
	for (size_t i = 0; i < WAY_COUNT; i++)
		channel_add(&channels[i], event);
	member_take_event(event);
	pthread_mutex_unlock(&relay.lock);
	json_decref(event);
}

static void *follow_events(void *unused)
{
	size_t size_bytes = 0;
	struct error error;
	char *line = NULL;
	FILE *events;

	for (;; nanosleep(&(struct timespec){ .tv_nsec = RECONNECT_GAP_NS }, NULL)) {
		int status = client_follow(CLIENT_RELAY, &events, &error);

		relay_set_trouble(&relay, "the daemon", status ? &error : NULL);
		if (status)
			continue;
		syslog(LOG_INFO, "following the daemon");
		/* It may have started with other settings. */
		kill(getpid(), SIGHUP);
		while (getline(&line, &size_bytes, events) > 0)
			take_event(line);
		fclose(events);
	}
	return unused;
}

static void reload(struct settings_source *source)
{
	static struct config fresh;
	struct error error;
	int status = settings_read(source, &fresh, &error);

	relay_set_trouble(&relay, "not reloaded", status ? &error : NULL);
	pthread_mutex_lock(&relay.lock);
	if (!status)
		relay.config = fresh;
	for (const struct way *way = ways; way < ways + WAY_COUNT; way++)
		if (!way_is_set(way, &relay.config.notify))
			json_object_del(relay.troubles, way->name);
	relay.epoch++;
	pthread_cond_broadcast(&relay.changed);
	pthread_mutex_unlock(&relay.lock);
	eventfd_write(relay.wake_fd, 1);
	member_load(&relay);
	member_start(&relay);
}

static void tell_daemon(void)
{
	struct contents body = { 0 };
	FILE *out = open_memstream(&body.bytes, &body.size_bytes);
	struct reply reply = { 0 };
	struct error ignored;
	const char *subject;
	json_t *text;

	if (!out)
		return;
	pthread_mutex_lock(&relay.lock);
	struct fleet_link link = member_link();

	fprintf(out, "%d %u\n", link.connected, link.members);
	json_object_foreach(relay.troubles, subject, text)
		fprintf(out, "%.100s: %.400s\n", subject, json_string_value(text));
	pthread_mutex_unlock(&relay.lock);
	if (!fclose(out))
		client_ask_as(CLIENT_RELAY, REQUEST_RELAY_STATUS, body, &reply, &ignored);
	free(reply.whole.bytes);
	free(body.bytes);
}

static int start_threads(struct error *error)
{
	pthread_t thread;
	int status = -pthread_create(&thread, NULL, refresh_lists, &relay);

	for (size_t i = 0; i < WAY_COUNT && !status; i++) {
		channels[i] = (struct channel){ &relay, &ways[i] };
		status = -pthread_create(&thread, NULL, channel_run, &channels[i]);
	}
	if (!status)
		status = -pthread_create(&thread, NULL, follow_events, NULL);
	return status ? error_system(error, status, "cannot start a thread") : 0;
}

static struct identity own_identity(void)
{
	return geteuid() ? (struct identity){ geteuid(), getegid() } : privilege_relay_user();
}

/* Root makes it; for the relay's user, systemd does. With -1, the relay does without. */
static int open_folder(void)
{
	const char *given = geteuid() ? getenv("STATE_DIRECTORY") : NULL;
	const char *path = given ? given : RELAY_DIR;
	struct identity identity = own_identity();

	mkdir(path, 0700);
	int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (folder < 0 || (!geteuid() && fchown(folder, identity.user, identity.group))) {
		syslog(LOG_WARNING, "cannot use %s (%s), so each start fetches everything again",
		       path, strerror(errno));
		file_close(&folder);
	}
	return folder;
}

static int give_up_root(struct error *error)
{
	struct identity identity = own_identity();
	int status = privilege_drop(&identity, 0, error);

	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_IGN);
	if (!status)
		transfers_init();
	return status;
}

int relay_test_notifications(struct settings_source *source, struct error *error)
{
	int status = settings_read(source, &relay.config, error);

	if (status || (status = give_up_root(error)))
		return status;
	status = ways_test(&relay.config.notify, error);
	/* A command may have left the delivery to a child, which our end would kill. */
	wait(NULL);
	return status;
}

int relay_run(struct settings_source *source, struct error *error)
{
	sigset_t signals;
	int status = settings_read(source, &relay.config, error), signal_number;

	if (status)
		return status;
	relay_init(&relay);
	if ((relay.wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) < 0)
		return error_system(error, -errno, "cannot make an eventfd");
	relay.folder = open_folder();
	member_load(&relay);
	if ((status = give_up_root(error)))
		return status;
	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	relay.epoch = 1;
	member_start(&relay);
	if ((status = start_threads(error)))
		return status;
	syslog(LOG_NOTICE, "ready");
	service_notify("READY=1");
	while ((signal_number = sigtimedwait(
			&signals, NULL, &(struct timespec){ RELAY_STATUS_GAP_NS / SECOND_NS })) !=
	               SIGTERM &&
	       signal_number != SIGINT) {
		if (signal_number == SIGHUP)
			reload(source);
		tell_daemon();
	}
	/* Not by exit(), which would tear down the libraries under the threads. */
	_exit(0);
}
