#include "pipeline/exposures.h"

#include <netinet/in.h>

#include "host/services.h"
#include "known/saved.h"
#include "sys/clock.h"

void exposures_open(struct exposures *exposures, int run_directory, int wake_fd)
{
	exposures->journal = (struct journal){
		&exposed_format, &exposures->named, run_directory, exposures->log, { wake_fd }
	};
	journal_open(&exposures->journal);
}

/* Whether to name @target now. */
static bool take_turn(struct exposures *exposures, const struct target *target)
{
	struct exposed_target naming = { *target, clock_wall_ns() / SECOND_NS };
	int status = exposed_note(&exposures->named, &naming);

	if (status == -ENOSPC && !exposures->is_full)
		log_message(
			exposures->log, EVENT_NOTICE,
			"%d targets were exposed within a week; only 'scanward report' names more",
			EXPOSED_MAX_TARGETS);
	if (status != -EALREADY)
		exposures->is_full = status;
	if (!status && journal_more(&exposures->journal))
		exposed_write(exposures->journal.more, &naming);
	return !status;
}

void exposures_take(struct exposures *exposures, const struct verdict *verdict,
                    const struct sighting *sighting)
{
	const struct target *target = verdict->samples;
	const struct site *site = exposures->host->site;
	struct prefix server = prefix_of(target->address, ADDR_BITS);
	bool is_own = prefix_set_cover(&site->own, server);
	bool has_port = target->protocol == IPPROTO_TCP || target->protocol == IPPROTO_UDP ||
	                target->protocol == IPPROTO_SCTP;

	/* What a trusted source reaches, or what lies beyond the default route, exposes nothing. */
	if (!has_port || spared_reason(&exposures->host->spared, verdict->source) ||
	    !(is_own || prefix_set_cover(&site->networks, server)))
		return;
	struct event event = { EVENT_REACHED, *sighting, .reach = { verdict->source, *target } };

	snprintf(event.reach.service, sizeof(event.reach.service), "%s",
	         service_name(target->port, target->protocol).text);
	log_event(exposures->log, &event);
	if (ports_has(&exposures->config->block.public_ports, target->port) ||
	    !take_turn(exposures, target))
		return;
	if (is_own)
		snprintf(event.reach.process, sizeof(event.reach.process), "%s",
		         service_process(target->address, target->port, target->protocol).text);
	event.type = EVENT_EXPOSED;
	log_event(exposures->log, &event);
}
