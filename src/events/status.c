#include "events/status.h"

#include <inttypes.h>

#include "base/text.h"
#include "events/format.h"

#define COLUMN_WIDTH 33

static void write_duration(FILE *out, int64_t duration_ns)
{
	fputs(duration_text(duration_ns).text, out);
}

bool status_is_degraded(const struct status *status)
{
	for (int counter = 0; counter < COUNTER_COUNT; counter++)
		if (health_is_degraded(status->health, counter))
			return true;
	return status->trouble_count;
}

static void write_top(FILE *out, const struct top *top)
{
	uint16_t ports[TOP_COUNT];
	size_t port_count = top_ports(top, ports);

	for (size_t i = 0; i < top->scan_count; i++)
		fprintf(out, "%-14s%s (%s, at least %" PRIu64 " probes)\n",
		        i ? "" : "Top scanners:", prefix_text(top->scans[i].source).text,
		        probe_kind_name(top->scans[i].kind), top->scans[i].probes);
	for (size_t i = 0; i < port_count; i++)
		fprintf(out, "%s%u%s", i ? "" : "Top ports:    ", ports[i],
		        i + 1 < port_count ? ", " : "\n");
}

/* In two columns, so that all fits one screen. */
static void write_counters(FILE *out, const struct counters *counters)
{
	int shown = 0, width = 0;

	for (int counter = 0; counter < COUNTER_COUNT; counter++) {
		if (!counters->of[counter] && counter != COUNTER_probes && counter != COUNTER_scans)
			continue;
		if (shown % 2)
			fprintf(out, "%*s", MAX(1, COLUMN_WIDTH - width), "");
		else
			fprintf(out, "%s%-14s", shown ? "\n" : "", shown ? "" : "Counters:");
		width = fprintf(out, "%s %" PRIu64, counter_info[counter].name,
		                counters->of[counter]);
		shown++;
	}
	fputc('\n', out);
}

static void write_history(FILE *out, const struct status *status)
{
	if (status->history_since_ns)
		fprintf(out, "History:      whole since %.19sZ\n",
		        time_text(status->history_since_ns).text);
	if (status->history_remark && *status->history_remark)
		fprintf(out, "  %s\n", status->history_remark);
}

void status_write_text(FILE *out, const struct status *status)
{
	fprintf(out, "scanward " PACKAGE_VERSION ", up ");
	write_duration(out, status->uptime_ns);
	fprintf(out, "\nHealth:       %s\n",
	        status_is_degraded(status) ? "DEGRADED" : "working, and seeing everything");
	for (size_t i = 0; i < status->trouble_count; i++)
		fprintf(out, "  %s\n", status->troubles[i]);
	for (int counter = 0; counter < COUNTER_COUNT; counter++)
		if (health_is_degraded(status->health, counter))
			fprintf(out, "  %s: %s\n", counter_info[counter].name,
			        counter_info[counter].advice);
	fprintf(out, "Back end:     %s, %u worker%s\n", status->backend, status->workers,
	        status->workers == 1 ? "" : "s");
	fprintf(out, "Blocks:       %zu (mode %s)", status->blocks, status->mode);
	if (status->blocks_of[ORIGIN_FEED])
		fprintf(out, ", %zu of them by feeds", status->blocks_of[ORIGIN_FEED]);
	fputc('\n', out);
	fprintf(out,
	        "Cloak:        %" PRIu64 " SYNs hidden, %" PRIu64 " clients passed (mode %s)\n",
	        status->counters->of[COUNTER_cloaked], status->counters->of[COUNTER_cloak_passed],
	        status->cloak);
	fprintf(out, "SYN floods:   %zu (mode %s)\n", status->synfloods, status->synguard);
	fprintf(out, "Shedding:     %s%s%s\n", status->shedding,
	        status->shedding_reason ? ": " : "",
	        status->shedding_reason ? status->shedding_reason : "");
	if (status->shed_by)
		fprintf(out, "Shed by:      %s\n", status->shed_by);
	if (status->fleet)
		fprintf(out, "Fleet:        %s; members heard within a day: %u\n",
		        status->fleet->connected ? "connected" : "NOT CONNECTED",
		        status->fleet->members);
	write_history(out, status);
	write_top(out, status->top);
	write_counters(out, status->counters);
}

