/* A report for people. Text and HTML draw the same page, so they cannot say different things. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/*
 * A new reference to the page for @report, all in words: "title", "period" and "conclusion";
 * "tiles", each with a "count" and a "name"; and "tables", each with a "title", a "unit" and
 * "rows". A row has a "name", "count", "remark", a "weight" for its bar, and perhaps a "level".
 */
json_t *page_of(const json_t *report);

void report_write_text(FILE *out, const json_t *report);

/* It loads nothing, and has no script or image, which mail programs would drop. */
void report_write_html(FILE *out, const json_t *report);
