#include "firewall/sets.h"

#include "firewall/nftables.h"
#include "firewall/transaction.h"
#include "sys/clock.h"

/* The kernel counts in ticks, and would take less than one for "never". */
#define SHORTEST_TIMEOUT_MS 10

struct sets {
	struct mnl_socket *socket;
	bool repaired;
	const struct sets_observer *observer;
	void *context;
	struct {
		struct elements ranges; /* as the observer has them */
		bool in_kernel;
	} written[SET_COUNT];
};

int sets_open(struct sets **sets, bool repaired, struct error *error)
{
	struct sets *made = calloc(1, sizeof(*made));
	int status = made ? netlink_open(&made->socket, NETLINK_NETFILTER, 0) : -ENOMEM;

	if (status) {
		free(made);
		return error_system(error, status, "cannot reach nftables");
	}
	made->repaired = repaired;
	*sets = made;
	return 0;
}

void sets_close(struct sets *sets)
{
	if (!sets)
		return;
	for (enum set set = 0; set < SET_COUNT; set++)
		array_free(&sets->written[set].ranges);
	netlink_close(&sets->socket);
	free(sets);
}

struct mnl_socket *sets_socket(const struct sets *sets)
{
	return sets->socket;
}

void sets_observe(struct sets *sets, const struct sets_observer *observer, void *context)
{
	sets->observer = observer;
	sets->context = context;
}

bool sets_are_observed(const struct sets *sets)
{
	return sets->observer != NULL;
}

void sets_tell_observer(struct sets *sets, const struct element *changes, size_t count)
{
	if (sets->observer)
		sets->observer->elements(sets->context, changes, count);
}

static struct set_key key_of(enum set set, struct addr address, uint8_t protocol, uint16_t port)
{
	uint64_t halves[] = { htobe64(address.high), htobe64(address.low) };
	struct set_key key = { .size_bytes = set_address_bytes(set) };

	memcpy(key.bytes, (const char *)halves + sizeof(halves) - key.size_bytes, key.size_bytes);
	/* Each part of a concatenation is padded to four bytes. */
	if (set_key_flags(set) & KEY_PROTOCOL) {
		key.bytes[key.size_bytes] = protocol;
		key.size_bytes += 4;
	}
	if (set_key_flags(set) & KEY_PORT) {
		key.bytes[key.size_bytes] = port >> 8;
		key.bytes[key.size_bytes + 1] = port & 0xff;
		key.size_bytes += key.size_bytes ? 4 : 2;
	}
	return key;
}

/* An interval is its first key and the key after its last, which the very last key lacks. */
static bool end_after(struct set_key *last)
{
	size_t carry = last->size_bytes;

	while (carry && ++last->bytes[carry - 1] == 0)
		carry--;
	last->ends_interval = true;
	return carry;
}

static uint64_t timeout_ms(int64_t until_ns)
{
	if (!until_ns || until_ns == NEVER_NS)
		return 0;
	return MAX((until_ns - clock_steady_ns()) / MILLISECOND_NS + 1, SHORTEST_TIMEOUT_MS);
}

/*
 * Deleting what is missing fails a transaction, and adding what is there does not renew its
 * timeout on every kernel. So each element is added, deleted, and added again if it is to stay.
 */
enum step {
	STEP_ENSURE,
	STEP_DELETE,
	STEP_ADD,
	STEP_COUNT
};

static void take_step(struct transaction *transaction, enum step step, const struct element *change)
{
	bool range = set_key_flags(change->set) & KEY_RANGE;
	struct set_key keys[] = { key_of(change->set, change->address, change->protocol,
		                         change->port),
		                  key_of(change->set, change->last, 0, 0) };
	size_t count = range && end_after(&keys[1]) ? 2 : 1;

	if (change->expired ||
	    (step == STEP_ADD ? !change->until_ns : change->until_ns && (range || change->absent)))
		return;
	for (size_t i = 0; i < count; i++) {
		if (step == STEP_DELETE)
			transaction_delete(transaction, set_name(change->set), &keys[i]);
		else
			transaction_add(transaction, set_name(change->set), &keys[i],
			                step == STEP_ADD && !i ? timeout_ms(change->until_ns) : 0);
	}
}

/* Sends the changes of the @chosen sets. */
static int transact(struct sets *sets, const struct element *changes, size_t count,
                    const bool chosen[SET_COUNT])
{
	struct transaction transaction;

	if (!memchr(chosen, true, SET_COUNT))
		return 0;
	transaction_begin(&transaction);
	for (enum set set = 0; set < SET_COUNT; set++)
		for (enum step step = 0; step < STEP_COUNT && chosen[set]; step++)
			for (size_t i = 0; i < count; i++)
				if (changes[i].set == set)
					take_step(&transaction, step, &changes[i]);
	return transaction_commit(&transaction, sets->socket);
}

static bool set_exists(struct sets *sets, enum set set)
{
	struct netlink_request buffer;
	struct nlmsghdr *request = nftables_begin(&buffer, NFT_MSG_GETSET, NLM_F_ACK, NFPROTO_INET);

	mnl_attr_put_strz(request, NFTA_SET_TABLE, TABLE_NAME);
	mnl_attr_put_strz(request, NFTA_SET_NAME, set_name(set));
	return netlink_ask(sets->socket, request, NULL, NULL) != -ENOENT;
}

