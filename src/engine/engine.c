/* Finds out which probes fail, from whatever the way in can tell, and hands them to the judge. */
#include "engine/engine.h"

#include <netinet/in.h>

#include "engine/flows.h"
#include "engine/judge.h"

/* How far ahead in a batch the tables are fetched: about one trip to memory. */
#define PREFETCH_DISTANCE 8

/* How old the list of sockets may be when a probe comes. Before it fails, they are asked again. */
#define FIRST_LOOK_NS SECOND_NS

/* For new flows to open ports: a SYN flood must not displace all others. */
#define OPEN_INTERVAL_NS MILLISECOND_NS
#define OPEN_BURST 2048

/* Several CPUs may each be between a packet's PATH_INNER and its PATH_OUTER. */
#define INNER_REFUSALS 16

struct engine {
	struct shared shared;
	struct judge judge;
	struct flows flows;
	struct prefilter prefilter; /* all zeroes: none */
	int64_t loss_ns;
	struct bucket open_budget;
	struct probe refused[INNER_REFUSALS]; /* requests, as translated */
};

int engine_new(struct engine **engine, const struct engine_setup *setup)
{
	struct engine *made = calloc(1, sizeof(*made));

	if (!made)
		return -ENOMEM;
	made->shared.key = setup->key;
	made->shared.shards = made->shared.flood.shards = setup->shards;
	made->shared.emit = setup->emit;
	made->shared.context = setup->context;
	made->loss_ns = INT64_MIN;
	if (judge_init(&made->judge, &made->shared) || flows_init(&made->flows, &made->shared) ||
	    engine_configure(made, setup->config)) {
		engine_free(made);
		return -ENOMEM;
	}
	*engine = made;
	return 0;
}

void engine_free(struct engine *engine)
{
	if (!engine)
		return;
	judge_free(&engine->judge);
	flows_free(&engine->flows);
	free(engine);
}

void engine_set_prefilter(struct engine *engine, struct prefilter prefilter)
{
	engine->prefilter = prefilter;
}

static struct zone_rules rules_of(const struct config *config, const struct zone *zone)
{
	enum block_mode mode = zone ? zone->mode : config->block.mode;

	return (struct zone_rules){
		.limits = zone ? class_limits(zone->threshold, zone->block_threshold)
		               : class_limits(config->detect.threshold,
		                              config->detect.block_threshold),
		.ignored = mode == BLOCK_IGNORE,
		.cloak = mode == BLOCK_ENFORCE ? config->block.cloak : CLOAK_NO,
	};
}

_Static_assert(CONFIG_MAX_NAMED <= MAX_ZONES, "each zone needs its rules");

int engine_configure(struct engine *engine, const struct config *config)
{
	struct shared *shared = &engine->shared;
	struct zone_rules zones[ARRAY_SIZE(shared->zones)];

	for (unsigned number = 0; number < ARRAY_SIZE(zones); number++)
		zones[number] = rules_of(config, config_zone(config, number));
	if (judge_resize(&engine->judge, zones))
		return -ENOMEM;
	memcpy(shared->zones, zones, sizeof(zones));
	shared->ignore_ports = config->detect.ignore_ports;
	shared->traps = config->detect.traps;
	shared->public_ports = config->block.public_ports;
	return 0;
}

static void set_time(struct engine *engine, int64_t now_ns)
{
	engine->shared.now_ns = MAX(engine->shared.now_ns, now_ns);
	engine->shared.now_s = (uint64_t)engine->shared.now_ns / SECOND_NS;
}

/* The class of @probe's failure under the settings. What this host sends is never judged. */
static enum failure_class classify(const struct engine *engine, const struct probe *probe)
{
	const struct shared *shared = &engine->shared;
	bool has_port = probe->kind != KIND_PING && probe->kind != KIND_PROTOCOL;

	if (probe->path == PATH_SENT || shared->zones[probe->zone].ignored ||
	    (has_port && ports_has(&shared->ignore_ports, probe->port)))
		return CLASS_NONE;
	return class_of(probe);
}

static struct flow *flow_of(const struct engine *engine, const struct probe *request)
{
	return flows_find(&engine->flows, flows_key(&engine->flows, request));
}

