#include "host/services.h"

#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>

struct service_name service_name(uint16_t port, uint8_t protocol)
{
	const char *transport = protocol == IPPROTO_UDP    ? "udp"
	                        : protocol == IPPROTO_SCTP ? "sctp"
	                                                   : "tcp";
	struct servent entry, *found = NULL;
	struct service_name name = { "" };
	char strings[1024];

	getservbyport_r(htons(port), transport, &entry, strings, sizeof(strings), &found);
	if (found)
		snprintf(name.text, sizeof(name.text), "%s", found->s_name);
	return name;
}
