#include "shed/unreadable.h"

#include <errno.h>
#include <linux/bpf.h>
#include <linux/fib_rules.h>
#include <linux/pkt_sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/util.h"
#include "host/link_message.h"
#include "shed/tc_links.h"

static bool has_other_xdp(const struct nlmsghdr *link, uint32_t own_program)
{
	static const uint16_t modes[] = { IFLA_XDP_PROG_ID, IFLA_XDP_DRV_PROG_ID,
		                          IFLA_XDP_SKB_PROG_ID, IFLA_XDP_HW_PROG_ID };

	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		uint32_t program =
			netlink_u32(netlink_nested(link_field(link, IFLA_XDP), modes[i]));

		if (program && program != own_program)
			return true;
	}
	return false;
}

/* Netlink does not show these. Not through libbpf, which a build without XDP lacks. */
static bool has_other_tcx(uint32_t index, uint32_t own_program)
{
	union bpf_attr question;
	uint32_t program = 0;

	memset(&question, 0, sizeof(question));
	question.query.target_fd = index;
	question.query.attach_type = TCX_INGRESS;
	question.query.prog_ids = (uintptr_t)&program;
	question.query.prog_cnt = 1;
	if (syscall(SYS_bpf, BPF_PROG_QUERY, &question, sizeof(question)))
		return errno == ENOSPC;
	return program && program != own_program;
}

static int note_other_filter(const struct nlmsghdr *message, void *found)
{
	const struct tcmsg *filter = mnl_nlmsg_get_payload(message);

	*(bool *)found |= TC_H_MAJ(filter->tcm_info) >> 16 != TC_PRIORITY;
	return MNL_CB_OK;
}

bool unreadable_has_filter(struct mnl_socket *socket, uint32_t index, uint32_t direction)
{
	struct netlink_request buffer;
	struct nlmsghdr *request =
		netlink_begin(&buffer, RTM_GETTFILTER, NLM_F_DUMP, sizeof(struct tcmsg));
	struct tcmsg *wanted = mnl_nlmsg_get_payload(request);
	bool found = false;

	wanted->tcm_ifindex = (int)index;
	wanted->tcm_parent = TC_H_MAKE(TC_H_CLSACT, direction);
	int status = netlink_ask(socket, request, note_other_filter, &found);

	/* A kernel may have no traffic control at all. */
	return found || (status && status != -EOPNOTSUPP);
}

static int check_link(struct mnl_socket *socket, const struct nlmsghdr *link, uint32_t own_program,
                      struct error *obstacle)
{
	uint32_t index = link_index(link);
	const char *name = link_name(link);

	if (has_other_xdp(link, own_program) || has_other_tcx(index, own_program))
		return error_set(obstacle, -ENOTSUP, "%s has another BPF program", name);
	if (unreadable_has_filter(socket, index, TC_H_MIN_INGRESS))
		return error_set(obstacle, -ENOTSUP,
		                 "%s has a BPF program or another tc filter on ingress", name);
	if (link_is(link, "vrf"))
		return error_set(obstacle, -ENOTSUP, "the VRF %s hides its sockets", name);
	return 0;
}

/* An attribute that is not known here may be a condition. */
static bool is_unconditional(const struct nlmsghdr *message)
{
	const struct fib_rule_hdr *rule = mnl_nlmsg_get_payload(message);
	const struct nlattr *attribute;

	mnl_attr_for_each(attribute, message, sizeof(*rule))
	{
		uint16_t type = mnl_attr_get_type(attribute);
		bool suppresses_nothing =
			type == FRA_SUPPRESS_PREFIXLEN && netlink_u32(attribute) == UINT32_MAX;

		if (type != FRA_TABLE && type != FRA_PRIORITY && type != FRA_PROTOCOL &&
		    !suppresses_nothing)
			return false;
	}
	return !rule->tos && !(rule->flags & FIB_RULE_INVERT);
}

struct routing_rules {
	uint32_t settled; /* a bit for each family in which every packet has met the local table */
	bool diverting;
};

static int take_routing_rule(const struct nlmsghdr *message, void *context)
{
	const struct fib_rule_hdr *rule = mnl_nlmsg_get_payload(message);
	struct routing_rules *rules = context;

	if ((rule->family != AF_INET && rule->family != AF_INET6) ||
	    rules->settled >> rule->family & 1)
		return MNL_CB_OK;
	if (rule->action != FR_ACT_TO_TBL || rule->table != RT_TABLE_LOCAL)
		rules->diverting = true;
	else if (is_unconditional(message))
		rules->settled |= 1U << rule->family;
	return MNL_CB_OK;
}

static int check_routing_rules(struct mnl_socket *socket, struct error *obstacle)
{
	struct routing_rules rules = { 0 };
	struct netlink_request buffer;

	/* A kernel without policy routing refuses. */
	netlink_ask(socket,
	            netlink_begin(&buffer, RTM_GETRULE, NLM_F_DUMP, sizeof(struct fib_rule_hdr)),
	            take_routing_rule, &rules);
	return rules.diverting
	               ? error_set(
				 obstacle, -ENOTSUP,
				 "a routing rule before the local table may send packets elsewhere")
	               : 0;
}

int unreadable_find(struct mnl_socket *socket, const struct netlink_messages *links,
                    uint32_t own_program, struct error *obstacle)
{
	int status = 0;

	NETLINK_FOR_EACH(link, links)
		status = status ? status : check_link(socket, link, own_program, obstacle);
	return status ? status : check_routing_rules(socket, obstacle);
}
