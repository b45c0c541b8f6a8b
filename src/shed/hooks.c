#include "shed/hooks.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <stdlib.h>

#include "firewall/nftables.h"
#include "host/link_message.h"
#include "sys/file.h"

#include <linux/netfilter/nfnetlink_hook.h>

/* A module that takes packets by their ports must have fragments put together first. */
#define TAINTS_OF_REASSEMBLERS "/sys/module/nf_defrag_ipv[46]/holders/*/taint"
#define OUT_OF_TREE 'O'
#define MAX_TAINT_BYTES 64

/* These run rules or tables that the survey reads, or serve only flows that exist. */
static bool is_known(const char *function)
{
	static const char *const beginnings[] = {
		"nft_",           "nf_nat_",        "nf_confirm",    "nf_flow_offload_",
		"ipv4_conntrack", "ipv6_conntrack", "ipv4_confirm",  "ipv6_confirm",
		"ipv6_defrag",    "ipv4_synproxy",  "ipv6_synproxy", "ip_sabotage_in",
		"ip_vs_",
	};

	for (size_t i = 0; i < ARRAY_SIZE(beginnings); i++)
		if (!strncmp(function, beginnings[i], strlen(beginnings[i])))
			return true;
	return false;
}

/* A kernel without symbols names no function. */
static int take_hook(const struct nlmsghdr *hook, void *obstacle)
{
	const char *function = netlink_string(nftables_field(hook, NFNLA_HOOK_FUNCTION_NAME));
	const char *module = netlink_string(nftables_field(hook, NFNLA_HOOK_MODULE_NAME));

	if (*function && !is_known(function))
		error_set(obstacle, -ENOTSUP, "the netfilter hook %s of %s may take any packet",
		          function, *module ? module : "the kernel");
	return MNL_CB_OK;
}

static int list(struct mnl_socket *socket, uint8_t family, uint32_t number, const char *device,
                struct error *obstacle)
{
	struct netlink_request buffer;
	struct nlmsghdr *request = netlink_begin(&buffer, NFNL_SUBSYS_HOOK << 8 | NFNL_MSG_HOOK_GET,
	                                         NLM_F_DUMP, sizeof(struct nfgenmsg));

	((struct nfgenmsg *)mnl_nlmsg_get_payload(request))->nfgen_family = family;
	mnl_attr_put_u32(request, NFNLA_HOOK_HOOKNUM, htonl(number));
	if (device)
		mnl_attr_put_strz(request, NFNLA_HOOK_DEV, device);
	return netlink_dump(socket, request, take_hook, obstacle);
}

/* Returns whether the kernel can. Later questions fail only for what it lacks, such as IPv6. */
static bool list_all(struct mnl_socket *socket, const struct netlink_messages *links,
                     struct error *obstacle)
{
	if (list(socket, NFPROTO_IPV4, NF_INET_PRE_ROUTING, NULL, obstacle) == -EINVAL)
		return false;
	list(socket, NFPROTO_IPV4, NF_INET_LOCAL_IN, NULL, obstacle);
	list(socket, NFPROTO_IPV6, NF_INET_PRE_ROUTING, NULL, obstacle);
	list(socket, NFPROTO_IPV6, NF_INET_LOCAL_IN, NULL, obstacle);
	NETLINK_FOR_EACH(link, links)
		list(socket, NFPROTO_NETDEV, NF_NETDEV_INGRESS, link_name(link), obstacle);
	return true;
}

static void look_at_modules(struct error *obstacle)
{
	glob_t paths = { 0 };

	glob(TAINTS_OF_REASSEMBLERS, 0, NULL, &paths);
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		struct contents taint;

		if (file_read(AT_FDCWD, paths.gl_pathv[i], MAX_TAINT_BYTES, &taint))
			continue;
		if (strchr(taint.bytes, OUT_OF_TREE))
			error_set(obstacle, -ENOTSUP,
			          "the module %s may have a netfilter hook that takes any packet",
			          basename(dirname(paths.gl_pathv[i])));
		free(taint.bytes);
	}
	globfree(&paths);
}

int hooks_find_foreign(const struct netlink_messages *links, bool *unlisted, struct error *obstacle)
{
	struct mnl_socket *socket = NULL;
	int status = netlink_open(&socket, NETLINK_NETFILTER, 0);

	if (status)
		return error_system(obstacle, status, "cannot list netfilter's hooks");
	*obstacle = (struct error){ "" };
	*unlisted = *unlisted || !list_all(socket, links, obstacle);
	if (*unlisted)
		look_at_modules(obstacle);
	netlink_close(&socket);
	return *obstacle->text ? -ENOTSUP : 0;
}
