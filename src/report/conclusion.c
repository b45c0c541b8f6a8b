#include "report/conclusion.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "history/targets.h"
#include "report/words.h"

#define MOST_FINDINGS 5

static const char urgent_advice[] =
	"Close the port in the firewall, or have the service listen on a private address only. "
	"Then check its logs for misuse.";
static const char ssh_advice[] =
	"Let only your own addresses or a VPN reach it, or at least turn off logins by password.";
static const char inside_advice[] =
	"Find out what runs there, since malware spreads in this way. If it is meant to scan, add it to the setting allow.";
static const char public_hint[] =
	"If a service is meant for everyone, add its port to the setting public_ports.";

static long long total(const json_t *report, const char *key)
{
	return field_number(json_object_get(report, "totals"), key);
}

static bool has_losses(const json_t *report)
{
	return strcmp(field_text(report, "complete_since"), field_text(report, "since")) > 0 &&
	       !field_is(report, "complete_since", field_text(report, "begins"));
}

static size_t count_in(const json_t *report, const char *list)
{
	return json_array_size(json_object_get(report, list));
}

static bool is_stopped(const json_t *report)
{
	return json_is_true(json_object_get(report, "daemon_stopped"));
}

/* "redis", or "port 4711/tcp" */
static struct phrase name_of(const json_t *port)
{
	bool is_known = !field_is(port, "service", "unknown");
	struct phrase name = { "" };

	phrase_add(&name, "", is_known ? field_text(port, "service") : "port");
	phrase_add(&name, " ", is_known ? "" : field_text(port, "port"));
	return name;
}

static json_t *finding_on(const json_t *report, const json_t *port)
{
	bool is_urgent = json_is_true(json_object_get(port, "urgent"));
	const json_t *first = NULL;
	struct phrase place = { "" };
	long long others = -1;

	FIELD_FOR_EACH(exposed, report, "exposed")
		if (field_is(port, "port", target_service_part(field_text(exposed, "target"))) &&
		    !++others)
			first = exposed;
	phrase_add(&place, "", field_text(first, "target"));
	if (others)
		phrase_add(&place, " and ",
		           words_count(others, "more address", "more addresses").text);
	phrase_add(&place, ", run by ", field_text(first, "process"));
	json_t *fact = json_sprintf(
		"The %s%s at %s%s answered at least %s.",
		field_is(port, "service", "unknown") ? "" : field_text(port, "service"),
		field_is(port, "service", "unknown") ? "service" : " service", place.text,
		*field_text(first, "process") ? "," : "",
		words_count(field_number(port, "sources"), "scanner or suspect",
	                    "scanners or suspects")
			.text);

	return json_pack("{so ss}", "fact", fact, "advice", is_urgent ? urgent_advice : ssh_advice);
}

static json_t *finding_on_inside(const json_t *inside)
{
	size_t count = json_array_size(inside), named = MIN(count, MOST_FINDINGS);
	struct phrase names = { "" };

	for (size_t i = 0; i < named; i++)
		phrase_add(&names, ", ", json_string_value(json_array_get(inside, i)));
	phrase_add(&names, " ", count > named ? "and others" : "");
	return json_pack(
		"{so ss}", "fact",
		json_sprintf(
			"Scans came from %s, as used inside a network: %s.",
			words_count((long long)count, "private address", "private addresses").text,
			names.text),
		"advice", inside_advice);
}

static json_t *exposed_headline(const json_t *ports)
{
	size_t count = json_array_size(ports), named = MIN(count, MOST_FINDINGS);
	struct phrase names = { "" };

	for (size_t i = 0; i < named; i++)
		phrase_add(&names, i + 1 == count ? " and " : ", ",
		           name_of(json_array_get(ports, i)).text);
	if (count > named)
		phrase_add(&names, " and ",
		           words_count((long long)(count - named), "other", "others").text);
	return json_sprintf(
		"Scanners reached %s: %s.",
		words_count((long long)count, "private service", "private services").text,
		names.text);
}

static json_t *verdict_on(const json_t *report)
{
	const json_t *ports = json_object_get(report, "exposed_ports");
	const char *level = "unknown", *headline;

	if (json_array_size(ports))
		return json_pack("{ss so}", "level",
		                 json_is_true(json_object_get(json_array_get(ports, 0), "urgent"))
		                         ? "act"
		                         : "check",
		                 "headline", exposed_headline(ports));
	if (field_is(report, "basis", "fleet")) {
		headline =
			"The fleet shares who scans. Each member's own report says what was reached.";
	} else if (field_is(report, "basis", "firewall_log")) {
		headline =
			"A firewall's log shows who was refused, and cannot show what scanners reached.";
	} else if (count_in(report, "inside")) {
		level = "check";
		headline =
			"No scanner was seen to reach a private service, but scans came from inside.";
	} else if (has_losses(report) || count_in(report, "gaps")) {
		headline =
			"No scanner is on record as reaching a private service, but the record has gaps.";
	} else if (is_stopped(report)) {
		headline = "No scanner was seen to reach a private service while the daemon ran.";
	} else {
		level = "fine";
		headline =
			"No scanner was seen to reach a private service. There is nothing to do.";
	}
	return json_pack("{ss ss}", "level", level, "headline", headline);
}

PRINTF_LIKE(2, 3)
static void add_note(json_t *notes, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	json_array_append_new(notes, json_vsprintf(format, args));
	va_end(args);
}

