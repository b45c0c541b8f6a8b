/* Who owns an address's network, from a database in MaxMind's format. */
#pragma once

#include <jansson.h>

#include "base/addr.h"

struct owners;

/* Fails also in a build without libmaxminddb. */
int owners_open(struct owners **owners, const char *path, struct error *error);
void owners_close(struct owners *owners);

/* A new reference: "AS64496 Example", or JSON's null. @owners may be NULL. */
json_t *owners_find(struct owners *owners, struct addr address);
