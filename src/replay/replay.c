#include "replay/replay.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/engine.h"
#include "events/format.h"
#include "packet/link.h"
#include "packet/parse.h"
#include "policy/site.h"
#include "policy/zones.h"
#include "replay/file.h"
#include "replay/order.h"
#include "replay/warnings.h"
#include "sys/clock.h"
#include "sys/random.h"

/* A smaller step back is packets out of order; a larger one is a clock that was set. */
#define REORDERING_NS (10 * SECOND_NS)

/* Longer than the engine remembers, and its clock must stay within range whatever a file claims. */
#define LONGEST_GAP_NS (2 * DAY_NS)
#define LAST_TIME_NS (INT64_C(1) << 61)

/* Zeek writes a connection that failed after five minutes at most. */
#define LATEST_LINE_NS (10 * MINUTE_NS)

#define BATCH 128
#define LOOKAHEAD 8
#define PROGRESS_PACKETS 65536
#define PROGRESS_GAP_NS (200 * MILLISECOND_NS)

struct replay {
	const struct replay_setup *setup;
	struct replay_summary summary;
	struct site site;
	struct zones zones;
	struct engine *engine;
	bool has_clock;
	int64_t now_ns;                /* the engine's, which never goes back */
	int64_t wall_ns;               /* the same moment by the file's clock */
	int64_t lag_ns;                /* by how much that clock was last set back */
	struct file_warnings warnings; /* of the file that is being read */
	int64_t next_progress_ns;      /* NEVER_NS: standard error is no terminal */
	bool progress_shown;
	size_t count;
	struct probe batch[BATCH]; /* all within a millisecond, which is the engine's resolution */

	struct order order; /* the probes from logs that have not been judged */
	bool warned_of_order;
};

static void clear_progress(struct replay *replay)
{
	if (replay->progress_shown)
		fputs("\r\033[K", stderr);
	replay->progress_shown = false;
}

static void show_progress(struct replay *replay, const struct capture_file *file)
{
	int percent = capture_file_percent(file);

	if (clock_steady_ns() < replay->next_progress_ns)
		return;
	clear_progress(replay);
	if (percent >= 0)
		fprintf(stderr, "%d%%, ", percent);
	fprintf(stderr, "%" PRIu64 " packets", replay->summary.packets);
	replay->progress_shown = true;
	replay->next_progress_ns = clock_steady_ns() + PROGRESS_GAP_NS;
}

static void take_verdict(void *context, const struct verdict *verdict)
{
	struct replay *replay = context;
	struct verdict dated = *verdict;

	dated.last_ns = MAX(0, replay->wall_ns - (replay->now_ns - verdict->last_ns));
	dated.began_ns = dated.last_ns - (verdict->last_ns - verdict->began_ns);
	clear_progress(replay);
	replay->setup->take_verdict(replay->setup->context, &dated);
}

static void judge_batch(struct replay *replay)
{
	engine_observe(replay->engine, replay->batch, replay->count);
	replay->count = 0;
}

/* A file may hold packets from two clocks. No time passes in a step back, or in its undoing. */
static int64_t time_passed(struct replay *replay, int64_t step_ns)
{
	if (step_ns < 0) {
		replay->lag_ns = -step_ns;
		return 0;
	}
	if (step_ns > replay->lag_ns - REORDERING_NS / 2) {
		step_ns = MAX(0, step_ns - replay->lag_ns);
		replay->lag_ns = 0;
	}
	return MIN(step_ns, LONGEST_GAP_NS);
}

static void move_clock(struct replay *replay, int64_t wall_ns)
{
	if (!replay->has_clock)
		replay->wall_ns = replay->summary.first_ns = wall_ns;
	int64_t step_ns = wall_ns - replay->wall_ns;

	if (replay->has_clock && step_ns < MILLISECOND_NS && step_ns > -REORDERING_NS)
		return;
	replay->has_clock = true;
	replay->summary.first_ns = MIN(replay->summary.first_ns, wall_ns);
	replay->summary.last_ns = MAX(replay->summary.last_ns, wall_ns);
	judge_batch(replay);
	step_ns = time_passed(replay, step_ns);
	step_ns = MIN(step_ns, LAST_TIME_NS - replay->now_ns);
	replay->now_ns += step_ns;
	replay->wall_ns += step_ns;
	engine_advance(replay->engine, replay->now_ns, replay->now_ns);
	replay->wall_ns = wall_ns;
}

static void add_to_batch(struct replay *replay, const struct probe *probe)
{
	replay->batch[replay->count] = *probe;
	if (++replay->count == BATCH)
		judge_batch(replay);
}

