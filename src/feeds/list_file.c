#include "feeds/list_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "config/address_list.h"
#include "control/request.h"
#include "sys/file.h"

#define HEADING "# scanward-list 1\n"
#define MAX_BYTES (LIST_MAX_ENTRIES * sizeof(struct addr_text))

static const char *const headings[] = {
	[FEED_BLOCK] = HEADING,
	[FEED_ALLOW] = HEADING "# allow\n",
	[FEED_LABEL] = HEADING "# label\n",
};

static bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

static enum feed_action action_of(const char *text)
{
	if (starts_with(text, headings[FEED_ALLOW]))
		return FEED_ALLOW;
	return starts_with(text, headings[FEED_LABEL]) ? FEED_LABEL : FEED_BLOCK;
}

int list_file_read(const char *name, enum feed_action action, struct prefix_set *prefixes,
                   struct error *error)
{
	struct contents text;
	struct stat facts;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), STATE_DIR "/%s", name);
	int status = file_read_plain(AT_FDCWD, path, MAX_BYTES, &text, &facts);

	if (status)
		return status == -ENOENT ? 0 : error_system(error, status, "cannot read %s", path);
	if (!starts_with(text.bytes, HEADING))
		status = error_set(error, -EBADMSG, "%s is of an unknown format", path);
	else if (action_of(text.bytes) == action)
		status = address_list_read(text.bytes, text.size_bytes, path, LIST_MAX_ENTRIES,
		                           prefixes, error);
	prefix_set_seal(prefixes);
	free(text.bytes);
	return status;
}

int list_file_write(const char *name, enum feed_action action, const struct prefix_set *prefixes,
                    struct error *error)
{
	struct contents text = { 0 };
	int folder = open(STATE_DIR, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
	    status = folder < 0 ? -errno : 0;
	FILE *out = open_memstream(&text.bytes, &text.size_bytes);

	if (out)
		fputs(headings[action], out);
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

/* An administrator may keep a file of their own there, under such a name. */
static bool is_saved_list(int folder, const char *name)
{
	struct contents text = { 0 };
	struct stat facts;
	bool is_list = !file_read_plain(folder, name, MAX_BYTES, &text, &facts) &&
	               starts_with(text.bytes, HEADING);

	free(text.bytes);
	return is_list;
}

void list_file_remove_others(bool (*is_kept)(void *context, const char *name), void *context)
{
	DIR *folder = opendir(STATE_DIR);

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		const char *name = entry->d_name;

		if ((starts_with(name, LIST_FEED) || starts_with(name, LIST_HOST)) &&
		    !is_kept(context, name) && is_saved_list(dirfd(folder), name))
			unlinkat(dirfd(folder), name, 0);
	}
	closedir(folder);
}

void labels_read(const struct config *config, struct labels *labels)
{
	for (size_t i = 0; i < config->feeds.count; i++) {
		const struct feed *feed = &config->feeds.each[i];
		struct prefix_set prefixes = { 0 };
		char name[LIST_NAME_BYTES];
		struct error ignored;

		snprintf(name, sizeof(name), LIST_FEED "%s", feed->name);
		if (feed->action == FEED_LABEL &&
		    !list_file_read(name, FEED_LABEL, &prefixes, &ignored))
			labels_add(labels, feed->name, &prefixes);
		prefix_set_free(&prefixes);
	}
}
