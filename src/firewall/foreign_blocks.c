#include "firewall/foreign_blocks.h"

#include "firewall/nftables.h"
#include "firewall/set_dump.h"
#include "firewall/sync.h"

/* A range is listed as the prefixes that make it up. */
static int add_blocks(const struct element *element, struct block_list *out)
{
	struct block block = { element_source(element), element->until_ns,
		               .origin = set_origin(element->set) };

	if (!(set_key_flags(element->set) & KEY_RANGE))
		return array_add(out, block);
	RANGE_FOR_EACH_PREFIX(part, element->address, element->last) {
		block.source = part;
		if (array_add(out, block))
			return -ENOMEM;
	}
	return 0;
}

int foreign_blocks_read(struct elements *known, struct block_list *out)
{
	struct mnl_socket *socket = NULL;
	struct elements present = { 0 };
	int status = netlink_open(&socket, NETLINK_NETFILTER, 0);

	for (enum set set = 0; set <= SET_LAST_BLOCK && (!status || status == -ENOENT); set++)
		status = set_key_flags(set) & KEY_PORT ? 0 : set_dump(socket, set, &present);
	status = status == -ENOENT ? 0 : status;
	array_sort(known, element_compare);
	ARRAY_FOR_EACH(element, &present)
		if (!status && !array_search(known, element, element_compare))
			status = add_blocks(element, out);
	array_free(&present);
	netlink_close(&socket);
	return status;
}

int foreign_blocks_lift(const struct prefix_set *prefixes, size_t *count, struct error *error)
{
	struct sync sync = { { .wake_fd = -1 } };
	struct sync_scope scope = { *prefixes, .unblocking = true };
	const struct blocks none = { 0 };
	struct sets *sets;
	int status = sets_open(&sets, false, error);

	if (status)
		return status;
	sync_start(&sync, &none, &scope);
	sync_wait(&sync, sets);
	while (sync.running)
		sync_step(&sync, &none, sets);
	sets_close(sets);
	*count = sync.removed;
	*error = sync.status ? sync.error : sync.wider;
	return sync.status || !*sync.wider.text ? sync.status : -EBUSY;
}
