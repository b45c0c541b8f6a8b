/* The input is a list for `scanward block -`. */
#include "fuzz.h"

#include <stdlib.h>

#include "config/address_list.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
	struct prefix_set addresses = { 0 };
	struct error error = { "" };

	if (address_list_read((const char *)data, size_bytes, "fuzz", 100, &addresses, &error))
		assert(!strncmp(error.text, "fuzz, line ", 11) && !strchr(error.text, '\n'));
	/* The command sends on what it has read, so that must mean the same when read again. */
	for (size_t i = 0; i < addresses.count; i++) {
		struct prefix again = { 0 };
		int status = prefix_parse(prefix_text(addresses.prefixes[i]).text, &again, &error);

		assert(!status && prefix_equal(again, addresses.prefixes[i]));
	}
	prefix_set_free(&addresses);
	return 0;
}
