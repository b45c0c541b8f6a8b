#include "firewall/tracking.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "firewall/nftables.h"
#include "host/sysctl.h"
#include "sys/file.h"

#define NEARLY_FULL_PERCENT 80
#define OUR_INPUT_PRIORITY (-10) /* as in nft/block.nft */

static const char *const legacy_paths[] = { "/proc/net/ip_tables_names",
	                                    "/proc/net/ip6_tables_names" };

void tracking_open(struct tracking *tracking)
{
	for (size_t i = 0; i < ARRAY_SIZE(legacy_paths); i++)
		tracking->legacy_fds[i] = open(legacy_paths[i], O_RDONLY | O_CLOEXEC);
}

void tracking_close(struct tracking *tracking)
{
	for (size_t i = 0; i < ARRAY_SIZE(legacy_paths); i++)
		file_close(&tracking->legacy_fds[i]);
}

bool tracking_has_legacy_tables(const struct tracking *tracking)
{
	for (size_t i = 0; i < ARRAY_SIZE(legacy_paths); i++) {
		int fd = tracking->legacy_fds[i];
		char byte;

		if (fd < 0 ? access(legacy_paths[i], F_OK) == 0 : pread(fd, &byte, 1, 0) != 0)
			return true;
	}
	return false;
}

/* "ct count" stands in a set or in a meter, alone or in a list of statements. */
static bool counts_connections(const struct nlattr *statement, const struct nlattr *list)
{
	bool found = !strcmp(nftables_expression_name(statement), "connlimit");

	if (list)
		mnl_attr_for_each_nested(statement, list)
			found |= !strcmp(nftables_expression_name(statement), "connlimit");
	return found;
}

static bool tracks(const struct nlattr *expression)
{
	/* "match" and "target" are iptables' extensions, any of which may track. */
	static const char *const trackers[] = { "ct",           "nat",    "masq",     "redir",
		                                "match",        "target", "synproxy", "connlimit",
		                                "flow_offload", "objref" };
	const struct nlattr *data = netlink_nested(expression, NFTA_EXPR_DATA);

	if (!strcmp(nftables_expression_name(expression), "dynset"))
		return counts_connections(netlink_nested(data, NFTA_DYNSET_EXPR),
		                          netlink_nested(data, NFTA_DYNSET_EXPRESSIONS));
	return text_is_one_of(nftables_expression_name(expression), trackers, ARRAY_SIZE(trackers));
}

static bool translates(const struct nlattr *expression)
{
	static const char *const statements[] = { "nat", "masq", "redir", "tproxy", "fwd" };
	static const char *const targets[] = { "DNAT",   "SNAT",   "MASQUERADE", "REDIRECT",
		                               "NETMAP", "TPROXY", "DNPT" };
	const char *name = nftables_expression_name(expression);
	const struct nlattr *data = netlink_nested(expression, NFTA_EXPR_DATA);

	/* One that writes to the packet may be NAT without state. */
	if (!strcmp(name, "payload"))
		return netlink_nested(data, NFTA_PAYLOAD_SREG);
	if (!strcmp(name, "target"))
		return text_is_one_of(netlink_string(netlink_nested(data, NFTA_TARGET_NAME)),
		                      targets, ARRAY_SIZE(targets));
	return text_is_one_of(name, statements, ARRAY_SIZE(statements));
}

static int take_rule(const struct nlmsghdr *rule, void *context)
{
	const struct nlattr *expressions = nftables_field(rule, NFTA_RULE_EXPRESSIONS), *expression;
	unsigned *found = context;

	if (!expressions || nftables_is_ours(rule))
		return MNL_CB_OK;
	mnl_attr_for_each_nested(expression, expressions)
		*found |= (tracks(expression) ? SITE_TRACKS : 0) |
		          (translates(expression) ? SITE_TRANSLATES : 0);
	return MNL_CB_OK;
}

bool tracking_is_needed_by(const struct nlmsghdr *rule)
{
	unsigned found = 0;

	take_rule(rule, &found);
	return found & SITE_TRACKS;
}

static int take_set(const struct nlmsghdr *set, void *found)
{
	if (!nftables_is_ours(set) && counts_connections(nftables_field(set, NFTA_SET_EXPR),
	                                                 nftables_field(set, NFTA_SET_EXPRESSIONS)))
		*(unsigned *)found |= SITE_TRACKS;
	return MNL_CB_OK;
}

/* Nothing jumps to a base chain, so its use count is the number of its rules. */
static int take_chain(const struct nlmsghdr *chain, void *context)
{
	uint8_t family = nftables_family(chain);
	const struct nlattr *hook = nftables_field(chain, NFTA_CHAIN_HOOK);
	unsigned *found = context;

	if (!hook || nftables_is_ours(chain) ||
	    (family != NFPROTO_INET && family != NFPROTO_IPV4 && family != NFPROTO_IPV6))
		return MNL_CB_OK;
	uint32_t number = netlink_be32(netlink_nested(hook, NFTA_HOOK_HOOKNUM));
	int32_t priority = (int32_t)netlink_be32(netlink_nested(hook, NFTA_HOOK_PRIORITY));
	bool idle = !netlink_be32(nftables_field(chain, NFTA_CHAIN_USE)) &&
	            netlink_be32(nftables_field(chain, NFTA_CHAIN_POLICY)) == NF_ACCEPT;

	if (!idle && number != NF_INET_FORWARD && number != NF_INET_INGRESS &&
	    (number != NF_INET_LOCAL_IN || priority <= OUR_INPUT_PRIORITY))
		*found |= SITE_FILTERS_EARLY;
	return MNL_CB_OK;
}

/*
 * Our own new blocks interrupt a dump too, and under a stream of them none might ever be whole. A
 * change that could hide a rule from it is notified, and brings another inspection.
 */
static int dump_all(struct mnl_socket *socket, uint16_t type, mnl_cb_t each, unsigned *found)
{
	struct netlink_request buffer;
	int status = netlink_ask(socket, nftables_begin(&buffer, type, NLM_F_DUMP, NFPROTO_UNSPEC),
	                         each, found);

	return status == -EINTR ? 0 : status;
}

unsigned tracking_inspect(const struct tracking *tracking)
{
	struct mnl_socket *socket = NULL;
	unsigned found = 0;

	if (tracking_has_legacy_tables(tracking) || netlink_open(&socket, NETLINK_NETFILTER, 0) ||
	    dump_all(socket, NFT_MSG_GETRULE, take_rule, &found) ||
	    dump_all(socket, NFT_MSG_GETSET, take_set, &found) ||
	    dump_all(socket, NFT_MSG_GETCHAIN, take_chain, &found))
		found = SITE_ANYTHING;
	netlink_close(&socket);
	return found;
}

bool tracking_is_nearly_full(void)
{
	int64_t count = 0, most = 0;

	return !sysctl_read("net.netfilter.nf_conntrack_count", &count) &&
	       !sysctl_read("net.netfilter.nf_conntrack_max", &most) && most &&
	       count * 100 >= most * NEARLY_FULL_PERCENT;
}
