#include "report/owners.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef HAVE_MAXMINDDB
#include <maxminddb.h>

#include "events/format.h"

struct owners {
	MMDB_s database;
};

int owners_open(struct owners **owners, const char *path, struct error *error)
{
	struct owners *opened = calloc(1, sizeof(*opened));
	int result = opened ? MMDB_open(path, MMDB_MODE_MMAP, &opened->database)
	                    : MMDB_OUT_OF_MEMORY_ERROR;

	if (result) {
		free(opened);
		return error_set(error, -EIO, "%s: %s", path, MMDB_strerror(result));
	}
	*owners = opened;
	return 0;
}

void owners_close(struct owners *owners)
{
	if (owners)
		MMDB_close(&owners->database);
	free(owners);
}

static bool get(MMDB_entry_s *entry, const char *key, uint32_t type, MMDB_entry_data_s *data)
{
	return !MMDB_get_value(entry, data, key, NULL) && data->has_data && data->type == type;
}

json_t *owners_find(struct owners *owners, struct addr address)
{
	MMDB_entry_data_s number, name;
	int resolver_error, database_error;
	char text[128] = "";

	if (!owners)
		return json_null();
	MMDB_lookup_result_s found = MMDB_lookup_string(&owners->database, addr_text(address).text,
	                                                &resolver_error, &database_error);

	if (!found.found_entry)
		return json_null();
	/* MaxMind's name for it, and IPinfo's two. */
	if (!get(&found.entry, "autonomous_system_organization", MMDB_DATA_TYPE_UTF8_STRING,
	         &name) &&
	    !get(&found.entry, "as_name", MMDB_DATA_TYPE_UTF8_STRING, &name) &&
	    !get(&found.entry, "name", MMDB_DATA_TYPE_UTF8_STRING, &name))
		return json_null();
	if (get(&found.entry, "autonomous_system_number", MMDB_DATA_TYPE_UINT32, &number))
		snprintf(text, sizeof(text), "AS%u ", number.uint32);
	else if (get(&found.entry, "asn", MMDB_DATA_TYPE_UTF8_STRING, &number))
		snprintf(text, sizeof(text), "%.*s ", (int)MIN(number.data_size, 12),
		         number.utf8_string);
	snprintf(text + strlen(text), sizeof(text) - strlen(text), "%.*s",
	         (int)MIN(name.data_size, 100), name.utf8_string);
	return event_string(text);
}

#else

int owners_open(struct owners **owners, const char *path, struct error *error)
{
	(void)owners;
	return error_set(error, -ENOTSUP, "%s: this build has no libmaxminddb", path);
}

void owners_close(struct owners *owners)
{
	(void)owners;
}

json_t *owners_find(struct owners *owners, struct addr address)
{
	(void)owners;
	(void)address;
	return json_null();
}

#endif
