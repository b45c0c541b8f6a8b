#include "shed/conditions.h"

#include <netinet/ip.h>

#include "firewall/nftables.h"

#include <linux/netfilter/xt_multiport.h>
#include <linux/netfilter/xt_tcpudp.h>

#define PORT_OFFSET 2 /* of the destination's, in TCP's header */

static uint32_t number_of(const struct nlattr *expression, uint16_t type)
{
	return netlink_be32(nftables_operand(expression, type));
}

/* The same bytes have names as registers of 16 bytes, and as registers of 4. */
static int register_at(const struct nlattr *expression, uint16_t type)
{
	int number = (int)number_of(expression, type);

	return number < NFT_REG32_00 ? number * NFT_REG_SIZE
	                             : NFT_REG_SIZE + (number - NFT_REG32_00) * NFT_REG32_SIZE;
}

/* Where what is @at lies in the register that the operand @type names; or NO_PORT. */
static int offset_in(int at, const struct nlattr *expression, uint16_t type)
{
	return at == NO_PORT ? NO_PORT : MAX(at - register_at(expression, type), NO_PORT);
}

int conditions_key_offset(const struct conditions *conditions, const struct nlattr *lookup)
{
	return offset_in(conditions->port_at, lookup, NFTA_LOOKUP_SREG);
}

/* A write of any length. The parts of a concatenation are loaded in order, and so stay known. */
static void overwrite_from(struct conditions *conditions, int at)
{
	if (conditions->port_at + 2 > at)
		conditions->port_at = NO_PORT;
	if (conditions->protocol_at >= at)
		conditions->protocol_at = NO_PORT;
}

static void keep_range(struct conditions *conditions, int first, int last)
{
	struct ports passing = { 0 };

	if (first <= last)
		ports_add_range(&passing, (struct port_range){ first, last });
	ports_keep(&conditions->ports, &passing);
}

static void follow_payload(struct conditions *conditions, const struct nlattr *payload,
                           uint8_t family)
{
	uint32_t base = number_of(payload, NFTA_PAYLOAD_BASE);
	uint32_t offset = number_of(payload, NFTA_PAYLOAD_OFFSET);
	uint32_t size_bytes = number_of(payload, NFTA_PAYLOAD_LEN);
	int at = register_at(payload, NFTA_PAYLOAD_DREG);

	overwrite_from(conditions, at);
	if (!nftables_operand(payload, NFTA_PAYLOAD_DREG))
		return;
	if (base == NFT_PAYLOAD_TRANSPORT_HEADER && offset <= PORT_OFFSET &&
	    offset + size_bytes >= PORT_OFFSET + 2)
		conditions->port_at = at + PORT_OFFSET - (int)offset;
	/* IPv6 is left out: another header may lie between its own and TCP's. */
	if (base == NFT_PAYLOAD_NETWORK_HEADER && family == NFPROTO_IPV4 &&
	    offset == offsetof(struct iphdr, protocol))
		conditions->protocol_at = at;
}

static void follow_meta(struct conditions *conditions, const struct nlattr *meta)
{
	int at = register_at(meta, NFTA_META_DREG);

	overwrite_from(conditions, at);
	if (nftables_operand(meta, NFTA_META_DREG) &&
	    number_of(meta, NFTA_META_KEY) == NFT_META_L4PROTO)
		conditions->protocol_at = at;
}

static void follow_comparison(struct conditions *conditions, const struct nlattr *comparison)
{
	const struct nlattr *data = nftables_operand(comparison, NFTA_CMP_DATA);
	uint32_t relation = number_of(comparison, NFTA_CMP_OP);
	int offset = offset_in(conditions->port_at, comparison, NFTA_CMP_SREG);
	int port = value_port(data, offset);
	uint8_t protocol;

	if (!offset_in(conditions->protocol_at, comparison, NFTA_CMP_SREG) &&
	    netlink_value(netlink_nested(data, NFTA_DATA_VALUE), &protocol, sizeof(protocol))) {
		if (relation == (protocol == IPPROTO_TCP ? NFT_CMP_NEQ : NFT_CMP_EQ))
			conditions->ports = (struct ports){ 0 };
		if (relation == (protocol == IPPROTO_UDP ? NFT_CMP_NEQ : NFT_CMP_EQ))
			conditions->may_be_udp = false;
	}
	/* Bytes are compared from the first on, so an order says nothing of later ones. */
	if (port == NO_PORT || relation == NFT_CMP_NEQ || (relation != NFT_CMP_EQ && offset))
		return;
	keep_range(conditions, relation == NFT_CMP_LT || relation == NFT_CMP_LTE ? 0 : port,
	           relation == NFT_CMP_GT || relation == NFT_CMP_GTE ? PORT_COUNT - 1 : port);
}

