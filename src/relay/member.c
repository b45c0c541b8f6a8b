#include "relay/member.h"

#include <errno.h>

#ifdef HAVE_NATS
#include <unistd.h>

#include "relay/member_state.h"
#include "sys/clock.h"
#include "sys/random.h"

#define RETRY_NS (500 * MILLISECOND_NS)
#define LONGEST_RETRY_NS (4 * SECOND_NS)
#define MAX_PENDING 4096

/* A cluster takes some seconds to choose a new leader, and that is no fault. */
#define NO_SERVER_PATIENCE_NS SECOND_NS
#define NO_STREAM_PATIENCE_NS (20 * SECOND_NS)

static struct member member = { .link_lock = PTHREAD_MUTEX_INITIALIZER };
static char loaded_from[CONFIG_TEXT_BYTES];
static int64_t failing_since_ns; /* the reader's; 0 while all is well */

static void pause_for(int64_t time_ns)
{
	nanosleep(&(struct timespec){ time_ns / SECOND_NS, time_ns % SECOND_NS }, NULL);
}

struct peer *member_peer(struct member *self, const struct member_id *id)
{
	const json_t *number = json_object_get(self->numbers, id->text);

	if (number)
		return &self->peers[json_integer_value(number)];
	if (!*id->text || self->peer_count == QUORUM_MAX_MEMBERS ||
	    json_object_set_new(self->numbers, id->text,
	                        json_integer((json_int_t)self->peer_count)))
		return NULL;
	self->peers[self->peer_count].id = *id;
	return &self->peers[self->peer_count++];
}

static bool meets_quorum(struct prefix source)
{
	struct quorum_rule rule = { member.relay->config.fleet.quorum,
		                    member.relay->config.block.suspects };
	struct witnesses witnesses;

	return quorum_is_met(&member.quorum, source, rule, clock_steady_ns(), &witnesses);
}

/* Only a whole offer lifts blocks. */
static void offer_all(void)
{
	member.offered_epoch = 0;
	pthread_cond_broadcast(&member.relay->changed);
}

static void note_pending(struct prefix source)
{
	if (!member.offered_epoch || !meets_quorum(source))
		return;
	if (member.pending.count == MAX_PENDING || prefix_set_add(&member.pending, source))
		offer_all();
	pthread_cond_broadcast(&member.relay->changed);
}

static void take_from(struct peer *peer, const struct message *message)
{
	struct fleet_sighting sighting = message->sighting;

	sighting.member = peer - member.peers;
	switch (message->kind) {
	case MESSAGE_SCAN:
	case MESSAGE_SUSPECT:
		quorum_add(&member.quorum, &sighting);
		note_pending(sighting.source);
		break;
	case MESSAGE_WITHDRAWAL:
		if (quorum_has_seen(&member.quorum, sighting.member, sighting.source) &&
		    meets_quorum(sighting.source))
			offer_all();
		quorum_withdraw(&member.quorum, sighting.member, sighting.source);
		break;
	case MESSAGE_REMOVED:
		quorum_remove_member(&member.quorum, sighting.member);
		offer_all();
		break;
	default:
		break;
	}
}

static void take_message(void *unused, const struct message *message, int status, int64_t stored_ns)
{
	(void)unused;
	pthread_mutex_lock(&member.relay->lock);
	struct peer *peer = member_peer(&member, &message->member);

	member.unreadable += status || !peer;
	if (peer) {
		peer->heard_ns = stored_ns;
		peer->unreadable += status != 0;
	}
	if (peer && !status)
		take_from(peer, message);
	pthread_mutex_unlock(&member.relay->lock);
}

static void set_connected(bool connected)
{
	pthread_mutex_lock(&member.relay->lock);
	if (member.connected != connected)
		pthread_cond_broadcast(&member.relay->changed);
	member.connected = connected;
	member.has_caught_up |= connected;
	pthread_mutex_unlock(&member.relay->lock);
}

static void caught_up(void *unused)
{
	(void)unused;
	failing_since_ns = 0;
	set_connected(true);
	relay_set_trouble(member.relay, "the fleet is unreachable", NULL);
}

