#include "host/sysctl.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sys/file.h"

struct path {
	char text[128];
};

static struct path path_of(const char *name)
{
	struct path path;

	snprintf(path.text, sizeof(path.text), "/proc/sys/%s", name);
	for (char *dot = path.text; (dot = strchr(dot, '.'));)
		*dot = '/';
	return path;
}

static int write_number(int directory, const char *path, int flags, int64_t value)
{
	int fd = openat(directory, path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | flags, 0644);

	if (fd < 0)
		return -errno;
	/* Whatever the umask: root writes the record, and the daemon's user reads it. */
	if (flags & O_CREAT)
		fchmod(fd, 0644);
	int status = dprintf(fd, "%" PRId64 "\n", value) < 0 ? -errno : 0;

	close(fd);
	return status;
}

int sysctl_read(const char *name, int64_t *value)
{
	return file_read_number(AT_FDCWD, path_of(name).text, value);
}

/* The row for @name, else a free one. */
static struct changed_sysctl *row_for(struct sysctls *sysctls, const char *name)
{
	struct changed_sysctl *spare = NULL;

	for (struct changed_sysctl *row = sysctls->changed;
	     row < sysctls->changed + SYSCTL_MAX_CHANGED; row++) {
		if (row->name && !strcmp(row->name, name))
			return row;
		spare = row->name ? spare : row;
	}
	assert(spare);
	return spare;
}

/* Whether this daemon or an earlier one has changed it. @row then has the old value. */
static bool was_changed(struct sysctls *sysctls, const char *name, struct changed_sysctl *row)
{
	if (!row->name && file_read_number(sysctls->run_directory, name, &row->old))
		return false;
	row->name = name;
	return true;
}

int sysctl_change(struct sysctls *sysctls, const char *name, int64_t value, const char *purpose,
                  struct error *error)
{
	struct changed_sysctl *row = row_for(sysctls, name);
	bool noted = was_changed(sysctls, name, row);
	int64_t old = value;
	int status = sysctl_read(name, &old);

	if (!status && old == value)
		return 0;
	if (!status)
		status = write_number(AT_FDCWD, path_of(name).text, 0, value);
	if (status)
		return error_system(error, status, "cannot set %s to %" PRId64, name, value);
	if (!noted) {
		*row = (struct changed_sysctl){ name, old };
		unlinkat(sysctls->run_directory, name, 0);
		write_number(sysctls->run_directory, name, O_CREAT | O_EXCL, old);
	}
	log_message(sysctls->log, EVENT_NOTICE, "%s set from %" PRId64 " to %" PRId64 ", %s", name,
	            old, value, purpose);
	return 0;
}

void sysctl_restore(struct sysctls *sysctls, const char *name)
{
	struct changed_sysctl *row = row_for(sysctls, name);

	if (!was_changed(sysctls, name, row))
		return;
	int status = write_number(AT_FDCWD, path_of(name).text, 0, row->old);

	if (status) {
		log_message(sysctls->log, EVENT_ERROR, "cannot put %s back to %" PRId64 ": %s",
		            name, row->old, strerror(-status));
		return;
	}
	log_message(sysctls->log, EVENT_NOTICE, "%s put back to %" PRId64, name, row->old);
	unlinkat(sysctls->run_directory, name, 0);
	row->name = NULL;
}
