#include "relay/run.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <syslog.h>
#include <unistd.h>

#include "control/client.h"
#include "events/event.h"
#include "relay/command.h"
#include "relay/http.h"
#include "relay/member.h"
#include "relay/notify.h"
#include "relay/refresh.h"
#include "sys/privilege.h"
#include "sys/service.h"

#define RECONNECT_GAP_NS (200 * MILLISECOND_NS)

/* The threads are never ended, so all this lasts as long as the process. */
static struct relay relay;
static struct channel channels[] = {
	{ &relay, "command", relay.config.notify.command, command_run_with },
	{ &relay, "webhook", relay.config.notify.webhook, http_post_json },
};
static struct refresher refreshers[] = { { &relay, true }, { &relay, false } };

static bool is_wanted(const char *name)
{
	for (enum event_type type = 0; type < EVENT_TYPE_COUNT; type++)
		if (!strcmp(name, event_type_name(type)))
			return relay.config.notify.events >> type & 1;
	return false;
}

static void take_event(const char *line)
{
	json_t *event = json_loads(line, 0, NULL);
	const char *name = json_string_value(json_object_get(event, "event"));
	const char *message = json_string_value(json_object_get(event, "message"));

	if (message && !strncmp(message, RELOADED_MESSAGE, strlen(RELOADED_MESSAGE)))
		kill(getpid(), SIGHUP);
	pthread_mutex_lock(&relay.lock);
	for (size_t i = 0; name && is_wanted(name) && i < ARRAY_SIZE(channels); i++)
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
	for (size_t i = 0; i < ARRAY_SIZE(channels); i++)
		if (!*channels[i].receiver)
			json_object_del(relay.troubles, channels[i].name);
	relay.epoch++;
	pthread_cond_broadcast(&relay.changed);
	pthread_mutex_unlock(&relay.lock);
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
	int status = -pthread_create(&thread, NULL, follow_events, NULL);

	for (size_t i = 0; i < ARRAY_SIZE(channels) && !status; i++)
		status = -pthread_create(&thread, NULL, channel_run, &channels[i]);
	for (size_t i = 0; i < ARRAY_SIZE(refreshers) && !status; i++)
		status = -pthread_create(&thread, NULL, refresher_run, &refreshers[i]);
	return status ? error_system(error, status, "cannot start a thread") : 0;
}

int relay_run(struct settings_source *source, struct error *error)
{
	struct identity identity = geteuid() ? (struct identity){ geteuid(), getegid() } : privilege_relay_user();
	struct error no_http;
	sigset_t signals;
	int status = settings_read(source, &relay.config, error), signal_number;

	if (status)
		return status;
	relay_init(&relay);
	member_load(&relay);
	if ((status = privilege_drop(&identity, 0, error)))
		return status;
	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);
	relay.epoch = 1;
	/* Each use says so again. */
	http_init(&no_http);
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
