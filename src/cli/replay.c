/* The replay command: the scans in capture files and logs, as a table or as events. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/arguments.h"
#include "events/format.h"
#include "events/suspect_count.h"
#include "replay/replay.h"
#include "sys/clock.h"

struct findings {
	struct config config;
	bool json;
	uint64_t scans;
	struct suspect_count suspects;
};

static void print_json(json_t *event, int64_t wall_ns)
{
	char *line = event_json(event, wall_ns, NULL);

	if (line)
		puts(line);
	fflush(stdout);
	free(line);
	json_decref(event);
}

static void print_row(struct findings *findings, const struct verdict *verdict)
{
	const char *tool = probe_tool_name(verdict->tool);
	json_t *targets = event_targets(verdict);

	if (!findings->scans)
		printf("%-20s %-20s %-8s %7s %9s %-8s %s\n", "BEGAN", "SOURCE", "KIND", "PROBES",
		       "SECONDS", "TOOL", "TARGETS");
	printf("%.19sZ %-20s %-8s %7" PRIu64 " %9.1f %-8s",
	       time_text(MAX(0, verdict->began_ns)).text, prefix_text(verdict->source).text,
	       probe_kind_name(verdict->kind), verdict->probes,
	       (double)(verdict->last_ns - verdict->began_ns) / SECOND_NS, tool ? tool : "-");
	for (size_t i = 0; i < MIN(json_array_size(targets), 2); i++)
		printf(" %s", json_string_value(json_array_get(targets, i)));
	puts(" ...");
	json_decref(targets);
}

static void take_verdict(void *context, const struct verdict *verdict)
{
	struct findings *findings = context;

	if (verdict->type == VERDICT_GOES_ON || verdict->type == VERDICT_SUSPECT_AGAIN)
		return;
	if (findings->json) {
		struct event event = event_of_verdict(verdict, &findings->config);

		print_json(event_object(&event), verdict->last_ns);
	} else if (verdict->type == VERDICT_END) {
		print_row(findings, verdict);
	}
	findings->scans += verdict->type == VERDICT_END;
	if (verdict->type == VERDICT_SUSPECT)
		suspect_count_add(&findings->suspects, verdict->reason, verdict->last_ns);
}

static void print_suspects(struct findings *findings)
{
	const struct suspect_count *count = &findings->suspects;

	if (findings->json || !count->total)
		return;
	printf("%" PRIu64 " suspect%s:", count->total, count->total == 1 ? "" : "s");
	for (int reason = SUSPECT_NONE + 1; reason < SUSPECT_REASON_COUNT; reason++)
		printf(" %" PRIu64 " %s%s", count->of[reason], suspect_reason_name(reason),
		       reason + 1 < SUSPECT_REASON_COUNT ? "," : "; --json lists them\n");
}

static void print_summary(struct findings *findings, const struct replay_summary *summary)
{
	const uint64_t *skipped = summary->skipped;
	uint64_t all_skipped = skipped[LOG_OTHER] + skipped[LOG_ALLOWED] + skipped[LOG_OUTGOING];

	print_suspects(findings);
	if (!findings->json && all_skipped)
		printf("%" PRIu64 " line%s skipped: %" PRIu64 " allowed, %" PRIu64
		       " outgoing, %" PRIu64 " unrelated\n",
		       all_skipped, all_skipped == 1 ? "" : "s", skipped[LOG_ALLOWED],
		       skipped[LOG_OUTGOING], skipped[LOG_OTHER]);
	if (findings->json)
		print_json(json_pack("{ss sI sI sI sI sI sI sI sI sI}", "event", "summary", //
		                     "packets", (json_int_t)summary->packets,               //
		                     "ip_packets", (json_int_t)summary->ip_packets,         //
		                     "malformed", (json_int_t)summary->malformed,           //
		                     "unjudged", (json_int_t)summary->unjudged,             //
		                     "skipped", (json_int_t)all_skipped,                    //
		                     "skipped_allowed", (json_int_t)skipped[LOG_ALLOWED],   //
		                     "skipped_outgoing", (json_int_t)skipped[LOG_OUTGOING], //
		                     "suspects", (json_int_t)findings->suspects.total,      //
		                     "scans", (json_int_t)findings->scans),
		           summary->packets ? summary->last_ns : clock_wall_ns());
	else
		printf("%" PRIu64 " scan%s in %" PRIu64 " packets (%" PRIu64 " IP, %" PRIu64
		       " malformed or cut short)\n",
		       findings->scans, findings->scans == 1 ? "" : "s", summary->packets,
		       summary->ip_packets, summary->malformed);
}

int command_replay(struct arguments *arguments, struct error *error)
{
	static struct findings findings; /* too large for the stack */
	struct replay_setup setup = { .config = &findings.config,
		                      .homes = arguments->homes,
		                      .take_verdict = take_verdict,
		                      .context = &findings };
	struct replay_summary summary;
	int status = settings_read(&arguments->settings, &findings.config, error);

	if (status)
		return status;
	findings.json = arguments->given & OPTION_JSON;
	status = replay_files(&setup, arguments->operands, arguments->operand_count, &summary,
	                      error);
	if (!status || summary.ip_packets)
		print_summary(&findings, &summary);
	return status;
}
