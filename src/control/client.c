#include "control/client.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "control/instance.h"
#include "control/server.h"

#define PATIENCE_S 30
#define REPLY_MAX_BYTES (256 << 20)

/* Returns 0 or a negative errno, which is -ECONNREFUSED if nothing listens. */
static int connect_to(int fd, const char *path)
{
	struct sockaddr_un address;

	if (server_address(&address, path) ||
	    connect(fd, (struct sockaddr *)&address, sizeof(address)))
		return errno == ENOENT || errno == ENOTDIR ? -ECONNREFUSED : -errno;
	return 0;
}

/* Anybody can take an abstract name. */
static int connect_as_relay(int fd, struct error *error)
{
	socklen_t size = sizeof(struct ucred);
	struct ucred peer;
	int status = connect_to(fd, RELAY_SOCKET);

	if (status == -ECONNREFUSED)
		return error_set(error, status, "it is not running");
	if (status)
		return error_system(error, status, "cannot connect to " RELAY_SOCKET);
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) ||
	    !privilege_is_daemon_user(peer.uid))
		return error_set(error, -EPERM,
		                 "another user's program has the socket " RELAY_SOCKET);
	return 0;
}

static int connect_as_root(int fd, struct error *error)
{
	socklen_t size = sizeof(struct ucred);
	struct ucred peer;
	pid_t pid;
	int status = connect_to(fd, CONTROL_SOCKET);

	/* Being looked for makes a daemon whose socket has been removed listen anew. */
	if (status == -ECONNREFUSED && instance_find(&pid, PATIENCE_S * 1000)) {
		status = connect_to(fd, CONTROL_SOCKET);
		if (status == -ECONNREFUSED)
			status = connect_to(fd, SPARE_CONTROL_SOCKET);
		if (status == -ECONNREFUSED && instance_find(&pid, 0))
			return error_set(error, -ENOENT,
			                 "the daemon runs (process %d), but " CONTROL_SOCKET
			                 " is gone; restart it",
			                 pid);
	}
	if (status == -ECONNREFUSED)
		return error_set(error, status,
		                 "the daemon is not running (nothing listens on " CONTROL_SOCKET
		                 ")");
	if (status == -EACCES)
		return error_set(error, status,
		                 "only root may talk to the daemon (" CONTROL_SOCKET ")");
	if (status)
		return error_system(error, status, "cannot connect to " CONTROL_SOCKET);
	/* The directory belongs to whoever ran the last daemon. */
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) ||
	    privilege_is_shared_user(peer.uid))
		return error_set(error, -EPERM,
		                 CONTROL_SOCKET " was made by the user nobody, who is not trusted");
	return 0;
}

static int send_all(int fd, const char *bytes, size_t size_bytes)
{
	for (ssize_t sent; size_bytes; bytes += sent, size_bytes -= sent)
		if ((sent = send(fd, bytes, size_bytes, MSG_NOSIGNAL)) < 0)
			return -errno;
	return 0;
}

static int exchange(int fd, const char *line, struct contents body, struct reply *reply,
                    struct error *error)
{
	struct contents whole = { 0 };
	int status = send_all(fd, line, strlen(line));

	if (!status)
		status = send_all(fd, body.bytes, body.size_bytes);
	if (!status)
		status = shutdown(fd, SHUT_WR) ? -errno : file_read_fd(fd, REPLY_MAX_BYTES, &whole);
	if (status == -EAGAIN)
		return error_set(error, status, "the daemon has not answered in %d seconds",
		                 PATIENCE_S);
	if (!whole.bytes)
		return error_system(error, status, "cannot talk to the daemon");
	size_t output_end = strlen(whole.bytes);

	if (output_end < 2 || output_end == whole.size_bytes) {
		free(whole.bytes);
		return error_set(error, -EPROTO, "the daemon hung up before it had answered");
	}
	*reply = (struct reply){ whole.bytes[0] - '0', whole.bytes + 2,
		                 whole.bytes + output_end + 1, whole };
	return 0;
}

static int connect_as(enum client_role role, int *fd, struct error *error)
{
	struct timeval patience = { PATIENCE_S };

	*fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (*fd < 0)
		return error_system(error, -errno, "cannot make a socket");
	setsockopt(*fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	setsockopt(*fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	return (role == CLIENT_RELAY ? connect_as_relay : connect_as_root)(*fd, error);
}

static int ask(enum client_role role, enum request_type type, const char *words,
               struct contents body, struct reply *reply, struct error *error)
{
	char line[64];
	int fd, status = connect_as(role, &fd, error);

	snprintf(line, sizeof(line), "%s%s\n", request_name(type), words);
	if (!status)
		status = exchange(fd, line, body, reply, error);
	file_close(&fd);
	return status;
}

int client_ask(enum request_type type, const char *words, struct contents body, struct reply *reply,
               struct error *error)
{
	return ask(CLIENT_ROOT, type, words, body, reply, error);
}

int client_ask_as(enum client_role role, enum request_type type, struct contents body,
                  struct reply *reply, struct error *error)
{
	return ask(role, type, "", body, reply, error);
}

int client_follow(enum client_role role, FILE **events, struct error *error)
{
	const char *name = request_name(REQUEST_EVENTS);
	int fd, status = connect_as(role, &fd, error);
	char verdict[2] = "";

	if (!status && (send_all(fd, name, strlen(name)) || shutdown(fd, SHUT_WR) ||
	                recv(fd, verdict, sizeof(verdict), MSG_WAITALL) != sizeof(verdict)))
		status = error_set(
			error, -EPROTO,
			"the daemon hung up; only root and the relay's user may follow it");
	if (!status && *verdict != '0')
		status = error_set(error, -EUSERS, "too many follow the daemon's events already");
	if (!status && (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ 0 },
	                           sizeof(struct timeval)) ||
	                !(*events = fdopen(fd, "r"))))
		status = error_system(error, -errno, "cannot follow the daemon");
	if (status)
		file_close(&fd);
	return status;
}