static void set_link(struct link link)
{
	pthread_mutex_lock(&member.link_lock);
	link_close(&member.link);
	member.link = link;
	pthread_mutex_unlock(&member.link_lock);
}

static void *read_stream(void *unused)
{
	struct fleet_reader reader = {
		.take = take_message,
		.caught_up = caught_up,
		.save = member_save,
		.restore = member_restore,
		.context = &member,
		.own = member.credentials.id,
	};
	struct error error;
	struct link link;

	for (;;) {
		int status = link_open(&link, &member.credentials, &error);

		set_link(link);
		if (!status)
			status = fleet_reader_follow(&reader, &link, &error);
		set_connected(false);
		set_link((struct link){ 0 });
		int64_t now_ns = clock_steady_ns();

		failing_since_ns = failing_since_ns ? failing_since_ns : now_ns;
		int64_t failing_ns = now_ns - failing_since_ns;

		if (failing_ns >= (status == -EIO ? NO_STREAM_PATIENCE_NS : NO_SERVER_PATIENCE_NS))
			relay_set_trouble(member.relay, "the fleet is unreachable", &error);
		/* The clock's last digits keep the members from returning all at once. */
		pause_for(MIN(failing_ns / 8, LONGEST_RETRY_NS) + now_ns % 1000 * RETRY_NS / 1000);
	}
	return unused;
}

/* NULL if none waits. */
static const struct fleet_sighting *first_unsent(enum message_kind kind)
{
	const struct unsent *unsent = &member.unsent[kind];

	return unsent->first < unsent->end ? &unsent->each[unsent->first % MEMBER_MAX_UNSENT]
	                                   : NULL;
}

/* Scans go first, but no sighting overtakes a withdrawal or is overtaken by one. */
static struct unsent *await_unsent(struct message *message, uint64_t *number)
{
	pthread_mutex_lock(&member.relay->lock);
	for (;; relay_wait(member.relay, NEVER_NS)) {
		const struct fleet_sighting *withdrawal = first_unsent(MESSAGE_WITHDRAWAL);

		for (enum message_kind kind = 0; kind <= MESSAGE_WITHDRAWAL && member.connected;
		     kind++) {
			const struct fleet_sighting *first = first_unsent(kind);

			if (!first || (withdrawal && first->time_ns > withdrawal->time_ns))
				continue;
			*number = member.unsent[kind].first;
			*message = (struct message){ kind, member.credentials.id, *first };
			pthread_mutex_unlock(&member.relay->lock);
			return &member.unsent[kind];
		}
	}
}

/* One that may have arrived is sent again, since a duplicate changes nothing. */
static void *publish(void *unused)
{
	static const char *const refusals[] = {
		[MESSAGE_SCAN] = "the fleet refuses scans",
		[MESSAGE_SUSPECT] = "the fleet refuses suspects",
		[MESSAGE_WITHDRAWAL] = "the fleet refuses withdrawals",
	};
	struct message message;
	struct error error;
	int64_t failing_ns = 0;
	uint64_t number;

	for (;;) {
		struct unsent *unsent = await_unsent(&message, &number);
		int64_t began_ns = clock_steady_ns();

		pthread_mutex_lock(&member.link_lock);
		int status = member.link.jetstream ? link_publish(&member.link, &message, &error)
		                                   : -ENOTCONN;

		pthread_mutex_unlock(&member.link_lock);
		if (status && status != -EDQUOT) {
			/* A server whose disk is full still answers the reader. */
			if (status == -EIO && failing_ns >= NO_STREAM_PATIENCE_NS)
				relay_set_trouble(member.relay, refusals[message.kind], &error);
			pause_for(RETRY_NS);
			failing_ns += clock_steady_ns() - began_ns;
			continue;
		}
		failing_ns = 0;
		error_set(&error, 0, "it takes only %d a day from one member", FLEET_QUOTA);
		relay_set_trouble(member.relay, refusals[message.kind], status ? &error : NULL);
		pthread_mutex_lock(&member.relay->lock);
		struct peer *own = member_peer(&member, &message.member);

		/* It may be withdrawn before it has come back from the server. */
		if (own && !status && message.kind != MESSAGE_WITHDRAWAL)
			take_from(own, &message);
		member.lost += status != 0;
		unsent->first = MAX(unsent->first, number + 1);
		pthread_mutex_unlock(&member.relay->lock);
	}
	return unused;
}