/* Enters @request in its @flow, which is made if it is NULL. */
static struct flow *note_request(struct engine *engine, struct flow *flow,
                                 const struct probe *request)
{
	if (!flow)
		flow = flows_add(&engine->flows, flows_key(&engine->flows, request));
	flow->asked = true;
	flow->cancels |= request->path != PATH_SENT && !request->stateless;
	flow->client_port = request->source_port;
	flow->outward = request->outward;
	flow->on_link = request->on_link;
	return flow;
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

static bool is_ack(const struct probe *probe)
{
	return probe->kind == KIND_ACK || probe->kind == KIND_MAIMON;
}

/* The cloak hides an answer between this host's two sides, so only one that leaves is reached. */
static bool reaches_client(const struct probe *reply)
{
	return reply->path != PATH_INNER && reply->path != PATH_RECEIVED;
}

/* The target of @flow, which has @key, has sent @reply. */
static void note_answer(struct engine *engine, struct flow *flow, uint64_t key,
                        const struct probe *reply)
{
	const struct probe *waited =
		flow->answered ? NULL : flows_request(&engine->flows, flow, key);
	unsigned uses = (flow->cancels ? ANSWER_CANCELS : 0) |
	                (flow->asked && reaches_client(reply) ? ANSWER_REACHED : 0);

	if (waited && flow->has_failed)
		judge_retract(&engine->judge, waited, PROOF_ANSWER);
	if (waited) {
		judge_answer(&engine->judge, waited, uses);
	} else if (uses && !is_ack(reply)) {
		struct probe request = reverse(reply, flow);

		judge_answer(&engine->judge, &request, uses);
	}
	flow->reached = reaches_client(reply);
	flows_set_answered(&engine->flows, flow);
}

static void take_refusal(struct engine *engine, const struct probe *refusal)
{
	struct flow *flow = flows_find(&engine->flows, flows_reply_key(&engine->flows, refusal));

	if (flow && flow->waiting) {
		const struct wait *wait = flows_end_wait(&engine->flows, flow);

		judge_failure(&engine->judge, &wait->probe, wait->class, wait->since_ns);
	}
}

/* Takes the packet as a reply, and returns whether it matches a request. */
static bool take_reply(struct engine *engine, const struct probe *reply)
{
	if (reply->kind == KIND_REFUSAL) {
		take_refusal(engine, reply);
		return true;
	}
	uint64_t key = flows_reply_key(&engine->flows, reply);
	struct flow *flow = flows_find(&engine->flows, key);
	/* A connection that began before anybody looked: whoever sends data on it is there. */
	bool running = reply->protocol == IPPROTO_TCP && reply->content == CONTENT_DATA;
	/* Captures that were merged may hold an answer before its request. */
	bool early = reply->path == PATH_RECORDED && reply->kind == KIND_ACCEPTANCE;

	if (!flow && !running && !early)
		return false;
	if (!flow)
		flow = flows_add(&engine->flows, key);
	/* For the rest of a conversation, once a second is enough. */
	if (!flow->answered || flow->time_s != engine->shared.now_s ||
	    (!flow->reached && reaches_client(reply)))
		note_answer(engine, flow, key, reply);
	/* UDP that is nobody's reply by its looks is one only at the very port that asked. */
	return flow->asked &&
	       (reply->kind != KIND_UDP || reply->port == flow->client_port ||
	        (reply->port >= FIRST_UNPRIVILEGED_PORT && reply->content > CONTENT_UNRELATED));
}

/*
 * Behind DNAT a request is seen with the translated target, and only its reply shows what the
 * client asked for. That name is the one to report, and the one that outlasts the DNAT rule.
 */
static void take_translated_reply(struct engine *engine, const struct probe *reply)
{
	struct probe request = reverse(reply, NULL);
	struct probe *refused =
		&engine->refused[(request.source.low ^ request.source_port) % INNER_REFUSALS];

	if (reply->path == PATH_INNER) {
		if (reply->kind == KIND_REFUSAL)
			*refused = request;
		else
			take_reply(engine, reply);
		return;
	}
	if (reply->kind != KIND_REFUSAL) {
		engine_note_answered(engine, &request, engine->shared.now_ns);
		judge_answer(&engine->judge, &request, ANSWER_REACHED);
		return;
	}
	/* Without its other half, a refusal is passed over, and the request fails by silence. */
	bool is_whole = addr_equal(refused->source, request.source) &&
	                refused->source_port == request.source_port;
	struct flow *inner = is_whole ? flow_of(engine, refused) : NULL;

	if (!inner || !inner->waiting)
		return;
	struct wait asked = *flows_end_wait(&engine->flows, inner);
	const struct flow *outer = flow_of(engine, &request);

	asked.probe.destination = request.destination;
	asked.probe.port = request.port;
	if (!outer || !outer->answered)
		judge_failure(&engine->judge, &asked.probe, asked.class, asked.since_ns);
}

/* Requests that wait */

/* Only for a way in that cannot see what the cloak drops, and only where that would be no failure.
 */
static bool may_be_cloaked(struct engine *engine, const struct probe *probe)
{
	enum cloak_mode cloak = engine->shared.zones[probe->zone].cloak;

	if (probe->path != PATH_RECEIVED || probe->kind != KIND_SYN || cloak == CLOAK_NO ||
	    probe->outward || ports_has(&engine->shared.public_ports, probe->port))
		return false;
	if (cloak == CLOAK_YES)
		return !probe->stateless;
	return probe->stateless || judge_has_named(&engine->judge, probe);
}

static enum wait_length wait_length_of(const struct engine *engine, const struct probe *probe,
                                       bool cloaked)
{
	const struct prefilter *prefilter = &engine->prefilter;

	if (probe->path == PATH_LISTENER ||
	    (probe->kind == KIND_SYN && probe->scope == SCOPE_SELF && prefilter->is_final &&
	     prefilter->is_final(prefilter->context)))
		return WAIT_BRIEF;
	return cloaked && !probe->stateless ? WAIT_LONG : WAIT_NORMAL;
}

static void await_answer(struct engine *engine, struct flow *flow, const struct probe *probe,
                         enum failure_class class)
{
	if (flow->answered)
		return;
	if (!flow->waiting) {
		bool cloaked = may_be_cloaked(engine, probe);
		struct wait *wait = flows_wait(&engine->flows, flow, probe,
		                               wait_length_of(engine, probe, cloaked));

		wait->class = class;
		wait->cloaked = cloaked;
	} else if (class > flows_wait_of(&engine->flows, flow)->class) {
		/* A stray must not stand in for the probe that follows it. */
		flows_wait_of(&engine->flows, flow)->probe = *probe;
		flows_wait_of(&engine->flows, flow)->class = class;
	}
}

/* Ports that have a socket */

/* Enters @request in its flow, and returns that. NULL if it is none, or past the budget. */
static struct flow *note_request_to_socket(struct engine *engine, const struct probe *request)
{
	if (request->kind != KIND_SYN && request->kind != KIND_UDP)
		return NULL;
	struct flow *flow = flow_of(engine, request);

	if (!flow &&
	    !bucket_take(&engine->open_budget, engine->shared.now_ns, OPEN_INTERVAL_NS, OPEN_BURST))
		return NULL;
	return note_request(engine, flow, request);
}

/* The site's firewall may yet drop @request. */
static void take_listener(struct engine *engine, const struct probe *request,
                          enum failure_class class)
{
	struct flow *flow = class == CLASS_NONE || flows_are_crowded(&engine->flows)
	                            ? NULL
	                            : note_request_to_socket(engine, request);

	if (flow)
		await_answer(engine, flow, request, class);
}

/* A socket has got @request. */
static void take_open(struct engine *engine, const struct probe *request)
{
	struct flow *flow = note_request_to_socket(engine, request);

	if (!flow || (flow->answered && flow->time_s == engine->shared.now_s))
		return;
	if (!flow->answered)
		judge_retract(&engine->judge, request, PROOF_ANSWER);
	judge_answer(&engine->judge, request,
	             ANSWER_REACHED | (flow->cancels ? ANSWER_CANCELS : 0));
	flows_set_answered(&engine->flows, flow);
}

static bool finds_socket(const struct engine *engine, const struct probe *probe, int64_t since_ns)
{
	return engine->prefilter.is_open && probe->scope == SCOPE_SELF &&
	       engine->prefilter.is_open(engine->prefilter.context, probe, since_ns);
}

/* Other requests */

/*
 * A client's going on with a connection shows an answer that nobody saw: IPVS serves the port, the
 * reply took another way, or the capture has one direction only. Returns whether @ack is that.
 */
static bool take_going_on(struct engine *engine, struct flow *flow, const struct probe *ack)
{
	bool goes_on;

	if (!is_ack(ack) || ack->content == CONTENT_UNRELATED)
		return false;
	if (ack->path == PATH_CLOSED)
		goes_on = judge_retract(&engine->judge, ack, PROOF_GOING_ON);
	else if (ack->path == PATH_RECORDED && ack->content == CONTENT_DATA)
		goes_on = flow && flow->asked;
	else
		goes_on = flow && flow->waiting && flow->client_port == ack->source_port &&
		          flows_wait_of(&engine->flows, flow)->class == CLASS_ORDINARY;
	if (!goes_on)
		return false;
	flows_set_answered(&engine->flows, note_request(engine, flow, ack));
	/* A scanner can send such an ACK as well. */
	if (ack->path != PATH_RECORDED)
		judge_failure(&engine->judge, ack, CLASS_STRAY, engine->shared.now_ns);
	return true;
}

static bool is_within_budget(struct engine *engine, const struct probe *probe)
{
	const struct prefilter *prefilter = &engine->prefilter;
	enum counter fate = prefilter->spend(prefilter->context, probe, engine->shared.now_ns);

	engine->shared.counters.of[fate]++;
	return fate == COUNTER_probes;
}

/* With half of the room for waits taken, the rest is kept for sources that have come back. */
static bool has_room(struct engine *engine, const struct probe *probe)
{
	return !flows_are_crowded(&engine->flows) ||
	       (!flows_are_full(&engine->flows) && judge_has_seen(&engine->judge, probe));
}

/* A request's way. One that waits goes on in take_reply(), take_refusal() or fail_silent(). */
static void take_request(struct engine *engine, const struct probe *probe)
{
	bool filtered = probe->path == PATH_RECEIVED && engine->prefilter.spend;
	enum failure_class class = classify(engine, probe);
	/* The pre-filter cannot tell whether this host will answer a ping. */
	bool has_failed = probe->path == PATH_CLOSED || probe_is_impossible(probe) ||
	                  (filtered && probe->kind == KIND_PING && probe->scope == SCOPE_SELF);
	bool may_wait = has_failed || class == CLASS_NONE || has_room(engine, probe);

	/* Most of a flood ends here, before it has touched the flows. */
	if (!may_wait && !filtered && probe->kind == KIND_SYN) {
		engine->shared.counters.of[COUNTER_waits_dropped]++;
		return;
	}
	struct flow *flow = flow_of(engine, probe);
	bool answered = flow && flow->answered && class != CLASS_IMPOSSIBLE;

	/* 1. A request that cannot count is only noted, so that its reply is known for one. */
	if (class == CLASS_NONE || answered) {
		if (!has_failed)
			note_request(engine, flow, probe);
		return;
	}

	/* 2. The client itself may show that its target has answered. */
	if (take_going_on(engine, flow, probe))
		return;

	/* 3. On the wire, the pre-filter's work is still to do: open ports, then budgets. */
	if (filtered && !has_failed &&
	    finds_socket(engine, probe, engine->shared.now_ns - FIRST_LOOK_NS)) {
		if (probe->kind == KIND_SYN)
			take_listener(engine, probe, class);
		else
			take_open(engine, probe);
		return;
	}
	if (filtered && !is_within_budget(engine, probe))
		return;

	/* 4. It has failed already, or it waits for its answer, if there is room. */
	if (has_failed)
		judge_failure(&engine->judge, probe, class, engine->shared.now_ns);
	else if (may_wait)
		await_answer(engine, note_request(engine, flow, probe), probe, class);
	else
		engine->shared.counters.of[COUNTER_waits_dropped]++;
}

/* Half of all packets are, and a client mostly has the higher port. This saves them a look. */
static bool is_from_answered_client(const struct engine *engine, const struct probe *probe)
{
	const struct flow *flow =
		is_ack(probe) && probe->source_port > probe->port ? flow_of(engine, probe) : NULL;

	return flow && flow->asked && flow->answered;
}

/* On the wire, a packet is a reply if it matches a request, and may else be a request. */
static void take_from_wire(struct engine *engine, const struct probe *probe)
{
	switch (probe->kind) {
	case KIND_ACCEPTANCE:
	case KIND_REFUSAL:
		take_reply(engine, probe);
		break;
	case KIND_ACK:
	case KIND_MAIMON:
	case KIND_UDP:
	case KIND_PROTOCOL:
		if (!is_from_answered_client(engine, probe) && !take_reply(engine, probe))
			take_request(engine, probe);
		break;
	default:
		take_request(engine, probe);
	}
}

static void observe(struct engine *engine, const struct probe *probe)
{
	uint64_t *probes = &engine->shared.counters.of[COUNTER_probes];

	/* Each packet of a batch gets a time of its own, which keeps their order. */
	engine->shared.now_ns++;
	switch ((enum probe_path)probe->path) {
	case PATH_CLOSED:
	case PATH_ROUTED:
		++*probes;
		take_request(engine, probe);
		break;
	case PATH_LISTENER:
		take_listener(engine, probe, classify(engine, probe));
		break;
	case PATH_OPEN:
		take_open(engine, probe);
		break;
	case PATH_REPLY:
		take_reply(engine, probe);
		break;
	case PATH_INNER:
	case PATH_OUTER:
		take_translated_reply(engine, probe);
		break;
	case PATH_RECEIVED:
	case PATH_SENT:
	case PATH_RECORDED:
		/* The pre-filter counts for itself, since it lets only some packets through. */
		*probes += probe->path != PATH_SENT && !engine->prefilter.spend;
		take_from_wire(engine, probe);
		break;
	}
}

void engine_prefetch(const struct engine *engine, const struct probe *probe)
{
	bool is_closed = probe->path == PATH_CLOSED;

	if (probe->kind == KIND_ACCEPTANCE) {
		struct probe request = reverse(probe, NULL);

		judge_prefetch(&engine->judge, &request, STEP_ANSWER);
	}
	/* The rest of a conversation finds its flow in the cache. */
	if (!is_closed && probe->kind != KIND_SYN)
		return;
	if (is_closed || flows_are_crowded(&engine->flows))
		judge_prefetch(&engine->judge, probe, is_closed ? STEP_FAILURE : STEP_HAS_SEEN);
	if (is_closed || !flows_are_crowded(&engine->flows))
		table_prefetch(&engine->flows.table, flows_key(&engine->flows, probe));
}

void engine_observe(struct engine *engine, const struct probe *probes, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (i + PREFETCH_DISTANCE < count)
			engine_prefetch(engine, &probes[i + PREFETCH_DISTANCE]);
		observe(engine, &probes[i]);
	}
}

