#include "shed/published.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>

#include "base/text.h"
#include "firewall/nftables.h"
#include "shed/conditions.h"

#include <linux/netfilter/xt_CT.h>
#include <linux/netfilter/xt_recent.h>

/* The kernel allows 16 levels. More would be a loop, pieced together from two moments. */
#define MAX_DEPTH 20

/* They hold the traffic class and the hop limit, and no destination. */
#define HARMLESS_IP_HEADER_BYTES 10

/* A chain that has been read. Most publish all ports or none, and share their set. */
struct chain {
	const char *name;
	const struct ports *ports;
	struct ports own[];
};

/* Of one base chain. */
struct walk {
	struct foreign_table table;
	struct published *published;
	bool only_forwarded, has_synproxy_objects;
	void *chains; /* for tsearch() */
	unsigned depth;
	struct ports all, none;
};

static bool target_is_harmless(struct walk *walk, const struct nlattr *target)
{
	static const char *const harmless[] = {
		"AUDIT",  "CHECKSUM",    "CLASSIFY", "CONNMARK",  "CONNSECMARK", "CT",  "DSCP",
		"ECN",    "HL",          "HMARK",    "IDLETIMER", "LED",         "LOG", "MARK",
		"NFLOG",  "NOTRACK",     "RATEEST",  "REJECT",    "SECMARK",     "SET", "SNAT",
		"TCPMSS", "TCPOPTSTRIP", "TOS",      "TRACE",     "TTL"
	};
	const char *name = netlink_string(nftables_operand(target, NFTA_TARGET_NAME));
	const struct nlattr *settings = nftables_operand(target, NFTA_TARGET_INFO);
	size_t helper = offsetof(struct xt_ct_target_info, helper);

	if (!strcmp(name, "CT") && settings && mnl_attr_get_payload_len(settings) > helper &&
	    ((const char *)mnl_attr_get_payload(settings))[helper])
		walk->published->has_helpers = true;
	return text_is_one_of(name, harmless, ARRAY_SIZE(harmless));
}

/* What is not known here may do anything. */
static bool is_harmless(struct walk *walk, const struct nlattr *expression)
{
	static const char *const harmless[] = {
		"bitwise", "byteorder", "cmp",    "connlimit", "counter", "ct",     "dynset",
		"exthdr",  "fib",       "hash",   "immediate", "inner",   "last",   "limit",
		"log",     "lookup",    "match",  "meta",      "notrack", "numgen", "osf",
		"quota",   "range",     "reject", "rt",        "socket",  "tunnel", "xfrm"
	};
	const char *name = nftables_expression_name(expression);

	if (!strcmp(name, "payload"))
		return !nftables_operand(expression, NFTA_PAYLOAD_SREG) ||
		       (netlink_be32(nftables_operand(expression, NFTA_PAYLOAD_BASE)) ==
		                NFT_PAYLOAD_NETWORK_HEADER &&
		        netlink_be32(nftables_operand(expression, NFTA_PAYLOAD_OFFSET)) +
		                        netlink_be32(
						nftables_operand(expression, NFTA_PAYLOAD_LEN)) <=
		                HARMLESS_IP_HEADER_BYTES);
	if (!strcmp(name, "nat"))
		return netlink_be32(nftables_operand(expression, NFTA_NAT_TYPE)) == NFT_NAT_SNAT;
	if (!strcmp(name, "objref"))
		return !walk->has_synproxy_objects;
	if (!strcmp(name, "target"))
		return target_is_harmless(walk, expression);
	return text_is_one_of(name, harmless, ARRAY_SIZE(harmless));
}

/* Whether it puts something of the packet into a list, or takes it out. A meter only counts. */
static bool takes_note(const struct nlattr *expression)
{
	const char *name = nftables_expression_name(expression);

	if (!strcmp(name, "dynset")) {
		const char *statement =
			nftables_expression_name(nftables_operand(expression, NFTA_DYNSET_EXPR));

		return strcmp(statement, "limit") != 0 && strcmp(statement, "connlimit") != 0;
	}
	if (!strcmp(name, "target"))
		return !strcmp(netlink_string(nftables_operand(expression, NFTA_TARGET_NAME)),
		               "SET");
	if (strcmp(name, "match") != 0)
		return false;
	const char *match = netlink_string(nftables_operand(expression, NFTA_MATCH_NAME));
	const struct nlattr *settings = nftables_operand(expression, NFTA_MATCH_INFO);

	if (!strcmp(match, "recent") && settings &&
	    mnl_attr_get_payload_len(settings) >= sizeof(struct xt_recent_mtinfo))
		return !(((const struct xt_recent_mtinfo *)mnl_attr_get_payload(settings))
		                 ->check_set &
		         XT_RECENT_CHECK);
	return !strcmp(match, "pknock");
}

