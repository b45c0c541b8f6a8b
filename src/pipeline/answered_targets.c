#include "pipeline/answered_targets.h"

#include <netinet/in.h>

#include "engine/classes.h"
#include "host/sessions.h"

#define LONGEST_GAP_NS HOUR_NS

static bool anybody(void *context, struct addr client)
{
	(void)context, (void)client;
	return true;
}

static bool is_routed_host(const struct answered_targets *targets, struct addr address)
{
	struct prefix host = prefix_of(address, ADDR_BITS);

	return prefix_set_cover(&targets->networks, host) && !prefix_set_cover(&targets->own, host);
}

static void note_answered(struct answered_targets *targets, struct addr client, struct addr server,
                          uint16_t port)
{
	workers_note_answered(targets->workers, &(struct probe){ client, server, .port = port,
	                                                         .protocol = IPPROTO_TCP });
}

static void take_session(void *context, const struct session *session)
{
	struct answered_targets *targets = context;

	if (is_routed_host(targets, session->server)) {
		note_answered(targets, session->client, session->server, session->server_port);
		/* A back end on the wire sees the target before DNAT. */
		note_answered(targets, session->client, session->dialled, session->port);
	}
	/* Conntrack takes whichever end of an old connection speaks first for its client. */
	if (session->client_port < FIRST_CLIENT_PORT && session->port >= FIRST_CLIENT_PORT &&
	    is_routed_host(targets, session->client))
		note_answered(targets, session->server, session->client, session->client_port);
}

static void walk(void *context)
{
	struct answered_targets *targets = context;

	targets->status = sessions_walk_tracked(
		&(struct session_visitor){ anybody, take_session, targets }, &targets->error);
}

void answered_targets_advance(struct answered_targets *targets, const struct site *site,
                              int64_t now_ns)
{
	if (job_poll(&targets->job)) {
		if (targets->status)
			log_message(targets->log, EVENT_ERROR, "%s", targets->error.text);
		answered_targets_stop(targets);
		targets->due_ns = MAX(targets->due_ns, targets->job.rested_ns);
	}
	if (!targets->job.running && now_ns >= targets->due_ns) {
		/* Often at first: conntrack may be new, and learns of a connection only when it
		 * speaks. */
		targets->due_ns = now_ns + MIN(MAX((now_ns - targets->started_ns) / 2, SECOND_NS),
		                               LONGEST_GAP_NS);
		prefix_set_add_all(&targets->networks, site->networks.prefixes,
		                   site->networks.count);
		prefix_set_add_all(&targets->own, site->own.prefixes, site->own.count);
		job_start(&targets->job, walk, targets);
	}
}

void answered_targets_stop(struct answered_targets *targets)
{
	job_wait(&targets->job);
	prefix_set_free(&targets->networks);
	prefix_set_free(&targets->own);
}
