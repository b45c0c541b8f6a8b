#include "engine/outcomes.h"

#include <netinet/in.h>

/* How far ahead in a batch the tables are fetched: about one trip to memory. */
#define PREFETCH_DISTANCE 8

/* How old the list of sockets may be when a probe comes. Before it fails, they are asked again. */
#define FIRST_LOOK_NS SECOND_NS

/* For new flows to open ports, the public ones apart: a SYN flood must not displace all others. */
#define OPEN_INTERVAL_NS MILLISECOND_NS
#define OPEN_BURST 2048

/* The class of @probe's failure under the settings. What this host sends is never judged. */
static enum failure_class classify(const struct outcomes *outcomes, const struct probe *probe)
{
	const struct shared *shared = outcomes->shared;
	bool has_port = probe->kind != KIND_PING && probe->kind != KIND_PROTOCOL;

	if (probe->path == PATH_SENT || shared->zones[probe->zone].ignored ||
	    (has_port && ports_has(&shared->ignore_ports, probe->port)))
		return CLASS_NONE;
	return class_of(probe);
}

static struct flow *flow_of(const struct outcomes *outcomes, const struct probe *request)
{
	return flows_find(&outcomes->flows, flows_key(&outcomes->flows, request));
}

/* Enters @request in its @flow, which is made if it is NULL. */
static struct flow *note_request(struct outcomes *outcomes, struct flow *flow,
                                 const struct probe *request)
{
	if (!flow)
		flow = flows_add(&outcomes->flows, flows_key(&outcomes->flows, request));
	flow->asked = true;
	flow->cancels |= request->path != PATH_SENT && !request->stateless;
	flow->client_port = request->source_port;
	flow->outward = request->outward;
	flow->on_link = request->on_link;
	return flow;
}

void outcomes_note_answered(struct outcomes *outcomes, const struct probe *request)
{
	struct flow *flow = flow_of(outcomes, request);

	if (!flow || !flow->asked)
		flow = note_request(outcomes, flow, request);
	flows_set_answered(&outcomes->flows, flow);
}

/* Answers */

/* The request that @reply would answer, as far as it and its @flow, if any, tell. */
static struct probe reverse(const struct probe *reply, const struct flow *flow)
{
	return (struct probe){
		.source = reply->destination,
		.destination = reply->source,
		.source_port = reply->port,
		.port = reply->source_port,
		.protocol = reply->protocol,
		.kind = reply->protocol == IPPROTO_UDP ? KIND_UDP : KIND_SYN,
		.on_link = flow ? flow->on_link : reply->source.high == reply->destination.high,
		.outward = flow && flow->outward,
	};
}

/* The cloak hides an answer between this host's two sides, so only one that leaves is reached. */
static bool reaches_client(const struct probe *reply)
{
	return reply->path != PATH_INNER && reply->path != PATH_RECEIVED;
}

/* The target of @flow, which has @key, has sent @reply. */
static void note_answer(struct outcomes *outcomes, struct flow *flow, uint64_t key,
                        const struct probe *reply)
{
	const struct probe *waited =
		flow->answered ? NULL : flows_request(&outcomes->flows, flow, key);
	unsigned uses = (flow->cancels ? ANSWER_CANCELS : 0) |
	                (flow->asked && reaches_client(reply) ? ANSWER_REACHED : 0);

	if (waited && flow->has_failed)
		judge_retract(outcomes->judge, waited, PROOF_ANSWER);
	if (waited) {
		judge_answer(outcomes->judge, waited, uses);
	} else if (uses && !probe_is_ack(reply)) {
		struct probe request = reverse(reply, flow);

		judge_answer(outcomes->judge, &request, uses);
	}
	flow->reached = reaches_client(reply);
	flows_set_answered(&outcomes->flows, flow);
}