static void follow_range(struct conditions *conditions, const struct nlattr *range)
{
	int first = value_port(nftables_operand(range, NFTA_RANGE_FROM_DATA), 0);
	int last = value_port(nftables_operand(range, NFTA_RANGE_TO_DATA), 0);

	if (!offset_in(conditions->port_at, range, NFTA_RANGE_SREG) && first != NO_PORT &&
	    last != NO_PORT && number_of(range, NFTA_RANGE_OP) == NFT_RANGE_EQ)
		keep_range(conditions, first, last);
}

static int add_element(void *passing, struct port_range ports, const char *chain)
{
	(void)chain;
	ports_add_range(passing, ports);
	return 0;
}

/* A map ends the rule where it has no element, as a set does. */
static int follow_lookup(struct conditions *conditions, const struct nlattr *lookup,
                         const struct foreign_table *table)
{
	int offset = conditions_key_offset(conditions, lookup);
	struct ports passing = { 0 };

	if (nftables_operand(lookup, NFTA_LOOKUP_DREG))
		overwrite_from(conditions, register_at(lookup, NFTA_LOOKUP_DREG));
	if (offset == NO_PORT || number_of(lookup, NFTA_LOOKUP_FLAGS) & NFT_LOOKUP_F_INV)
		return 0;
	int status =
		set_ports_each(table, netlink_string(nftables_operand(lookup, NFTA_LOOKUP_SET)),
	                       offset, add_element, &passing);

	ports_keep(&conditions->ports, &passing);
	return status;
}

static void follow_multiport(struct conditions *conditions, const struct xt_multiport_v1 *match)
{
	struct ports passing = { 0 };

	if (match->flags != XT_MULTIPORT_DESTINATION || match->invert ||
	    match->count > XT_MULTI_PORTS)
		return;
	for (unsigned i = 0; i < match->count; i++) {
		uint16_t first = match->ports[i];

		i += match->pflags[i] && i + 1 < match->count;
		ports_add_range(&passing,
		                (struct port_range){ first, MAX(first, match->ports[i]) });
	}
	ports_keep(&conditions->ports, &passing);
}

/* One of iptables' extensions. Its settings are a struct, padded. */
static void follow_match(struct conditions *conditions, const struct nlattr *match)
{
	const char *name = netlink_string(nftables_operand(match, NFTA_MATCH_NAME));
	const struct nlattr *settings = nftables_operand(match, NFTA_MATCH_INFO);
	size_t size_bytes = settings ? mnl_attr_get_payload_len(settings) : 0;

	if (!strcmp(name, "multiport") && number_of(match, NFTA_MATCH_REV) == 1 &&
	    size_bytes >= sizeof(struct xt_multiport_v1))
		follow_multiport(conditions, mnl_attr_get_payload(settings));
	if (strcmp(name, "tcp") != 0 || size_bytes < sizeof(struct xt_tcp))
		return;
	const struct xt_tcp *tcp = mnl_attr_get_payload(settings);

	if (!(tcp->invflags & XT_TCP_INV_DSTPT))
		keep_range(conditions, tcp->dpts[0], tcp->dpts[1]);
}

int conditions_read(struct conditions *conditions, const struct foreign_table *table,
                    const struct nlattr *expressions, const struct nlattr *end)
{
	const struct nlattr *expression;
	int status = 0;

	*conditions = (struct conditions){ .may_be_udp = true,
		                           .port_at = NO_PORT,
		                           .protocol_at = NO_PORT };
	ports_add_range(&conditions->ports, PORTS_ALL);
	mnl_attr_for_each_nested(expression, expressions) {
		const char *name = nftables_expression_name(expression);

		if (expression == end || status)
			break;
		if (!strcmp(name, "payload"))
			follow_payload(conditions, expression, table->family);
		else if (!strcmp(name, "meta"))
			follow_meta(conditions, expression);
		else if (!strcmp(name, "cmp"))
			follow_comparison(conditions, expression);
		else if (!strcmp(name, "range"))
			follow_range(conditions, expression);
		else if (!strcmp(name, "lookup"))
			status = follow_lookup(conditions, expression, table);
		else if (!strcmp(name, "match"))
			follow_match(conditions, expression);
		else
			overwrite_from(conditions, 0);
	}
	return status;
}
