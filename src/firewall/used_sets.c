#include "firewall/used_sets.h"

#include "blocks/elements.h"
#include "firewall/nftables.h"
#include "sys/clock.h"

/* As nft/known.nft declares it. */
#define NOTE_TIMEOUT_MS 5000

#define LONGEST_TICK_MS 10

static const struct used_set {
	enum set set;
	uint8_t protocol;
	size_t address_bytes;
} used_sets[] = {
	{ SET_used_tcp4, IPPROTO_TCP, 4 },
	{ SET_used_tcp6, IPPROTO_TCP, 16 },
	{ SET_used_udp4, IPPROTO_UDP, 4 },
	{ SET_used_udp6, IPPROTO_UDP, 16 },
};

/* The key is two addresses, each followed by a port that is padded to four bytes. */
static bool read_key(const struct nlattr *element, const struct used_set *set,
                     struct session *session)
{
	const struct nlattr *key =
		netlink_nested(netlink_nested(element, NFTA_SET_ELEM_KEY), NFTA_DATA_VALUE);
	size_t size_bytes = set->address_bytes, half_bytes = size_bytes + 4;
	uint8_t bytes[2 * (16 + 4)];

	if (!netlink_value(key, bytes, 2 * half_bytes))
		return false;
	const uint8_t *client = bytes, *target = bytes + half_bytes;

	*session = (struct session){
		.protocol = set->protocol,
		.client = addr_from_bytes(client, size_bytes),
		.client_port = client[size_bytes] << 8 | client[size_bytes + 1],
		.dialled = addr_from_bytes(target, size_bytes),
		.port = target[size_bytes] << 8 | target[size_bytes + 1],
		.opened_ns = INT64_MIN,
	};
	return true;
}

static int64_t noted_ns(const struct nlattr *element, int64_t read_ns)
{
	uint64_t left_ms = 0;

	netlink_value(netlink_nested(element, NFTA_SET_ELEM_EXPIRATION), &left_ms, sizeof(left_ms));
	int64_t age_ms = NOTE_TIMEOUT_MS - (int64_t)MIN(be64toh(left_ms), NOTE_TIMEOUT_MS);

	return read_ns - (age_ms + LONGEST_TICK_MS) * MILLISECOND_NS;
}

void used_sets_read(struct mnl_socket *socket,
                    void (*visit)(void *context, struct session *session, int64_t noted_ns),
                    void *context)
{
	for (const struct used_set *set = used_sets; set < used_sets + ARRAY_SIZE(used_sets);
	     set++) {
		struct netlink_request buffer;
		struct nlmsghdr *request = nftables_begin_dump(&buffer, NFT_MSG_GETSETELEM);
		struct netlink_messages messages = { 0 };
		int64_t read_ns = clock_steady_ns();

		mnl_attr_put_strz(request, NFTA_SET_ELEM_LIST_SET, set_name(set->set));
		netlink_collect(socket, request, &messages);
		NETLINK_FOR_EACH(message, &messages) {
			const struct nlattr *list =
				nftables_field(message, NFTA_SET_ELEM_LIST_ELEMENTS);
			const struct nlattr *element;
			struct session session;

			if (!list)
				continue;
			mnl_attr_for_each_nested(element, list)
				if (read_key(element, set, &session))
					visit(context, &session, noted_ns(element, read_ns));
		}
		free(messages.bytes);
	}
}
