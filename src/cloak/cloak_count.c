#include "cloak/cloak_count.h"

#define GATHER_NS MINUTE_NS
#define GAP_NS (10 * MINUTE_NS)

static bool have_risen(struct cloak_count *count, const struct counters *totals, int64_t now_ns)
{
	if (!count->began_ns && (totals->of[COUNTER_cloaked] != count->hidden ||
	                         totals->of[COUNTER_cloak_passed] != count->passed))
		count->began_ns = now_ns;
	return count->began_ns;
}

void cloak_count_check(struct cloak_count *count, const struct counters *totals, int64_t now_ns,
                       event_fn *emit, void *context)
{
	if (have_risen(count, totals, now_ns) && now_ns >= count->began_ns + GATHER_NS &&
	    (!count->told_ns || now_ns >= count->told_ns + GAP_NS))
		cloak_count_tell(count, totals, now_ns, emit, context);
}

void cloak_count_tell(struct cloak_count *count, const struct counters *totals, int64_t now_ns,
                      event_fn *emit, void *context)
{
	uint64_t hidden = totals->of[COUNTER_cloaked], passed = totals->of[COUNTER_cloak_passed];

	if (!have_risen(count, totals, now_ns))
		return;
	emit(context,
	     &(struct event){ EVENT_CLOAKED,
	                      .cloaked = { .count = hidden - count->hidden,
	                                   .passed = passed - count->passed,
	                                   .seconds = (now_ns - count->began_ns) / SECOND_NS } });
	*count = (struct cloak_count){ .hidden = hidden, .passed = passed, .told_ns = now_ns };
}
