/* What members say to each other. doc/fleet.md describes the subjects and the JSON. */
#pragma once

#include <jansson.h>

#include "policy/quorum.h"

#define MEMBER_NAME_BYTES 32
#define MEMBER_SERIAL_DIGITS 8

/* "NAME.SERIAL". A name that is removed and added again gets another serial. */
struct member_id {
	char text[MEMBER_NAME_BYTES + 1 + MEMBER_SERIAL_DIGITS];
};

enum message_kind {
	MESSAGE_SCAN,
	MESSAGE_SUSPECT,
	MESSAGE_WITHDRAWAL, /* a hello that names a source, which older members can ignore */
	MESSAGE_HELLO,
	MESSAGE_REMOVED, /* from the fleet's administrator, about the member */
	MESSAGE_KIND_COUNT
};

/* A member has a subject, and so a quota, for each of these. */
static const enum message_kind member_kinds[] = { MESSAGE_SCAN, MESSAGE_SUSPECT, MESSAGE_HELLO };

struct message {
	enum message_kind kind;
	struct member_id member;
	struct fleet_sighting sighting; /* as far as the kind has it; never the member */
};

struct subject {
	char text[sizeof("fleet.suspect.") + sizeof(struct member_id)];
};

bool member_name_is_valid(const char *name, size_t length);
bool member_id_read(const char *text, struct member_id *id);

/* How much of the id is the name, for "%.*s". */
int member_name_length(const struct member_id *id);

struct subject message_subject(enum message_kind kind, const struct member_id *member);

/* The body of @message when it is sent at @now_ns, for the caller to free; NULL without memory. */
char *message_body(const struct message *message, int64_t now_ns);

/*
 * @stored_ns is when the server got it, on our clock: no member's date is used. Fails with -EINVAL.
 * The member is then still filled in if the subject names one, and is otherwise empty.
 */
int message_read(const char *subject, const char *body, size_t size_bytes, int64_t stored_ns,
                 struct message *message);

/* From one of the daemon's events. Returns false if that is nothing for the fleet. */
bool message_of_event(const json_t *event, int64_t now_ns, struct message *message);

/* "23/tcp", or empty. */
struct subject sighting_service(const struct fleet_sighting *sighting);
