/*
 * Known clients: each is a source and a port that it has really used. Calls take logarithmic time,
 * except where it says otherwise.
 *
 * Each kind of proof has room of its own, so that what can be forged never pushes out what cannot.
 * Where there is no room, the client that was seen on the fewest days gives way, and of those the
 * longest unused.
 */
#pragma once

#include <bsd/sys/tree.h>
#include <netinet/in.h>

#include "engine/verdict.h"

enum known_proof {
	KNOWN_BY_DATAGRAMS, /* UDP, which anybody can forge */
	KNOWN_BY_HANDSHAKE, /* as conntrack saw it, whose check a forger can pass by guessing */
	KNOWN_BY_SERVER,    /* its own stack has shown that it accepted the connection */
	KNOWN_PROOF_COUNT
};

#define KNOWN_MAX_TCP 65536 /* for each of its proofs */
#define KNOWN_MAX_UDP 8192

/* For each protocol. The lower half stay: those are services, and not passive FTP's data ports. */
#define KNOWN_MAX_PORTS_A_SOURCE 64

/* A port that is still in use after this long was no part of a scan. */
#define KNOWN_SETTLING_NS MINUTE_NS

struct known_client {
	struct prefix source;   /* an address, or an IPv6 /64 */
	uint8_t protocol;       /* TCP or UDP */
	uint16_t port;          /* as it was dialled */
	uint16_t days;          /* on which it was seen; 0 once it has been forgotten */
	int64_t last_s;         /* by the date */
	int64_t first_ns;       /* on the steady clock; INT64_MIN once it has settled */
	enum known_proof proof; /* the best that it has had */
};

static inline uint8_t known_protocol(enum known_proof proof)
{
	return proof == KNOWN_BY_DATAGRAMS ? IPPROTO_UDP : IPPROTO_TCP;
}

/* Start with the first two fields alone. */
struct known_table {
	/* Optional. A client has come or gone, or has another day or a better proof. */
	void (*changed)(void *context, const struct known_client *client);
	void *context;

	RB_HEAD(client_tree, known_entry) by_client;
	RB_HEAD(worth_tree, known_entry) by_worth[KNOWN_PROOF_COUNT];
	size_t count[KNOWN_PROOF_COUNT];
	uint64_t evicted;

	int64_t horizon_s;  /* a client whose last use is before this is overdue, and not known */
	int64_t earliest_s; /* no known client's last use is before this */
	bool has_overdue;
};

void known_free(struct known_table *table);

/* Takes the source, protocol and port from @key. NULL unless it is known. */
const struct known_client *known_find(const struct known_table *table,
                                      const struct known_client *key);

/* The known clients that share an address with @prefix, in order. NULL stands for before and after.
 */
const struct known_client *known_next(const struct known_table *table, struct prefix prefix,
                                      const struct known_client *previous);

#define KNOWN_FOR_EACH(each, table, prefix)                                           \
	for (const struct known_client *each = known_next(table, prefix, NULL); each; \
	     each = known_next(table, prefix, each))

/* Visits all, the overdue too. */
void known_walk(const struct known_table *table,
                void (*visit)(void *context, const struct known_client *client), void *context);

/* Notes a use at @use's last_s and first_ns. Without memory, a new client is not kept. */
void known_use(struct known_table *table, const struct known_client *use);

/* Takes a client that was saved. Of two versions, the later use, most days and best proof hold. */
void known_merge(struct known_table *table, const struct known_client *saved);

/* Whether @client first reached its port after the first failure of @scan. */
bool known_was_found_by(const struct known_client *client, const struct verdict *scan);

/* Forgets those, of @scan's source. */
void known_forget_found(struct known_table *table, const struct verdict *scan);

/*
 * Moves the horizon, either way. Overdue clients are deleted only if the date @is_trusted: they
 * come back if it was wrong. It takes linear time if it changes anything.
 */
void known_expire(struct known_table *table, int64_t horizon_s, bool is_trusted);
