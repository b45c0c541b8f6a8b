/* A back end: one way for packets to reach the workers. */
#pragma once

#include "capture/intake.h"
#include "config/config.h"
#include "events/synwatch.h"
#include "firewall/ruleset.h"
#include "firewall/sets.h"
#include "log/log.h"

struct capture_setup {
	const struct config *config; /* a reload changes it in place */
	unsigned workers;            /* each gets its share of the sources: see base/share.h */
	struct log *log;
	const _Atomic uint64_t
		*settled; /* the verdict queue's last ticket whose block is in force */
	bool unbatched;   /* the kernel must pass on each probe at once */
};

/* The ports on which a back end is to answer every SYN with a cookie, for a time. */
struct cookie_order {
	struct ports ports;
	struct tcp_offer offer;
	int64_t until_ns;
};

/* What a back end that works ahead of nftables may take for closed, and until when it may shed. */
struct shed_order {
	const struct ports *published; /* NULL while any port may be */
	bool serves_nat;               /* they are known but for moments */
	bool syns_only;
	int64_t until_ns;
};

struct capture_backend {
	enum backend id;
	unsigned rules;                         /* the parts of the ruleset that it needs */
	uint64_t opening_capabilities;          /* beyond CAP_NET_ADMIN, to open it */
	bool sees_without_table;                /* it can then report, though not block */
	const struct capture_backend *fallback; /* for "backend = auto" */

	/* From the control thread. open() runs before privilege is dropped. */
	int (*open)(void **self, const struct capture_setup *setup, struct error *error);
	void (*close)(void *self);

	/* Optional, for each worker before its thread starts. */
	void (*prepare)(void *self, unsigned worker, struct intake *intake);

	/* From each worker's thread. drain() reads a batch, and returns whether more may wait. */
	int (*fd)(void *self, unsigned worker);
	bool (*drain)(void *self, unsigned worker, struct intake *intake);

	/*
	 * Optional, from the control thread. refresh(): the settings or the host's
	 * interfaces may have changed. count() adds all that it has counted outside the intakes.
	 */
	void (*refresh)(void *self);
	void (*set_shares)(void *self, unsigned workers); /* to share the sources as the rules do */
	void (*count)(void *self, struct counters *totals);

	/*
	 * Optional, from each worker's thread. end_round() ends each of its rounds, and returns
	 * when the next is due at the latest. hold_source() tells of a verdict that may become a
	 * block, with its ticket in the verdict queue. leave() comes last.
	 */
	int64_t (*end_round)(void *self, unsigned worker, bool caught_up);
	void (*hold_source)(void *self, unsigned worker, struct prefix source, uint64_t ticket);
	void (*leave)(void *self, unsigned worker);

	/*
	 * Optional, from the control thread, for one that works ahead of nftables. The observer is
	 * told what goes into the sets. divert_probes() follows each filling of them, and says
	 * whether a port without a socket is closed, which takes a host that is @untranslated. If
	 * so, the back end says in @sets which probes it takes off the pre-filter.
	 */
	const struct sets_observer *observer;
	int (*divert_probes)(void *self, struct sets *sets, bool untranslated, struct error *error);

	/*
	 * Optional, from the control thread. order_cookies() replaces the last order.
	 * count_cookies() tells @watch how many SYNs have been answered since it last did.
	 */
	void (*order_cookies)(void *self, const struct cookie_order *order);
	void (*count_cookies)(void *self, struct synwatch *watch);

	/* Optional, from the control thread, for one with a BPF program. An order replaces the
	 * last. */
	void (*order_shedding)(void *self, const struct shed_order *order);
	uint32_t (*program_id)(void *self);
	bool (*can_shed)(void *self); /* on some interface */
};

extern const struct capture_backend capture_nflog;
extern const struct capture_backend capture_packet;
extern const struct capture_backend capture_xdp;
extern const struct capture_backend capture_nfqueue;

/* For BACKEND_AUTO, the first to try. If this build lacks it, it has its rules and nothing else. */
const struct capture_backend *capture_backend(enum backend id);

/* Fails with -EINVAL if this build lacks it. */
int capture_check_built(enum backend id, struct error *error);

/* How many workers the settings mean on this machine. */
unsigned capture_workers(const struct config *config);
