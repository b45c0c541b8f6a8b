/* The table that `replay` prints: one row for each scanner, the busiest first. */
#pragma once

#include <stdio.h>

#include "base/array.h"
#include "engine/verdict.h"

#define SCAN_TABLE_SAMPLES 3

/* All but the sums and the times are those of the scanner's largest scan. */
struct scan_row {
	struct prefix source;
	uint64_t probes, scans;
	int64_t began_ns, last_ns;
	enum probe_kind kind;
	enum probe_tool tool;
	size_t sample_count;
	struct target samples[SCAN_TABLE_SAMPLES];
};

/* All zeroes is empty. Free it with array_free(). */
struct scan_table ARRAY_OF(struct scan_row);

/* Takes a VERDICT_END. Fails with -ENOMEM. */
int scan_table_add(struct scan_table *table, const struct verdict *scan);

/* Call it once, after the last scan. */
void scan_table_write(FILE *out, struct scan_table *table, size_t most_rows);