/* In a user namespace, the socket's buffer cannot be forced. */
static int explain(int status, enum set set, struct error *error)
{
	if (status == -EMSGSIZE)
		return error_set(error, status, "cannot fill the set %s: raise net.core.wmem_max",
		                 set_name(set));
	return error_system(error, status, "cannot change the set %s", set_name(set));
}

int sets_commit(struct sets *sets, const struct element *changes, size_t count, struct error *error)
{
	bool chosen[SET_COUNT] = { 0 }, growing[SET_COUNT] = { 0 };

	if (!count)
		return 0;
	for (size_t i = 0; i < count; i++) {
		chosen[changes[i].set] |= !changes[i].expired;
		growing[changes[i].set] |= changes[i].until_ns != 0;
	}
	int status = transact(sets, changes, count, chosen);

	/* What was to leave a set that has gone has left. */
	for (enum set set = 0; set < SET_COUNT && status == -ENOENT; set++) {
		if (!chosen[set] || set_exists(sets, set))
			continue;
		if (growing[set] && !sets->repaired)
			return explain(status, set, error);
		chosen[set] = false;
	}
	if (status == -ENOENT)
		status = transact(sets, changes, count, chosen);
	if (status && count == 1 && set_address_bytes(changes->set))
		return error_system(error, status, "cannot change %s in the set %s",
		                    addr_text(changes->address).text, set_name(changes->set));
	return status ? explain(status, changes->set, error) : 0;
}

static void begin_replacing(struct transaction *transaction, enum set set)
{
	transaction_begin(transaction);
	transaction_flush(transaction, set_name(set));
}

static int finish_replacing(struct sets *sets, struct transaction *transaction, enum set set,
                            struct error *error)
{
	int status = transaction_commit(transaction, sets->socket);

	return !status || (status == -ENOENT && sets->repaired) ? 0 : explain(status, set, error);
}

static int replace(struct sets *sets, enum set set, const struct elements *elements,
                   struct error *error)
{
	struct transaction transaction;

	begin_replacing(&transaction, set);
	ARRAY_FOR_EACH(element, elements)
		take_step(&transaction, STEP_ADD, element);
	return finish_replacing(sets, &transaction, set, error);
}

int sets_flush(struct sets *sets, enum set set, struct error *error)
{
	return replace(sets, set, &(struct elements){ 0 }, error);
}

int sets_write_prefixes(struct sets *sets, enum set set, const struct prefix_set *prefixes,
                        struct error *error)
{
	struct elements wanted = { 0 }, changes = { 0 }, *written = &sets->written[set].ranges;
	int status = 0;

	for (size_t i = 0; i < prefixes->count && !status; i++)
		if (set_takes(set, prefixes->prefixes[i].addr))
			status = array_add(
				&wanted,
				(struct element){ set, .address = prefixes->prefixes[i].addr,
			                          prefix_last(prefixes->prefixes[i]), NEVER_NS });
	if (status || elements_diff(written, &wanted, 0, &changes)) {
		status = explain(-ENOMEM, set, error);
		array_free(&wanted);
	} else {
		status = sets->written[set].in_kernel
		                 ? sets_commit(sets, changes.items, changes.count, error)
		                 : replace(sets, set, &wanted, error);
		sets_tell_observer(sets, changes.items, changes.count);
		array_free(written);
		*written = wanted;
	}
	sets->written[set].in_kernel = !status;
	array_free(&changes);
	return status;
}

void sets_forget_contents(struct sets *sets)
{
	for (enum set set = 0; set < SET_COUNT; set++)
		sets->written[set].in_kernel = false;
}

int sets_lease_ports(struct sets *sets, enum set set, const struct ports *ports, int64_t until_ns,
                     struct error *error)
{
	const struct addr none = { 0 };
	struct transaction transaction;
	struct port_range range;

	begin_replacing(&transaction, set);
	for (unsigned cursor = 0; ports_next(ports, &cursor, &range);) {
		struct set_key first = key_of(set, none, 0, range.first),
			       last = key_of(set, none, 0, range.last);

		transaction_add(&transaction, set_name(set), &first, timeout_ms(until_ns));
		if (end_after(&last))
			transaction_add(&transaction, set_name(set), &last, 0);
	}
	return finish_replacing(sets, &transaction, set, error);
}

int sets_replace_ports(struct sets *sets, enum set set, const struct ports *ports,
                       struct error *error)
{
	int status = sets_lease_ports(sets, set, ports, NEVER_NS, error);

	if (sets->observer)
		sets->observer->ports(sets->context, set, ports);
	return status;
}

int sets_replace_interfaces(struct sets *sets, enum set set, const char *const *names, size_t count,
                            struct error *error)
{
	struct transaction transaction;

	begin_replacing(&transaction, set);
	for (size_t i = 0; i < count; i++) {
		struct set_key key = { .size_bytes = IF_NAMESIZE };

		memcpy(key.bytes, names[i], strnlen(names[i], IF_NAMESIZE));
		transaction_add(&transaction, set_name(set), &key, 0);
	}
	return finish_replacing(sets, &transaction, set, error);
}

int sets_replace_uplinks(struct sets *sets, enum set set, const struct uplink_names *uplinks,
                         struct error *error)
{
	const char *names[SITE_MAX_UPLINKS];

	for (size_t i = 0; i < uplinks->count; i++)
		names[i] = uplinks->names[i];
	return sets_replace_interfaces(sets, set, names, uplinks->count, error);
}
