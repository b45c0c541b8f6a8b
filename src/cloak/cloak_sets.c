#include "cloak/cloak_sets.h"

#include <errno.h>

#include "firewall/nftables.h"
#include "firewall/transaction.h"
#include "policy/zones.h"

static const struct {
	const char *name;
	bool v4;
	unsigned length;
} doubted_sets[] = {
	{ "cloak_doubted4", true, ADDR_BITS },
	{ "cloak_doubted4_24", true, ADDR_V4_OFFSET_BITS + 24 },
	{ "cloak_doubted6", false, ADDR_BITS },
	{ "cloak_doubted6_64", false, 64 },
	{ "cloak_doubted6_48", false, 48 },
};

unsigned cloak_sets_length(struct addr address, size_t number)
{
	for (size_t i = 0; i < ARRAY_SIZE(doubted_sets); i++)
		if (doubted_sets[i].v4 == addr_is_v4(address) && !number--)
			return doubted_sets[i].length;
	return 0;
}

/* Deleting what is missing fails, and adding what is there does not renew it on every kernel. */
static void put(struct transaction *transaction, const char *set, const struct doubt *doubt,
                int64_t now_ns)
{
	uint64_t halves[] = { htobe64(doubt->source.addr.high), htobe64(doubt->source.addr.low) };
	struct set_key key = { .size_bytes = addr_is_v4(doubt->source.addr) ? 4 : sizeof(halves) };

	memcpy(key.bytes, (const char *)halves + sizeof(halves) - key.size_bytes, key.size_bytes);
	transaction_add(transaction, set, &key, 0);
	transaction_delete(transaction, set, &key);
	if (doubt->until_ns > now_ns + SECOND_NS)
		transaction_add(transaction, set, &key,
		                (doubt->until_ns - now_ns) / MILLISECOND_NS);
}

int cloak_sets_write(struct mnl_socket *socket, const struct doubt *doubts, size_t count,
                     int64_t now_ns)
{
	struct transaction transaction;

	transaction_begin(&transaction);
	for (const struct doubt *doubt = doubts; doubt < doubts + count; doubt++)
		for (size_t i = 0; i < ARRAY_SIZE(doubted_sets); i++)
			if (doubted_sets[i].v4 == addr_is_v4(doubt->source.addr) &&
			    doubted_sets[i].length == doubt->source.length)
				put(&transaction, doubted_sets[i].name, doubt, now_ns);
	return transaction_commit(&transaction, socket);
}

int cloak_sets_clear(struct mnl_socket *socket)
{
	struct transaction transaction;

	transaction_begin(&transaction);
	for (size_t i = 0; i < ARRAY_SIZE(doubted_sets); i++)
		transaction_flush(&transaction, doubted_sets[i].name);
	return transaction_commit(&transaction, socket);
}

static void lease(struct transaction *transaction, const char *set, bool wanted,
                  int64_t duration_ns)
{
	transaction_flush(transaction, set);
	if (wanted)
		transaction_add(transaction, set,
		                &(struct set_key){ .size_bytes = sizeof(uint32_t) },
		                duration_ns / MILLISECOND_NS);
}

int cloak_sets_lease(struct mnl_socket *socket, enum cloak_mode mode, int64_t duration_ns)
{
	struct transaction transaction;

	transaction_begin(&transaction);
	lease(&transaction, "cloak_on", mode != CLOAK_NO, duration_ns);
	lease(&transaction, "cloak_everybody", mode == CLOAK_YES, duration_ns);
	return transaction_commit(&transaction, socket);
}

int cloak_sets_write_zones(struct mnl_socket *socket, const struct config *config)
{
	char sets[CONFIG_MAX_NAMED][sizeof("zone4294967295_interfaces")];
	struct transaction transaction;

	if (!config->zones.count)
		return 0;
	struct if_nameindex *present = if_nameindex();

	if (!present)
		return -errno;
	transaction_begin(&transaction);
	for (unsigned i = 0; i < config->zones.count; i++) {
		snprintf(sets[i], sizeof(sets[i]), "zone%u_interfaces", i + 1);
		transaction_flush(&transaction, sets[i]);
		for (const struct if_nameindex *one = present; one->if_index; one++) {
			struct set_key key = { .size_bytes = IF_NAMESIZE };

			memcpy(key.bytes, one->if_name, strnlen(one->if_name, IF_NAMESIZE));
			if (zone_has_interface(&config->zones.each[i], one->if_name))
				transaction_add(&transaction, sets[i], &key, 0);
		}
	}
	if_freenameindex(present);
	return transaction_commit(&transaction, socket);
}
