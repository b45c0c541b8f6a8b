/*
 * Sample and hold, repeats and the budgets, as nft/prefilter.nft has them and explains them.
 *
 * The tables are arrays under a keyed hash, so a flood makes the kernel allocate nothing. CPUs
 * share them without a lock: a lost update miscounts one token, or forgets one stranger.
 */
#pragma once

#include "base/sampling.h"
#include "segment.h"

#define SEEN_LINES 32768
#define TRIED_LINES 8192
#define METER_LINES 16384

/*
 * A note says that something was so until a time. It is one word, so that it cannot tear: the
 * time in units of about a millisecond, and under it some bits of the hash.
 */
#define NOTE_TAG_MASK ((UINT64_C(1) << 22) - 1)
#define NOTE_TIME_SHIFT 2

struct note_line {
	uint64_t notes[CACHE_LINE_BYTES / sizeof(uint64_t)];
};

/* A meter whose bucket is full remembers nothing, and so is free. */
struct meter {
	uint64_t hash;
	struct bucket bucket;
};

struct meter_line {
	struct meter meters[CACHE_LINE_BYTES / sizeof(struct meter)];
};

#define TABLE(name, line, count)                  \
	struct {                                  \
		__uint(type, BPF_MAP_TYPE_ARRAY); \
		__uint(max_entries, count);       \
		__type(key, uint32_t);            \
		__type(value, line);              \
	} name SEC(".maps")

TABLE(seen, struct note_line, SEEN_LINES);
TABLE(tried, struct note_line, TRIED_LINES);
TABLE(meters, struct meter_line, METER_LINES);

static __always_inline void *line_for(void *table, uint32_t lines, uint64_t hash)
{
	uint32_t place = hash_place(hash, lines);

	return bpf_map_lookup_elem(table, &place);
}

static __always_inline uint64_t note_of(uint64_t hash, int64_t until_ns)
{
	return ((uint64_t)until_ns << NOTE_TIME_SHIFT & ~NOTE_TAG_MASK) | (hash & NOTE_TAG_MASK);
}

static __always_inline bool note_holds(uint64_t note, int64_t now_ns)
{
	return note > note_of(NOTE_TAG_MASK, now_ns);
}

/*
 * The searches are global functions, which the verifier checks once and not for each path that
 * leads to them. Each returns a place in the line, or -1.
 */
__noinline int notes_find(const struct note_line *line, uint64_t hash, int64_t now_ns)
{
	for (int i = 0; line && i < (int)ARRAY_SIZE(line->notes); i++)
		if (!((line->notes[i] ^ hash) & NOTE_TAG_MASK) &&
		    note_holds(line->notes[i], now_ns))
			return i;
	return -1;
}

__noinline int notes_find_free(const struct note_line *line, int64_t now_ns)
{
	for (int i = 0; line && i < (int)ARRAY_SIZE(line->notes); i++)
		if (!note_holds(line->notes[i], now_ns))
			return i;
	return -1;
}

/* The one for @hash, else a free one. */
__noinline int meters_find(const struct meter_line *line, uint64_t hash, int64_t now_ns)
{
	int vacant = -1;

	for (int i = 0; line && i < (int)ARRAY_SIZE(line->meters); i++) {
		if (line->meters[i].hash == hash)
			return i;
		if (line->meters[i].bucket.full_at_ns <= now_ns)
			vacant = i;
	}
	return vacant;
}

/* Returns whether @place was one. */
static __always_inline bool notes_put(struct note_line *line, uint64_t place, uint64_t note)
{
	if (place >= ARRAY_SIZE(line->notes))
		return false;
	line->notes[place] = note;
	return true;
}

static __always_inline bool spend(struct bucket *bucket, const struct program_rate *rate,
                                  int64_t now_ns)
{
	return bucket_take(bucket, now_ns, rate->interval_ns, rate->burst);
}

static __always_inline bool admit_stranger(struct program_cpu *cpu, int64_t now_ns)
{
	return spend(&cpu->strangers, &settings.strangers, now_ns) &&
	       spend(&cpu->total, &settings.total, now_ns);
}

static __always_inline bool within_aggregate(struct program_cpu *cpu, bool admitted)
{
	if (!admitted)
		COUNT(cpu, rate_limited);
	return admitted;
}

/* Whether the probe may go to the daemon. If not, a counter says why. */
static __always_inline bool admit_returning(struct program_cpu *cpu, const struct segment *segment,
                                            uint64_t source, int64_t now_ns)
{
	/* The other classes may belong to a flow, and are metered by the pre-filter. */
	enum sampling_class class = segment->flags == TCP_SYN ? SAMPLING_SYN : SAMPLING_IMPOSSIBLE;
	uint64_t target = hash_words(&settings.key, segment->destination.halves[0] ^ source,
	                             segment->destination.halves[1], segment->port << 8 | class);
	uint64_t owner = hash_words(&settings.key, source, class, 0);
	struct note_line *targets = line_for(&tried, TRIED_LINES, target);
	struct meter_line *line = line_for(&meters, METER_LINES, owner);

	if (!targets || !line)
		return false;
	if (notes_find(targets, target, now_ns) >= 0) {
		COUNT(cpu, repeats);
		return false;
	}
	uint64_t place = meters_find(line, owner, now_ns);

	if (place >= ARRAY_SIZE(line->meters)) {
		COUNT(cpu, set_full);
		return within_aggregate(cpu, admit_stranger(cpu, now_ns));
	}
	line->meters[place].hash = owner;
	if (!spend(&line->meters[place].bucket, &settings.source, now_ns)) {
		COUNT(cpu, source_rate_limited);
		return false;
	}
	if (!within_aggregate(cpu, spend(&cpu->total, &settings.total, now_ns)))
		return false;
	notes_put(targets, notes_find_free(targets, now_ns),
	          note_of(target, now_ns + SAMPLING_TRIED_NS));
	return true;
}

/* The first half is an IPv4 address or a /64. Neighbours never get here. */
static __always_inline uint64_t budgets_source(const struct segment *segment)
{
	return hash_words(&settings.key, segment->source.halves[0], segment->v6, 0);
}

static __always_inline bool budgets_have_seen(uint64_t source, int64_t now_ns)
{
	return notes_find(line_for(&seen, SEEN_LINES, source), source, now_ns) >= 0;
}

enum standing {
	RETURNING,
	ADMITTED, /* a stranger who is now noted */
	REFUSED,
};

static __always_inline enum standing budgets_recognise(struct program_cpu *cpu,
                                                       struct bucket *admissions, uint64_t source,
                                                       int64_t now_ns)
{
	struct note_line *line = line_for(&seen, SEEN_LINES, source);
	uint64_t note = note_of(source, now_ns + SAMPLING_SEEN_NS);

	if (!line)
		return REFUSED;
	if (notes_put(line, notes_find(line, source, now_ns), note))
		return RETURNING;
	/* Most of a flood ends here. */
	if (!spend(admissions, &settings.admissions, now_ns))
		return REFUSED;
	if (!notes_put(line, notes_find_free(line, now_ns), note))
		COUNT(cpu, set_full);
	return ADMITTED;
}
