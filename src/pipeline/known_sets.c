#include "pipeline/known_sets.h"

#include "firewall/set_dump.h"

/* Each transaction makes nft start its listing again. Only a block cannot wait. */
#define SEND_GAP_NS (10 * SECOND_NS)
#define SEND_BURST 16
#define SEND_SLICE 512

static struct element element_of(const struct known_sets *known, const struct known_client *client)
{
	bool is_known = known_find(known->table, client);

	/* With no timeout to renew, adding it is enough whether or not it is there. */
	return (struct element){ .set = addr_is_v4(client->source.addr) ? SET_known4 : SET_known6,
		                 .address = client->source.addr,
		                 .protocol = client->protocol,
		                 .port = client->port,
		                 .absent = is_known,
		                 .until_ns = is_known ? NEVER_NS : 0 };
}

void known_sets_queue(void *context, const struct known_client *client)
{
	struct known_sets *known = context;

	if (!known->sets)
		return;
	if (sets_are_observed(known->sets))
		sets_tell_observer(known->sets, (struct element[]){ element_of(known, client) }, 1);
	if (array_add(&known->unsent, *client))
		error_system(&known->trouble, -ENOMEM,
		             "cannot send the known clients to the kernel");
}

/* Sends the last @count that wait, as the table has them now. */
static void send_last(struct known_sets *known, size_t count)
{
	struct elements changes = { 0 };
	size_t unique = 0;

	while (count--)
		if (array_add(&changes,
		              element_of(known, &known->unsent.items[--known->unsent.count])))
			error_system(&known->trouble, -ENOMEM,
			             "cannot send the known clients to the kernel");
	elements_sort(&changes);
	ARRAY_FOR_EACH(change, &changes)
		if (!unique || element_compare(&changes.items[unique - 1], change))
			changes.items[unique++] = *change;
	sets_commit(known->sets, changes.items, unique, &known->trouble);
	array_free(&changes);
}

static void send_slice(struct known_sets *known)
{
	send_last(known, MIN(known->unsent.count, SEND_SLICE));
	known->is_sending = known->unsent.count && !*known->trouble.text;
	if (!known->is_sending)
		array_free(&known->unsent);
}

/*
 * A flush would shut blocked clients out until they are back, and the kernel would take a page of
 * memory for each element's notification.
 */
static void queue_strangers(struct known_sets *known, enum set set)
{
	struct elements present = { 0 };
	int status = set_dump(sets_socket(known->sets), set, &present);

	/* A missing set is repaired, or reported, as any missing part is. */
	if (status && status != -ENOENT)
		error_system(&known->trouble, status, "cannot read the set %s", set_name(set));
	ARRAY_FOR_EACH(element, &present) {
		struct known_client client = { prefix_of(element->address, ADDR_BITS),
			                       element->protocol, element->port };

		if (!element->address.low && !known_find(known->table, &client))
			client.source.length = 64;
		if (!known_find(known->table, &client))
			known_sets_queue(known, &client);
	}
	array_free(&present);
}

void known_sets_refill(struct known_sets *known)
{
	known->unsent.count = 0;
	known->trouble = (struct error){ "" };
	known_walk(known->table, known_sets_queue, known);
	queue_strangers(known, SET_known4);
	queue_strangers(known, SET_known6);
	send_slice(known);
}

bool known_sets_advance(struct known_sets *known, int64_t now_ns)
{
	bool has_failed = *known->trouble.text;

	if (!known->is_sending && !((known->unsent.count || has_failed) &&
	                            bucket_take(&known->pace, now_ns, SEND_GAP_NS, SEND_BURST)))
		return false;
	if (has_failed)
		known_sets_refill(known);
	else
		send_slice(known);
	return known->is_sending;
}

void known_sets_begin_urgent(struct known_sets *known)
{
	known->can_wait = known->unsent.count > SEND_SLICE ? known->unsent.count : 0;
}

void known_sets_add_urgent(struct known_sets *known, struct prefix source)
{
	/* Any of its clients may be among those that wait. */
	if (known->can_wait)
		KNOWN_FOR_EACH(client, known->table, source)
			known_sets_queue(known, client);
}

void known_sets_send_urgent(struct known_sets *known)
{
	if (known->unsent.count > known->can_wait)
		send_last(known, known->unsent.count - known->can_wait);
}
