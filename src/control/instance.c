#include "control/instance.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "sys/file.h" /* NOLINT(readability-duplicate-include): not the C library's */

#define PID_NAME "pid"
#define CONFIG_PATH_NAME "config-path"
#define RELAY_WANTED_NAME "relay-wanted"

/*
 * It carries no data: an abstract name has no permissions, and is open to containers that share
 * the host's network.
 */
static const struct sockaddr_un socket_address = { AF_UNIX, "\0" PACKAGE };
#define SOCKET_ADDRESS_BYTES (offsetof(struct sockaddr_un, sun_path) + 1 + strlen(PACKAGE))

static int open_socket(void)
{
	return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* Anybody can take the name, so only a holder who may run the daemon counts. */
bool instance_find(pid_t *pid, int patience_ms)
{
	socklen_t size = sizeof(struct ucred);
	struct ucred holder = { 0 };
	int fd = open_socket();
	bool found = !connect(fd, (const struct sockaddr *)&socket_address, SOCKET_ADDRESS_BYTES) &&
	             !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &holder, &size) &&
	             privilege_is_daemon_user(holder.uid);

	if (found)
		poll(&(struct pollfd){ fd, POLLIN }, 1, patience_ms);
	*pid = holder.pid;
	file_close(&fd);
	return found;
}

static int refuse(long long pid, struct error *error)
{
	return error_set(error, -EBUSY, "another scanward is already running (process %lld)", pid);
}

static int open_listener(struct instance *instance, struct error *error)
{
	pid_t pid;

	instance->listener = open_socket();
	if (!bind(instance->listener, (const struct sockaddr *)&socket_address,
	          SOCKET_ADDRESS_BYTES) &&
	    !listen(instance->listener, SOMAXCONN))
		return 0;
	file_close(&instance->listener);
	return instance_find(&pid, 0) ? refuse(pid, error) : 0;
}

void instance_answer(struct instance *instance)
{
	int fd = accept4(instance->listener, NULL, NULL, SOCK_CLOEXEC);

	file_close(&fd);
}

/*
 * The files of a daemon that ran as another user. That user could have planted a link to any file,
 * so only those that are plain, its own and known by no other name change hands.
 */
static void hand_over_files(int directory, uid_t former, const struct identity *owner)
{
	DIR *listing = fdopendir(openat(directory, ".", O_RDONLY | O_CLOEXEC));
	struct stat file;

	if (!listing)
		return;
	for (const struct dirent *entry; (entry = readdir(listing));) {
		int fd = openat(directory, entry->d_name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

		/* What fails here is named by the part that needs the file. */
		if (!fstat(fd, &file) && S_ISREG(file.st_mode) && file.st_uid == former &&
		    file.st_nlink == 1)
			(void)!fchownat(fd, "", owner->user, owner->group, AT_EMPTY_PATH);
		file_close(&fd);
	}
	closedir(listing);
}

static int open_directory(const char *path, const struct identity *owner, int *fd,
                          struct error *error)
{
	char parent[PATH_MAX];
	struct stat before;

	snprintf(parent, sizeof(parent), "%s", path);
	for (char *slash = parent; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		if (!mkdir(parent, 0755))
			chmod(parent, 0755);
	}
	if (mkdir(path, 0700) && errno != EEXIST)
		return error_system(error, -errno, "cannot make %s", path);
	*fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (*fd < 0 || fstat(*fd, &before) || fchown(*fd, owner->user, owner->group) ||
	    fchmod(*fd, 0700))
		return error_system(error, -errno, "cannot take over %s", path);
	if (before.st_uid != owner->user)
		hand_over_files(*fd, before.st_uid, owner);
	return 0;
}

/* The lock is on the directory; the file only tells people who has it. */
static int lock(struct instance *instance, struct error *error)
{
	int64_t pid = 0;

	instance->after_crash = !file_read_number(instance->run_directory, PID_NAME, &pid);
	instance->locked = !flock(instance->run_directory, LOCK_EX | LOCK_NB);
	if (instance->locked)
		return 0;
	return errno == EWOULDBLOCK ? refuse(pid, error)
	                            : error_system(error, -errno, "cannot lock " RUN_DIR);
}

static void write_note(struct instance *instance, const char *name, const char *text,
                       struct log *log)
{
	int status = file_replace(instance->run_directory, name,
	                          &(struct contents){ (char *)text, strlen(text) });

	if (status)
		log_message(log, EVENT_ERROR, "cannot write " RUN_DIR "/%s: %s", name,
		            strerror(-status));
}

int instance_open(struct instance *instance, const struct identity *owner, const char *config_path,
                  struct log *log, struct error *error)
{
	int status, state_directory = -1;
	struct error unmade;
	char pid[32];

	*instance = (struct instance){ -1, -1 };
	if ((status = open_listener(instance, error)) ||
	    (status = open_directory(RUN_DIR, owner, &instance->run_directory, error)) ||
	    (status = lock(instance, error)))
		return status;
	snprintf(pid, sizeof(pid), "%d\n", getpid());
	write_note(instance, PID_NAME, pid, log);
	unlinkat(instance->run_directory, CONFIG_PATH_NAME, 0);
	if (strcmp(config_path, CONFIG_FILE) != 0)
		write_note(instance, CONFIG_PATH_NAME, config_path, log);

	/* A host whose disk is full or read-only needs guarding as much as any. */
	if (open_directory(STATE_DIR, owner, &state_directory, &unmade))
		log_message(log, EVENT_ERROR, "%s; blocks will not survive a reboot", unmade.text);
	file_close(&state_directory);
	return 0;
}

void instance_ask_for_relay(struct instance *instance, struct log *log)
{
	write_note(instance, RELAY_WANTED_NAME, "", log);
}

void instance_close(struct instance *instance)
{
	if (instance->locked) {
		unlinkat(instance->run_directory, CONFIG_PATH_NAME, 0);
		unlinkat(instance->run_directory, PID_NAME, 0);
	}
	file_close(&instance->run_directory);
	file_close(&instance->listener);
}

/* The daemon's user owns the directory, and can put there no file that is root's alone. */
bool instance_has_config_path(const char *path)
{
	struct contents note = { 0 };
	struct stat file;

	if (!strcmp(path, CONFIG_FILE))
		return true;
	bool noted =
		!file_read_plain(AT_FDCWD, RUN_DIR "/" CONFIG_PATH_NAME, PATH_MAX, &note, &file) &&
		file.st_uid == 0 && file.st_nlink == 1 && !(file.st_mode & (S_IWGRP | S_IWOTH)) &&
		!strcmp(note.bytes, path);

	free(note.bytes);
	return noted;
}
