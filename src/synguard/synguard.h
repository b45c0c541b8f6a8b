/*
 * [synguard] mode = protect. The rules in nft/synguard.nft notice a flood and answer it by
 * themselves. This keeps them at it while the flood lasts, has them or XDP answer early where that
 * is safe, and stops both where cookies fail.
 */
#pragma once

#include "capture/capture.h"
#include "host/host_state.h"
#include "host/sysctl.h"
#include "policy/cookie_check.h"

/* Start with the first six fields alone. */
struct synguard {
	const struct config *config;
	const struct host_state *host;
	struct sysctls *sysctls;
	struct log *log;
	void (*order_cookies)(void *context, const struct cookie_order *order);
	void *context;

	struct sets *sets;         /* NULL until there are rules */
	bool has_rules, has_cloak; /* those of the guard itself */
	struct tcp_offer offer;
	struct error refusal; /* why the kernel would not load them */
	const char *failure;  /* how cookies failed, until retry_ns */
	int64_t retry_ns;
	struct error trouble; /* why it only watches, as last said; empty while it protects */
	struct cookie_check cookie_check;
};

/*
 * After the rules of @plan have been loaded: sets the sysctls that the settings need, or puts them
 * back, and fills the set of guarded ports, or empties it and says why.
 */
void synguard_configure(struct synguard *guard, struct sets *sets, const struct ruleset_plan *plan,
                        const struct error *refusal);

void synguard_follow_site(struct synguard *guard);
void synguard_note_firewall_change(struct synguard *guard);

/* Once a second, after synwatch_check(). @may_be_early: no other firewall would miss such a SYN. */
void synguard_check(struct synguard *guard, const struct counters *totals,
                    const struct synwatch *watch, bool may_be_early, int64_t now_ns);

/* Puts the sysctls back. */
void synguard_close(struct synguard *guard);

/* The mode that is in force. */
enum synguard_mode synguard_mode(const struct synguard *guard);
