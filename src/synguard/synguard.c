#include "synguard/synguard.h"

#include <errno.h>

#include "firewall/set_dump.h"

/* The timeouts of the sets "flooded" and "cookie_ports". */
#define FLOODED_NS (5 * SECOND_NS)
#define COOKIE_LIFE_NS (130 * SECOND_NS)

/* Each new attempt may cost a few clients their connections. */
#define RETRY_NS (10 * MINUTE_NS)

#define FALLBACK "the SYN guard falls back to watch"
#define PICKUP_SYSCTL "net.netfilter.nf_conntrack_tcp_loose"

/* A setting is changed only if it has the value that does harm. */
static const struct {
	const char *name;
	int harmful, wanted;
	const char *purpose;
} sysctls[] = {
	{ "net.ipv4.tcp_syncookies", 0, 1,
	  "so that the first SYNs of a flood cannot fill a listener's queue" },
	{ "net.ipv4.tcp_timestamps", 1, 2,
	  "so that connections made by cookie keep their options and outlast the rules" },
};

static bool is_wanted(const struct synguard *guard)
{
	return guard->config->synguard.mode == SYNGUARD_PROTECT;
}

enum synguard_mode synguard_mode(const struct synguard *guard)
{
	if (is_wanted(guard) && (!guard->sets || *guard->trouble.text))
		return SYNGUARD_WATCH;
	return guard->config->synguard.mode;
}

static int stop_answering(struct sets *sets, struct error *error)
{
	static const enum set switches[] = { SET_guarded, SET_early_ports, SET_flooded };
	int status = 0;

	for (size_t i = 0; i < ARRAY_SIZE(switches) && !status; i++)
		status = sets_flush(sets, switches[i], error);
	return status;
}

void synguard_close(struct synguard *guard)
{
	struct error absent;

	/* The administrator's rules stay, and must not answer without the sysctls. */
	if (guard->config->capture.ruleset != RULESET_OWN)
		stop_answering(guard->sets, &absent);
	for (size_t i = 0; i < ARRAY_SIZE(sysctls); i++)
		sysctl_restore(guard->sysctls, sysctls[i].name);
}

static bool sysctl_is(const char *name, int64_t expected)
{
	int64_t value;

	return !sysctl_read(name, &value) && value == expected;
}

static void set_sysctls(struct synguard *guard)
{
	struct error error;

	if (!guard->has_rules) {
		synguard_close(guard);
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(sysctls); i++)
		if (sysctl_is(sysctls[i].name, sysctls[i].harmful) &&
		    sysctl_change(guard->sysctls, sysctls[i].name, sysctls[i].wanted,
		                  sysctls[i].purpose, &error))
			log_message(guard->log, EVENT_ERROR, "%s", error.text);
}

/* Fails, and says why, if the guard is wanted and cookies cannot work. */
static int check_obstacles(const struct synguard *guard, struct error *error)
{
	if (!is_wanted(guard))
		return 0;
	if (!guard->has_rules)
		return error_set(error, -ENOTSUP, FALLBACK ": %s", guard->refusal.text);
	for (size_t i = 0; i < ARRAY_SIZE(sysctls); i++)
		if (sysctl_is(sysctls[i].name, sysctls[i].harmful))
			return error_set(error, -ENOTSUP, FALLBACK ": %s must be %d, %s",
			                 sysctls[i].name, sysctls[i].wanted, sysctls[i].purpose);
	/* To turn it on would open what the site has chosen to close. */
	if (sysctl_is(PICKUP_SYSCTL, 0))
		return error_set(error, -ENOTSUP,
		                 FALLBACK
		                 ": " PICKUP_SYSCTL
		                 " is 0, so the ACK that returns a cookie would be invalid");
	return guard->failure ? error_set(error, -ENOTSUP, FALLBACK ": %s", guard->failure) : 0;
}

static int stand_ready(struct synguard *guard, struct error *error)
{
	int status = sets_replace_uplinks(guard->sets, SET_wide_uplinks, &guard->host->site->wide,
	                                  error);

	return status ? status
	              : sets_replace_ports(guard->sets, SET_guarded, &guard->config->synguard.ports,
	                                   error);
}

