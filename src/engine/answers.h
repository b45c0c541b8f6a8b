/*
 * The targets that have answered each source within a day. They speak for a client, which mostly
 * reaches what it tries (Jung and others, 2004), and they are what a scanner has found.
 */
#pragma once

#include "engine/shared.h"
#include "engine/table.h"

/* For one source. The latest are kept. */
#define MOST_ANSWERS 64

/* A scanner may find open ports before it has failed at any. */
#define REACHED_BEFORE_S MINUTE_S

/* Behind DNAT a target has two names, and each has one of these. */
enum answer_use {
	ANSWER_CANCELS = 1, /* a stack asked, and no scanning tool, so it cancels a failure */
	ANSWER_REACHED = 2, /* the source got the answer, from a target as it knows it */
};

struct answer {
	struct addr address;
	int64_t first_ns;
	uint32_t time_s; /* of the latest */
	uint32_t told_s; /* of the VERDICT_ANSWERED, or 0 */
	uint16_t port;
	uint8_t protocol;
	uint8_t sender; /* the latest, of the addresses in a /64 */
	uint8_t uses;   /* enum answer_use */
};

struct answer_list {
	struct addr source;
	bool outward; /* what a client reaches on the internet does not speak for it inside */
	bool watched; /* the source has failures too */
	uint32_t count;
	int64_t began_ns; /* of its scan, if it had this list when it was named; or 0 */
	struct answer each[MOST_ANSWERS];
};

struct answers {
	const struct shared *shared;
	struct table table;
};

/* Fails with -ENOMEM. */
int answers_init(struct answers *answers, const struct shared *shared);

static inline uint64_t answers_hash(const struct answers *answers, struct prefix source,
                                    bool outward)
{
	return shared_hash(answers->shared, source, outward);
}

/* NULL if nothing has answered @source. */
static inline struct answer_list *answers_of(const struct answers *answers, struct prefix source,
                                             bool outward)
{
	return table_find(&answers->table, answers_hash(answers, source, outward));
}

/* @request's target has answered. */
struct answer *answers_add(struct answers *answers, const struct probe *request, unsigned uses);

/* Keeps @list in preference to those of sources that never fail. */
void answers_watch(struct answers *answers, struct answer_list *list);

#define ANY_PORT (-1)

/* How many of the answers in @list, which may be NULL, cancel a failure and came from @port. */
uint32_t answers_count(const struct answer_list *list, int port, uint32_t now_s);

/* Fills in what the scan of @source in @verdict has reached. For a network, it reads all lists. */
void answers_list_reached(const struct answers *answers, struct prefix source, bool outward,
                          struct verdict *verdict);

/* The same with only the targets in @list whose port no host had answered on before the scan. */
void answers_list_new(const struct answer_list *list, struct verdict *verdict);

static inline struct target answer_target(const struct answer *answer)
{
	return (struct target){ answer->address, answer->port, answer->protocol };
}