static void take_refusal(struct outcomes *outcomes, const struct probe *refusal)
{
	struct flow *flow =
		flows_find(&outcomes->flows, flows_reply_key(&outcomes->flows, refusal));

	if (flow && flow->waiting) {
		const struct wait *wait = flows_end_wait(&outcomes->flows, flow);

		judge_failure(outcomes->judge, &wait->probe, wait->class, wait->since_ns);
	}
}

/* Takes the packet as a reply, and returns whether it matches a request. */
static bool take_reply(struct outcomes *outcomes, const struct probe *reply)
{
	if (reply->kind == KIND_REFUSAL) {
		take_refusal(outcomes, reply);
		return true;
	}
	uint64_t key = flows_reply_key(&outcomes->flows, reply);
	struct flow *flow = flows_find(&outcomes->flows, key);
	/* A connection that began before anybody looked: whoever sends data on it is there. */
	bool running = reply->protocol == IPPROTO_TCP && reply->content == CONTENT_DATA;
	/* Captures that were merged may hold an answer before its request. */
	bool early = reply->path == PATH_RECORDED && reply->kind == KIND_ACCEPTANCE;

	if (!flow && !running && !early)
		return false;
	if (!flow)
		flow = flows_add(&outcomes->flows, key);
	/* For the rest of a conversation, once a second is enough. */
	if (!flow->answered || flow->time_s != outcomes->shared->now_s ||
	    (!flow->reached && reaches_client(reply)))
		note_answer(outcomes, flow, key, reply);
	/* UDP that is nobody's reply by its looks is one only at the very port that asked. */
	return flow->asked &&
	       (reply->kind != KIND_UDP || reply->port == flow->client_port ||
	        (reply->port >= FIRST_UNPRIVILEGED_PORT && reply->content > CONTENT_UNRELATED));
}

/*
 * Behind DNAT a request is seen with the translated target, and only its reply shows what the
 * client asked for. That name is the one to report, and the one that outlasts the DNAT rule.
 */
static void take_translated_reply(struct outcomes *outcomes, const struct probe *reply)
{
	struct probe request = reverse(reply, NULL);
	struct probe *refused =
		&outcomes->refused[(request.source.low ^ request.source_port) % INNER_REFUSALS];

	if (reply->path == PATH_INNER) {
		if (reply->kind == KIND_REFUSAL)
			*refused = request;
		else
			take_reply(outcomes, reply);
		return;
	}
	if (reply->kind != KIND_REFUSAL) {
		outcomes_note_answered(outcomes, &request);
		judge_answer(outcomes->judge, &request, ANSWER_REACHED);
		return;
	}
	/* Without its other half, a refusal is passed over, and the request fails by silence. */
	bool is_whole = addr_equal(refused->source, request.source) &&
	                refused->source_port == request.source_port;
	struct flow *inner = is_whole ? flow_of(outcomes, refused) : NULL;

	if (!inner || !inner->waiting)
		return;
	struct wait asked = *flows_end_wait(&outcomes->flows, inner);
	const struct flow *outer = flow_of(outcomes, &request);

	asked.probe.destination = request.destination;
	asked.probe.port = request.port;
	if (!outer || !outer->answered)
		judge_failure(outcomes->judge, &asked.probe, asked.class, asked.since_ns);
}

/* Requests that wait */

/* Whether the cloak may drop @probe unseen, and that would be no failure at an open port. */
static bool may_be_cloaked(struct outcomes *outcomes, const struct probe *probe)
{
	enum cloak_mode cloak = outcomes->shared->zones[probe->zone].cloak;

	if (probe->path != PATH_RECEIVED || probe->kind != KIND_SYN || cloak == CLOAK_NO ||
	    probe->outward || ports_has(&outcomes->shared->public_ports, probe->port))
		return false;
	if (cloak == CLOAK_YES)
		return !probe->stateless;
	return probe->stateless || judge_has_named(outcomes->judge, probe);
}

