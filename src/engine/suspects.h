/*
 * Who has been named within a day: the suspects, which are no scan yet and hardly honest clients,
 * and the scanners. Their table is apart from the evidence about scans, and displaces none of it.
 */
#pragma once

#include "engine/networks.h"
#include "engine/waits.h"

struct suspects {
	struct shared *shared;
	struct answers *answers;
	struct networks *networks;
	struct table named;
	struct waits waits; /* of those that have sent one packet, for a flood to show */
	struct bucket reminders;
};

/* The first three fields must be set. Fails with -ENOMEM; suspects_free() is due either way. */
int suspects_init(struct suspects *suspects);
void suspects_free(struct suspects *suspects);

void suspects_prefetch(const struct suspects *suspects, const struct probe *probe);

/* The sign that a failed @probe is by itself, or SUSPECT_NONE. */
enum suspect_reason suspects_sign_of(const struct shared *shared, const struct probe *probe);

/*
 * Gives the verdict, if any, that a failure calls for. @record is NULL for a source's first
 * target. With @cancelled, the source's answers make up for all of its failures.
 */
void suspects_judge(struct suspects *suspects, const struct failed_probe *failed,
                    const struct record *record, bool cancelled);

/* @probe's target has answered after all. */
void suspects_retract(struct suspects *suspects, const struct probe *probe);

/* @named, which has @probe's source, has had a verdict for a scan. */
void suspects_note_scanner(struct suspects *suspects, const struct probe *probe,
                           struct prefix named, int64_t began_ns);

/* Whether @probe's source is a suspect or a scanner. */
bool suspects_has(const struct suspects *suspects, const struct probe *probe);

/* Gives the VERDICT_ANSWERED, if one is due for this @answer to @request. */
void suspects_note_answer(struct suspects *suspects, const struct probe *request,
                          struct answer *answer);

/* Names those whose wait has run out by @time_ns. */
void suspects_advance(struct suspects *suspects, int64_t time_ns);

void suspects_forget(struct suspects *suspects, const struct prefix_set *prefixes);

/* Copies the suspects that overlap @prefix, and returns how many. */
size_t suspects_list(const struct suspects *suspects, struct prefix prefix, struct suspect *found,
                     size_t capacity);
