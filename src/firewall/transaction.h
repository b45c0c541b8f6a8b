/* One nftables transaction of set elements. Its first failure sticks until it is committed. */
#pragma once

#include <stdint.h>

#include "sys/netlink.h"

struct transaction {
	char *buffer;
	size_t used_bytes, capacity_bytes;
	int status;

	/* The message that is being filled. */
	struct nftnl_set *list;
	size_t listed;
	uint16_t type;
	const char *set;
};

struct set_key {
	uint8_t bytes[24];
	uint32_t size_bytes;
	bool ends_interval;
};

void transaction_begin(struct transaction *transaction);

/* The name @set must outlive the transaction. A @timeout_ms of 0 is none. */
void transaction_add(struct transaction *transaction, const char *set, const struct set_key *key,
                     uint64_t timeout_ms);
void transaction_delete(struct transaction *transaction, const char *set,
                        const struct set_key *key);
void transaction_flush(struct transaction *transaction, const char *set);

/* Does all of it or nothing, and frees it. Returns 0 or a negative errno. */
int transaction_commit(struct transaction *transaction, struct mnl_socket *socket);