static enum wait_length wait_length_of(const struct outcomes *outcomes, const struct probe *probe,
                                       bool cloaked)
{
	const struct prefilter *prefilter = &outcomes->prefilter;

	if (probe->path == PATH_LISTENER ||
	    (probe->kind == KIND_SYN && probe->scope == SCOPE_SELF && prefilter->is_final &&
	     prefilter->is_final(prefilter->context)))
		return WAIT_BRIEF;
	return cloaked && !probe->stateless ? WAIT_LONG : WAIT_NORMAL;
}

static void await_answer(struct outcomes *outcomes, struct flow *flow, const struct probe *probe,
                         enum failure_class class)
{
	if (flow->answered)
		return;
	if (!flow->waiting) {
		bool cloaked = may_be_cloaked(outcomes, probe);
		struct wait *wait = flows_wait(&outcomes->flows, flow, probe,
		                               wait_length_of(outcomes, probe, cloaked));

		wait->class = class;
		wait->cloaked = cloaked;
	} else if (class > flows_wait_of(&outcomes->flows, flow)->class) {
		/* A stray must not stand in for the probe that follows it. */
		flows_wait_of(&outcomes->flows, flow)->probe = *probe;
		flows_wait_of(&outcomes->flows, flow)->class = class;
	}
}

/* Ports that have a socket */

/* Enters @request in its flow, and returns that. NULL if it is none, or past the budget. */
static struct flow *note_request_to_socket(struct outcomes *outcomes, const struct probe *request)
{
	if (request->kind != KIND_SYN && request->kind != KIND_UDP)
		return NULL;
	struct flow *flow = flow_of(outcomes, request);
	struct bucket *budget = ports_has(&outcomes->shared->public_ports, request->port)
	                                ? &outcomes->public_budget
	                                : &outcomes->open_budget;

	if (!flow && !bucket_take(budget, outcomes->shared->now_ns, OPEN_INTERVAL_NS, OPEN_BURST))
		return NULL;
	return note_request(outcomes, flow, request);
}

/* The site's firewall may yet drop @request. */
static void take_listener(struct outcomes *outcomes, const struct probe *request,
                          enum failure_class class)
{
	struct flow *flow = class == CLASS_NONE || flows_are_crowded(&outcomes->flows)
	                            ? NULL
	                            : note_request_to_socket(outcomes, request);

	if (flow)
		await_answer(outcomes, flow, request, class);
}

/* A socket has got @request. */
static void take_open(struct outcomes *outcomes, const struct probe *request)
{
	struct flow *flow = note_request_to_socket(outcomes, request);

	if (!flow || (flow->answered && flow->time_s == outcomes->shared->now_s))
		return;
	if (!flow->answered)
		judge_retract(outcomes->judge, request, PROOF_ANSWER);
	judge_answer(outcomes->judge, request,
	             ANSWER_REACHED | (flow->cancels ? ANSWER_CANCELS : 0));
	flows_set_answered(&outcomes->flows, flow);
}

static bool finds_socket(const struct outcomes *outcomes, const struct probe *probe,
                         int64_t since_ns)
{
	return outcomes->prefilter.is_open && probe->scope == SCOPE_SELF &&
	       outcomes->prefilter.is_open(outcomes->prefilter.context, probe, since_ns);
}

/* Other requests */

/*
 * A client's going on with a connection shows an answer that nobody saw: IPVS serves the port, the
 * reply took another way, or the capture has one direction only. Returns whether @ack is that.
 */
static bool take_going_on(struct outcomes *outcomes, struct flow *flow, const struct probe *ack)
{
	bool goes_on;

	if (!probe_is_ack(ack) || ack->content == CONTENT_UNRELATED)
		return false;
	if (ack->path == PATH_CLOSED)
		goes_on = judge_retract(outcomes->judge, ack, PROOF_GOING_ON);
	else if (ack->path == PATH_RECORDED && ack->content == CONTENT_DATA)
		goes_on = flow && flow->asked;
	else
		goes_on = flow && flow->waiting && flow->client_port == ack->source_port &&
		          flows_wait_of(&outcomes->flows, flow)->class == CLASS_ORDINARY;
	if (!goes_on)
		return false;
	flows_set_answered(&outcomes->flows, note_request(outcomes, flow, ack));
	/* A scanner can send such an ACK as well. */
	if (ack->path != PATH_RECORDED)
		judge_failure(outcomes->judge, ack, CLASS_STRAY, outcomes->shared->now_ns);
	return true;
}

