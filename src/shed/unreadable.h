/* Looks for what handles incoming packets outside netfilter, in ways that cannot be read. */
#pragma once

#include "base/error.h"
#include "sys/netlink.h"

/*
 * Returns 0 if there is none but the BPF program with the id @own_program. Else it says what.
 * @socket is for NETLINK_ROUTE, and @links are all interfaces.
 */
int unreadable_find(struct mnl_socket *socket, const struct netlink_messages *links,
                    uint32_t own_program, struct error *obstacle);

/* Whether an interface has a tc filter other than ours, at TC_H_MIN_INGRESS or _EGRESS. In doubt,
 * it has. */
bool unreadable_has_filter(struct mnl_socket *socket, uint32_t index, uint32_t direction);
