/*
 * The daemon's side of the cloak, which nft/cloak.nft applies. It keeps the rules switched on, and
 * tells them whom the engine doubts. All that it writes there lapses by itself.
 */
#pragma once

#include "base/array.h"
#include "base/bucket.h"
#include "base/error.h"
#include "base/prefix_set.h"
#include "cloak/doubts.h"
#include "config/config.h"
#include "engine/verdict.h"

struct mnl_socket;

struct cloak {
	const struct config *config;
	struct doubts doubts;
	struct error trouble; /* empty while the kernel takes what it is sent */

	struct mnl_socket *socket; /* NULL while the rules are not there to be used */
	struct ARRAY_OF(struct doubt) unwritten;
	size_t restored; /* slots of the table that have gone to the kernel since it was cleared */
	bool must_restart; /* the kernel's sets may hold anything */
	int64_t lease_due_ns;
	struct bucket pace;
};

/* Why one address is cloaked. */
struct cloak_finding {
	const char *reason;        /* "everybody", that of the doubt, or NULL if it is not */
	const struct doubt *doubt; /* or NULL */
};

/* @cloak must be zeroed, and cloak_free() is due either way. */
int cloak_init(struct cloak *cloak, const struct config *config, struct error *error);
void cloak_free(struct cloak *cloak);

/*
 * The rules or the settings may be new, or the daemon stops. Unless they are @usable, any rules of
 * the cloak that the table has are switched off.
 */
void cloak_configure(struct cloak *cloak, struct mnl_socket *socket, bool usable, int64_t now_ns);

/* The host's interfaces have changed. */
void cloak_follow_links(struct cloak *cloak);

/* The one in force. */
enum cloak_mode cloak_mode(const struct cloak *cloak);

/* For a verdict on a scan or a suspect. */
void cloak_note(struct cloak *cloak, const struct verdict *verdict, int64_t now_ns);

/* Doubts nobody within @prefixes, which must be sealed, any more. */
void cloak_forget(struct cloak *cloak, const struct prefix_set *prefixes);

/* Sends the kernel a slice of what it lacks, and returns when to call it again. */
int64_t cloak_advance(struct cloak *cloak, int64_t now_ns);

/* For an address that is not spared. A zone counts only if it names the address's network. */
struct cloak_finding cloak_explain(const struct cloak *cloak, struct prefix asked, int64_t now_ns);
