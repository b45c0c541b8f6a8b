/* Reads the kernel's description of one interface, as RTM_GETLINK gives it. */
#pragma once

#include <linux/rtnetlink.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <string.h>

#include "sys/netlink.h"

static inline const struct nlattr *link_field(const struct nlmsghdr *link, uint16_t type)
{
	return netlink_attribute(link, sizeof(struct ifinfomsg), type);
}

static inline uint32_t link_index(const struct nlmsghdr *link)
{
	return ((const struct ifinfomsg *)mnl_nlmsg_get_payload(link))->ifi_index;
}

static inline const char *link_name(const struct nlmsghdr *link)
{
	return netlink_string(link_field(link, IFLA_IFNAME));
}

static inline bool link_is_ethernet(const struct nlmsghdr *link)
{
	return ((const struct ifinfomsg *)mnl_nlmsg_get_payload(link))->ifi_type == ARPHRD_ETHER;
}

static inline bool link_is_up(const struct nlmsghdr *link)
{
	return ((const struct ifinfomsg *)mnl_nlmsg_get_payload(link))->ifi_flags & IFF_UP;
}

/* Hardware's kind is "". */
static inline bool link_is(const struct nlmsghdr *link, const char *kind)
{
	return !strcmp(
		netlink_string(netlink_nested(link_field(link, IFLA_LINKINFO), IFLA_INFO_KIND)),
		kind);
}

/* The interface here that a VLAN or the like is made on, or 0. A veth's link is only its peer. */
static inline uint32_t link_lower(const struct nlmsghdr *link)
{
	if (!link_is_ethernet(link) || link_field(link, IFLA_LINK_NETNSID) || link_is(link, "veth"))
		return 0;
	return netlink_u32(link_field(link, IFLA_LINK));
}
