#include "control/fleet_client.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#include "control/server.h"
#include "sys/file.h"
#include "sys/privilege.h"

#define PATIENCE_S 10

/* Anybody can take an abstract name. */
static bool is_relay(int fd)
{
	socklen_t size = sizeof(struct ucred);
	struct ucred peer;

	return !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) &&
	       peer.uid == privilege_relay_user().user;
}

int fleet_ask(const char *question, FILE **answer, struct error *error)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), status = 0;
	struct timeval patience = { PATIENCE_S };
	struct sockaddr_un address;

	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	if (geteuid())
		status = error_set(error, -EACCES, "only root may ask about the fleet");
	else if (fd < 0 || server_address(&address, FLEET_SOCKET) ||
	         connect(fd, (struct sockaddr *)&address, sizeof(address)))
		status = error_set(
			error, -ECONNREFUSED,
			"this host is in no fleet: the relay is not running, or has no [fleet] credentials");
	else if (!is_relay(fd))
		status = error_set(error, -EPERM,
		                   "another user's program has the socket " FLEET_SOCKET);
	else if (send(fd, question, strlen(question), MSG_NOSIGNAL) < 0 || shutdown(fd, SHUT_WR) ||
	         !(*answer = fdopen(fd, "r")))
		status = error_system(error, -errno, "cannot ask the relay");
	if (status)
		file_close(&fd);
	return status;
}

int fleet_read(FILE *answer, json_t **part, struct error *error)
{
	*part = json_loadf(answer, JSON_DISABLE_EOF_CHECK, NULL);
	return *part ? 0 : error_set(error, -EPROTO, "the relay has not answered");
}

int fleet_ask_once(const char *question, json_t **part, struct error *error)
{
	FILE *answer = NULL;
	int status = fleet_ask(question, &answer, error);

	if (status)
		return status;
	status = fleet_read(answer, part, error);
	fclose(answer);
	return status;
}