static bool is_within_budget(struct outcomes *outcomes, const struct probe *probe)
{
	const struct prefilter *prefilter = &outcomes->prefilter;
	enum counter fate = prefilter->spend(prefilter->context, probe, outcomes->shared->now_ns);

	outcomes->shared->counters.of[fate]++;
	return fate == COUNTER_probes;
}

/* With half of the room for waits taken, the rest is kept for sources that have come back. */
static bool has_room(struct outcomes *outcomes, const struct probe *probe)
{
	return !flows_are_crowded(&outcomes->flows) ||
	       (!flows_are_full(&outcomes->flows) && judge_has_seen(outcomes->judge, probe));
}

/* A request's way. One that waits ends in take_reply(), take_refusal() or silence. */
static void take_request(struct outcomes *outcomes, const struct probe *probe)
{
	bool filtered = probe->path == PATH_RECEIVED && outcomes->prefilter.spend;
	enum failure_class class = classify(outcomes, probe);
	/* The pre-filter cannot tell whether this host will answer a ping. */
	bool has_failed = probe->path == PATH_CLOSED || probe_is_impossible(probe) ||
	                  (filtered && probe->kind == KIND_PING && probe->scope == SCOPE_SELF);
	bool may_wait = has_failed || class == CLASS_NONE || has_room(outcomes, probe);

	/* Most of a flood ends here, before it has touched the flows. */
	if (!may_wait && !filtered && probe->kind == KIND_SYN) {
		outcomes->shared->counters.of[COUNTER_waits_dropped]++;
		return;
	}
	struct flow *flow = flow_of(outcomes, probe);
	bool answered = flow && flow->answered && class != CLASS_IMPOSSIBLE;

	/* 1. A request that cannot count is only noted, so that its reply is known for one. */
	if (class == CLASS_NONE || answered) {
		if (!has_failed)
			note_request(outcomes, flow, probe);
		return;
	}

	/* 2. The client itself may show that its target has answered. */
	if (take_going_on(outcomes, flow, probe))
		return;

	/* 3. On the wire, the pre-filter's work is still to do: open ports, then budgets. */
	if (filtered && !has_failed &&
	    finds_socket(outcomes, probe, outcomes->shared->now_ns - FIRST_LOOK_NS)) {
		if (probe->kind == KIND_SYN)
			take_listener(outcomes, probe, class);
		else
			take_open(outcomes, probe);
		return;
	}
	if (filtered && !is_within_budget(outcomes, probe))
		return;

	/* 4. It has failed already, or it waits for its answer, if there is room. */
	if (has_failed)
		judge_failure(outcomes->judge, probe, class, outcomes->shared->now_ns);
	else if (may_wait)
		await_answer(outcomes, note_request(outcomes, flow, probe), probe, class);
	else
		outcomes->shared->counters.of[COUNTER_waits_dropped]++;
}

/* Half of all packets are, and a client mostly has the higher port. This saves them a look. */
static bool is_from_answered_client(const struct outcomes *outcomes, const struct probe *probe)
{
	const struct flow *flow = probe_is_ack(probe) && probe->source_port > probe->port
	                                  ? flow_of(outcomes, probe)
	                                  : NULL;

	return flow && flow->asked && flow->answered;
}

/* On the wire, a packet is a reply if it matches a request, and may else be a request. */
static void take_from_wire(struct outcomes *outcomes, const struct probe *probe)
{
	switch (probe->kind) {
	case KIND_ACCEPTANCE:
	case KIND_REFUSAL:
		take_reply(outcomes, probe);
		break;
	case KIND_ACK:
	case KIND_MAIMON:
	case KIND_UDP:
	case KIND_PROTOCOL:
		if (!is_from_answered_client(outcomes, probe) && !take_reply(outcomes, probe))
			take_request(outcomes, probe);
		break;
	default:
		take_request(outcomes, probe);
	}
}

