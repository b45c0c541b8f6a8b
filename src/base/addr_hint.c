#include "base/addr_hint.h"

#include <fnmatch.h>

#include "base/util.h"

const char *addr_hint(const char *text)
{
	static const struct {
		const char *pattern, *hint;
	} hints[] = {
		{ "*[.:][*xX]*",
		  "write 192.0.2.* as 192.0.2.0/24, and 2001:db8:* as 2001:db8::/32" },
		{ "*[0-9:]-[0-9]*",
		  "write a range as prefixes, such as 192.0.2.0/25 for 192.0.2.0-127" },
		{ "[0-9]*.*.*.*:*", "leave out the port, as in 192.0.2.1" },
		{ "*[][%]*", "leave out brackets, port and zone, as in 2001:db8::1" },
		{ "*.0[0-9]*", "leave out leading zeroes, as in 192.0.2.1" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(hints); i++)
		if (!fnmatch(hints[i].pattern, text, 0))
			return hints[i].hint;
	return "write it in full, as in 192.0.2.1, 192.0.2.0/24 or 2001:db8::/32";
}
