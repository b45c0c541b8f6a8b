#include "replay/playback.h"

#include <errno.h>

/* A smaller step back is packets out of order; a larger one is a clock that was set. */
#define REORDERING_NS (10 * SECOND_NS)

/* Longer than the engine remembers, and its clock must stay within range whatever a file claims. */
#define LONGEST_GAP_NS (2 * DAY_NS)
#define LAST_TIME_NS (INT64_C(1) << 61)

/* Zeek writes a SYN that failed after five minutes at most. */
#define LATEST_LINE_NS (10 * MINUTE_NS)

/* A probe waits until at least so many more have come, and then goes with one of these steps. */
#define HELD_PROBES (1 << 17)
#define STEP_PROBES (1 << 16)

#define LOOKAHEAD 8

static void judge_batch(struct playback *playback)
{
	engine_observe(playback->engine, playback->batch, playback->count);
	playback->count = 0;
}

/* A file may hold packets from two clocks. No time passes in a step back, or in its undoing. */
static int64_t time_passed(struct playback *playback, int64_t step_ns)
{
	if (step_ns < 0) {
		playback->lag_ns = -step_ns;
		return 0;
	}
	if (step_ns > playback->lag_ns - REORDERING_NS / 2) {
		step_ns = MAX(0, step_ns - playback->lag_ns);
		playback->lag_ns = 0;
	}
	return MIN(step_ns, LONGEST_GAP_NS);
}

static void move_clock(struct playback *playback, int64_t wall_ns)
{
	if (!playback->has_clock) {
		playback->now_ns = DAY_NS;
		playback->wall_ns = playback->first_ns = wall_ns;
	}
	int64_t step_ns = wall_ns - playback->wall_ns;

	if (playback->has_clock && step_ns < MILLISECOND_NS && step_ns > -REORDERING_NS)
		return;
	playback->has_clock = true;
	playback->first_ns = MIN(playback->first_ns, wall_ns);
	playback->last_ns = MAX(playback->last_ns, wall_ns);
	judge_batch(playback);
	step_ns = time_passed(playback, step_ns);
	step_ns = MIN(step_ns, LAST_TIME_NS - playback->now_ns);
	playback->now_ns += step_ns;
	playback->wall_ns += step_ns;
	engine_advance(playback->engine, playback->now_ns, playback->now_ns);
	playback->wall_ns = wall_ns;
}

static void add_to_batch(struct playback *playback, const struct probe *probe)
{
	playback->batch[playback->count] = *probe;
	if (++playback->count == PLAYBACK_BATCH)
		judge_batch(playback);
}

void playback_add_captured(struct playback *playback, int64_t time_ns, const struct probe *probe)
{
	move_clock(playback, time_ns);
	if (probe)
		add_to_batch(playback, probe);
}

/*
 * Zeek writes a connection when it ends, which may be too late for it to be sorted. It is then
 * judged at the present: to go back and forth would make hours pass for the engine.
 */
static void move_clock_to_line(struct playback *playback, const struct order_key *key)
{
	int64_t late_by_ns = playback->has_clock ? playback->wall_ns - key->time_ns : 0;

	if (late_by_ns > 0 && (late_by_ns <= LATEST_LINE_NS || key->fate != FATE_FAILED))
		return;
	if (late_by_ns > 0 && !playback->late_after_ns) {
		playback->late_ns = key->time_ns;
		playback->late_after_ns = playback->wall_ns;
	}
	move_clock(playback, key->time_ns);
}

/* The engine sees an answered connection as it sees a routed one: the request, then the reply. */
static void judge_logged(struct playback *playback, const struct order_key *key,
                         const struct probe *probe)
{
	move_clock_to_line(playback, key);
	add_to_batch(playback, probe);
	if (key->fate != FATE_ANSWERED)
		return;
	struct probe reply = *probe;

	reply.source = probe->destination;
	reply.destination = probe->source;
	reply.source_port = probe->port;
	reply.port = probe->source_port;
	reply.kind = probe->kind == KIND_UDP ? KIND_UDP : KIND_ACCEPTANCE;
	reply.path = PATH_REPLY;
	add_to_batch(playback, &reply);
}

static void judge_given(void *context)
{
	struct playback *playback = context;
	const struct order *given = &playback->given;

	for (size_t i = 0; i < given->count; i++) {
		/* A log's lines are too far apart in time for the engine to prefetch a batch. */
		if (i + 2 * LOOKAHEAD < given->count) {
			__builtin_prefetch(order_probe(given, i + 2 * LOOKAHEAD));
			engine_prefetch(playback->engine, order_probe(given, i + LOOKAHEAD));
		}
		judge_logged(playback, &given->keys[i], order_probe(given, i));
	}
}

/* Chooses the earliest probes, so that @left are left. */
static int choose(struct playback *playback, size_t left)
{
	int status = order_sort(&playback->order);

	playback->given = playback->order;
	playback->given.count = status ? 0 : playback->order.count - left;
	return status;
}

static void end_job(struct playback *playback)
{
	if (job_wait(&playback->job))
		order_remove(&playback->order, playback->given.count);
}

int playback_add_logged(struct playback *playback, int64_t time_ns, const struct probe *probe,
                        enum logged_fate fate)
{
	struct order *order = &playback->order;

	/* To grow would move what the job reads. */
	if (order->count == order->capacity || order->count == HELD_PROBES + 2 * STEP_PROBES)
		end_job(playback);
	if (!playback->job.running && order->count >= HELD_PROBES + STEP_PROBES &&
	    order->count < order->capacity && !order_runs_backward(order)) {
		if (choose(playback, HELD_PROBES))
			return -ENOMEM;
		playback->job.wake_fd = -1;
		job_start(&playback->job, judge_given, playback);
	}
	return order_add(order, time_ns, probe, fate);
}

int playback_catch_up(struct playback *playback)
{
	end_job(playback);
	int status = choose(playback, 0);

	judge_given(playback);
	order_remove(&playback->order, playback->given.count);
	judge_batch(playback);
	return status;
}

void playback_date(const struct playback *playback, struct verdict *verdict)
{
	int64_t duration_ns = verdict->last_ns - verdict->began_ns;

	verdict->last_ns = MAX(0, playback->wall_ns - (playback->now_ns - verdict->last_ns));
	verdict->began_ns = verdict->last_ns - duration_ns;
}

void playback_free(struct playback *playback)
{
	order_free(&playback->order);
}
