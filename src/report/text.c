#include <string.h>

#include "base/text.h"
#include "report/page.h"
#include "report/words.h"

#define LINE_WIDTH 79
#define COUNT_WIDTH 9
#define NAME_WIDTH 24

/* A sentence stays on one line if it can, and is broken between words if not. */
static void write_wrapped(FILE *out, const char *lead, const char *text)
{
	int indent = (int)strlen(lead), column = indent;

	fputs(lead, out);
	for (size_t length; (length = strcspn(text += strspn(text, " "), " ")); text += length) {
		struct phrase word;

		if (column > indent && column + 1 + length > LINE_WIDTH)
			column = fprintf(out, "\n%*s", indent, "") - 1;
		else if (column > indent)
			column += fprintf(out, " ");
		column += snprintf(word.text, sizeof(word.text), "%.*s", (int)length, text);
		text_write_printable(out, word.text);
	}
	fputc('\n', out);
}

static void write_conclusion(FILE *out, const json_t *conclusion)
{
	write_wrapped(out, "", field_text(conclusion, "headline"));
	FIELD_FOR_EACH(finding, conclusion, "findings") {
		fputc('\n', out);
		write_wrapped(out, "  * ", field_text(finding, "fact"));
		write_wrapped(out, "    ", field_text(finding, "advice"));
	}
	if (*field_text(conclusion, "hint")) {
		fputc('\n', out);
		write_wrapped(out, "  ", field_text(conclusion, "hint"));
	}
	FIELD_FOR_EACH(paragraph, conclusion, "paragraphs") {
		fputc('\n', out);
		FIELD_FOR_EACH(sentence, paragraph, "sentences")
			write_wrapped(out, "", json_string_value(sentence));
	}
}

static void write_row(FILE *out, const json_t *row)
{
	const char *name = field_text(row, "name"), *remark = field_text(row, "remark");

	fprintf(out, "%*s  ", COUNT_WIDTH, field_text(row, "count"));
	text_write_printable(out, name);
	if (*remark)
		fprintf(out, "%*s ", MAX(NAME_WIDTH - (int)strlen(name), 0), "");
	text_write_printable(out, remark);
	fputc('\n', out);
}

void report_write_text(FILE *out, const json_t *report)
{
	json_t *page = page_of(report);

	text_write_printable(out, field_text(page, "title"));
	fprintf(out, ", %s\n\n", field_text(page, "period"));
	write_conclusion(out, json_object_get(page, "conclusion"));
	FIELD_FOR_EACH(table, page, "tables") {
		fprintf(out, "\n%s, by %s\n", field_text(table, "title"),
		        field_text(table, "unit"));
		FIELD_FOR_EACH(row, table, "rows")
			write_row(out, row);
	}
	json_decref(page);
}