static void write_json_line(FILE *out, json_t *object)
{
	json_dumpf(object, out, JSON_COMPACT | JSON_ENSURE_ASCII);
	fputc('\n', out);
	json_decref(object);
}

void status_write_json(FILE *out, const struct status *status)
{
	json_t *counters = json_object(), *degraded = json_array(), *troubles = json_array();
	json_t *scanners = json_array(), *ports = json_array();
	json_t *reason = status->shedding_reason ? event_string(status->shedding_reason) : NULL;
	json_t *history = status->history_since_ns
	                          ? json_string(time_text(status->history_since_ns).text)
	                          : NULL;
	json_t *fleet = status->fleet ? json_pack("{sb si}", "connected", status->fleet->connected,
	                                          "members", status->fleet->members)
	                              : NULL;
	uint16_t top[TOP_COUNT];

	for (int counter = 0; counter < COUNTER_COUNT; counter++) {
		const char *name = counter_info[counter].name;

		json_object_set_new(counters, name,
		                    json_integer((json_int_t)status->counters->of[counter]));
		if (health_is_degraded(status->health, counter))
			json_array_append_new(degraded, json_string(name));
	}
	if (status->trouble_count)
		json_array_append_new(degraded, json_string("troubles"));
	for (size_t i = 0; i < status->trouble_count; i++)
		json_array_append_new(troubles, event_string(status->troubles[i]));
	for (size_t i = 0; i < status->top->scan_count; i++)
		json_array_append_new(scanners,
		                      json_string(prefix_text(status->top->scans[i].source).text));
	for (size_t i = 0, count = top_ports(status->top, top); i < count; i++)
		json_array_append_new(ports, json_integer(top[i]));
	write_json_line(
		out,
		json_pack("{ss ss ss ss ss ss so? ss? si sI sI sI so? so? so so so so so}", //
	                  "version", PACKAGE_VERSION,                                       //
	                  "backend", status->backend,                                       //
	                  "mode", status->mode,                                             //
	                  "cloak", status->cloak,                                           //
	                  "synguard", status->synguard,                                     //
	                  "shedding", status->shedding,                                     //
	                  "shedding_reason", reason,                                        //
	                  "shed_by", status->shed_by,                                       //
	                  "workers", status->workers,                                       //
	                  "uptime", (json_int_t)(status->uptime_ns / SECOND_NS),            //
	                  "blocks", (json_int_t)status->blocks,                             //
	                  "synfloods", (json_int_t)status->synfloods,                       //
	                  "history_complete_since", history,                                //
	                  "fleet", fleet,                                                   //
	                  "degraded", degraded,                                             //
	                  "troubles", troubles,                                             //
	                  "top_scanners", scanners,                                         //
	                  "top_ports", ports,                                               //
	                  "counters", counters));
}

static int64_t seconds_left(const struct block *block, struct moment now)
{
	return MAX(0, block->until_ns - now.steady_ns + SECOND_NS - 1) / SECOND_NS;
}

void status_write_block_text(FILE *out, const struct block *block, struct moment now)
{
	fprintf(out, "%-18s blocked %s, ", prefix_text(block->source).text,
	        origin_rows[block->origin].cause);
	if (block->until_ns != NEVER_NS)
		write_duration(out, seconds_left(block, now) * SECOND_NS);
	fputs(block->until_ns == NEVER_NS ? "with no time limit" : " left", out);
	if (block->offences > 1)
		fprintf(out, ", offence %" PRIu32, block->offences);
	if (*comment_text(block->comment)) {
		fputs(": ", out);
		text_write_printable(out, comment_text(block->comment));
	}
	fputc('\n', out);
}

