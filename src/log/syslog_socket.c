#include "log/syslog_socket.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "sys/file.h"

/* One for the process: a stalled sink's thread may outlive the log that it belongs to. */
static struct {
	int fd;
	bool is_stream;
} connection = { -1 };

/* Returns 0 or a negative errno. */
static int connect_as(int type)
{
	static const struct sockaddr_un address = { AF_UNIX, "/dev/log" };

	file_close(&connection.fd);
	connection.fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
	connection.is_stream = type == SOCK_STREAM;
	if (connection.fd >= 0 &&
	    !connect(connection.fd, (const struct sockaddr *)&address, sizeof(address)))
		return 0;
	int status = -errno;

	file_close(&connection.fd);
	return status;
}

/* syslog-ng may listen on a stream. */
void syslog_socket_open(void)
{
	if (connect_as(SOCK_DGRAM) == -EPROTOTYPE)
		connect_as(SOCK_STREAM);
}

/* On a stream, the NUL ends the message. */
static bool send_message(const char *message, size_t length)
{
	return connection.fd >= 0 &&
	       send(connection.fd, message, length + connection.is_stream, MSG_NOSIGNAL) >= 0;
}

void syslog_socket_send(int priority, const char *line)
{
	time_t now = time(NULL);
	char stamp[32] = "", *message;
	struct tm local;

	if (localtime_r(&now, &local))
		strftime(stamp, sizeof(stamp), "%b %e %T ", &local);
	int length =
		asprintf(&message, "<%d>%s" PACKAGE "[%d]: %s", priority, stamp, getpid(), line);

	if (length < 0)
		return;
	/* The syslog daemon may have been restarted. */
	if (!send_message(message, length)) {
		syslog_socket_open();
		send_message(message, length);
	}
	free(message);
}
