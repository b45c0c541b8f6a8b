/* What is behind a port: the service's usual name, and the program that listens. */
#pragma once

#include <stdint.h>

/* Returned by value. Empty where it is not known. */
struct service_name {
	char text[64];
};

/* From the system's services database. It takes some 50 microseconds. */
struct service_name service_name(uint16_t port, uint8_t protocol);