/* Most blocks that are lifted by hand were made by hand, and the fleet need not hear of those. */
static bool may_have_shared(struct prefix source)
{
	if (!member.connected || first_unsent(MESSAGE_SCAN) || first_unsent(MESSAGE_SUSPECT))
		return true;
	const struct peer *own = member_peer(&member, &member.credentials.id);

	return own && quorum_has_seen(&member.quorum, own - member.peers, source);
}

void member_take_event(const json_t *event)
{
	const char *name = json_string_value(json_object_get(event, "event"));
	const char *source = json_string_value(json_object_get(event, "source"));
	struct message message;
	struct error ignored;
	struct prefix prefix;

	if (!member.relay)
		return;
	/* The fleet may still name a source whose block has ended. */
	if (name && !strcmp(name, "unblock") && source && !prefix_parse(source, &prefix, &ignored))
		note_pending(prefix);
	if (!message_of_event(event, clock_steady_ns(), &message) ||
	    (message.kind == MESSAGE_WITHDRAWAL && !may_have_shared(message.sighting.source)))
		return;
	struct unsent *unsent = &member.unsent[message.kind];

	if (unsent->end - unsent->first == MEMBER_MAX_UNSENT) {
		unsent->first++;
		member.lost++;
	}
	unsent->each[unsent->end++ % MEMBER_MAX_UNSENT] = message.sighting;
	pthread_cond_broadcast(&member.relay->changed);
}

struct fleet_link member_link(void)
{
	struct fleet_link link = { .connected = member.connected };

	for (size_t i = 0; i < member.peer_count; i++)
		link.members += !member.quorum.removed[i] &&
		                clock_steady_ns() - member.peers[i].heard_ns < QUORUM_WINDOW_NS;
	return link;
}

void member_load(struct relay *relay)
{
	const char *folder = relay->config.fleet.credentials;
	struct error error;
	int status = 0;

	if (*loaded_from && strcmp(folder, loaded_from) != 0)
		status = error_set(&error, -EBUSY, "the change needs a restart of the relay");
	else if (!*loaded_from && *folder &&
	         (status = credentials_read(folder, &member.credentials, &error)))
		credentials_free(&member.credentials);
	if (!status)
		memcpy(loaded_from, folder, sizeof(loaded_from));
	relay_set_trouble(relay, "[fleet] credentials", status ? &error : NULL);
}

void member_start(struct relay *relay)
{
	static void *(*const jobs[])(void *) = { read_stream, publish, member_offer,
		                                 member_answer };
	struct hash_key key;
	struct error error;
	pthread_t thread;

	if (member.relay || !*loaded_from)
		return;
	int status = random_key(&key, &error);

	if (!status)
		status = quorum_init(&member.quorum, QUORUM_CAPACITY, key);
	pthread_mutex_lock(&relay->lock);
	member.numbers = json_object();
	member.relay = relay;
	pthread_mutex_unlock(&relay->lock);
	for (size_t i = 0; i < ARRAY_SIZE(jobs) && !status; i++)
		status = -pthread_create(&thread, NULL, jobs[i], &member);
	if (status)
		error_system(&error, status, "cannot join it");
	relay_set_trouble(relay, "the fleet", status ? &error : NULL);
}

#else

void member_load(struct relay *relay)
{
	struct error error = { NO_FLEET };

	relay_set_trouble(relay, "[fleet] credentials",
	                  *relay->config.fleet.credentials ? &error : NULL);
}

void member_start(struct relay *relay)
{
	(void)relay;
}

void member_take_event(const json_t *event)
{
	(void)event;
}

struct fleet_link member_link(void)
{
	return (struct fleet_link){ 0 };
}

#endif
