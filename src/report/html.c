#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "report/page.h"
#include "report/words.h"

#define CHART_HEIGHT 70

/* Tables do the layout, since mail programs know little else. */
static const char style[] =
	"body{max-width:780px;margin:28px auto;padding:0 16px;color:#1c252c;background:#fff;"
	"font:15px/1.45 system-ui,'Segoe UI',Helvetica,Arial,sans-serif}\n"
	"h1{font-size:22px;margin:0;overflow-wrap:anywhere}\n"
	"h2{font-size:17px;margin:0}\n"
	"p{margin:0}\n"
	"table{width:100%;border-collapse:collapse;table-layout:fixed}\n"
	"small,.faint{color:#5a6672}\n"
	".verdict{margin:18px 0;padding:16px 20px;border-left:6px solid #7b8794;background:#f2f4f6}\n"
	".verdict.act{border-color:#b3261e;background:#fcefed}\n"
	".verdict.check{border-color:#b26a00;background:#fff6e5}\n"
	".verdict.fine{border-color:#23774a;background:#ebf7f0}\n"
	".verdict h2{font-size:20px;line-height:1.3}\n"
	".finding{margin-top:12px;overflow-wrap:anywhere}\n"
	".note{margin:10px 0}\n"
	".tiles{margin:22px 0;border:solid #dfe4e8;border-width:1px 0}\n"
	".tiles td{padding:12px 8px 12px 0;vertical-align:top;font-size:13px}\n"
	".tiles b{font-size:26px;line-height:1.2}\n"
	".chart{margin-top:8px}\n"
	".chart td{padding:0 1px;vertical-align:bottom;border-bottom:1px solid #9aa5ae}\n"
	".chart .gap{background:#e3e6e9;print-color-adjust:exact}\n"
	".list{margin-top:26px;font-size:14px;overflow-wrap:anywhere;break-inside:avoid}\n"
	".list th{padding-bottom:4px;text-align:left;vertical-align:bottom;font-weight:normal}\n"
	".list td{padding:4px 0;border-top:1px solid #e8ecef}\n"
	".list .count{padding-right:10px;text-align:right;white-space:nowrap}\n"
	".list .act td{color:#b3261e;font-weight:600}\n"
	".bar{min-height:1px;background:#4a78a8;print-color-adjust:exact}\n"
	".list .bar{height:9px}\n"
	".act .bar{background:#b3261e}\n"
	"footer{margin-top:28px;font-size:12px}\n";

static const char glossary[] =
	"A <i>probe</i> is a try at a port that did not answer. A <i>scanner</i> has made enough of them to "
	"leave no doubt. A <i>suspect</i> has shown a sign of scanning, such as a scanning tool's packet. "
	"A service is <i>private</i> unless its port is set as public. An answer means that the port is "
	"open, and not that anyone got in. The <i>cloak</i> leaves a doubtful first attempt unanswered: real clients repeat it, and most scanners do not. A + after a number means at least that many.";

static void write_escaped(FILE *out, const char *text)
{
	while (*text) {
		size_t control_bytes = text_control_bytes(text);

		if (strchr("&<>\"'", *text))
			fprintf(out, "&#%d;", *text);
		else
			fputc(control_bytes ? '?' : *text, out);
		text += MAX(control_bytes, 1);
	}
}

/* Each {key} in @template stands for that field of @object, as text. */
static void fill(FILE *out, const char *template, const json_t *object)
{
	for (const char *start; (start = strchr(template, '{'));
	     template = strchr(start, '}') + 1) {
		const char *text = json_string_value(
			json_object_getn(object, start + 1, strcspn(start + 1, "}")));

		fwrite(template, 1, start - template, out);
		write_escaped(out, text ? text : "");
	}
	fputs(template, out);
}

/* Rounded up, so that a count of one shows. */
static long long scaled(long long count, long long most, long long size)
{
	return most ? (count * size + most - 1) / most : 0;
}

static void write_conclusion(FILE *out, const json_t *conclusion)
{
	fill(out, "<div class='verdict {level}'>\n<h2>{headline}</h2>\n", conclusion);
	FIELD_FOR_EACH(finding, conclusion, "findings")
		fill(out, "<p class='finding'>{fact}<br>\n<b>What to do:</b> {advice}</p>\n",
		     finding);
	if (*field_text(conclusion, "hint"))
		fill(out, "<p class='finding'><small>{hint}</small></p>\n", conclusion);
	fputs("</div>\n", out);
	FIELD_FOR_EACH(paragraph, conclusion, "paragraphs") {
		fputs("<p class='note'>\n", out);
		FIELD_FOR_EACH(sentence, paragraph, "sentences") {
			write_escaped(out, json_string_value(sentence));
			fputc('\n', out);
		}
		fputs("</p>\n", out);
	}
}

