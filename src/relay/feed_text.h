/* Reads a feed: lines that start with an address or a prefix, or JSON whose strings are such. */
#pragma once

#include "base/prefix_set.h"

/*
 * Fails for anything but a whole list with an entry, and then nothing of it should be used. A few
 * faulty entries are left out: it then returns 0, and @error names the first. Otherwise @error is
 * made empty.
 */
int feed_text_read(const char *bytes, size_t size_bytes, size_t max_count,
                   struct prefix_set *prefixes, struct error *error);
