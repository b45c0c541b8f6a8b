#include "firewall/set_dump.h"

#include <stdio.h>

#include <libnftnl/expr.h>
#include <libnftnl/set.h>

#include "firewall/nftables.h"
#include "sys/clock.h"

/* Until they are paired, the ends of ranges are kept as elements with no time. */
struct reading {
	enum set set;
	struct elements found;
};

static int take_element(struct nftnl_set_elem *entry, void *context)
{
	struct reading *reading = context;
	size_t address_bytes = set_address_bytes(reading->set);
	size_t port_offset = address_bytes + (set_key_flags(reading->set) & KEY_PROTOCOL ? 4 : 0);
	bool has_port = set_key_flags(reading->set) & KEY_PORT;
	struct element element = { reading->set, .until_ns = NEVER_NS };
	uint32_t size_bytes = 0;
	const uint8_t *key = nftnl_set_elem_get(entry, NFTNL_SET_ELEM_KEY, &size_bytes);

	if (!key || size_bytes < port_offset + (has_port ? 2 : 0))
		return 0;
	if (address_bytes)
		element.address = addr_from_bytes(key, address_bytes);
	if (port_offset > address_bytes)
		element.protocol = key[address_bytes];
	if (has_port)
		element.port = (uint16_t)(key[port_offset] << 8 | key[port_offset + 1]);
	if (nftnl_set_elem_is_set(entry, NFTNL_SET_ELEM_EXPIRATION))
		element.until_ns = clock_steady_ns() + (int64_t)nftnl_set_elem_get_u64(
							       entry, NFTNL_SET_ELEM_EXPIRATION) *
		                                               MILLISECOND_NS;
	if (nftnl_set_elem_is_set(entry, NFTNL_SET_ELEM_FLAGS) &&
	    nftnl_set_elem_get_u32(entry, NFTNL_SET_ELEM_FLAGS) & NFT_SET_ELEM_INTERVAL_END)
		element.until_ns = 0;
	const struct nftnl_expr *counter =
		nftnl_set_elem_get(entry, NFTNL_SET_ELEM_EXPR, &size_bytes);

	if (counter && !strcmp(nftnl_expr_get_str(counter, NFTNL_EXPR_NAME), "counter"))
		element.packets = nftnl_expr_get_u64(counter, NFTNL_EXPR_CTR_PACKETS);
	return array_add(&reading->found, element);
}

static int take_elements(const struct nlmsghdr *message, void *context)
{
	struct nftnl_set *list = nftnl_set_alloc();

	if (!list)
		return MNL_CB_ERROR;
	bool failed = nftnl_set_elems_nlmsg_parse(message, list) < 0 ||
	              nftnl_set_elem_foreach(list, take_element, context) < 0;

	nftnl_set_free(list);
	return failed ? MNL_CB_ERROR : MNL_CB_OK;
}

/* Where one range ends and the next starts, the end comes first. */
static int compare_found(const void *a, const void *b)
{
	const struct element *left = a, *right = b;
	int order = element_compare(a, b);

	return order ? order : (left->until_ns != 0) - (right->until_ns != 0);
}

/* An end without a start is left by a range that has timed out, or by nft. */
static int add_paired(const struct elements *found, struct elements *out)
{
	int status = 0;

	for (size_t i = 0; i < found->count && !status; i++) {
		const struct element *next = i + 1 < found->count ? &found->items[i + 1] : NULL;
		struct element element = found->items[i];
		unsigned key = set_key_flags(element.set);

		if (!element.until_ns || (next && !compare_found(&element, next)))
			continue;
		if (key & KEY_RANGE && next && next->until_ns)
			return -EBADMSG;
		if (key & KEY_RANGE)
			element.last = next ? addr_previous(next->address)
			                    : prefix_last(PREFIXES_ALL[!(key & KEY_V4)]);
		status = array_add(out, element);
	}
	return status;
}

int set_dump(struct mnl_socket *socket, enum set set, struct elements *out)
{
	struct netlink_request buffer;
	struct nlmsghdr *request = nftables_begin_dump(&buffer, NFT_MSG_GETSETELEM);
	struct reading reading = { set };

	mnl_attr_put_strz(request, NFTA_SET_ELEM_LIST_SET, set_name(set));
	int status = netlink_ask(socket, request, take_elements, &reading);

	/* A change to any set of any table counts as an interruption. */
	if (!status || status == -EINTR) {
		array_sort(&reading.found, compare_found);
		status = add_paired(&reading.found, out);
	}
	array_free(&reading.found);
	return status;
}