static void note_defence(json_t *notes, const json_t *report)
{
	const json_t *defence = json_object_get(report, "defence");
	long long hidden = field_number(defence, "hidden"),
		  blocked = field_number(defence, "blocked");
	long long would_block = field_number(defence, "would_block");

	if (!json_is_object(defence))
		return;
	if (hidden)
		add_note(notes, "The cloak hid the private ports from %s, and let %s through.",
		         words_count(hidden, "attempt to connect", "attempts to connect").text,
		         words_count(field_number(defence, "passed"), "repeated one",
		                     "repeated ones")
		                 .text);
	if (blocked)
		add_note(notes, "Blocks shut out %s.",
		         words_count(blocked, "scanner or suspect", "scanners and suspects").text);
	if (would_block)
		add_note(notes, "Blocks would have shut out %s, but the mode is observe.",
		         words_count(would_block, "address", "addresses").text);
	if (!hidden && !blocked && !would_block && total(report, "sources"))
		add_note(notes, "No scanner was blocked.");
}

bool conclusion_compares(const json_t *report)
{
	return json_is_true(json_object_get(json_object_get(report, "before"), "complete"));
}

static void note_sources(json_t *notes, const json_t *report)
{
	long long sources = total(report, "sources"), networks = field_number(report, "networks");
	long long before = field_number(json_object_get(report, "before"), "sources");
	long long scanners = field_number(report, "scanners");
	struct phrase seen = { "" }, labels = { "" };

	if (scanners)
		seen = words_count(scanners, "scanner", "scanners");
	if (sources > scanners)
		phrase_add(&seen, " and ",
		           words_count(sources - scanners, "suspect", "suspects").text);
	if (sources)
		add_note(notes, "In all, %s %s seen.", seen.text, sources == 1 ? "was" : "were");
	else if (!networks)
		add_note(notes, "No scanner and no suspect was seen.");
	if (before && conclusion_compares(report))
		add_note(notes, "That is %lld%% %s than the %s of the period before.",
		         100 * llabs(sources - before) / before,
		         sources < before ? "fewer" : "more", words_number(before).text);
	FIELD_FOR_EACH(label, report, "labels") {
		struct phrase entry = words_number(field_number(label, "sources"));

		phrase_add(&entry, " on ", field_text(label, "label"));
		phrase_add(&labels, ", ", entry.text);
	}
	if (*labels.text)
		add_note(notes, "Some are on lists of known scanners: %s.", labels.text);
	if (networks)
		add_note(notes, "Scans were also spread over the addresses of %s.",
		         words_count(networks, "network", "networks").text);
}

static void note_gaps(json_t *notes, const json_t *report)
{
	const json_t *longest = NULL;

	FIELD_FOR_EACH(gap, report, "gaps")
		if (field_number(gap, "seconds") >= field_number(longest, "seconds"))
			longest = gap;
	if (longest)
		add_note(notes,
		         "Nothing was recorded from %s to %s UTC, as when the daemon does not run.",
		         words_minute(longest, "since").text, words_minute(longest, "until").text);
	if (count_in(report, "gaps") > 1)
		add_note(notes, "That is the longest of %zu such gaps.", count_in(report, "gaps"));
}

static void note_coverage(json_t *notes, const json_t *report)
{
	if (is_stopped(report))
		add_note(notes,
		         "The daemon is not running, so the time since it stopped is not covered.");
	if (strcmp(field_text(report, "begins"), field_text(report, "since")) > 0)
		add_note(
			notes,
			"The history begins on %s UTC, so the time from %s until then is not covered.",
			words_minute(report, "begins").text, words_minute(report, "since").text);
	note_gaps(notes, report);
	if (field_number(report, "degraded"))
		add_note(notes,
		         "The daemon was degraded %s and may have missed scans; '" PACKAGE
		         " history --event degraded' says why.",
		         words_count(field_number(report, "degraded"), "time", "times").text);
	if (has_losses(report))
		add_note(
			notes,
			"Some events from before %s UTC may be missing, as after a flood, a full disk or a crash, so the figures may be too low.",
			words_minute(report, "complete_since").text);
}

static void add_paragraph(json_t *paragraphs, void (*note)(json_t *notes, const json_t *report),
                          const json_t *report)
{
	json_t *notes = json_array();

	note(notes, report);
	if (json_array_size(notes))
		json_array_append_new(paragraphs, json_pack("{sO}", "sentences", notes));
	json_decref(notes);
}

json_t *conclusion_of(const json_t *report)
{
	json_t *conclusion = verdict_on(report), *findings = json_array(),
	       *paragraphs = json_array();

	FIELD_FOR_EACH(port, report, "exposed_ports")
		if (json_array_size(findings) < MOST_FINDINGS)
			json_array_append_new(findings, finding_on(report, port));
	if (json_array_size(findings))
		json_object_set_new(conclusion, "hint", json_string(public_hint));
	if (count_in(report, "inside"))
		json_array_append_new(findings,
		                      finding_on_inside(json_object_get(report, "inside")));
	add_paragraph(paragraphs, note_defence, report);
	add_paragraph(paragraphs, note_sources, report);
	add_paragraph(paragraphs, note_coverage, report);
	json_object_set_new(conclusion, "findings", findings);
	json_object_set_new(conclusion, "paragraphs", paragraphs);
	return conclusion;
}

json_t *conclusion_sentences(const json_t *report)
{
	json_t *conclusion = conclusion_of(report);
	json_t *sentences = json_pack("[O]", json_object_get(conclusion, "headline"));

	FIELD_FOR_EACH(finding, conclusion, "findings") {
		json_array_append(sentences, json_object_get(finding, "fact"));
		json_array_append(sentences, json_object_get(finding, "advice"));
	}
	json_array_append(sentences, json_object_get(conclusion, "hint"));
	FIELD_FOR_EACH(paragraph, conclusion, "paragraphs")
		json_array_extend(sentences, json_object_get(paragraph, "sentences"));
	json_decref(conclusion);
	return sentences;
}
