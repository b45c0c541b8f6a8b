/* What is behind a port: the service's usual name, and the program that listens. */
#pragma once

#include "base/addr.h"

/* Returned by value. Empty where it is not known. */
struct service_name {
	char text[64];
};

/* From the system's services database. It takes some 50 microseconds. */
struct service_name service_name(uint16_t port, uint8_t protocol);

/*
 * The systemd service that has a socket on this port and address of the host's. The kernel names a
 * socket's control group to anybody; to find its process takes the right to trace every other.
 */
struct service_name service_process(struct addr address, uint16_t port, uint8_t protocol);