/* Time */

/* A socket may have been too new to be known when the probe came. TCP's answers, but for the cloak.
 */
static bool has_socket_after_all(const struct engine *engine, const struct wait *wait)
{
	return (wait->probe.kind != KIND_SYN || wait->cloaked) &&
	       finds_socket(engine, &wait->probe, wait->since_ns);
}

/* Each failure is dated when its wait ran out, however much later the clock is moved. */
static void fail_silent(struct engine *engine, int64_t heard_ns, int64_t latest_ns)
{
	const struct wait *wait;
	int64_t due_ns;

	while ((wait = flows_take_silent(&engine->flows, heard_ns, &due_ns))) {
		const struct waits *waits = &engine->flows.waits[WAIT_NORMAL];

		if (waits->count > PREFETCH_DISTANCE) {
			const struct probe *later = &waits_at(waits, PREFETCH_DISTANCE)->probe;

			table_prefetch(&engine->flows.table, flows_key(&engine->flows, later));
			judge_prefetch(&engine->judge, later, STEP_FAILURE);
		}
		set_time(engine, MIN(due_ns, latest_ns));
		if (wait->since_ns > engine->loss_ns && !has_socket_after_all(engine, wait))
			judge_failure(&engine->judge, &wait->probe, wait->class, wait->since_ns);
	}
}

