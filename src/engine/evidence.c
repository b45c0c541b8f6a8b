#include "engine/evidence.h"

#include "base/ports.h"
#include "base/units.h"
#include "base/util.h"

struct failure failure_of(const struct hash_key *key, const struct probe *probe,
                          enum failure_class class, uint32_t time_s)
{
	struct addr host = probe->destination;
	uint32_t hash = hash_words(key, host.high, host.low >> 16, probe->protocol) + host.low;

	return (struct failure){
		.target = hash << 16 | probe->port,
		.time_s = time_s,
		.class = class,
		.sender = sender_of(key, probe->source.low),
	};
}

struct failure *evidence_find(const struct evidence *evidence, uint32_t target)
{
	for (uint32_t i = 0; i < evidence->count; i++)
		if (evidence->failures[i].target == target)
			return &evidence->failures[i];
	return NULL;
}

void evidence_remove(struct evidence *evidence, struct failure *failure)
{
	*failure = evidence->failures[--evidence->count];
}

void evidence_remove_sender(struct evidence *evidence, uint8_t sender)
{
	for (uint32_t i = evidence->count; i-- > 0;)
		if (evidence->failures[i].sender == sender)
			evidence_remove(evidence, &evidence->failures[i]);
}

/* A failure that is removed cannot come back to life when the time wraps. */
static void remove_expired(struct evidence *evidence, uint32_t now_s)
{
	for (uint32_t i = evidence->count; i-- > 0;)
		if (!failure_is_live(evidence->failures[i], now_s))
			evidence_remove(evidence, &evidence->failures[i]);
}

/* The oldest ordinary failure whose port would stay without it, or NULL. */
static struct failure *further_host(const struct evidence *evidence, uint32_t now_s)
{
	struct failure *oldest = NULL;
	struct ports seen = { 0 };

	for (uint32_t i = 0; i < evidence->count; i++) {
		struct failure *each = &evidence->failures[i];

		if (each->class != CLASS_ORDINARY)
			continue;
		if (ports_has(&seen, failure_port(*each)) &&
		    (!oldest || failure_age_s(*each, now_s) > failure_age_s(*oldest, now_s)))
			oldest = each;
		ports_add(&seen, failure_port(*each));
	}
	return oldest;
}

/* The oldest of the lightest class. */
static struct failure *weakest(const struct evidence *evidence, uint32_t now_s)
{
	struct failure *least = evidence->failures;

	for (struct failure *each = least; each < evidence->failures + evidence->count; each++)
		if (each->class < least->class ||
		    (each->class == least->class &&
		     failure_age_s(*each, now_s) > failure_age_s(*least, now_s)))
			least = each;
	struct failure *further = evidence->keeps_ports && least->class == CLASS_ORDINARY
	                                  ? further_host(evidence, now_s)
	                                  : NULL;

	return further ? further : least;
}

bool evidence_add(struct evidence *evidence, struct failure failure, uint32_t now_s)
{
	remove_expired(evidence, now_s);
	evidence->heaviest = MAX(evidence->heaviest, failure.class);
	struct failure *held = evidence_find(evidence, failure.target);

	if (!held && evidence->count < evidence->capacity) {
		evidence->failures[evidence->count++] = failure;
		return true;
	}
	bool is_repeat =
		held && held->class == failure.class && failure_age_s(*held, now_s) < HOUR_S;

	if (!held)
		held = weakest(evidence, now_s);
	if (held->class > failure.class)
		return false;
	*held = failure;
	return !is_repeat;
}

static bool is_weighed(struct failure failure, const struct weighing *weighing)
{
	return failure_is_live(failure, weighing->now_s) &&
	       (weighing->sender == ANY_SENDER || weighing->sender == failure.sender);
}

static uint32_t count_ordinary_ports(const struct evidence *evidence,
                                     const struct weighing *weighing, uint32_t window_s)
{
	struct ports seen = { 0 };
	uint32_t count = 0;

	EVIDENCE_FOR_EACH(failure, evidence) {
		if (failure->class != CLASS_ORDINARY || !is_weighed(*failure, weighing) ||
		    failure_age_s(*failure, weighing->now_s) >= window_s)
			continue;
		count += !ports_has(&seen, failure_port(*failure));
		ports_add(&seen, failure_port(*failure));
	}
	return count;
}

/* Rule 2: each target that has answered cancels one failure, the heaviest that it can. */
static uint64_t add_up(const uint32_t failures[CLASS_COUNT], const uint64_t weights[CLASS_COUNT],
                       uint32_t answers)
{
	uint64_t sum = 0;

	for (enum failure_class class = CLASS_COUNT - 1; class > CLASS_NONE; class --) {
		uint32_t cancelled =
			class_table[class].cancellable ? MIN(failures[class], answers) : 0;

		answers -= cancelled;
		sum += (failures[class] - cancelled) * weights[class];
	}
	return sum;
}

static void weigh_window(struct window *window, const struct evidence *evidence,
                         const struct weighing *weighing, uint32_t window_s)
{
	const struct limits *limits = weighing->limits;
	uint32_t blocking[CLASS_COUNT];

	memcpy(blocking, window->of, sizeof(blocking));
	/* Rule 3: for a block, a local source's ordinary failures count once for each port. */
	if (weighing->local && blocking[CLASS_ORDINARY] > 1)
		blocking[CLASS_ORDINARY] = count_ordinary_ports(evidence, weighing, window_s);
	window->report = add_up(window->of, limits->report.weights, weighing->answers);
	if (weighing->may_block)
		window->block = add_up(blocking, limits->block.weights, weighing->answers);
}

static void count(struct window *window, enum failure_class class, uint32_t age_s)
{
	window->of[class]++;
	window->total++;
	window->age_s = MAX(window->age_s, age_s);
}

struct score evidence_weigh(const struct evidence *evidence, const struct weighing *weighing)
{
	struct score score = { 0 };

	EVIDENCE_FOR_EACH(failure, evidence) {
		uint32_t age_s = failure_age_s(*failure, weighing->now_s);

		if (!is_weighed(*failure, weighing))
			continue;
		count(&score.day, failure->class, age_s);
		if (age_s < HOUR_S)
			count(&score.hour, failure->class, age_s);
	}
	weigh_window(&score.hour, evidence, weighing, HOUR_S);
	weigh_window(&score.day, evidence, weighing, DAY_S);
	score.report = MAX(score.hour.report, score.day.report / DAY_FACTOR);
	score.block = MAX(score.hour.block, score.day.block / DAY_FACTOR);
	return score;
}

struct spread evidence_spread(const struct evidence *evidence, const uint64_t weights[CLASS_COUNT],
                              int left_out, uint32_t now_s)
{
	uint64_t of_sender[UINT8_MAX + 1] = { 0 }, total = 0, most = 0;
	struct spread spread = { 0 };

	EVIDENCE_FOR_EACH(failure, evidence) {
		uint64_t weight = weights[failure->class];

		if (!weight || failure->sender == left_out || !failure_is_live(*failure, now_s))
			continue;
		spread.failures++;
		spread.senders += !of_sender[failure->sender];
		of_sender[failure->sender] += weight;
		total += weight;
		most = MAX(most, of_sender[failure->sender]);
	}
	spread.is_even = 2 * most <= total;
	return spread;
}
