/* For `check`: the ports that this host offers to others, and that a block would close. */
#pragma once

#include <jansson.h>

#include "base/ports.h"

/*
 * Each adds texts such as "8001-8002/tcp" to @list, and leaves out @public_ports. Returns 0 or a
 * negative errno; after a failure, some ports may have been added.
 */
int host_ports_listening(const struct ports *public_ports, json_t *list);
int host_ports_forwarded(const struct ports *public_ports, json_t *list);
