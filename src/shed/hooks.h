/*
 * Looks for netfilter hooks that are no firewall rules, and may take any incoming packet: those of
 * a module such as Jool, or of a BPF program.
 */
#pragma once

#include "base/error.h"
#include "sys/netlink.h"

/*
 * Returns 0 if there is none, and else says which. @links are all interfaces. *@unlisted starts as
 * false, and remembers that the kernel cannot list its hooks: each question would run modprobe.
 */
int hooks_find_foreign(const struct netlink_messages *links, bool *unlisted,
                       struct error *obstacle);