static void warn(struct replay *replay, const struct error *warning)
{
	clear_progress(replay);
	fprintf(stderr, PACKAGE ": warning: %s\n", warning->text);
}

/* The engine sees an answered connection as it sees a routed one: the request, then the reply. */
static void judge_logged(struct replay *replay, int64_t time_ns, const struct probe *probe)
{
	move_clock(replay, time_ns);
	add_to_batch(replay, probe);
	if (probe->path != PATH_ROUTED)
		return;
	struct probe reply = *probe;

	reply.source = probe->destination;
	reply.destination = probe->source;
	reply.source_port = probe->port;
	reply.port = probe->source_port;
	reply.kind = probe->kind == KIND_UDP ? KIND_UDP : KIND_ACCEPTANCE;
	reply.path = PATH_REPLY;
	add_to_batch(replay, &reply);
}

/* An answered connection may be written hours after its start, and does no harm by that. */
static void check_order(struct replay *replay, int64_t time_ns, const struct probe *probe)
{
	struct error warning;

	if (replay->warned_of_order || probe->path != PATH_CLOSED ||
	    replay->summary.last_ns - time_ns <= LATEST_LINE_NS)
		return;
	replay->warned_of_order = true;
	error_set(
		&warning, 0,
		"a line of %s comes too long after one of %s to be put in time order, so the results may be wrong; give the lines oldest first",
		time_text(time_ns).text, time_text(replay->summary.last_ns).text);
	warn(replay, &warning);
}

/* Judges the earliest of the probes that wait in the order, until @left are left. */
static int catch_up(struct replay *replay, size_t left, struct error *error)
{
	struct order *order = &replay->order;
	size_t count = order->count - left;

	if (order_sort(order))
		return error_system(error, -ENOMEM, "cannot sort the lines");
	for (size_t i = 0; i < count; i++) {
		/* A log's lines are too far apart in time for the engine to prefetch a batch. */
		if (i + 2 * LOOKAHEAD < count) {
			__builtin_prefetch(order_probe(order, i + 2 * LOOKAHEAD));
			engine_prefetch(replay->engine, order_probe(order, i + LOOKAHEAD));
		}
		check_order(replay, order->keys[i].time_ns, order_probe(order, i));
		judge_logged(replay, order->keys[i].time_ns, order_probe(order, i));
	}
	order_remove(order, count);
	judge_batch(replay);
	return 0;
}

/* Counts a packet by what its parser said, and returns whether it is a probe to be judged. */
static bool locate(struct replay *replay, enum parse_result result, struct probe *probe)
{
	replay->summary.malformed += result == PARSE_MALFORMED;
	replay->warnings.malformed += result == PARSE_MALFORMED;
	if (result != PARSE_PROBE)
		return false;
	probe->path = PATH_RECORDED;
	site_locate(&replay->site, probe);
	if (replay->zones.count)
		probe->zone = zones_find(&replay->zones, probe);
	return true;
}

static int take_logged(struct replay *replay, const struct capture_frame *frame,
                       struct error *error)
{
	const struct logged_packet *packet = frame->logged;
	struct order *order = &replay->order;
	struct probe probe;

	replay->summary.ip_packets++;
	replay->summary.shows_answers |= packet->is_connection;
	file_warnings_add_frame(&replay->warnings, frame, LINK_IP, error);
	if (!locate(replay, logged_packet_parse(packet, &probe), &probe))
		return 0;
	probe.path = packet->answered ? PATH_ROUTED : PATH_CLOSED;
	if (!replay->site.networks.count) {
		probe.local = packet->local;
		probe.outward = packet->outward;
	}
	if (order_add(order, frame->time_ns, &probe))
		return error_system(error, -ENOMEM, "%s: cannot keep the lines",
		                    replay->warnings.name);
	if (order->count >= ORDER_WINDOW && !order_runs_backward(order))
		return catch_up(replay, ORDER_WINDOW / 2, error);
	return 0;
}

static void take_captured(struct replay *replay, const struct capture_frame *frame,
                          struct error *warning)
{
	struct cursor packet = { frame->bytes, frame->size_bytes };
	enum link_payload payload = link_strip(frame->linktype, &packet);
	struct probe probe;

	move_clock(replay, frame->time_ns);
	replay->summary.ip_packets += payload == LINK_IP || payload == LINK_IP_TO_GROUP;
	if (payload == LINK_IP && locate(replay, packet_parse(packet, &probe), &probe))
		add_to_batch(replay, &probe);
	if (file_warnings_add_frame(&replay->warnings, frame, payload, warning))
		warn(replay, warning);
}

