/* Targets as the history's columns have them: "192.0.2.10:22/tcp", or the service alone, "22/tcp".
 */
#pragma once

#include "engine/verdict.h"

bool target_has_port(const struct target *target);

/* The part of a target's @text that names its service. */
const char *target_service_part(const char *text);

/*
 * Reads the next target or service of a list with spaces between, and moves *@list past it. A
 * service has an address of zeroes. Words that are neither are passed over. False at the end.
 */
bool target_read(const char **list, struct target *target);
