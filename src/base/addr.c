#include "base/addr.h"

#include <arpa/inet.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/addr_hint.h"

size_t addr_to_bytes(struct addr addr, uint8_t bytes[16])
{
	uint64_t halves[2] = { htobe64(addr.high), htobe64(addr.low) };
	size_t size_bytes = addr_is_v4(addr) ? 4 : 16;

	memcpy(bytes, (uint8_t *)halves + sizeof(halves) - size_bytes, size_bytes);
	return size_bytes;
}

int prefix_compare(const void *a, const void *b)
{
	const struct prefix *left = a, *right = b;
	int order = addr_is_v4(right->addr) - addr_is_v4(left->addr);

	if (!order)
		order = addr_compare(left->addr, right->addr);
	return order ? order : left->length - right->length;
}

struct prefix prefix_widest_from(struct addr first, struct addr last)
{
	struct prefix prefix = { first, ADDR_BITS };

	while (prefix.length) {
		struct prefix wider = prefix_of(first, prefix.length - 1);

		if (!addr_equal(wider.addr, first) || addr_compare(prefix_last(wider), last) > 0)
			break;
		prefix = wider;
	}
	return prefix;
}

bool addr_parse(const char *text, struct addr *addr)
{
	bool v6 = strchr(text, ':');
	uint8_t bytes[16];

	if (inet_pton(v6 ? AF_INET6 : AF_INET, text, bytes) != 1)
		return false;
	*addr = addr_from_bytes(bytes, v6 ? 16 : 4);
	return true;
}

int addr_netmask_length(struct addr mask)
{
	uint64_t high = addr_is_v4(mask) ? mask.low << 32 : mask.high;
	uint64_t low = addr_is_v4(mask) ? 0 : mask.low;
	int length = __builtin_popcountll(high) + __builtin_popcountll(low);

	return addr_equal((struct addr){ high, low }, addr_netmask(length)) ? length : -1;
}

/* What follows the slash: a number, or for IPv4 a netmask. ULONG_MAX if it is neither. */
static unsigned long parse_length(const char *text, bool v6)
{
	struct addr mask;

	if (*text && !text[strspn(text, "0123456789")])
		return strtoul(text, NULL, 10);
	/* To some programs, "/0.0.0.0" means one host and not all. */
	if (!v6 && !strchr(text, ':') && addr_parse(text, &mask) && addr_netmask_length(mask) > 0)
		return addr_netmask_length(mask);
	return ULONG_MAX;
}

int prefix_parse(const char *text, struct prefix *prefix, struct error *error)
{
	char address[INET6_ADDRSTRLEN] = "";
	size_t address_size = strcspn(text, "/");
	struct addr addr;

	if (address_size < sizeof(address))
		memcpy(address, text, address_size);
	if (!addr_parse(address, &addr))
		return error_set(error, -EINVAL, "'%.80s' is not an IP address or prefix; %s", text,
		                 addr_hint(text));

	bool v6 = strchr(address, ':');
	unsigned long most = v6 ? ADDR_BITS : 32;
	unsigned long length =
		text[address_size] ? parse_length(text + address_size + 1, v6) : most;

	if (length > most)
		return error_set(error, -EINVAL, "'%.60s': the prefix length must be 0 to %lu",
		                 text, most);
	/* ::ffff:192.0.2.0/24 is a slip, and would mean ::/24. */
	if (v6 && addr_is_v4(addr) && length < ADDR_V4_OFFSET_BITS)
		return error_set(error, -EINVAL,
		                 "'%.60s': an IPv4-mapped prefix's length must be 96 to 128", text);
	*prefix = prefix_of(addr, length + ADDR_BITS - most);
	return 0;
}

struct addr_text addr_text(struct addr addr)
{
	struct addr_text out;
	uint8_t bytes[16];
	int family = addr_to_bytes(addr, bytes) == 4 ? AF_INET : AF_INET6;

	inet_ntop(family, bytes, out.text, sizeof(out.text));
	return out;
}

struct addr_text prefix_text(struct prefix prefix)
{
	struct addr_text out = addr_text(prefix.addr);
	size_t used = strlen(out.text);

	if (prefix.length < ADDR_BITS)
		snprintf(out.text + used, sizeof(out.text) - used, "/%d",
		         prefix.length - (addr_is_v4(prefix.addr) ? ADDR_V4_OFFSET_BITS : 0));
	return out;
}
