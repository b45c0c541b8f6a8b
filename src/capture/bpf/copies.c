#include "capture/bpf/copies.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <netinet/in.h>

#define AS_PAIR(name) [SET_##name] = COPY_##name,
static const enum copy copy_of[SET_COUNT] = { COPIED_ELEMENT_SETS(AS_PAIR)
	                                              COPIED_RANGE_SETS(AS_PAIR) };

static int put(int fd, const struct copy_key *key, int64_t until_ns)
{
	if (until_ns)
		return bpf_map_update_elem(fd, key, &until_ns, BPF_ANY) ? -errno : 0;
	return bpf_map_delete_elem(fd, key) && errno != ENOENT ? -errno : 0;
}

_Static_assert(COPY_COUNT <= 32, "each copy needs a bit");

/* The trie holds prefixes, so a range goes in as the fewest that make it up. */
static int put_range(int fd, const struct element *range)
{
	unsigned offset_bits = set_key_flags(range->set) & KEY_V4 ? ADDR_V4_OFFSET_BITS : 0;

	RANGE_FOR_EACH_PREFIX(prefix, range->address, range->last) {
		struct copy_key key = { .bits = COPY_KEY_SET_BITS + prefix.length - offset_bits,
			                .set = copy_of[range->set] };

		addr_to_bytes(prefix.addr, key.address.bytes);
		int status =
			set_takes(range->set, prefix.addr) ? put(fd, &key, range->until_ns) : 0;

		if (status)
			return status;
	}
	return 0;
}

static uint16_t first_bits(struct addr address)
{
	uint8_t bytes[16];

	addr_to_bytes(address, bytes);
	return bytes[0] << 8 | bytes[1];
}

static int copy_range(struct copies *copies, const struct element *range)
{
	enum copy copy = copy_of[range->set];
	bool mixed = addr_is_v4(range->address) != addr_is_v4(range->last);
	struct port_range hint = { first_bits(range->address), first_bits(range->last) };

	ports_add_range(&copies->settings->range_hints[(copy - COPY_FIRST_RANGE) / 2],
	                mixed ? PORTS_ALL : hint);
	int status = put_range(copies->ranges_fd, range);

	copies->settings->own_version += copy == COPY_xdp_own4 || copy == COPY_xdp_own6;
	return status;
}

static int copy(struct copies *copies, const struct element *element)
{
	struct copy_key key = { .port = element->port, .set = copy_of[element->set] };

	/* The program drops only TCP. */
	if (element->protocol == IPPROTO_UDP || copies->skipped >> key.set & 1)
		return 0;
	if (element->until_ns)
		copies->settings->filled |= 1U << key.set;
	if (key.set >= COPY_FIRST_RANGE)
		return copy_range(copies, element);
	addr_to_bytes(element->address, key.address.bytes);
	return put(copies->elements_fd, &key, element->until_ns);
}

/*
 * Between two steps the program must drop no more than it should; what it misses, nftables drops.
 * So blocks are removed first, and what exempts from them is added first.
 */
static bool goes_first(const struct element *change)
{
	bool exempts = change->set > SET_LAST_BLOCK;

	return exempts == (change->until_ns != 0);
}

int copies_set_elements(struct copies *copies, const struct element *changes, size_t count)
{
	int status = 0;

	for (int first = 1; first >= 0; first--)
		for (size_t i = 0; i < count && !status; i++)
			if (copy_of[changes[i].set] != COPY_NONE &&
			    goes_first(&changes[i]) == first)
				status = copy(copies, &changes[i]);
	return status;
}

void copies_set_ports(struct copies *copies, enum set set, const struct ports *ports)
{
	if (set == SET_public_ports)
		copies->settings->public_ports = *ports;
	else if (set == SET_ignore_ports)
		copies->settings->ignore_ports = *ports;
}
