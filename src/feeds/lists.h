/*
 * The lists that the relay brings: feeds, and the addresses of the host names in "allow". A job
 * reads, checks and saves them, and works out whom they spare, block and label.
 */
#pragma once

#include "control/request.h"
#include "host/host_state.h"
#include "pipeline/blocker.h"
#include "sys/file.h"

#define MAX_LISTS (2 * CONFIG_MAX_NAMED)

struct list {
	char name[LIST_NAME_BYTES];
	const char *feed; /* within the name; NULL for a host's */
	enum feed_action action;
	struct prefix_set prefixes; /* sealed */
	struct error trouble, unsaved;
};

/* One state of all of them. Neither the job nor the control thread changes one that both can see.
 */
struct list_state {
	size_t count;
	struct list each[MAX_LISTS];
};

struct list_offer {
	char name[LIST_NAME_BYTES];
	struct contents text;
};

struct list_offers ARRAY_OF(struct list_offer);

/* Start with the first five fields alone. */
struct lists {
	const struct config *config;
	struct host_state *host;
	struct blocker *blocker;
	struct log *log;
	struct job job;

	struct list_state *state; /* NULL until the job has once succeeded */
	struct list_offers offers;
	int64_t retry_ns; /* after a failure; else 0 */
	struct error failure;

	struct list_task {
		const struct list_state *old;
		struct list_state *new;
		struct list_offers offers;
		struct prefix_set allowed, blocked;
		struct labels labels;
		bool has_unsaved;
		int status;
	} task;
};

/* Takes the saved lists, and waits for that. */
void lists_open(struct lists *lists);
void lists_close(struct lists *lists);

/* @body is as REQUEST_RELAY_LIST has it. Fails if the settings know no such list. */
int lists_offer(struct lists *lists, const char *body, size_t size_bytes, struct error *error);

/* Returns when to call it again. */
int64_t lists_advance(struct lists *lists, int64_t now_ns);

/* Whether the lists of the settings are in force, or have failed to be. */
bool lists_have_settled(const struct lists *lists);

/* The next list after @after, which may be NULL, that has an address of @prefix; or NULL. */
const struct list *lists_next_with(const struct lists *lists, struct prefix prefix,
                                   const struct list *after);

/* What the feeds say of an address or a prefix. The first two differ while a change is on its way.
 */
struct feed_answer {
	bool blocked;      /* all of it, now */
	const char *feed;  /* the first that wants all of it blocked, or NULL */
	const char *label; /* or NULL */
};

struct feed_answer lists_explain(const struct lists *lists, struct prefix prefix);

/* In sentences, for "why". */
void feed_answer_write(FILE *out, const struct feed_answer *answer, struct prefix prefix);
