#include "feeds/list_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "config/address_list.h"
#include "sys/file.h"

#define HEADING "# scanward-list 1\n"
#define ALLOWS HEADING "# allow\n"

int list_file_read(const char *name, bool allows, struct prefix_set *prefixes, struct error *error)
{
	struct contents text;
	struct stat facts;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), STATE_DIR "/%s", name);
	int status = file_read_plain(AT_FDCWD, path, LIST_MAX_ENTRIES * sizeof(struct addr_text),
	                             &text, &facts);

	if (status)
		return status == -ENOENT ? 0 : error_system(error, status, "cannot read %s", path);
	if (strncmp(text.bytes, HEADING, strlen(HEADING)) != 0)
		status = error_set(error, -EBADMSG, "%s is of an unknown format", path);
	else if (allows == !strncmp(text.bytes, ALLOWS, strlen(ALLOWS)))
		status = address_list_read(text.bytes, text.size_bytes, path, LIST_MAX_ENTRIES,
		                           prefixes, error);
	prefix_set_seal(prefixes);
	free(text.bytes);
	return status;
}

int list_file_write(const char *name, bool allows, const struct prefix_set *prefixes,
                    struct error *error)
{
	struct contents text = { 0 };
	int folder = open(STATE_DIR, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
	    status = folder < 0 ? -errno : 0;
	FILE *out = open_memstream(&text.bytes, &text.size_bytes);

	if (out)
		fputs(allows ? ALLOWS : HEADING, out);
	for (size_t i = 0; out && i < prefixes->count; i++)
		fprintf(out, "%s\n", prefix_text(prefixes->prefixes[i]).text);
	if (!out || fclose(out))
		status = -ENOMEM;
	if (!status)
		status = file_replace(folder, name, &text);
	file_close(&folder);
	free(text.bytes);
	return status ? error_system(error, status, "cannot save " STATE_DIR "/%s", name) : 0;
}
