/* The administrator's folder: the authority, the servers' settings, and the list of members. */
#pragma once

#include "fleet/credentials.h"

/* Each says on standard output what to do next. */
int fleet_init(const char *path, const struct servers *servers, struct error *error);
int fleet_add(const char *path, const char *name, struct error *error);
int fleet_remove(const char *path, const char *name, struct error *error);

/* Prints the members' names. */
int fleet_list(const char *path, struct error *error);
