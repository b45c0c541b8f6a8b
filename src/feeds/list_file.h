/* The last good addresses of a feed or a host name, in the state folder. */
#pragma once

#include "policy/feeds.h"

/* The most that one list may have. */
#define LIST_MAX_ENTRIES 262144

/* A missing file is an empty list, and so is one that was saved with another @action. @prefixes is
 * sealed. */
int list_file_read(const char *name, enum feed_action action, struct prefix_set *prefixes,
                   struct error *error);
int list_file_write(const char *name, enum feed_action action, const struct prefix_set *prefixes,
                    struct error *error);

/* Removes each saved list whose name @is_kept refuses. */
void list_file_remove_others(bool (*is_kept)(void *context, const char *name), void *context);

/* Adds the saved lists of the feeds in @config that label. One that cannot be read is empty. */
void labels_read(const struct config *config, struct labels *labels);