static void fill(struct synguard *guard)
{
	struct error trouble = { "" };
	int status = check_obstacles(guard, &trouble);

	if (guard->has_rules &&
	    (status ? stop_answering(guard->sets, &trouble) : stand_ready(guard, &trouble)))
		status = error_at(&trouble, -ENOTSUP, FALLBACK);
	if (status && strcmp(trouble.text, guard->trouble.text) != 0)
		log_message(guard->log, EVENT_ERROR, "%s", trouble.text);
	else if (!status && *guard->trouble.text && is_wanted(guard))
		log_message(guard->log, EVENT_NOTICE, "the SYN guard protects again");
	guard->trouble = trouble;
}

void synguard_configure(struct synguard *guard, struct sets *sets, const struct ruleset_plan *plan,
                        const struct error *refusal)
{
	guard->sets = sets;
	guard->has_rules = plan->parts & RULES_COOKIES;
	guard->has_cloak = plan->parts & RULES_CLOAK;
	guard->offer = plan->offer;
	guard->refusal = *refusal;
	guard->failure = NULL;
	/* A new table does not yet expect cookies back. */
	guard->order_cookies(guard->context, &(struct cookie_order){ 0 });
	set_sysctls(guard);
	fill(guard);
}

void synguard_follow_site(struct synguard *guard)
{
	if (guard->sets && guard->has_rules && is_wanted(guard))
		fill(guard);
}

void synguard_note_firewall_change(struct synguard *guard)
{
	guard->cookie_check.firewall_changed = true;
}

/* @early: whether synproxy may answer ahead of conntrack. Fails with -ENOMEM. */
static int add_renewal(struct elements *renewals, uint16_t port, bool early, int64_t now_ns)
{
	const struct element elements[] = {
		{ SET_flooded, port, .until_ns = now_ns + FLOODED_NS },
		{ SET_cookie_ports, port, .until_ns = now_ns + COOKIE_LIFE_NS },
		{ SET_early_ports, port, .until_ns = early ? now_ns + FLOODED_NS : 0 },
	};
	int status = 0;

	for (size_t i = 0; i < ARRAY_SIZE(elements) && !status; i++)
		status = array_add(renewals, elements[i]);
	return status;
}

/* A back end would answer ahead of the cloak, so such a port gets its cookies from nftables. */
static bool is_cloaked(const struct synguard *guard, uint16_t port)
{
	return guard->has_cloak && !ports_has(&guard->config->block.public_ports, port);
}

/* If this fails, or the daemon dies, a second's worth of SYNs gets by before the rules step in. */
static void renew(struct synguard *guard, const struct synwatch *watch, bool working, bool early,
                  int64_t now_ns)
{
	struct cookie_order order = { .offer = guard->offer, .until_ns = now_ns + FLOODED_NS };
	struct elements flooded = { 0 }, renewals = { 0 };
	struct error ignored;

	if (synguard_mode(guard) == SYNGUARD_PROTECT && synwatch_floods(watch))
		set_dump(sets_socket(guard->sets), SET_flooded, &flooded);
	ARRAY_FOR_EACH(element, &flooded)
		if (synwatch_is_flooded(watch, element->port) &&
		    ports_has(&guard->config->synguard.ports, element->port) &&
		    !add_renewal(&renewals, element->port, working && early, now_ns) &&
		    !is_cloaked(guard, element->port))
			ports_add(&order.ports, element->port);
	if (sets_commit(guard->sets, renewals.items, renewals.count, &ignored) || !working)
		order.ports = (struct ports){ 0 };
	guard->order_cookies(guard->context, &order);
	array_free(&flooded);
	array_free(&renewals);
}

static void note_failure(struct synguard *guard, enum cookie_result verdict, int64_t now_ns)
{
	if (guard->failure && now_ns < guard->retry_ns)
		return;
	guard->failure = NULL;
	guard->retry_ns = now_ns + RETRY_NS;
	if (verdict == COOKIES_ACKS_LOST)
		guard->failure = "the site's firewall drops the ACKs that return cookies";
	if (verdict == COOKIES_LISTENER_UNREACHED)
		guard->failure = "clients with good cookies do not reach the listener; "
				 "it is too busy, or the site's firewall refuses them on loopback";
}

void synguard_check(struct synguard *guard, const struct counters *totals,
                    const struct synwatch *watch, bool may_be_early, int64_t now_ns)
{
	struct error trouble = { "" };

	if (!guard->sets)
		return;
	enum cookie_result verdict = cookie_check_update(&guard->cookie_check, totals, now_ns);

	note_failure(guard, verdict, now_ns);
	check_obstacles(guard, &trouble);
	if (strcmp(trouble.text, guard->trouble.text) != 0)
		fill(guard);
	renew(guard, watch, verdict == COOKIES_WORK, may_be_early, now_ns);
}