static void observe(struct outcomes *outcomes, const struct probe *probe)
{
	uint64_t *probes = &outcomes->shared->counters.of[COUNTER_probes];

	/* Each packet of a batch gets a time of its own, which keeps their order. */
	shared_set_time(outcomes->shared, outcomes->shared->now_ns + 1);
	switch ((enum probe_path)probe->path) {
	case PATH_CLOSED:
	case PATH_ROUTED:
		++*probes;
		take_request(outcomes, probe);
		break;
	case PATH_LISTENER:
		take_listener(outcomes, probe, classify(outcomes, probe));
		break;
	case PATH_OPEN:
		take_open(outcomes, probe);
		break;
	case PATH_REPLY:
		take_reply(outcomes, probe);
		break;
	case PATH_INNER:
	case PATH_OUTER:
		take_translated_reply(outcomes, probe);
		break;
	case PATH_RECEIVED:
	case PATH_SENT:
	case PATH_RECORDED:
		/* The pre-filter counts for itself, since it lets only some packets through. */
		*probes += probe->path != PATH_SENT && !outcomes->prefilter.spend;
		take_from_wire(outcomes, probe);
		break;
	}
}

/* Only for what may be new to the tables: the rest of a conversation finds them in the cache. */
void outcomes_prefetch(const struct outcomes *outcomes, const struct probe *probe)
{
	const struct flows *flows = &outcomes->flows;

	if (probe->path == PATH_CLOSED) {
		table_prefetch(&flows->table, flows_key(flows, probe));
		judge_prefetch(outcomes->judge, probe, STEP_FAILURE);
	} else if (probe->kind == KIND_SYN && flows_are_crowded(flows)) {
		judge_prefetch(outcomes->judge, probe, STEP_HAS_SEEN);
	} else if (probe->kind == KIND_SYN) {
		table_prefetch_whole(&flows->table, flows_key(flows, probe));
	} else if (probe->kind == KIND_ACCEPTANCE) {
		struct probe request = reverse(probe, NULL);

		judge_prefetch(outcomes->judge, &request, STEP_ANSWER);
	}
}

void outcomes_observe(struct outcomes *outcomes, const struct probe *probes, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (i + PREFETCH_DISTANCE < count)
			outcomes_prefetch(outcomes, &probes[i + PREFETCH_DISTANCE]);
		observe(outcomes, &probes[i]);
	}
}

/* Silence */

/* A socket may have been too new to be known when the probe came. TCP's would answer. */
static bool has_socket_after_all(const struct outcomes *outcomes, const struct wait *wait)
{
	return (wait->probe.kind != KIND_SYN || wait->cloaked) &&
	       finds_socket(outcomes, &wait->probe, wait->since_ns);
}

void outcomes_fail_silent(struct outcomes *outcomes, int64_t heard_ns, int64_t latest_ns)
{
	const struct wait *wait;
	int64_t due_ns;

	while ((wait = flows_take_silent(&outcomes->flows, heard_ns, &due_ns))) {
		const struct waits *waits = &outcomes->flows.waits[WAIT_NORMAL];

		if (waits->count > PREFETCH_DISTANCE) {
			const struct probe *later = &waits_at(waits, PREFETCH_DISTANCE)->probe;

			table_prefetch_whole(&outcomes->flows.table,
			                     flows_key(&outcomes->flows, later));
			judge_prefetch(outcomes->judge, later, STEP_FAILURE);
		}
		shared_set_time(outcomes->shared, MIN(due_ns, latest_ns));
		if (wait->since_ns > outcomes->loss_ns && !has_socket_after_all(outcomes, wait))
			judge_failure(outcomes->judge, &wait->probe, wait->class, wait->since_ns);
	}
}