void engine_advance(struct engine *engine, int64_t now_ns, int64_t heard_ns)
{
	fail_silent(engine, heard_ns, now_ns);
	set_time(engine, now_ns);
	judge_advance(&engine->judge);
}

int64_t engine_next_due(const struct engine *engine)
{
	return MIN(flows_next_due(&engine->flows), judge_next_due(&engine->judge));
}

void engine_note_answered(struct engine *engine, const struct probe *request, int64_t now_ns)
{
	set_time(engine, now_ns);
	struct flow *flow = flow_of(engine, request);

	flows_set_answered(&engine->flows,
	                   flow && flow->asked ? flow : note_request(engine, flow, request));
}

void engine_note_loss(struct engine *engine)
{
	engine->loss_ns = engine->shared.now_ns;
}

void engine_finish(struct engine *engine)
{
	fail_silent(engine, NEVER_NS, engine->shared.now_ns);
	judge_finish(&engine->judge);
}

void engine_forget(struct engine *engine, const struct prefix_set *prefixes)
{
	flows_forget(&engine->flows, prefixes);
	judge_forget(&engine->judge, prefixes);
}

size_t engine_explain(struct engine *engine, struct prefix prefix, int64_t now_ns,
                      struct evidence_summary *summaries, size_t capacity)
{
	set_time(engine, now_ns);
	return judge_explain(&engine->judge, prefix, summaries, capacity);
}

size_t engine_list_suspects(struct engine *engine, struct prefix prefix, int64_t now_ns,
                            struct suspect *found, size_t capacity)
{
	set_time(engine, now_ns);
	return suspects_list(&engine->judge.suspects, prefix, found, capacity);
}

const struct counters *engine_counters(const struct engine *engine)
{
	return &engine->shared.counters;
}
