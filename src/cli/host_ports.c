#include "cli/host_ports.h"

#include "base/util.h"
#include "host/exposed_ports.h"
#include "shed/ipvs.h"

static void add_ports(json_t *list, struct ports *ports, const struct ports *left_out,
                      const char *protocol)
{
	struct port_range range;

	for (size_t i = 0; i < ARRAY_SIZE(ports->bits); i++)
		ports->bits[i] &= ~left_out->bits[i];
	for (unsigned cursor = 0; ports_next(ports, &cursor, &range);)
		json_array_append_new(
			list, range.last > range.first
				      ? json_sprintf("%u-%u/%s", range.first, range.last, protocol)
				      : json_sprintf("%u/%s", range.first, protocol));
}

int host_ports_listening(const struct ports *public_ports, json_t *list)
{
	/* DHCP always passes a block. */
	static const uint16_t dhcp_ports[] = { 67, 68, 546, 547 };
	struct ports passing_udp = *public_ports;
	struct exposed_ports exposed = { 0 };
	int status = exposed_ports_read(&exposed);

	for (size_t i = 0; i < ARRAY_SIZE(dhcp_ports); i++)
		ports_add(&passing_udp, dhcp_ports[i]);
	add_ports(list, &exposed.tcp, public_ports, "tcp");
	add_ports(list, &exposed.udp, &passing_udp, "udp");
	return status;
}

int host_ports_forwarded(const struct ports *public_ports, json_t *list)
{
	struct published published = { 0 };
	int status = published_read_forwarded(&published);

	if (!status)
		status = ipvs_read(&published);
	add_ports(list, &published.ports, public_ports, "tcp");
	return status;
}
