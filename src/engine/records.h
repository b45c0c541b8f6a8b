/*
 * A record holds the evidence on one source, network or worm, and what its verdicts will say. This
 * is what the three have in common: a record's life from its first failure to the end of its scan.
 */
#pragma once

#include "base/prefix_set.h"
#include "engine/answers.h"
#include "engine/evidence.h"

/* The value that has led by weight so far (Boyer and Moore's majority vote). */
struct vote {
	uint8_t value, lead;
};

enum record_stage {
	STAGE_COUNTING,
	STAGE_WAITING, /* a network with enough evidence, which a flood may yet explain */
	STAGE_REPORTED,
};

struct record {
	uint64_t hash;
	struct prefix source;
	struct evidence evidence;
	enum record_stage stage;
	bool local, outward;
	bool blockable; /* it has had a blockable verdict */
	uint8_t zone;
	int64_t first_ns, last_ns;
	uint64_t probes;
	struct vote kind, tool;
	uint32_t interface;
	uint8_t mac[MAC_BYTES];
	uint8_t sample_count;
	struct target samples[VERDICT_SAMPLES];

	struct prefix named; /* in its verdicts: the source, or one address of a /64 */
	uint64_t scan_id;    /* of its latest scan, or 0 */
	int64_t verdict_ns;  /* of its latest verdict, or of the start of its wait */
	int64_t idle_ns;     /* the silence that ends its scan */

	/* Of a network: its failures since a pause, and those of all networks before that. */
	uint32_t run, all_before_run;

	struct failure failures[];
};

/* Start with the first four fields alone, and call records_resize(). */
struct records {
	struct shared *shared;
	const struct answers *answers;
	size_t size_bytes;
	enum {
		OF_SOURCES,
		OF_WORMS,
		OF_NETWORKS
	} kind;

	struct table table;
	uint32_t capacity; /* of each record's evidence */
	uint32_t *due_s;   /* for each place in the table: when to look at it again, or 0 */
	int64_t next_due_ns;
};

/* Gives each record room for @capacity failures. Fails with -ENOMEM, and then changes nothing. */
int records_resize(struct records *records, uint32_t capacity);
void records_free(struct records *records);

static inline void records_prefetch(const struct records *records, uint64_t hash)
{
	table_prefetch_entry(&records->table, hash, sizeof(struct record) + CACHE_LINE_BYTES);
}

/* NULL if there is none. */
struct record *records_find(struct records *records, uint64_t hash);

/* A blank one, for the source or network that has @failed. It may end the scan of another. */
struct record *records_add(struct records *records, struct prefix source, uint64_t hash,
                           const struct failed_probe *failed);

/* Sums up its scan, if it has one, and forgets it. */
void records_remove(struct records *records, struct record *record);

/* Does that to what overlaps @prefixes; or to everybody, if that is NULL. */
void records_forget(struct records *records, const struct prefix_set *prefixes);

/* Counts a new failure for the verdicts. The caller adds it to the evidence. */
void records_note(struct records *records, struct record *record,
                  const struct failed_probe *failed);

/* Dates the scan by the failures in @window, which made it one, and not by older ones. */
void records_start_scan(struct records *records, struct record *record,
                        const struct window *window);

struct verdict record_verdict(const struct record *record, enum verdict_type type);

/* A VERDICT_SCAN or VERDICT_GOES_ON on record->named. */
void records_emit(struct records *records, struct record *record, enum verdict_type type,
                  bool blockable);

/* Has records_run_due() call back for @record once, within a second after @time_ns. */
void records_schedule(struct records *records, const struct record *record, int64_t time_ns);

/* Ends the scans that are over, and calls back for the records that were waiting. */
void records_run_due(struct records *records, void (*decide)(void *context, struct record *record),
                     void *context);
