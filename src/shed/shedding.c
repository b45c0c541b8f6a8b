#include "shed/shedding.h"

#include "firewall/nftables.h"
#include "firewall/notifications.h"
#include "shed/order.h"
#include "sys/clock.h"

/* Seldom renewed, since any transaction makes a listing of the ruleset start again. */
#define ORDER_NS (8 * SECOND_NS)
#define FLOOD_OVER_NS (3 * SECOND_NS)

/* For what sends no notifications. A SYN's first retransmission comes after a second. */
#define SURVEY_IN_FLOOD_NS (400 * MILLISECOND_NS)
#define SURVEY_AT_REST_NS (10 * SECOND_NS)

/* Where only "status" needs the result, a survey waits this many times as long as the last took. */
#define LEISURE_FACTOR 100

static const char *reason_for_off(const struct shedding *shedding)
{
	if (shedding->config->capture.shed == SHED_OFF)
		return "[capture] shed is off";
	return shedding->config->block.mode == BLOCK_OBSERVE ? "nothing is dropped in observe mode"
	                                                     : NULL;
}

static const char *reason_for_no_rules(const struct shedding *shedding)
{
	if (!(shedding->workers->backend->rules & RULES_PREFILTER))
		return "this back end has no pre-filter";
	if (shedding->ruleset->plan.parts & RULES_SHED)
		return NULL;
	return "the table lacks the rules for it; 'scanward ruleset' prints them";
}

static bool is_wanted(const struct shedding *shedding)
{
	return !reason_for_off(shedding) && !reason_for_no_rules(shedding);
}

#define HAS_TC(shedding) (TC_IS_BUILT && (shedding)->tc)

static void tell_programs(struct shedding *shedding)
{
	const struct findings *findings = &shedding->findings;
	const struct workers *workers = shedding->workers;
	bool readable = !*findings->obstacle.text;
	struct shed_order order = {
		.published = readable && shedding->current ? &findings->published.ports : NULL,
		.serves_nat = readable,
		.syns_only = published_leaves_only_syns(&findings->published),
		.until_ns = *shedding->failure.text ? 0 : shedding->ordered_until_ns,
	};

	if (HAS_TC(shedding))
		tc_order(shedding->tc, &order);
	if (workers->backend->order_shedding)
		workers->backend->order_shedding(workers->capture, &order);
}

/* With an @until_ns of 0, nothing is shed. */
static void give_order(struct shedding *shedding, int64_t until_ns)
{
	bool was_ordered = shedding->ordered_until_ns, had_failed = *shedding->failure.text;
	struct error error = { "" };

	shedding->ordered_until_ns = until_ns;
	tell_programs(shedding);
	shedding->ignored = shedding->config->detect.ignore_ports;
	if (until_ns || was_ordered)
		order_rules(shedding->ruleset->sets, &shedding->findings, &shedding->ignored,
		            until_ns, &error);
	shedding->failure = until_ns ? error : (struct error){ "" };
	/* The programs are told first, for speed, but shed only while the rules can. */
	if (*shedding->failure.text || had_failed)
		tell_programs(shedding);
}

static void note_change(const struct nlmsghdr *message, void *context)
{
	int type = NFNL_MSG_TYPE(message->nlmsg_type);
	struct shedding *shedding = context;

	if (type == NFT_MSG_NEWRULE && shedding->ruleset->plan.parts & RULES_UNTRACK)
		shedding->tracking_wanted |= tracking_is_needed_by(message);
	/* Block lists change all the time, and publish nothing. */
	if (type != NFT_MSG_NEWSETELEM && type != NFT_MSG_DELSETELEM)
		shedding->rules_changed |= type != NFT_MSG_NEWGEN;
	else if (!nftables_is_ours(message))
		set_names_add(&shedding->changed_sets,
		              netlink_string(nftables_field(message, NFTA_SET_ELEM_LIST_SET)));
}

static bool are_overtaken(const struct shedding *shedding, const struct findings *findings)
{
	return shedding->rules_changed ||
	       set_names_may_overlap(&shedding->changed_sets, &findings->published.consulted);
}

static void take_notifications(struct shedding *shedding)
{
	if (netlink_drain(shedding->notifications, note_change, shedding))
		shedding->rules_changed = true;
	/* First: a client whose SYN is shed tries again, but one that misses NAT is refused. */
	if (shedding->tracking_wanted)
		order_tracking(shedding->ruleset->sets);
	shedding->tracking_wanted = false;
	if (shedding->current && are_overtaken(shedding, &shedding->findings)) {
		shedding->current = false;
		give_order(shedding, 0);
	}
}

