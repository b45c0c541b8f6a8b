#include "shed/survey.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>

#include "host/link_message.h"
#include "host/sysctl.h"
#include "shed/hooks.h"
#include "shed/ipvs.h"
#include "shed/raw_sockets.h"
#include "shed/unreadable.h"

/* Before Linux 6.0, helpers could be attached without a rule. */
static bool helpers_are_automatic(void)
{
	int64_t value;

	return !sysctl_read("net.netfilter.nf_conntrack_helper", &value) && value;
}

static int read_ports(struct survey *survey, struct published *published, struct error *obstacle)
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
		                 "a firewall rule or IPVS may want a packet for any port");
	if (raw_sockets_take(IPPROTO_TCP))
		return error_set(obstacle, -ENOTSUP,
		                 "a raw socket takes TCP for any port; 'ss -wap' shows whose");
	published->wants_udp |= raw_sockets_take(IPPROTO_UDP);
	return 0;
}

static void add_mac(struct macs *macs, const struct nlmsghdr *link)
{
	uint8_t mac[ETHER_ADDR_LEN];

	if ((!link_is(link, "bridge") && !link_is(link, "vlan")) ||
	    !netlink_value(link_field(link, IFLA_ADDRESS), mac, sizeof(mac)))
		return;
	for (size_t i = 0; i < macs->count; i++)
		if (!memcmp(macs->each[i], mac, sizeof(mac)))
			return;
	if (macs->count < ARRAY_SIZE(macs->each))
		memcpy(macs->each[macs->count++], mac, sizeof(mac));
}

static int list_links(struct mnl_socket **socket, struct netlink_messages *links,
                      struct error *obstacle)
{
	struct netlink_request buffer;
	struct nlmsghdr *request =
		netlink_begin(&buffer, RTM_GETLINK, NLM_F_DUMP, sizeof(struct ifinfomsg));
	int status = netlink_open(socket, NETLINK_ROUTE, 0);

	mnl_attr_put_u32(request, IFLA_EXT_MASK, RTEXT_FILTER_SKIP_STATS);
	if (!status)
		status = netlink_collect(*socket, request, links);
	return status ? error_system(obstacle, status, "cannot list the interfaces") : 0;
}

void survey_run(void *context)
{
	struct survey *survey = context;
	struct findings *findings = &survey->findings;
	struct error *obstacle = &findings->obstacle;
	struct netlink_messages links = { 0 };
	struct mnl_socket *socket = NULL;

	if (survey->rules_changed || survey->rules_status)
		survey->rules_status = published_read(&survey->rules);
	*findings = (struct findings){ .published = survey->rules };
	bool listed = !list_links(&socket, &links, obstacle);

	if (listed && !read_ports(survey, &findings->published, obstacle) &&
	    !unreadable_find(socket, &links, survey->own_program, obstacle))
		hooks_find_foreign(&links, &survey->hooks_unlisted, obstacle);
	NETLINK_FOR_EACH(link, &links)
		add_mac(&findings->macs, link);
	if (TC_IS_BUILT && !survey->swept)
		tc_links_sweep(&links);
	survey->swept |= listed;
	/* What is attached stays until the next survey, so that the obstacle is told at once. */
	if (TC_IS_BUILT && survey->tc && (!*obstacle->text || !survey->tc_wish.attached))
		survey->tc_serves =
			tc_follow_links(survey->tc, &links, &survey->tc_wish, &survey->tc_failure);
	free(links.bytes);
	netlink_close(&socket);
}
