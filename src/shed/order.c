#include "shed/order.h"

#include "firewall/nftables.h"
#include "firewall/transaction.h"

#define TRACKING_MS 10000

/* If the set has gone, so have the others, and they tell. */
static void write_macs(struct sets *sets, const struct macs *macs)
{
	struct transaction transaction;

	transaction_begin(&transaction);
	transaction_flush(&transaction, "shed_macs");
	for (size_t i = 0; i < macs->count; i++) {
		struct set_key key = { .size_bytes = sizeof(macs->each[i]) };

		memcpy(key.bytes, macs->each[i], key.size_bytes);
		transaction_add(&transaction, "shed_macs", &key, 0);
	}
	transaction_commit(&transaction, sets_socket(sets));
}

int order_rules(struct sets *sets, const struct findings *findings, const struct ports *ignored,
                int64_t until_ns, struct error *error)
{
	struct ports closed = { 0 }, none = { 0 };

	if (until_ns) {
		closed = findings->published.ports;
		ports_add_all(&closed, ignored);
		ports_invert(&closed);
		write_macs(sets, &findings->macs);
	}
	int status = sets_lease_ports(sets, SET_shed_ports, &closed, until_ns, error);

	if (status)
		return status;
	return sets_lease_ports(sets, SET_shed_other_ports,
	                        published_leaves_only_syns(&findings->published) ? &none : &closed,
	                        until_ns, error);
}

/* If the set has gone, so have the rules that it holds back. */
void order_tracking(struct sets *sets)
{
	static const struct set_key families[] = { { { NFPROTO_IPV4 }, 1 },
		                                   { { NFPROTO_IPV6 }, 1 } };
	struct transaction transaction;

	transaction_begin(&transaction);
	transaction_flush(&transaction, "always_tracked");
	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		transaction_add(&transaction, "always_tracked", &families[i], TRACKING_MS);
	transaction_commit(&transaction, sets_socket(sets));
}