/* Returns CAPTURE_END, CAPTURE_TRUNCATED or a failure. */
static int read_frames(struct replay *replay, struct capture_file *file, struct error *error)
{
	/* A pipe may be a live capture, whose next packet is long in coming. */
	bool live = capture_file_percent(file) < 0;
	struct capture_frame frame;
	int status = 0;

	while (!status) {
		int result = capture_file_read(file, &frame, error);

		if (result == CAPTURE_PAUSE) {
			status = order_runs_backward(&replay->order) ? 0
			                                             : catch_up(replay, 0, error);
			continue;
		}
		if (result != CAPTURE_FRAME)
			return result;
		if (frame.logged)
			status = take_logged(replay, &frame, error);
		else
			take_captured(replay, &frame, error);
		if (live)
			judge_batch(replay);
		if (++replay->summary.packets % PROGRESS_PACKETS == 0)
			show_progress(replay, file);
	}
	return status;
}

static int read_file(struct replay *replay, const char *path, struct error *error)
{
	struct file_warnings *warnings = &replay->warnings;
	struct capture_file *file;
	int status = capture_file_open(&file, path, error);

	if (status)
		return status;
	const uint64_t *lines = capture_file_lines(file);

	*warnings = (struct file_warnings){ .name = strcmp(path, "-") ? path : "standard input",
		                            .latest_ns = warnings->latest_ns,
		                            .is_log = lines };
	replay->summary.shows_answers |= !lines;
	status = lines ? 0 : catch_up(replay, 0, error);
	if (!status)
		status = read_frames(replay, file, error);
	for (int kind = 0; kind < LOG_PACKET && lines; kind++)
		replay->summary.skipped[kind] += lines[kind];
	capture_file_close(file);
	if (status < 0)
		return status;
	if (status == CAPTURE_TRUNCATED)
		warn(replay, error);
	status = file_warnings_end(warnings, error);
	if (status > 0)
		warn(replay, error);
	return MIN(status, 0);
}

/* A log that has just been rotated is empty. That is a failure only if all files are. */
static int read_files(struct replay *replay, char *const *paths, size_t count, struct error *error)
{
	struct dated_file *files = order_files(paths, count);
	int status = files ? 0 : error_system(error, -ENOMEM, "cannot sort the files");

	for (size_t i = 0, empty = 0; i < count && !status; i++) {
		status = read_file(replay, files[i].path, error);
		if (status == -ENODATA && ++empty < count)
			status = 0;
	}
	free(files);
	int last_status = catch_up(replay, 0, error);

	return last_status ? last_status : status;
}

static void warn_of_count(struct replay *replay, uint64_t count, const char *what)
{
	struct error warning;

	error_set(&warning, 0, "%" PRIu64 " %s", count, what);
	if (count)
		warn(replay, &warning);
}

static void finish(struct replay *replay)
{
	const struct counters *counters = engine_counters(replay->engine);

	judge_batch(replay);
	engine_finish(replay->engine);
	clear_progress(replay);
	replay->summary.unjudged = counters->of[COUNTER_waits_dropped];
	warn_of_count(replay, replay->summary.unjudged, "packets came too thick to be judged");
	warn_of_count(replay, counters->of[COUNTER_suspects_withheld],
	              "packets came in a flood that is likely forged, and made no suspect");
}

static int start(struct replay *replay, struct error *error)
{
	const struct config *config = replay->setup->config;
	struct engine_setup setup = { .shards = 1,
		                      .threshold = config->detect.threshold,
		                      .ignore_ports = &config->detect.ignore_ports,
		                      .emit = take_verdict,
		                      .context = replay };
	int status = random_key(&setup.key, error);

	if (status)
		return status;
	if (engine_new(&replay->engine, &setup) || engine_follow(replay->engine, config) ||
	    zones_init(&replay->zones, config))
		return error_system(error, -ENOMEM, "cannot make the engine's tables");
	return 0;
}

int replay_files(const struct replay_setup *setup, char *const *paths, size_t count,
                 struct replay_summary *summary, struct error *error)
{
	struct replay replay = { .setup = setup,
		                 .site.networks = setup->homes,
		                 .now_ns = DAY_NS,
		                 .next_progress_ns = isatty(STDERR_FILENO) ? 0 : NEVER_NS };
	int status = start(&replay, error);

	if (!status) {
		status = read_files(&replay, paths, count, error);
		finish(&replay);
	}
	*summary = replay.summary;
	engine_free(replay.engine);
	zones_free(&replay.zones);
	order_free(&replay.order);
	/* A bad file is no wrong usage. */
	return status == -EINVAL ? -EIO : status;
}