static bool is_flooded(const struct shedding *shedding, int64_t now_ns)
{
	return is_wanted(shedding) && now_ns < shedding->flood_until_ns;
}

/* Not before the order, which must not wait for that. A pause in the order does not detach it. */
static bool wants_tc_attached(const struct shedding *shedding, int64_t now_ns)
{
	return HAS_TC(shedding) && is_flooded(shedding, now_ns) &&
	       !*shedding->findings.obstacle.text &&
	       (shedding->ordered_until_ns || shedding->survey.tc_wish.attached);
}

static uint32_t own_program(const struct shedding *shedding)
{
	const struct workers *workers = shedding->workers;

	if (HAS_TC(shedding))
		return tc_program_id(shedding->tc);
	return workers->backend->program_id ? workers->backend->program_id(workers->capture) : 0;
}

static void start_survey(struct shedding *shedding, int64_t now_ns)
{
	shedding->survey.tracking = &shedding->ruleset->tracking;
	shedding->survey.own_program = own_program(shedding);
	shedding->survey.tc = shedding->tc;
	shedding->survey.tc_wish = (struct tc_wish){ wants_tc_attached(shedding, now_ns),
		                                     shedding->config->capture.interfaces,
		                                     shedding->host->site->named };
	shedding->survey.rules_changed = !shedding->current;
	if (!shedding->current) {
		shedding->rules_changed = false;
		shedding->changed_sets = (struct set_names){ 0 };
	}
	shedding->host_changed = false;
	shedding->surveyed_ns = now_ns;
	job_start(&shedding->job, survey_run, &shedding->survey);
}

static void note_tc_failure(struct shedding *shedding, const struct error *failure)
{
	if (strcmp(failure->text, shedding->tc_failure.text) != 0)
		log_message(shedding->log, EVENT_NOTICE, "shedding with nftables: %s",
		            failure->text);
	shedding->tc_failure = *failure;
}

static void take_findings(struct shedding *shedding, int64_t now_ns)
{
	const struct findings *found = &shedding->survey.findings;
	struct findings *known = &shedding->findings;

	shedding->tc_serves = shedding->survey.tc_serves;
	if (*shedding->survey.tc_failure.text)
		note_tc_failure(shedding, &shedding->survey.tc_failure);
	if (are_overtaken(shedding, found))
		return;
	bool same = shedding->current && !strcmp(known->obstacle.text, found->obstacle.text) &&
	            published_leaves_only_syns(&known->published) ==
	                    published_leaves_only_syns(&found->published) &&
	            !memcmp(&known->macs, &found->macs, sizeof(found->macs)) &&
	            !memcmp(&known->published.ports, &found->published.ports, sizeof(struct ports));
	bool sheds = is_flooded(shedding, now_ns) && !*found->obstacle.text;

	*known = *found;
	shedding->current = true;
	if (!same || (sheds && shedding->ordered_until_ns - now_ns < ORDER_NS / 2))
		give_order(shedding, sheds ? now_ns + ORDER_NS : 0);
}

/* In observe mode too, since a reload may end that when the privilege has gone. */
void shedding_prepare(struct shedding *shedding, const struct capture_backend *backend)
{
	struct error failure;

	if (TC_IS_BUILT && shedding->ruleset->sets && shedding->config->capture.shed != SHED_OFF &&
	    backend->rules & RULES_PREFILTER && !backend->order_shedding &&
	    tc_open(&shedding->tc, shedding->config, shedding->ruleset->sets, shedding->log,
	            &failure))
		note_tc_failure(shedding, &failure);
}

static void close_tc(struct shedding *shedding)
{
	if (!HAS_TC(shedding))
		return;
	if (shedding->ruleset->sets)
		sets_observe(shedding->ruleset->sets, NULL, NULL);
	tc_close(shedding->tc);
	shedding->tc = NULL;
}

