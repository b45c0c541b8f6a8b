#include "engine/answers.h"

#include "engine/evidence.h"

/* For all shards together. */
#define SOURCES 4096

#define FOR_EACH_ANSWER(answer, list)                                      \
	for (const struct answer *(answer) = (list) ? (list)->each : NULL; \
	     (list) && (answer) < (list)->each + (list)->count; (answer)++)

int answers_init(struct answers *answers, const struct shared *shared)
{
	answers->shared = shared;
	return table_init(&answers->table, SOURCES / shared->shards, sizeof(struct answer_list));
}

/* A crowd of clients that reach one target each must not displace a monitor. */
static void keep(struct answers *answers, const struct answer_list *list)
{
	uint32_t keep_s = list->watched ? DAY_S : list->count * list->count * MINUTE_S;

	table_keep(&answers->table, list, answers->shared->now_s + MIN(keep_s, DAY_S));
}

void answers_watch(struct answers *answers, struct answer_list *list)
{
	list->watched = true;
	keep(answers, list);
}

static struct answer_list *enter(struct answers *answers, struct prefix source, bool outward)
{
	uint64_t hash = answers_hash(answers, source, outward);
	struct answer_list *list = table_find(&answers->table, hash);

	if (list)
		return list;
	list = table_add(&answers->table, hash, answers->shared->now_s);
	list->source = source.addr;
	list->outward = outward;
	list->watched = false;
	list->count = 0;
	list->began_ns = 0;
	return list;
}

/* The target's own place, or else a blank one. */
static struct answer *place_for(struct answer_list *list, struct target target)
{
	struct answer *place = list->each;

	for (struct answer *answer = list->each; answer < list->each + list->count; answer++) {
		if (target_equal(answer_target(answer), target))
			return answer;
		if (answer->time_s < place->time_s)
			place = answer;
	}
	if (list->count < MOST_ANSWERS)
		place = &list->each[list->count++];
	*place =
		(struct answer){ target.address, .port = target.port, .protocol = target.protocol };
	return place;
}

struct answer *answers_add(struct answers *answers, const struct probe *request, unsigned uses)
{
	const struct shared *shared = answers->shared;
	struct answer_list *list = enter(answers, probe_source(request), request->outward);
	struct answer *answer = place_for(list, target_of(request));

	if (!answer->uses)
		answer->first_ns = shared->now_ns;
	answer->time_s = shared->now_s;
	answer->sender = sender_of(&shared->key, request->source.low);
	answer->uses |= uses;
	keep(answers, list);
	return answer;
}

uint32_t answers_count(const struct answer_list *list, int port, uint32_t now_s)
{
	uint32_t count = 0;

	FOR_EACH_ANSWER(answer, list)
		count += answer->uses & ANSWER_CANCELS && now_s - answer->time_s < DAY_S &&
		         (port == ANY_PORT || port == answer->port);
	return count;
}

static void list_once(const struct answer *answer, struct verdict *verdict)
{
	size_t place = 0;

	while (place < verdict->reached_count &&
	       !target_equal(verdict->reached[place], answer_target(answer)))
		place++;
	if (answer->uses & ANSWER_REACHED && place == verdict->reached_count &&
	    place < VERDICT_REACHED)
		verdict->reached[verdict->reached_count++] = answer_target(answer);
}

static void list_recent(const struct answer_list *list, struct verdict *verdict)
{
	FOR_EACH_ANSWER(answer, list)
		if (answer->time_s + REACHED_BEFORE_S >= verdict->began_ns / SECOND_NS)
			list_once(answer, verdict);
}

static bool has_answered_before(const struct answer_list *list, const struct answer *like,
                                int64_t time_ns)
{
	FOR_EACH_ANSWER(answer, list)
		if (answer->port == like->port && answer->protocol == like->protocol &&
		    answer->first_ns <= time_ns)
			return true;
	return false;
}

void answers_list_new(const struct answer_list *list, struct verdict *verdict)
{
	FOR_EACH_ANSWER(answer, list)
		if (!has_answered_before(list, answer, verdict->began_ns))
			list_once(answer, verdict);
}

void answers_list_reached(const struct answers *answers, struct prefix source, bool outward,
                          struct verdict *verdict)
{
	if (!verdict->is_network) {
		list_recent(answers_of(answers, source, outward), verdict);
		return;
	}
	TABLE_FOR_EACH(const struct answer_list, list, &answers->table)
		if (list->outward == outward && prefix_has(source, list->source))
			list_recent(list, verdict);
}
