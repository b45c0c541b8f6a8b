#include "replay/replay.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/engine.h"
#include "packet/link.h"
#include "packet/parse.h"
#include "policy/site.h"
#include "policy/zones.h"
#include "replay/file.h"
#include "replay/warnings.h"
#include "sys/clock.h"
#include "sys/random.h"

/* A smaller step back is packets out of order; a larger one is a clock that was set. */
#define REORDERING_NS (10 * SECOND_NS)

/* Longer than the engine remembers, and its clock must stay within range whatever a file claims. */
#define LONGEST_GAP_NS (2 * DAY_NS)
#define LAST_TIME_NS (INT64_C(1) << 61)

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

	/* A log's lines are too far apart in time for batches, so they wait here to be prefetched.
	 */
	struct logged {
		int64_t time_ns;
		struct probe probe;
	} ahead[LOOKAHEAD];
	size_t ahead_first, ahead_count;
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

static void catch_up(struct replay *replay, size_t left)
{
	for (; replay->ahead_count > left; replay->ahead_count--) {
		const struct logged *next = &replay->ahead[replay->ahead_first++ % LOOKAHEAD];

		move_clock(replay, next->time_ns);
		add_to_batch(replay, &next->probe);
	}
}

static void take_logged(struct replay *replay, struct probe probe, int64_t time_ns)
{
	probe.path = PATH_CLOSED;
	engine_prefetch(replay->engine, &probe);
	catch_up(replay, LOOKAHEAD - 1);
	replay->ahead[(replay->ahead_first + replay->ahead_count++) % LOOKAHEAD] =
		(struct logged){ time_ns, probe };
}

static enum link_payload take_frame(struct replay *replay, const struct capture_frame *frame)
{
	struct cursor packet = { frame->bytes, frame->size_bytes };
	enum link_payload payload = link_strip(frame->linktype, &packet);
	struct probe probe;

	if (!frame->refused)
		move_clock(replay, frame->time_ns);
	replay->summary.packets++;
	replay->summary.ip_packets += payload == LINK_IP || payload == LINK_IP_TO_GROUP;
	if (payload != LINK_IP)
		return payload;
	enum parse_result result = packet_parse(packet, &probe);

	replay->summary.malformed += result == PARSE_MALFORMED;
	replay->warnings.malformed += result == PARSE_MALFORMED;
	if (result != PARSE_PROBE)
		return payload;
	probe.path = PATH_RECORDED;
	site_locate(&replay->site, &probe);
	if (replay->zones.count)
		probe.zone = zones_find(&replay->zones, &probe);
	if (frame->refused)
		take_logged(replay, probe, frame->time_ns);
	else
		add_to_batch(replay, &probe);
	return payload;
}

static void warn(struct replay *replay, const struct error *warning)
{
	clear_progress(replay);
	fprintf(stderr, PACKAGE ": warning: %s\n", warning->text);
}

static int read_file(struct replay *replay, const char *path, struct error *error)
{
	struct file_warnings *warnings = &replay->warnings;
	struct capture_frame frame;
	struct capture_file *file;
	int status = capture_file_open(&file, path, error);

	if (status)
		return status;
	/* A pipe may be a live capture, whose next packet is long in coming. */
	bool live = capture_file_percent(file) < 0;

	*warnings = (struct file_warnings){ strcmp(path, "-") ? path : "standard input",
		                            warnings->latest_ns, capture_file_lines(file) };
	while ((status = capture_file_read(file, &frame, error)) == CAPTURE_FRAME) {
		if (file_warnings_add_frame(warnings, &frame, take_frame(replay, &frame), error))
			warn(replay, error);
		if (live) {
			catch_up(replay, 0);
			judge_batch(replay);
		}
		if (warnings->frames % PROGRESS_PACKETS == 0)
			show_progress(replay, file);
	}
	catch_up(replay, 0);
	replay->summary.shows_answers |= !warnings->is_log;
	for (int kind = 0; kind < LOG_PACKET && warnings->is_log; kind++)
		replay->summary.skipped[kind] += capture_file_lines(file)[kind];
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
		for (size_t i = 0; i < count && !status; i++)
			status = read_file(&replay, paths[i], error);
		finish(&replay);
	}
	*summary = replay.summary;
	engine_free(replay.engine);
	zones_free(&replay.zones);
	/* A bad file is no wrong usage. */
	return status == -EINVAL ? -EIO : status;
}
