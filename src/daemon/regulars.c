/*
 * The engine learns that a routed target answers from a connection's first reply, and forgets it
 * after a day. A connection may be older than that, or than the daemon. Its client would then look
 * like a scanner once its servers fail, so the engine is reminded of those that conntrack knows.
 */
#include <netinet/in.h>

#include "daemon/daemon.h"
#include "sys/clock.h"

#define LONGEST_GAP_NS HOUR_NS

static bool anybody(void *context, struct addr client)
{
	(void)context, (void)client;
	return true;
}

static void vouch(void *context, const struct session *session)
{
	struct daemon *daemon = context;
	struct probe question = { session->client, session->server, .port = session->server_port,
		                  .protocol = IPPROTO_TCP, .path = PATH_RECEIVED };

	site_locate(daemon->site, &question);
	if (question.zone == ZONE_SELF || question.outward)
		return;
	workers_vouch(&daemon->workers, &question);

	/* A back end on the wire sees the target before DNAT. */
	question.destination = session->dialled;
	question.port = session->port;
	workers_vouch(&daemon->workers, &question);
}

int64_t regulars_recall(struct daemon *daemon, int64_t now_ns)
{
	struct session_visitor visitor = { anybody, vouch, daemon };
	struct error error;

	if (daemon->table && daemon->blocker.sessions &&
	    sessions_walk_tracked(daemon->blocker.sessions, &visitor, &error))
		log_message(daemon->log, "error", "%s", error.text);

	/* Often at first: conntrack may be new, and learns of a connection only when that speaks.
	 */
	int64_t ended_ns = clock_steady_ns();
	int64_t gap_ns = MAX((now_ns - daemon->started_ns) / 2, REST_FACTOR * (ended_ns - now_ns));

	return ended_ns + MIN(gap_ns, LONGEST_GAP_NS);
}
