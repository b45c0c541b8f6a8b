/*
 * Lists of addresses and prefixes as people write them: in "allow", on the command line and in
 * files. Spaces separate items, but "192.0.2.0 255.255.255.0" is one network and not two hosts.
 */
#pragma once

#include "base/prefix_set.h"

/* Whether @addr can only be a netmask. 255.255.255.255 is also the broadcast address. */
bool address_is_netmask(struct addr addr);

/*
 * Reads @word, together with @next if that is its netmask. @next may be NULL. Sets @took_next,
 * also on failure. Fails with -EINVAL.
 */
int address_read(const char *word, const char *next, struct prefix *prefix, bool *took_next,
                 struct error *error);

/* Steps past the next item of one line. Returns 1, 0 at the end, or -EINVAL for a bad item. */
int address_list_next(const char **line, struct prefix *prefix, struct error *error);

/*
 * Adds a file's items to @addresses. It may have blank lines, quotes, and comments after '#' or
 * after a ';' that starts a word. Fails
 * with -EINVAL, -ENOMEM, or -E2BIG past @max_count; the message gives @name and the line.
 */
int address_list_read(const char *bytes, size_t size_bytes, const char *name, size_t max_count,
                      struct prefix_set *addresses, struct error *error);
