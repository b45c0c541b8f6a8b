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
#include "replay/playback.h"
#include "replay/warnings.h"
#include "sys/clock.h"

#define PROGRESS_PACKETS 65536
#define PROGRESS_GAP_NS (200 * MILLISECOND_NS)

struct replay {
	const struct replay_setup *setup;
	struct replay_summary summary;
	struct site site;
	struct zones zones;
	struct engine *engine;
	struct file_warnings warnings; /* of the file that is being read */
	int64_t next_progress_ns;      /* NEVER_NS: standard error is no terminal */
	struct playback playback;
	atomic_bool progress_shown;
};

static void clear_progress(struct replay *replay)
{
	if (replay->progress_shown && atomic_exchange(&replay->progress_shown, false))
		fputs("\r\033[K", stderr);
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

	playback_date(&replay->playback, &dated);
	clear_progress(replay);
	replay->setup->take_verdict(replay->setup->context, &dated);
}

static void warn(struct replay *replay, const struct error *warning)
{
	clear_progress(replay);
	fprintf(stderr, PACKAGE ": warning: %s\n", warning->text);
}

static int catch_up(struct replay *replay, struct error *error)
{
	return playback_catch_up(&replay->playback)
	               ? error_system(error, -ENOMEM, "cannot sort the lines")
	               : 0;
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

/*
 * At a closed port, the engine takes an ACK just after a SYN for a sign that the SYN was answered.
 * One that a firewall has refused is no such sign, so it goes as a request that gets no reply.
 */
static enum probe_path path_of(const struct logged_packet *packet, const struct probe *probe)
{
	bool is_refused_ack = probe_is_ack(probe) && packet->is_refused;

	return packet->answered || is_refused_ack ? PATH_ROUTED : PATH_CLOSED;
}

static enum logged_fate fate_of(const struct logged_packet *packet, const struct probe *probe)
{
	if (packet->answered)
		return FATE_ANSWERED;
	return packet->is_connection && probe->kind != KIND_SYN ? FATE_FAILED_FOR_LONG
	                                                        : FATE_FAILED;
}

static int take_logged(struct replay *replay, const struct capture_frame *frame,
                       struct error *error)
{
	const struct logged_packet *packet = frame->logged;
	struct probe probe;

	replay->summary.ip_packets++;
	replay->summary.shows_answers |= packet->is_connection;
	file_warnings_add_frame(&replay->warnings, frame, LINK_IP, error);
	enum parse_result result = logged_packet_parse(packet, &probe);

	if (result == PARSE_MALFORMED && !replay->warnings.malformed)
		replay->warnings.first_malformed_line = frame->line_number;
	if (!locate(replay, result, &probe))
		return 0;
	probe.path = path_of(packet, &probe);
	if (!replay->site.networks.count) {
		probe.local |= packet->local;
		probe.outward = packet->outward;
	}
	if (playback_add_logged(&replay->playback, frame->time_ns, &probe, fate_of(packet, &probe)))
		return error_system(error, -ENOMEM, "%s: cannot keep the lines",
		                    replay->warnings.name);
	return 0;
}

static void take_captured(struct replay *replay, const struct capture_frame *frame,
                          struct error *warning)
{
	struct cursor packet = { frame->bytes, frame->size_bytes };
	enum link_payload payload = link_strip(frame->linktype, &packet);
	struct probe probe;

	replay->summary.ip_packets += payload == LINK_IP || payload == LINK_IP_TO_GROUP;
	bool has_probe = payload == LINK_IP && locate(replay, packet_parse(packet, &probe), &probe);

	playback_add_captured(&replay->playback, frame->time_ns, has_probe ? &probe : NULL);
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
			status = order_runs_backward(&replay->playback.order)
			                 ? 0
			                 : catch_up(replay, error);
			continue;
		}
		if (result != CAPTURE_FRAME)
			return result;
		if (frame.logged)
			status = take_logged(replay, &frame, error);
		else
			take_captured(replay, &frame, error);
		if (live && !frame.logged)
			status = catch_up(replay, error);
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
	status = lines ? 0 : catch_up(replay, error);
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
	int status = 0;

	if (!files)
		return error_system(error, -ENOMEM, "cannot sort the files");
	for (size_t i = 0, empty = 0; i < count && !status; i++) {
		status = read_file(replay, files[i].path, error);
		if (status == -ENODATA && ++empty < count)
			status = 0;
	}
	free(files);
	int last_status = catch_up(replay, error);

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
	const struct playback *playback = &replay->playback;
	struct error warning;

	engine_finish(replay->engine);
	clear_progress(replay);
	replay->summary.first_ns = playback->first_ns;
	replay->summary.last_ns = playback->last_ns;
	if (playback->late_after_ns) {
		error_set(
			&warning, 0,
			"a line of %s comes too long after one of %s to be put in time order, so the results may be wrong; give the lines oldest first",
			time_text(playback->late_ns).text, time_text(playback->late_after_ns).text);
		warn(replay, &warning);
	}
	replay->summary.unjudged = counters->of[COUNTER_waits_dropped];
	warn_of_count(replay, replay->summary.unjudged, "packets came too thick to be judged");
	warn_of_count(replay, counters->of[COUNTER_suspects_withheld],
	              "packets came in a flood that is likely forged, and made no suspect");
}

static int start(struct replay *replay, struct error *error)
{
	const struct config *config = replay->setup->config;
	/* The key decides what gives way in a full table, and a file must always read the same. */
	struct engine_setup setup = {
		.key = { { 0x243f6a8885a308d3, 0x13198a2e03707344, 0xa4093822299f31d0,
		           0x082efa98ec4e6c89 } },
		.shards = 1,
		.config = config,
		.emit = take_verdict,
		.context = replay,
	};

	if (engine_new(&replay->engine, &setup) || zones_init(&replay->zones, config))
		return error_system(error, -ENOMEM, "cannot make the engine's tables");
	return 0;
}

int replay_files(const struct replay_setup *setup, char *const *paths, size_t count,
                 struct replay_summary *summary, struct error *error)
{
	struct replay replay = { .setup = setup,
		                 .site.networks = setup->homes,
		                 .next_progress_ns = isatty(STDERR_FILENO) ? 0 : NEVER_NS };
	int status = start(&replay, error);

	if (!status) {
		replay.playback.engine = replay.engine;
		status = read_files(&replay, paths, count, error);
		finish(&replay);
	}
	*summary = replay.summary;
	engine_free(replay.engine);
	zones_free(&replay.zones);
	playback_free(&replay.playback);
	/* A bad file is no wrong usage. */
	return status == -EINVAL ? -EIO : status;
}
