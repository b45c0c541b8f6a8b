#include "settings/settings.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_FILES 256

const char *settings_path(const struct settings_source *source)
{
	return source->path ? source->path : CONFIG_FILE;
}

/* Steps past the next file of @bundle. */
static bool take_file(struct contents *bundle, struct config_file *file)
{
	char *end = bundle->bytes + bundle->size_bytes;
	char *name_end = memchr(bundle->bytes, '\0', bundle->size_bytes);
	char *size_end = name_end ? memchr(name_end + 1, '\0', end - name_end - 1) : NULL;
	size_t size_bytes = size_end ? strtoul(name_end + 1, NULL, 10) : 0;

	if (!size_end || size_bytes > (size_t)(end - size_end - 1))
		return false;
	*file = (struct config_file){ bundle->bytes, size_end + 1, size_bytes };
	bundle->bytes = size_end + 1 + size_bytes;
	bundle->size_bytes = end - bundle->bytes;
	return true;
}

static int parse(const struct settings_source *source, struct contents bundle,
                 struct config *config, const struct config_reporter *reporter, struct error *error)
{
	struct config_file files[MAX_FILES];
	struct config_input input = { files, 0, source->overrides, source->override_count,
		                      source->show };

	for (; bundle.size_bytes; input.file_count++)
		if (input.file_count == MAX_FILES || !take_file(&bundle, &files[input.file_count]))
			return error_set(error, -EINVAL, "the configuration did not arrive whole");
	return config_check(config, &input, reporter, error);
}

int settings_parse(const struct settings_source *source, struct contents bundle,
                   struct config *config, struct error *error)
{
	return parse(source, bundle, config, NULL, error);
}

static int explain(const struct settings_source *source, const char *path, int status,
                   struct error *error)
{
	if (status == -EFBIG)
		return error_set(error, -EINVAL, "%s: larger than %d bytes", path,
		                 CONFIG_MAX_BYTES);
	if (status == -EACCES && source->is_daemons)
		return error_set(error, -EINVAL,
		                 "the daemon's user may not read %s; use '" PACKAGE " reload'",
		                 path);
	error_system(error, status, "cannot read %s", path);
	return -EINVAL;
}

static int add_file(FILE *out, const char *path, struct contents file)
{
	fprintf(out, "%s%c%zu%c", path, '\0', file.size_bytes, '\0');
	fwrite(file.bytes, 1, file.size_bytes, out);
	free(file.bytes);
	return ftell(out) > 2L * CONFIG_MAX_BYTES ? -E2BIG : 0;
}

/* An editor may write a new file, and keep the old one as its backup. */
static bool is_still_the_file(int fd, const char *path)
{
	struct stat held, named;

	return !fstat(fd, &held) && !stat(path, &named) && held.st_dev == named.st_dev &&
	       held.st_ino == named.st_ino && lseek(fd, 0, SEEK_SET) == 0;
}

static int add_main_file(struct settings_source *source, FILE *out, struct error *error)
{
	const char *path = settings_path(source);
	int fd = open(path, O_RDONLY | O_CLOEXEC), status = fd < 0 ? -errno : 0;
	struct contents file = { 0 };

	/* Once there was a file, the defaults would silently end "observe" and empty "allow". */
	if (status == -ENOENT && !source->path && source->fd < 0)
		return 0;
	if (fd >= 0) {
		file_close(&source->fd);
		source->fd = fd;
	}
	if (fd >= 0 || (status == -EACCES && is_still_the_file(source->fd, path)))
		status = file_read_fd(source->fd, CONFIG_MAX_BYTES, &file);
	return status ? explain(source, path, status, error) : add_file(out, path, file);
}

static int is_settings_file(const struct dirent *entry)
{
	return !fnmatch("*.conf", entry->d_name, FNM_PERIOD);
}

static int add_folder(const struct settings_source *source, FILE *out, struct error *error)
{
	char folder[PATH_MAX], path[PATH_MAX + NAME_MAX + 1];
	struct dirent **entries;

	snprintf(folder, sizeof(folder), "%s.d", settings_path(source));
	int count = scandir(folder, &entries, is_settings_file, alphasort), status = 0;

	/* A folder beside a file that is out of reach is not known to be there. */
	if (count < 0)
		return errno == ENOENT || errno == ENOTDIR || access(folder, F_OK)
		               ? 0
		               : explain(source, folder, -EACCES, error);
	if (count >= MAX_FILES)
		status = error_set(error, -EINVAL, "%s: more than %d files", folder, MAX_FILES - 1);
	for (int i = 0; i < count; i++) {
		struct contents file;

		snprintf(path, sizeof(path), "%s/%s", folder, entries[i]->d_name);
		free(entries[i]);
		if (status)
			continue;
		status = file_read(AT_FDCWD, path, CONFIG_MAX_BYTES, &file);
		if (status)
			status = explain(source, path, status, error);
		else if (add_file(out, path, file))
			status = error_set(error, -EINVAL,
			                   "%s: all files together are larger than %d bytes",
			                   folder, 2 * CONFIG_MAX_BYTES);
	}
	free(entries);
	return status;
}

int settings_bundle(struct settings_source *source, struct contents *bundle, struct error *error)
{
	*bundle = (struct contents){ 0 };
	FILE *out = open_memstream(&bundle->bytes, &bundle->size_bytes);

	if (!out)
		return error_system(error, -ENOMEM, "cannot read the configuration");
	int status = add_main_file(source, out, error);

	if (!status)
		status = add_folder(source, out, error);
	if (fclose(out) && !status)
		status = error_system(error, -ENOMEM, "cannot read the configuration");
	return status;
}

int settings_check(struct settings_source *source, struct config *config,
                   const struct config_reporter *reporter, struct error *error)
{
	struct contents bundle;
	int status = settings_bundle(source, &bundle, error);

	if (!status)
		status = parse(source, bundle, config, reporter, error);
	free(bundle.bytes);
	return status;
}

int settings_read(struct settings_source *source, struct config *config, struct error *error)
{
	return settings_check(source, config, NULL, error);
}
