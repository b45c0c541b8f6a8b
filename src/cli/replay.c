/* The replay command: the scans in capture files and logs, as a table or as events. */
#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/arguments.h"
#include "cli/scan_table.h"
#include "events/format.h"
#include "events/suspect_count.h"
#include "replay/replay.h"
#include "sys/clock.h"

#define DEFAULT_ROWS 30

struct findings {
	struct config config;
	bool json;
	bool live; /* the input is a pipe, whose next packet may be long in coming */
	uint64_t scans;
	struct scan_table table;
	int table_status;
	struct suspect_count suspects;
};

static void print_json(json_t *event, int64_t wall_ns)
{
	char *line = event_json(event, wall_ns, NULL);

	if (line)
		puts(line);
	free(line);
	json_decref(event);
}

static void take_verdict(void *context, const struct verdict *verdict)
{
	struct findings *findings = context;

	if (verdict->type != VERDICT_SCAN && verdict->type != VERDICT_END &&
	    verdict->type != VERDICT_SUSPECT)
		return;
	findings->scans += verdict->type == VERDICT_END;
	if (verdict->type == VERDICT_SUSPECT)
		suspect_count_add(&findings->suspects, verdict->reason, verdict->last_ns);
	if (findings->json) {
		struct event event = event_of_verdict(verdict, &findings->config);

		print_json(event_object(&event), verdict->last_ns);
		if (findings->live)
			fflush(stdout);
	} else if (verdict->type == VERDICT_END && !findings->table_status) {
		findings->table_status = scan_table_add(&findings->table, verdict);
	}
}

static uint64_t all_skipped(const struct replay_summary *summary)
{
	return summary->skipped[LOG_OTHER] + summary->skipped[LOG_ALLOWED] +
	       summary->skipped[LOG_OUTGOING];
}

static void print_summary_json(const struct findings *findings,
                               const struct replay_summary *summary)
{
	print_json(json_pack("{ss sI sI sI sI sI sI sI sI sI}", "event", "summary",          //
	                     "packets", (json_int_t)summary->packets,                        //
	                     "ip_packets", (json_int_t)summary->ip_packets,                  //
	                     "malformed", (json_int_t)summary->malformed,                    //
	                     "unjudged", (json_int_t)summary->unjudged,                      //
	                     "skipped", (json_int_t)all_skipped(summary),                    //
	                     "skipped_allowed", (json_int_t)summary->skipped[LOG_ALLOWED],   //
	                     "skipped_outgoing", (json_int_t)summary->skipped[LOG_OUTGOING], //
	                     "suspects", (json_int_t)findings->suspects.total,               //
	                     "scans", (json_int_t)findings->scans),
	           summary->packets ? summary->last_ns : clock_wall_ns());
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static void print_suspects(const struct suspect_count *count)
{
	printf("%" PRIu64
	       " suspect%s, each for one sign that an honest client would hardly show; --json lists them:\n",
	       count->total, plural(count->total));
	for (int reason = SUSPECT_NONE + 1; reason < SUSPECT_REASON_COUNT; reason++)
		if (count->of[reason])
			printf("%7" PRIu64 " %-10s %s\n", count->of[reason],
			       suspect_reason_name(reason), suspect_reason_sign(reason));
	putchar('\n');
}

static void print_text(struct findings *findings, const struct replay_summary *summary,
                       const struct arguments *arguments)
{
	const uint64_t *skipped = summary->skipped;

	scan_table_write(stdout, &findings->table, arguments->top ? arguments->top : DEFAULT_ROWS);
	if (findings->suspects.total)
		print_suspects(&findings->suspects);
	if (all_skipped(summary))
		printf("%" PRIu64 " line%s skipped: %" PRIu64 " allowed, %" PRIu64
		       " outgoing, %" PRIu64 " unrelated\n",
		       all_skipped(summary), plural(all_skipped(summary)), skipped[LOG_ALLOWED],
		       skipped[LOG_OUTGOING], skipped[LOG_OTHER]);
	printf("%" PRIu64 " scan%s in %" PRIu64 " packets (%" PRIu64 " IP, %" PRIu64
	       " malformed or cut short)\n",
	       findings->scans, plural(findings->scans), summary->packets, summary->ip_packets,
	       summary->malformed);
	if (!findings->scans && !findings->suspects.total)
		return;
	fputs("'" PACKAGE " report ", stdout);
	text_write_printable(stdout,
	                     arguments->operand_count == 1 ? *arguments->operands : "FILE...");
	puts("' says what this means, on one page.");
}

static bool is_pipe(const char *path)
{
	struct stat file;

	return !(strcmp(path, "-") ? stat(path, &file) : fstat(STDIN_FILENO, &file)) &&
	       !S_ISREG(file.st_mode);
}

static void do_nothing(int signal_number)
{
	(void)signal_number;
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
	for (size_t i = 0; i < arguments->operand_count; i++)
		findings.live |= is_pipe(arguments->operands[i]);
	/* The first Ctrl-C is for the program that fills the pipe. Its end brings the table. */
	if (findings.live && !findings.json)
		sigaction(SIGINT,
		          &(struct sigaction){ .sa_handler = do_nothing,
		                               .sa_flags = SA_RESETHAND | SA_RESTART },
		          NULL);
	status = replay_files(&setup, arguments->operands, arguments->operand_count, &summary,
	                      error);
	if (findings.table_status)
		status = error_system(error, findings.table_status, "cannot keep the scans");
	else if ((!status || summary.ip_packets) && findings.json)
		print_summary_json(&findings, &summary);
	else if (!status || summary.ip_packets)
		print_text(&findings, &summary, arguments);
	array_free(&findings.table);
	return status;
}
