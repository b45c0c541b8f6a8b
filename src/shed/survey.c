#include "shed/survey.h"

#include <errno.h>

#include "host/sysctl.h"
#include "shed/ipvs.h"
#include "shed/unreadable.h"

/* Before Linux 6.0, helpers could be attached without a rule. */
static bool helpers_are_automatic(void)
{
	int64_t value;

	return !sysctl_read("net.netfilter.nf_conntrack_helper", &value) && value;
}

static int find(struct survey *survey, struct published *published, struct error *obstacle)
{
	if (tracking_has_legacy_tables(survey->tracking))
		return error_set(obstacle, -ENOTSUP, "legacy iptables' rules cannot be read");
	if (survey->rules_status)
		return error_system(obstacle, survey->rules_status,
		                    "cannot read the firewall's rules");
	int status = ipvs_read(published);

	if (status)
		return error_system(obstacle, status, "cannot read the services of IPVS");
	if (published->has_nat && (published->has_helpers || helpers_are_automatic()))
		return error_set(obstacle, -ENOTSUP,
		                 "with NAT, a conntrack helper may open any port");
	if (ports_count(&published->ports) == PORT_COUNT)
		return error_set(obstacle, -ENOTSUP,
		                 "a firewall rule or IPVS may pass on a packet for any port");
	return unreadable_find(survey->own_program, obstacle);
}

void survey_run(void *context)
{
	struct survey *survey = context;

	if (survey->rules_changed || survey->rules_status)
		survey->rules_status = published_read(&survey->rules);
	survey->findings = (struct findings){ .published = survey->rules };
	find(survey, &survey->findings.published, &survey->findings.obstacle);
}
