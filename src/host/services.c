#include "host/services.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/inet_diag.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>

#include "sys/file.h"
#include "sys/netlink.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define MAX_SLICE_DEPTH 4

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

struct search {
	struct addr address;
	uint16_t port;
	uint64_t cgroup; /* its id, which is the inode of its directory */
};

static int take_socket(const struct nlmsghdr *message, void *context)
{
	const struct inet_diag_msg *socket = mnl_nlmsg_get_payload(message);
	struct addr bound =
		addr_from_bytes(socket->id.idiag_src, socket->idiag_family == AF_INET ? 4 : 16);
	struct search *search = context;
	bool is_wildcard =
		addr_equal(bound, (struct addr){ 0 }) ||
		(addr_equal(bound, addr_from_v4(INADDR_ANY)) && addr_is_v4(search->address));

	if (be16toh(socket->id.idiag_sport) == search->port &&
	    (addr_equal(bound, search->address) || (is_wildcard && !search->cgroup)))
		netlink_value(netlink_attribute(message, sizeof(*socket), INET_DIAG_CGROUP_ID),
		              &search->cgroup, sizeof(search->cgroup));
	return MNL_CB_OK;
}

static bool has_suffix(const char *name, const char *suffix)
{
	const char *dot = strrchr(name, '.');

	return dot && !strcmp(dot, suffix);
}

/* NOLINTNEXTLINE(misc-no-recursion): slices nest, up to @depth */
static void find_service(int parent, const char *slice, unsigned depth, uint64_t cgroup,
                         struct service_name *name)
{
	int fd = openat(parent, slice, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	struct stat facts;

	if (!listing) {
		file_close(&fd);
		return;
	}
	for (const struct dirent *entry; !*name->text && (entry = readdir(listing));) {
		const char *unit = entry->d_name;

		/* Beside the old kind of control groups, the new kind is in "unified". */
		if (depth && (has_suffix(unit, ".slice") || !strcmp(unit, "unified")))
			find_service(fd, unit, depth - 1, cgroup, name);
		else if (has_suffix(unit, ".service") && !fstatat(fd, unit, &facts, 0) &&
		         facts.st_ino == cgroup)
			snprintf(name->text, sizeof(name->text), "%.*s",
			         (int)(strlen(unit) - strlen(".service")), unit);
	}
	closedir(listing);
}

struct service_name service_process(struct addr address, uint16_t port, uint8_t protocol)
{
	static const uint8_t families[] = { AF_INET, AF_INET6 };
	struct search search = { address, port };
	struct service_name name = { "" };
	struct mnl_socket *socket = NULL;

	if (netlink_open(&socket, NETLINK_SOCK_DIAG, 0))
		return name;
	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		/* The kernel gives an unconnected UDP socket the state "close". */
		struct inet_diag_req_v2 wanted = {
			families[i], protocol,
			.idiag_states = 1 << (protocol == IPPROTO_UDP ? TCP_CLOSE : TCP_LISTEN)
		};
		struct netlink_request buffer;

		netlink_ask(socket, netlink_begin_socket_dump(&buffer, &wanted), take_socket,
		            &search);
	}
	netlink_close(&socket);
	if (search.cgroup)
		find_service(AT_FDCWD, CGROUP_ROOT, MAX_SLICE_DEPTH, search.cgroup, &name);
	return name;
}
