#include "log/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <syslog.h>
#include <unistd.h>

#include "base/bucket.h"
#include "events/format.h"
#include "sys/clock.h"
#include "sys/file.h"

#define SUMMARY_GAP_NS (10 * SECOND_NS)

/* The second is enough for the largest command's events, should the reader take none meanwhile. */
#define SYSLOG_QUEUE_BYTES (256 << 10)
#define OTHER_QUEUE_BYTES (32 << 20)

/* In syslog each has a budget of its own, so that no flood of one kind silences another. */
enum budget {
	BUDGET_FINDINGS, /* scans, and what was done about them */
	BUDGET_ROUTINE,  /* sums, releases and blocks made by hand */
	BUDGET_LOSSES,
	BUDGET_FLOODS,
	BUDGET_MESSAGES,
	BUDGET_COUNT
};

static const struct {
	int64_t burst, interval_ns;
} budgets[BUDGET_COUNT] = {
	[BUDGET_FINDINGS] = { 200, SECOND_NS / 2 }, [BUDGET_ROUTINE] = { 100, SECOND_NS },
	[BUDGET_LOSSES] = { 60, 2 * SECOND_NS },    [BUDGET_FLOODS] = { 60, 2 * SECOND_NS },
	[BUDGET_MESSAGES] = { 60, 2 * SECOND_NS },
};

struct log {
	struct bucket buckets[BUDGET_COUNT];
	size_t count;
	struct output {
		struct sink *sink;
		bool rate_limited, takes_details;
		bool (*is_wanted)(const void *context);
		void *context;
		uint64_t missed, told;
		int64_t next_summary_ns;
	} outputs[4];
};

static void write_syslog(void *context, const struct event *event, int64_t wall_ns)
{
#define AS_PRIORITY(type, name, priority, member) LOG_##priority,
	static const int priorities[] = { EVENT_TYPES(AS_PRIORITY) };
	json_t *object = event_object(event);
	char *line = event_syslog(object);

	(void)context;
	(void)wall_ns;
	if (line)
		syslog(priorities[event->type], "%s", line);
	free(line);
	json_decref(object);
}

static void write_stdout(void *context, const struct event *event, int64_t wall_ns)
{
	char *line = sink_json_line(event, wall_ns);

	(void)context;
	if (line)
		file_write_all(STDOUT_FILENO, line, strlen(line));
	free(line);
}

int log_add_sink(struct log *log, const struct sink_calls *calls, void *context,
                 bool (*is_wanted)(const void *context))
{
	bool is_syslog = !log->count;
	struct sink *sink = log->count < ARRAY_SIZE(log->outputs)
	                            ? sink_new(calls, context,
	                                       is_syslog ? SYSLOG_QUEUE_BYTES : OTHER_QUEUE_BYTES)
	                            : NULL;

	if (!sink)
		return -ENOMEM;
	log->outputs[log->count++] = (struct output){ .sink = sink,
		                                      .rate_limited = is_syslog,
		                                      .takes_details = calls->takes_details,
		                                      .is_wanted = is_wanted,
		                                      .context = context };
	return 0;
}

struct log *log_new(bool json)
{
	static const struct sink_calls to_syslog = { write_syslog }, to_stdout = { write_stdout };
	struct log *log = calloc(1, sizeof(*log));

	if (!log || log_add_sink(log, &to_syslog, NULL, NULL) ||
	    (json && log_add_sink(log, &to_stdout, NULL, NULL))) {
		log_free(log);
		return NULL;
	}
	/* It connects now, while the daemon is root. */
	openlog(PACKAGE, LOG_PID | LOG_NDELAY, LOG_DAEMON);
	return log;
}

int log_start(struct log *log, struct error *error)
{
	int status = 0;

	for (size_t i = 0; i < log->count && !status; i++)
		status = sink_start(log->outputs[i].sink);
	return status ? error_system(error, status, "cannot start the log") : 0;
}

void log_release(struct log *log, const struct event *ready)
{
	int64_t wall_ns = clock_wall_ns();

	for (size_t i = 0; i < log->count; i++)
		sink_release(log->outputs[i].sink, ready, wall_ns);
}

/* If the sink is stalled, its reader is told when it reads again. */
static void tell_missed(struct output *output)
{
	struct event event = { EVENT_SUPPRESSED, .count = output->missed - output->told };

	if (event.count && sink_put(output->sink, &event, clock_wall_ns()))
		output->told = output->missed;
}

void log_free(struct log *log)
{
	for (size_t i = 0; log && i < log->count; i++) {
		tell_missed(&log->outputs[i]);
		sink_free(log->outputs[i].sink);
	}
	free(log);
}

static enum budget budget_of(const struct event *event)
{
	switch (event->type) {
	case EVENT_SCAN:
	case EVENT_SPARED:
	case EVENT_EXPOSED:
		return BUDGET_FINDINGS;
	case EVENT_BLOCK:
	case EVENT_WOULD_BLOCK:
		return event->block.origin == ORIGIN_SCAN ? BUDGET_FINDINGS : BUDGET_ROUTINE;
	case EVENT_SCAN_END:
	case EVENT_UNBLOCK:
		return BUDGET_ROUTINE;
	case EVENT_DEGRADED:
	case EVENT_RECOVERED:
		return BUDGET_LOSSES;
	case EVENT_SYNFLOOD:
	case EVENT_SYNFLOOD_END:
		return BUDGET_FLOODS;
	default:
		return BUDGET_MESSAGES;
	}
}

static bool goes_to(const struct output *output, const struct event *event)
{
	if (event->type == EVENT_REACHED || event->type == EVENT_CLOAKED)
		return output->takes_details;
	if ((event->type == EVENT_SUSPECT || event->type == EVENT_RELOADED) && output->rate_limited)
		return false;
	return !output->is_wanted || output->is_wanted(output->context);
}

static bool is_within_rate(struct log *log, const struct event *event)
{
	enum budget budget = budget_of(event);

	return bucket_take(&log->buckets[budget], clock_steady_ns(), budgets[budget].interval_ns,
	                   budgets[budget].burst);
}

void log_event(void *context, const struct event *event)
{
	struct log *log = context;
	int64_t wall_ns = clock_wall_ns();

	for (struct output *output = log->outputs; output < log->outputs + log->count; output++)
		if (goes_to(output, event))
			output->missed += (output->rate_limited && !is_within_rate(log, event)) ||
			                  !sink_put(output->sink, event, wall_ns);
}

bool log_history_is_behind(const struct log *log)
{
	for (size_t i = 0; i < log->count; i++)
		if (log->outputs[i].takes_details)
			return sink_backlog_bytes(log->outputs[i].sink) > OTHER_QUEUE_BYTES / 2;
	return false;
}

void log_message(struct log *log, enum event_type type, const char *format, ...)
{
	struct event event = { type };
	va_list args;

	va_start(args, format);
	vsnprintf(event.message, sizeof(event.message), format, args);
	va_end(args);
	log_event(log, &event);
}

uint64_t log_tick(struct log *log)
{
	int64_t now_ns = clock_steady_ns();
	uint64_t missed = 0;

	for (struct output *output = log->outputs; output < log->outputs + log->count; output++) {
		if (output->missed > output->told && now_ns >= output->next_summary_ns) {
			tell_missed(output);
			output->next_summary_ns = now_ns + SUMMARY_GAP_NS;
		}
		missed += output->missed;
	}
	return missed;
}