static struct phrase step_words(long long step_s)
{
	int64_t step_ns = step_s * SECOND_NS;

	if (step_ns >= DAY_NS)
		return words_count(step_ns / DAY_NS, "day", "days");
	if (step_ns >= HOUR_NS)
		return words_count(step_ns / HOUR_NS, "hour", "hours");
	return step_ns >= MINUTE_NS ? words_count(step_ns / MINUTE_NS, "minute", "minutes")
	                            : words_count(step_s, "second", "seconds");
}

static long long named_in(const json_t *step)
{
	return field_number(step, "scans") + field_number(step, "suspects");
}

static void write_timeline(FILE *out, const json_t *report)
{
	const json_t *steps = json_object_get(report, "timeline");
	long long most = 0;

	FIELD_FOR_EACH(step, report, "timeline")
		most = MAX(most, named_in(step));
	if (!most || json_array_size(steps) < 2)
		return;
	fprintf(out,
	        "<h2>When they were noticed</h2>\n<small>Scans and new suspects. A bar is %s, and the highest is %s.%s</small>\n<table class='chart'><tr>\n",
	        step_words(field_number(report, "step_seconds")).text, words_number(most).text,
	        json_array_size(json_object_get(report, "gaps"))
	                ? " Grey marks a gap in the record."
	                : "");
	FIELD_FOR_EACH(step, report, "timeline")
		fprintf(out,
		        "<td%s title='%s: %lld'><div class='bar' style='height:%lldpx'></div></td>\n",
		        json_is_true(json_object_get(step, "has_gap")) ? " class='gap'" : "",
		        words_minute(step, "time").text, named_in(step),
		        scaled(named_in(step), most, CHART_HEIGHT));
	fprintf(out,
	        "</tr></table>\n<table><tr><td><small>%s</small></td><td style='text-align:right'><small>%s</small></td></tr></table>\n",
	        words_minute(json_array_get(steps, 0), "time").text,
	        words_minute(report, "until").text);
}

static void write_table(FILE *out, const json_t *table)
{
	long long most = 0;

	FIELD_FOR_EACH(row, table, "rows")
		most = MAX(most, field_number(row, "weight"));
	fill(out,
	     "<table class='list'>\n<tr><th style='width:34%'><h2>{title}</h2></th><th class='count' style='width:5em'><small>{unit}</small></th><th style='width:16%'></th><th></th></tr>\n",
	     table);
	FIELD_FOR_EACH(row, table, "rows") {
		fill(out, "<tr class='{level}'><td>{name}</td><td class='count'>{count}</td>", row);
		fprintf(out, "<td><div class='bar' style='width:%lld%%'></div></td>",
		        scaled(field_number(row, "weight"), most, 90));
		fill(out, "<td class='faint'>{remark}</td></tr>\n", row);
	}
	fputs("</table>\n", out);
}

void report_write_html(FILE *out, const json_t *report)
{
	json_t *page = page_of(report);

	fill(out,
	     "<!DOCTYPE html>\n<html lang='en'><head><meta charset='utf-8'>\n<meta name='viewport' content='width=device-width'>\n<title>{title}</title>\n",
	     page);
	fprintf(out, "<style>\n%s</style></head>\n", style);
	fill(out, "<body>\n<h1>{title}</h1>\n<p class='faint'>{period}</p>\n", page);
	write_conclusion(out, json_object_get(page, "conclusion"));
	fputs("<table class='tiles'><tr>\n", out);
	FIELD_FOR_EACH(tile, page, "tiles")
		fill(out, "<td><b>{count}</b><br>{name}</td>\n", tile);
	fputs("</tr></table>\n", out);
	write_timeline(out, report);
	FIELD_FOR_EACH(table, page, "tables")
		write_table(out, table);
	fprintf(out,
	        "<footer class='faint'>%s Made by " PACKAGE_STRING ".</footer>\n</body></html>\n",
	        glossary);
	json_decref(page);
}
