/* The last good addresses of a feed or a host name, in the state folder. */
#pragma once

#include "base/prefix_set.h"

/* The most that one list may have. */
#define LIST_MAX_ENTRIES 262144

/* A missing file is an empty list, and so is one that was saved with another @allows. @prefixes is
 * sealed. */
int list_file_read(const char *name, bool allows, struct prefix_set *prefixes, struct error *error);
int list_file_write(const char *name, bool allows, const struct prefix_set *prefixes,
                    struct error *error);
