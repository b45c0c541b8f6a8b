#include "history/targets.h"

#include <netinet/in.h>
#include <stdlib.h>

bool target_has_port(const struct target *target)
{
	return target->protocol == IPPROTO_TCP || target->protocol == IPPROTO_UDP ||
	       target->protocol == IPPROTO_SCTP;
}

/* Returns -1 for another word. */
static long protocol_of(const char *name)
{
	if (!strcmp(name, "tcp"))
		return IPPROTO_TCP;
	if (!strcmp(name, "udp"))
		return IPPROTO_UDP;
	if (!strcmp(name, "sctp"))
		return IPPROTO_SCTP;
	if (!strcmp(name, "icmp"))
		return IPPROTO_ICMP;
	return strncmp(name, "proto", strlen("proto")) ? -1
	                                               : strtol(name + strlen("proto"), NULL, 10);
}

const char *target_service_part(const char *text)
{
	const char *slash = strrchr(text, '/'), *colon = strrchr(text, ':');

	if (!slash)
		return text;
	if (!target_has_port(&(struct target){ .protocol = protocol_of(slash + 1) }))
		return slash + 1;
	return colon ? colon + 1 : text;
}

static bool parse(char *word, struct target *target)
{
	const char *slash = strrchr(word, '/'), *service = target_service_part(word);
	long protocol = protocol_of(slash ? slash + 1 : word);

	*target = (struct target){ .protocol = protocol };
	if (target_has_port(target))
		target->port = strtoul(service, NULL, 10);
	if (protocol < 0 || service == word)
		return protocol >= 0;
	word[service - word - 1] = '\0';
	*strchrnul(word, ']') = '\0';
	return addr_parse(word + (*word == '['), &target->address);
}

bool target_read(const char **list, struct target *target)
{
	char word[sizeof(struct addr_text) + sizeof("[]:65535/sctp")];

	for (size_t length; (length = strcspn(*list += strspn(*list, " "), " "));) {
		const char *start = *list;

		*list += length;
		if (length >= sizeof(word))
			continue;
		memcpy(word, start, length);
		word[length] = '\0';
		if (parse(word, target))
			return true;
	}
	return false;
}
