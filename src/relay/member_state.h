/* What a member's threads share. The relay's lock is for all of it but the credentials and the
 * link. */
#pragma once

#include "base/prefix_set.h"
#include "fleet/reader.h"
#include "relay/shared.h"

/* Messages of one kind that wait for the server. The oldest gives way. */
#define MEMBER_MAX_UNSENT 10000

struct member {
	struct relay *relay;
	struct credentials credentials;

	pthread_mutex_t link_lock; /* against its closing while it is published on */
	struct link link;
	bool connected; /* and caught up */

	struct quorum quorum;
	json_t *numbers; /* of the peers, by id */
	size_t peer_count;
	struct peer {
		struct member_id id;
		int64_t heard_ns;
		uint64_t unreadable;
	} peers[QUORUM_MAX_MEMBERS];
	uint64_t unreadable;

	struct unsent {
		uint64_t first, end; /* these only rise */
		struct fleet_sighting each[MEMBER_MAX_UNSENT];
	} unsent[MESSAGE_WITHDRAWAL + 1];
	uint64_t lost;

	bool has_caught_up;        /* once; until then the table says nothing of whom to lift */
	uint64_t offered_epoch;    /* the relay's, when the daemon last got all; 0 if that is due */
	struct prefix_set pending; /* to be offered */
};

/* With the lock held. A new one gets the next number. NULL if there is no room. */
struct peer *member_peer(struct member *self, const struct member_id *id);

/* For struct fleet_reader. Saving may fail: the next start then takes longer. */
void member_save(void *context, const struct fleet_reader *reader);
uint64_t member_restore(void *context, const struct stream_state *stream, int64_t offset_ns);

/* Threads' functions, which take the member and never end. */
void *member_offer(void *context);
void *member_answer(void *context);
