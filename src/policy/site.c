#include "policy/site.h"

#include <netinet/in.h>

#define LINK_LOCAL_HIGH UINT64_C(0xfe80000000000000)

void site_seal(struct site *site)
{
	prefix_set_seal(&site->own);
	prefix_set_seal(&site->gateways);
	prefix_set_seal(&site->links);
	prefix_set_seal(&site->networks);
	prefix_set_seal(&site->nearby);
	prefix_set_seal(&site->uplink_networks);
}

bool site_equal(const struct site *a, const struct site *b)
{
	return prefix_set_equal(&a->own, &b->own) && prefix_set_equal(&a->gateways, &b->gateways) &&
	       prefix_set_equal(&a->links, &b->links) &&
	       prefix_set_equal(&a->networks, &b->networks) &&
	       prefix_set_equal(&a->uplink_networks, &b->uplink_networks) &&
	       !memcmp(a->uplinks, b->uplinks, sizeof(a->uplinks)) &&
	       !memcmp(&a->named, &b->named, sizeof(a->named)) &&
	       !memcmp(&a->wide, &b->wide, sizeof(a->wide));
}

void site_free(struct site *site)
{
	prefix_set_free(&site->own);
	prefix_set_free(&site->gateways);
	prefix_set_free(&site->links);
	prefix_set_free(&site->networks);
	prefix_set_free(&site->nearby);
	prefix_set_free(&site->uplink_networks);
}

bool site_is_uplink(const struct site *site, uint32_t interface)
{
	for (size_t i = 0; i < site->uplink_count; i++)
		if (site->uplinks[i] == interface)
			return true;
	return false;
}

/* On the wire, only the routes tell where a packet will leave. */
static bool leaves_by_uplink(const struct site *site, const struct probe *probe)
{
	if (probe->path == PATH_RECEIVED)
		return prefix_set_cover(&site->uplink_networks,
		                        prefix_of(probe->destination, ADDR_BITS));
	return site_is_uplink(site, probe->out_interface);
}

static bool is_neighbour(const struct site *site, const struct probe *probe)
{
	return probe->source.high == LINK_LOCAL_HIGH ||
	       prefix_equal(prefix_of(probe->source, SITE_NAT64.length), SITE_NAT64) ||
	       probe->source.high == probe->destination.high ||
	       prefix_set_cover(&site->links, prefix_of(probe->source, ADDR_BITS));
}

/* The same from one look at the routes to the next, and never 0, which is this host. */
static uint64_t scope_of(struct prefix network)
{
	return (network.addr.high ^ network.addr.low << 8) | network.length;
}

/* The /24 or /64. */
static struct prefix subnet_of(struct addr address)
{
	return addr_is_v4(address) ? prefix_of(address, ADDR_V4_OFFSET_BITS + 24)
	                           : prefix_of(address, 64);
}

static void locate_target(const struct site *site, struct probe *probe)
{
	struct prefix destination = prefix_of(probe->destination, ADDR_BITS);

	if (probe->path == PATH_CLOSED || probe->path == PATH_LISTENER ||
	    probe->path == PATH_OPEN || prefix_set_cover(&site->own, destination))
		return;
	const struct prefix *network = prefix_set_cover(&site->networks, destination);

	/* The uplink's own subnet has a route, but from inside it fails with the uplink. */
	if (leaves_by_uplink(site, probe) && !site_is_uplink(site, probe->interface))
		network = NULL;
	struct prefix scope = subnet_of(probe->destination);

	/* Hosts with a route each are one network too, but not with what leaves beside them. */
	if (network && network->length > scope.length)
		scope.length = ADDR_BITS;
	else if (network)
		scope = *network;
	probe->outward = !network;
	probe->scope = scope_of(scope);
}

/* It comes from outside, in the name of a network that lies inside. */
static bool is_impostor(const struct site *site, const struct probe *probe)
{
	struct prefix source = prefix_of(probe->source, ADDR_BITS);

	return probe->local && site_is_uplink(site, probe->interface) &&
	       !prefix_set_cover(&site->uplink_networks, source);
}

/* Without routes, each /24 or /64 is a network. What a host sends to itself is at most reported. */
static void locate_recorded(struct probe *probe)
{
	struct prefix subnet = subnet_of(probe->destination);

	probe->local = prefix_equal(subnet_of(probe->source), subnet);
	probe->outward =
		addr_is_v4(probe->source) && (uint32_t)probe->source.low >> 24 == IN_LOOPBACKNET;
	probe->scope = scope_of(subnet);
}

void site_locate(const struct site *site, struct probe *probe)
{
	probe->on_link = !addr_is_v4(probe->source) && is_neighbour(site, probe);
	if (probe->path == PATH_RECORDED && !site->networks.count) {
		locate_recorded(probe);
		return;
	}
	probe->local = prefix_set_cover(&site->networks, prefix_of(probe->source, ADDR_BITS));
	locate_target(site, probe);

	/* Its failures are kept apart from those of the name's owner, and block nobody. */
	if (probe->path != PATH_SENT && is_impostor(site, probe)) {
		probe->scope = ~probe->scope;
		probe->outward = true;
	}
}