json_t *status_block_object(const struct block *block, struct moment now)
{
	bool ends = block->until_ns != NEVER_NS;
	const char *comment = comment_text(block->comment);
	struct time_text expires =
		time_text(ends ? now.wall_ns + block->until_ns - now.steady_ns : 0);

	return json_pack("{ss ss? so? ss ss sI so*}",                                     //
	                 "source", prefix_text(block->source).text,                       //
	                 "expires", ends ? expires.text : NULL,                           //
	                 "seconds", ends ? json_integer(seconds_left(block, now)) : NULL, //
	                 "reason", block_reason(block->origin),                           //
	                 "origin",
	                 origin_name(block->origin),              //
	                 "offences", (json_int_t)block->offences, //
	                 "comment", *comment ? event_string(comment) : NULL);
}

void status_write_block_json(FILE *out, const struct block *block, struct moment now)
{
	write_json_line(out, status_block_object(block, now));
}

void status_write_block_plain(FILE *out, const struct block *block, struct moment now)
{
	(void)now;
	fprintf(out, "%s\n", prefix_text(block->source).text);
}

void status_write_shortened(FILE *out, const struct block *before, const struct block *after)
{
	fprintf(out, "%s was blocked already; its block is shortened by ",
	        prefix_text(after->source).text);
	write_duration(out, before->until_ns - after->until_ns);
	fputc('\n', out);
}

/* The rows of the evidence table in which the source has failures. */
static void write_classes(FILE *out, const struct evidence_summary *summary)
{
	for (enum failure_class class = CLASS_COUNT - 1; class > CLASS_NONE; class --) {
		uint32_t blocks_at = summary->limits.block.failures[class];

		if (!summary->failures[class])
			continue;
		fprintf(out, "  %" PRIu32 " %s: reported at %" PRIu32, summary->failures[class],
		        class_table[class].name, summary->limits.report.failures[class]);
		if (blocks_at)
			fprintf(out, ", blocked at %" PRIu32 "\n", blocks_at);
		else
			fputs(", never blocked\n", out);
	}
	if (summary->answers)
		fprintf(out,
		        "  %" PRIu32 " answered, which cancels as many ordinary or peer failures\n",
		        summary->answers);
	if (summary->block_percent)
		fprintf(out, "  together %" PRIu32 "%% of a block\n", summary->block_percent);
}

void status_write_evidence(FILE *out, const struct evidence_summary *summary, struct moment now)
{
	const struct verdict *so_far = &summary->so_far;
	json_t *targets = event_targets(so_far);

	fprintf(out, "%s%s ", summary->is_network ? "its network " : "",
	        prefix_text(summary->source).text);
	if (summary->scanning)
		fprintf(out, "was reported for a scan of %" PRIu64 " probes", so_far->probes);
	else
		fprintf(out,
		        "failed against %" PRIu32 " targets in the last hour and %" PRIu32
		        " in the last day: %" PRIu32 "%% of a scan",
		        summary->recent_targets, summary->day_targets, summary->percent);
	fputc('\n', out);
	write_classes(out, summary);
	fprintf(out, "  kind %s, last seen ", probe_kind_name(so_far->kind));
	write_duration(out, MAX(0, now.steady_ns - so_far->last_ns));
	fputs(" ago, targets", out);
	for (size_t i = 0; i < json_array_size(targets); i++)
		fprintf(out, " %s", json_string_value(json_array_get(targets, i)));
	fputc('\n', out);
	json_decref(targets);
}

void status_write_suspect(FILE *out, const struct suspect *suspect, struct moment now)
{
	const char *tool = probe_tool_name(suspect->tool);

	fprintf(out, "%s is a suspect (%s): %s\n  named ",
	        prefix_text(suspect_source(suspect)).text, suspect_reason_name(suspect->reason),
	        suspect_reason_sign(suspect->reason));
	write_duration(out, MAX(0, now.steady_ns - suspect->named_s * SECOND_NS));
	fputs(" ago", out);
	if (suspect->port)
		fprintf(out, " at port %u", suspect->port);
	fprintf(out, "%s%s, last sign ", tool ? ", tool " : "", tool ? tool : "");
	write_duration(out, MAX(0, now.steady_ns - suspect->last_s * SECOND_NS));
	fputs(" ago\n", out);
}
