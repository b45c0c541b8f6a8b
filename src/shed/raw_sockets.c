#include "shed/raw_sockets.h"

#include <errno.h>
#include <linux/if_ether.h>
#include <stdio.h>

/* Netlink would load modules just to answer. */
#define RAW4_PATH "/proc/net/raw"
#define RAW6_PATH "/proc/net/raw6"
#define PACKET_PATH "/proc/net/packet"

typedef bool line_test(const char *line, unsigned wanted);

static bool has_line(const char *path, line_test *matches, unsigned wanted)
{
	FILE *table = fopen(path, "re");
	bool found = false;
	char line[512];

	if (!table)
		return errno != ENOENT;
	while (!found && fgets(line, sizeof(line), table))
		found = matches(line, wanted);
	fclose(table);
	return found;
}

/* The kernel wrote these numbers. NOLINTBEGIN(cert-err34-c) */

/* "   6: 00000000:0006 ...": the protocol stands where a port would. */
static bool is_for_protocol(const char *line, unsigned wanted)
{
	unsigned protocol;

	return sscanf(line, "%*s %*[^:]:%x", &protocol) == 1 && protocol == wanted;
}

/* "sk RefCnt Type Proto Iface ...". Interface 0 is every one. */
static bool takes_ip_from(const char *line, unsigned wanted)
{
	unsigned type, index;

	return sscanf(line, "%*s %*s %*s %x %u", &type, &index) == 2 &&
	       (type == ETH_P_IP || type == ETH_P_IPV6) && (!index || index == wanted);
}

/* NOLINTEND(cert-err34-c) */

bool raw_sockets_take(uint8_t protocol)
{
	return has_line(RAW4_PATH, is_for_protocol, protocol) ||
	       has_line(RAW6_PATH, is_for_protocol, protocol);
}

bool raw_sockets_follow_tc(uint32_t index)
{
	return has_line(PACKET_PATH, takes_ip_from, index);
}