int shedding_open(struct shedding *shedding, struct error *error)
{
	struct sets *sets = shedding->ruleset->sets;
	bool has_prefilter = shedding->workers->backend->rules & RULES_PREFILTER;

	if (!has_prefilter)
		close_tc(shedding);
	if (!sets)
		return 0;
	int status = notifications_open(&shedding->notifications,
	                                mnl_socket_get_portid(sets_socket(sets)));

	if (status)
		return error_system(error, status, "cannot follow the firewall's rules");
	/* A killed daemon's order would go on for some seconds, whatever has changed since. */
	order_rules(sets, &shedding->findings, &shedding->ignored, 0, &(struct error){ "" });
	if (!has_prefilter)
		return 0;
	start_survey(shedding, clock_steady_ns());
	job_wait(&shedding->job);
	take_notifications(shedding);
	take_findings(shedding, clock_steady_ns());
	return 0;
}

void shedding_close(struct shedding *shedding)
{
	job_wait(&shedding->job);
	if (shedding->ordered_until_ns)
		give_order(shedding, 0);
	close_tc(shedding);
	netlink_close(&shedding->notifications);
}

int shedding_fd(const struct shedding *shedding)
{
	return shedding->notifications ? mnl_socket_get_fd(shedding->notifications) : -1;
}

static int64_t survey_due_ns(const struct shedding *shedding, int64_t now_ns)
{
	bool flooded = is_flooded(shedding, now_ns);
	bool urgent = flooded || shedding->workers->backend->order_shedding;

	if (shedding->survey.tc_wish.attached != wants_tc_attached(shedding, now_ns))
		return now_ns;
	if (!urgent && !is_wanted(shedding))
		return NEVER_NS;
	/* What is being shed is checked on time, whatever that costs. */
	if (shedding->ordered_until_ns)
		return shedding->surveyed_ns + SURVEY_IN_FLOOD_NS;
	int64_t rested_ns = urgent ? shedding->job.rested_ns
	                           : shedding->surveyed_ns + LEISURE_FACTOR * shedding->job.cpu_ns;

	if (!shedding->current || shedding->host_changed)
		return rested_ns;
	return MAX(rested_ns,
	           shedding->surveyed_ns + (flooded ? SURVEY_IN_FLOOD_NS : SURVEY_AT_REST_NS));
}

int64_t shedding_advance(struct shedding *shedding, int64_t now_ns)
{
	if (!shedding->notifications)
		return NEVER_NS;
	bool surveyed = job_poll(&shedding->job);

	take_notifications(shedding);
	if (surveyed)
		take_findings(shedding, now_ns);
	if (shedding->ordered_until_ns && !is_flooded(shedding, now_ns))
		give_order(shedding, 0);
	if (shedding->ordered_until_ns &&
	    memcmp(&shedding->ignored, &shedding->config->detect.ignore_ports,
	           sizeof(shedding->ignored)) != 0)
		give_order(shedding, shedding->ordered_until_ns);
	if (HAS_TC(shedding) && shedding->ordered_until_ns)
		tc_follow_addresses(shedding->tc, &shedding->host->site->own);
	if (!shedding->job.running && now_ns >= survey_due_ns(shedding, now_ns))
		start_survey(shedding, now_ns);
	return shedding->job.running ? NEVER_NS : survey_due_ns(shedding, now_ns);
}

bool shedding_expects_flood(const struct shedding *shedding, int64_t now_ns)
{
	return is_wanted(shedding) && now_ns >= shedding->flood_until_ns;
}

void shedding_note_flood(struct shedding *shedding, int64_t now_ns)
{
	shedding->host_changed |= shedding_expects_flood(shedding, now_ns);
	shedding->flood_until_ns = now_ns + FLOOD_OVER_NS;
}

void shedding_request_survey(struct shedding *shedding)
{
	shedding->host_changed = true;
}

void shedding_count(struct shedding *shedding, struct counters *totals)
{
	if (HAS_TC(shedding))
		tc_count(shedding->tc, totals);
}

const char *shedding_place(const struct shedding *shedding)
{
	const struct workers *workers = shedding->workers;
	const char *reason;

	shedding_state(shedding, &reason);
	if (reason)
		return NULL;
	if (workers->backend->can_shed && workers->backend->can_shed(workers->capture))
		return "xdp";
	return shedding->tc_serves ? "tc" : "nftables";
}

const char *shedding_state(const struct shedding *shedding, const char **reason)
{
	if ((*reason = reason_for_off(shedding)))
		return "off";
	if ((*reason = reason_for_no_rules(shedding)) ||
	    *(*reason = shedding->findings.obstacle.text) || *(*reason = shedding->failure.text))
		return "impossible";
	*reason = NULL;
	return shedding->ordered_until_ns ? "active" : "ready";
}
