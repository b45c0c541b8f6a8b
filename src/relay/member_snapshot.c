/*
 * What a member has read of the stream, in the relay's folder. Fetching one message again costs the
 * server as much as storing it did, so a relay that starts asks only for what came later. The file
 * is a cache in this machine's own layout: one that does not fit is ignored.
 */
#include <fcntl.h>
#include <unistd.h>

#include "policy/fleet_blocks.h"
#include "relay/member_state.h"
#include "sys/clock.h"

#define FILE_NAME "fleet"
#define DRAFT_NAME FILE_NAME ".new"
#define HEADING PACKAGE "-snapshot 1"
#define SLICE 1024

/* Then come the peers, and the sightings from the oldest on. Times are the server's. */
struct head {
	char heading[48];
	int64_t created_ns;
	uint64_t position, unreadable, peer_count, sighting_count;
};

struct saved_peer {
	struct peer peer;
	bool is_removed;
};

_Static_assert(sizeof(struct fleet_sighting) <= 40 && sizeof(struct saved_peer) <= 72,
               "a new layout needs a new heading");

static void write_peers(struct member *member, int64_t offset_ns, struct head *head, FILE *out)
{
	pthread_mutex_lock(&member->relay->lock);
	head->unreadable = member->unreadable;
	for (; head->peer_count < member->peer_count; head->peer_count++) {
		struct saved_peer saved = { member->peers[head->peer_count],
			                    member->quorum.removed[head->peer_count] };

		saved.peer.heard_ns -= offset_ns;
		fwrite(&saved, sizeof(saved), 1, out);
	}
	pthread_mutex_unlock(&member->relay->lock);
}

/* The lock is not held while the disk is waited for. */
static void write_sightings(struct member *member, int64_t offset_ns, struct head *head, FILE *out)
{
	struct quorum_cursor cursor = { .oldest_first = true };
	struct fleet_sighting slice[SLICE] = { 0 };
	int64_t now_ns = clock_steady_ns();

	for (size_t count = SLICE; count == SLICE; head->sighting_count += count) {
		pthread_mutex_lock(&member->relay->lock);
		for (count = 0;
		     count < SLICE && quorum_next(&member->quorum, &cursor, now_ns, &slice[count]);
		     count++)
			slice[count].time_ns -= offset_ns;
		pthread_mutex_unlock(&member->relay->lock);
		fwrite(slice, sizeof(*slice), count, out);
	}
}

void member_save(void *context, const struct fleet_reader *reader)
{
	struct member *member = context;
	struct head head = { HEADING, reader->created_ns, reader->position };
	int folder = member->relay->folder;
	int fd = openat(folder, DRAFT_NAME, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	FILE *out = fd < 0 ? NULL : fdopen(fd, "w");

	if (!out) {
		file_close(&fd);
		return;
	}
	fseek(out, sizeof(head), SEEK_SET);
	write_peers(member, reader->offset_ns, &head, out);
	write_sightings(member, reader->offset_ns, &head, out);
	if (fseek(out, 0, SEEK_SET) || !fwrite(&head, sizeof(head), 1, out) || fflush(out) ||
	    ferror(out) || fsync(fd) || renameat(folder, DRAFT_NAME, folder, FILE_NAME))
		unlinkat(folder, DRAFT_NAME, 0);
	fclose(out);
}

static bool is_for_stream(FILE *in, const struct stream_state *stream, struct head *head)
{
	struct stat facts;

	return fread(head, sizeof(*head), 1, in) && !fstat(fileno(in), &facts) &&
	       !strncmp(head->heading, HEADING, sizeof(head->heading)) &&
	       head->created_ns == stream->created_ns && head->position <= stream->last &&
	       head->peer_count <= QUORUM_MAX_MEMBERS &&
	       (uint64_t)facts.st_size ==
	               sizeof(*head) + head->peer_count * sizeof(struct saved_peer) +
	                       head->sighting_count * sizeof(struct fleet_sighting);
}

/* With the lock held, and while the member knows no peer, so that each keeps its number. */
static bool read_table(struct member *member, int64_t offset_ns, const struct head *head, FILE *in)
{
	struct fleet_sighting sighting;
	struct saved_peer saved;
	struct member_id id;

	for (uint64_t i = 0; i < head->peer_count; i++) {
		if (!fread(&saved, sizeof(saved), 1, in) ||
		    !memchr(saved.peer.id.text, '\0', sizeof(id)) ||
		    !member_id_read(saved.peer.id.text, &id) ||
		    member_peer(member, &id) != &member->peers[i])
			return false;
		member->peers[i] = saved.peer;
		member->peers[i].heard_ns += offset_ns;
		member->quorum.removed[i] = saved.is_removed;
	}
	for (uint64_t i = 0; i < head->sighting_count; i++) {
		if (!fread(&sighting, sizeof(sighting), 1, in) ||
		    sighting.member >= head->peer_count || sighting.tool >= TOOL_COUNT ||
		    !fleet_may_name(sighting.source))
			return false;
		sighting.time_ns += offset_ns;
		quorum_add(&member->quorum, &sighting);
	}
	member->unreadable = head->unreadable;
	return true;
}

uint64_t member_restore(void *context, const struct stream_state *stream, int64_t offset_ns)
{
	struct member *member = context;
	int fd = openat(member->relay->folder, FILE_NAME, O_RDONLY | O_CLOEXEC);
	FILE *in = fd < 0 ? NULL : fdopen(fd, "r");
	struct head head;

	if (!in) {
		file_close(&fd);
		return 0;
	}
	pthread_mutex_lock(&member->relay->lock);
	bool is_read = !member->peer_count && is_for_stream(in, stream, &head) &&
	               read_table(member, offset_ns, &head, in);

	pthread_mutex_unlock(&member->relay->lock);
	fclose(in);
	return is_read ? head.position : 0;
}
