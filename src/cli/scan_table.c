#include "cli/scan_table.h"

#include <inttypes.h>

#include "events/format.h"

int scan_table_add(struct scan_table *table, const struct verdict *scan)
{
	struct scan_row row = { .source = scan->source,
		                .probes = scan->probes,
		                .scans = 1,
		                .began_ns = MAX(0, scan->began_ns),
		                .last_ns = scan->last_ns,
		                .kind = scan->kind,
		                .tool = scan->tool,
		                .sample_count = MIN(scan->sample_count, SCAN_TABLE_SAMPLES) };

	memcpy(row.samples, scan->samples, sizeof(row.samples));
	return array_add(table, row);
}

static int by_probes(const void *a, const void *b)
{
	const struct scan_row *first = a, *second = b;

	if (first->probes != second->probes)
		return first->probes > second->probes ? -1 : 1;
	if (first->began_ns != second->began_ns)
		return first->began_ns < second->began_ns ? -1 : 1;
	return prefix_compare(&first->source, &second->source);
}

static int by_source(const void *a, const void *b)
{
	const struct scan_row *first = a, *second = b;
	int order = prefix_compare(&first->source, &second->source);

	return order ? order : by_probes(a, b);
}

/* A source makes a scan of each network that it sweeps, and a new one after each pause. */
static void join_scans(struct scan_table *table)
{
	struct scan_row *joined = NULL;
	size_t count = 0;

	array_sort(table, by_source);
	ARRAY_FOR_EACH(row, table) {
		if (!joined || !prefix_equal(joined->source, row->source)) {
			joined = &table->items[count++];
			*joined = *row;
			continue;
		}
		joined->probes += row->probes;
		joined->scans++;
		joined->began_ns = MIN(joined->began_ns, row->began_ns);
		joined->last_ns = MAX(joined->last_ns, row->last_ns);
	}
	table->count = count;
}

/* An address is not repeated for its further ports. */
static void write_samples(FILE *out, const struct scan_row *row)
{
	struct verdict scan = { .sample_count = row->sample_count };

	memcpy(scan.samples, row->samples, sizeof(row->samples));
	json_t *targets = event_targets(&scan);

	for (size_t i = 0; i < json_array_size(targets); i++) {
		const char *text = json_string_value(json_array_get(targets, i));
		bool again = i && row->samples[i].port &&
		             addr_equal(row->samples[i].address, row->samples[i - 1].address);

		fprintf(out, " %s", again && strchr(text, ':') ? strrchr(text, ':') : text);
	}
	fputs(" ...\n", out);
	json_decref(targets);
}

void scan_table_write(FILE *out, struct scan_table *table, size_t most_rows)
{
	int width = (int)strlen("SOURCE");

	if (!table->count)
		return;
	join_scans(table);
	array_sort(table, by_probes);
	size_t shown = MIN(table->count, most_rows);

	for (size_t i = 0; i < shown; i++)
		width = MAX(width, (int)strlen(prefix_text(table->items[i].source).text));
	fprintf(out, "%-20s %-*s %-8s %7s %5s %7s %-8s %s\n", "BEGAN", width, "SOURCE", "KIND",
	        "PROBES", "SCANS", "LASTED", "TOOL", "TARGETS");
	for (const struct scan_row *row = table->items; row < table->items + shown; row++) {
		const char *tool = probe_tool_name(row->tool);

		fprintf(out, "%.19sZ %-*s %-8s %7" PRIu64 " %5" PRIu64 " %7s %-8s",
		        time_text(row->began_ns).text, width, prefix_text(row->source).text,
		        probe_kind_name(row->kind), row->probes, row->scans,
		        duration_text(row->last_ns - row->began_ns).text, tool ? tool : "-");
		write_samples(out, row);
	}
	if (shown < table->count)
		fprintf(out, "and %zu more; --top %zu lists all\n", table->count - shown,
		        table->count);
	fputc('\n', out);
}