static bool is_verdict_map(const struct nlattr *expression)
{
	const struct nlattr *result = nftables_operand(expression, NFTA_LOOKUP_DREG);

	return !strcmp(nftables_expression_name(expression), "lookup") && result &&
	       netlink_be32(result) == NFT_REG_VERDICT;
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the chains, and MAX_DEPTH at most */
static int read_chain(struct walk *walk, const char *name, const struct ports **ports);

struct jumps {
	struct walk *walk;
	struct ports ports;
};

static int follow_element(void *context, struct port_range keys, const char *chain)
{
	struct jumps *jumps = context;
	const struct ports *behind;
	int status = read_chain(jumps->walk, chain, &behind);

	if (status || behind == &jumps->walk->none)
		return status;
	struct ports passing = { 0 };

	ports_add_range(&passing, keys);
	ports_keep(&passing, behind);
	ports_add_all(&jumps->ports, &passing);
	return 0;
}

/* Adds to @ports those that @expression, one of a rule's @expressions, may publish. */
static int read_expression(struct walk *walk, const struct nlattr *expressions,
                           const struct nlattr *expression, struct ports *ports)
{
	const struct ports *behind = &walk->none;
	bool notes = !walk->only_forwarded && takes_note(expression);
	int status = 0;

	if (!is_harmless(walk, expression)) {
		walk->published->has_nat = true;
		behind = &walk->all;
	} else if (notes) {
		behind = &walk->all;
	} else if (!strcmp(nftables_expression_name(expression), "immediate")) {
		status = read_chain(
			walk, verdict_chain(nftables_operand(expression, NFTA_IMMEDIATE_DATA)),
			&behind);
	}
	if (status || (behind == &walk->none && !is_verdict_map(expression)))
		return status;
	struct conditions conditions;
	struct jumps jumps = { walk, *behind };

	status = conditions_read(&conditions, &walk->table, expressions, expression);
	walk->published->wants_udp |= notes && conditions.may_be_udp;
	if (!status && is_verdict_map(expression))
		status = set_ports_each(
			&walk->table, netlink_string(nftables_operand(expression, NFTA_LOOKUP_SET)),
			conditions_key_offset(&conditions, expression), follow_element, &jumps);
	ports_keep(&jumps.ports, &conditions.ports);
	ports_add_all(ports, &jumps.ports);
	return status;
}

/* An earlier verdict is not taken to keep any packet from a later rule. */
static int read_rules(struct walk *walk, const char *chain, struct ports *ports)
{
	struct netlink_request buffer;
	struct nlmsghdr *request =
		nftables_begin(&buffer, NFT_MSG_GETRULE, NLM_F_DUMP, walk->table.family);
	struct netlink_messages rules;
	const struct nlattr *expression;

	mnl_attr_put_strz(request, NFTA_RULE_TABLE, walk->table.name);
	mnl_attr_put_strz(request, NFTA_RULE_CHAIN, chain);
	int status = netlink_collect(walk->table.socket, request, &rules);

	NETLINK_FOR_EACH(rule, &rules) {
		const struct nlattr *expressions = nftables_field(rule, NFTA_RULE_EXPRESSIONS);

		if (expressions)
			mnl_attr_for_each_nested(expression, expressions)
				status = status ? status
				                : read_expression(walk, expressions, expression,
				                                  ports);
	}
	free(rules.bytes);
	return status;
}

static int compare_chains(const void *a, const void *b)
{
	return strcmp(((const struct chain *)a)->name, ((const struct chain *)b)->name);
}

static const struct ports *remember(struct walk *walk, const char *name, const struct ports *ports)
{
	const struct ports *shared = !memcmp(ports, &walk->none, sizeof(*ports))  ? &walk->none
	                             : !memcmp(ports, &walk->all, sizeof(*ports)) ? &walk->all
	                                                                          : NULL;
	size_t name_bytes = strlen(name) + 1, own_count = shared ? 0 : 1;
	struct chain *chain = malloc(sizeof(*chain) + own_count * sizeof(*ports) + name_bytes);

	if (!chain)
		return NULL;
	chain->name = memcpy(chain->own + own_count, name, name_bytes);
	chain->ports = shared ? shared : memcpy(chain->own, ports, sizeof(*ports));
	if (tsearch(chain, &walk->chains, compare_chains))
		return chain->ports;
	free(chain);
	return NULL;
}

/* The name "" is no chain. *@ports lasts as long as the walk. */
static int read_chain(struct walk *walk, const char *name, const struct ports **ports)
{
	struct chain **known = tfind(&(struct chain){ name }, &walk->chains, compare_chains);

	*ports = known ? (*known)->ports : &walk->none;
	if (known || !*name)
		return 0;
	struct ports found = { 0 };
	int status = ++walk->depth > MAX_DEPTH ? -ELOOP : read_rules(walk, name, &found);

	walk->depth--;
	if (status)
		return status;
	*ports = remember(walk, name, &found);
	return *ports ? 0 : -ENOMEM;
}
/* NOLINTEND(misc-no-recursion) */

/* The first hook is ingress for netdev, and prerouting for the other families. */
static bool sees_packets_for_this_host(const struct nlmsghdr *chain)
{
	const struct nlattr *hook = nftables_field(chain, NFTA_CHAIN_HOOK);
	uint32_t number = netlink_be32(netlink_nested(hook, NFTA_HOOK_HOOKNUM));

	return hook && nftables_family(chain) != NFPROTO_ARP &&
	       (number == NF_INET_PRE_ROUTING || number == NF_INET_INGRESS ||
	        (number == NF_INET_LOCAL_IN && nftables_family(chain) != NFPROTO_NETDEV));
}

static int take_chain(struct walk *walk, const struct nlmsghdr *chain)
{
	const struct ports *ports;

	/* Even an empty one goes on translating the flows that conntrack has. */
	if (!strcmp(netlink_string(nftables_field(chain, NFTA_CHAIN_TYPE)), "nat"))
		walk->published->has_nat = true;
	if (nftables_is_ours(chain) || !sees_packets_for_this_host(chain))
		return 0;
	walk->table.family = nftables_family(chain);
	walk->table.name = netlink_string(nftables_field(chain, NFTA_CHAIN_TABLE));
	int status =
		read_chain(walk, netlink_string(nftables_field(chain, NFTA_CHAIN_NAME)), &ports);

	if (!status)
		ports_add_all(&walk->published->ports, ports);
	tdestroy(walk->chains, free);
	walk->chains = NULL;
	return status;
}

static int take_object(const struct nlmsghdr *object, void *context)
{
	uint32_t type = netlink_be32(nftables_field(object, NFTA_OBJ_TYPE));
	struct walk *walk = context;

	walk->published->has_helpers |=
		type == NFT_OBJECT_CT_HELPER || type == NFT_OBJECT_CT_EXPECT;
	walk->has_synproxy_objects |= type == NFT_OBJECT_SYNPROXY;
	return MNL_CB_OK;
}

static int read_all(struct published *published, bool only_forwarded)
{
	struct walk walk = { .table.consulted = &published->consulted, published, only_forwarded };
	struct netlink_messages chains = { 0 };
	struct netlink_request buffer;
	int status = netlink_open(&walk.table.socket, NETLINK_NETFILTER, 0);

	*published = (struct published){ 0 };
	ports_add_range(&walk.all, PORTS_ALL);
	if (!status)
		status = netlink_ask(
			walk.table.socket,
			nftables_begin(&buffer, NFT_MSG_GETOBJ, NLM_F_DUMP, NFPROTO_UNSPEC),
			take_object, &walk);
	/* Our own changes interrupt a dump too. Any that could hide something is notified. */
	if (!status || status == -EINTR)
		status = netlink_collect(
			walk.table.socket,
			nftables_begin(&buffer, NFT_MSG_GETCHAIN, NLM_F_DUMP, NFPROTO_UNSPEC),
			&chains);
	NETLINK_FOR_EACH(chain, &chains)
		status = status ? status : take_chain(&walk, chain);
	free(chains.bytes);
	netlink_close(&walk.table.socket);
	return status;
}

int published_read(struct published *published)
{
	return read_all(published, false);
}

int published_read_forwarded(struct published *published)
{
	return read_all(published, true);
}
