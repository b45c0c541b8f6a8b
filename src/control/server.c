#include "control/server.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "sys/clock.h"
#include "sys/file.h"
#include "sys/privilege.h"

#define READ_BYTES 65536

struct client {
	struct call call; /* first, so that its address is the client's */
	int fd;
	int64_t active_ns;
	bool is_relay;
	enum {
		CLIENT_ASKING,
		CLIENT_WAITING,
		CLIENT_REPLYING
	} stage;
	char *request, *reply;
	size_t request_bytes, reply_bytes, sent_bytes;
};

struct server {
	int listener, relay_listener, epoll;
	uid_t relay_user;
	const char *path;
	struct stat bound; /* the file that the listener has there */
	server_handler *handler;
	void *context;
	struct client clients[SERVER_MAX_CLIENTS];
};

static int watch(struct server *server, int operation, int fd, uint32_t events, void *owner)
{
	struct epoll_event event = { events, { .ptr = owner } };

	return epoll_ctl(server->epoll, operation, fd, &event);
}

int server_address(struct sockaddr_un *address, const char *path)
{
	*address = (struct sockaddr_un){ AF_UNIX };
	if (strlen(path) >= sizeof(address->sun_path)) {
		errno = ENAMETOOLONG;
		return -errno;
	}
	memcpy(address->sun_path, path, strlen(path));
	if (*path == '@')
		*address->sun_path = '\0';
	return 0;
}

/* A child that loads the ruleset has a copy for a moment, which closing alone would leave watched.
 */
static void close_watched(struct server *server, int *fd)
{
	if (*fd >= 0) {
		watch(server, EPOLL_CTL_DEL, *fd, 0, NULL);
		shutdown(*fd, SHUT_RDWR);
	}
	file_close(fd);
}

static bool is_reachable(const struct server *server)
{
	struct stat named;

	return server->path && !stat(server->path, &named) &&
	       named.st_dev == server->bound.st_dev && named.st_ino == server->bound.st_ino;
}

static void stop_listening(struct server *server)
{
	if (is_reachable(server))
		unlinkat(AT_FDCWD, server->path, 0);
	close_watched(server, &server->listener);
}

static int listen_at(struct server *server, const char *path)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;
	struct stat bound;

	unlinkat(AT_FDCWD, path, 0);
	if (fd < 0 || server_address(&address, path) || fchmod(fd, 0600) ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)) || stat(path, &bound) ||
	    listen(fd, SOMAXCONN) || watch(server, EPOLL_CTL_ADD, fd, EPOLLIN, NULL)) {
		int status = -errno;

		file_close(&fd);
		return status;
	}
	close_watched(server, &server->listener);
	server->listener = fd;
	server->path = path;
	server->bound = bound;
	return 0;
}

/* Anybody may have taken the name. The relay then says so, and "status" that it is missing. */
static void listen_for_relay(struct server *server)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;

	server->relay_user = privilege_relay_user().user;
	if (server_address(&address, RELAY_SOCKET) ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)) || listen(fd, SOMAXCONN) ||
	    watch(server, EPOLL_CTL_ADD, fd, EPOLLIN, server))
		file_close(&fd);
	server->relay_listener = fd;
}

static void watch_listeners(struct server *server, uint32_t events)
{
	watch(server, EPOLL_CTL_MOD, server->listener, events, NULL);
	watch(server, EPOLL_CTL_MOD, server->relay_listener, events, server);
}

int server_open(struct server **server, server_handler *handler, void *context, struct error *error)
{
	struct server *made = calloc(1, sizeof(*made));

	if (!made)
		return error_system(error, -ENOMEM, "cannot listen on " CONTROL_SOCKET);
	for (size_t i = 0; i < SERVER_MAX_CLIENTS; i++)
		made->clients[i].fd = -1;
	made->handler = handler;
	made->context = context;
	made->listener = made->relay_listener = -1;
	made->epoll = epoll_create1(EPOLL_CLOEXEC);
	unlinkat(AT_FDCWD, SPARE_CONTROL_SOCKET, 0);
	int status = made->epoll < 0 ? -errno : listen_at(made, CONTROL_SOCKET);

	if (status) {
		server_close(made);
		return error_system(error, status, "cannot listen on " CONTROL_SOCKET);
	}
	listen_for_relay(made);
	*server = made;
	return 0;
}

const char *server_keep_reachable(struct server *server)
{
	if (!is_reachable(server) && listen_at(server, CONTROL_SOCKET))
		listen_at(server, SPARE_CONTROL_SOCKET);
	if (is_reachable(server) && !strcmp(server->path, CONTROL_SOCKET))
		return NULL;
	return RUN_DIR " has been removed; restart scanward to make it again";
}

static void drop(struct server *server, struct client *client)
{
	close_watched(server, &client->fd);
	free(client->request);
	free(client->reply);
	*client = (struct client){ .fd = -1 };
}

void server_close(struct server *server)
{
	if (!server)
		return;
	for (size_t i = 0; i < SERVER_MAX_CLIENTS; i++)
		drop(server, &server->clients[i]);
	stop_listening(server);
	close_watched(server, &server->relay_listener);
	file_close(&server->epoll);
	free(server);
}

int server_fd(const struct server *server)
{
	return server->epoll;
}

/* The place of the one that has been silent longest, unless all are owed a reply. */
static struct client *find_place(struct server *server)
{
	struct client *place = NULL;

	for (struct client *client = server->clients; client < server->clients + SERVER_MAX_CLIENTS;
	     client++)
		if (client->stage != CLIENT_WAITING &&
		    (!place || client->active_ns < place->active_ns))
			place = client;
	return place;
}

static void welcome(struct server *server, bool is_relay)
{
	struct client *client = find_place(server);
	socklen_t size = sizeof(struct ucred);
	struct ucred peer;

	/* Until the next reply. */
	if (!client) {
		watch_listeners(server, 0);
		return;
	}
	int fd = accept4(is_relay ? server->relay_listener : server->listener, NULL, NULL,
	                 SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd < 0)
		return;
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) ||
	    (peer.uid != 0 && !(is_relay && peer.uid == server->relay_user))) {
		close(fd);
		return;
	}
	drop(server, client);
	*client = (struct client){ .fd = fd, clock_steady_ns(), is_relay };
	if (watch(server, EPOLL_CTL_ADD, fd, EPOLLIN, client))
		drop(server, client);
}

/* Returns whether more is left to send. */
static bool send_reply(struct client *client)
{
	ssize_t sent = send(client->fd, client->reply + client->sent_bytes,
	                    client->reply_bytes - client->sent_bytes, MSG_NOSIGNAL);

	if (sent < 0)
		return errno == EAGAIN;
	client->sent_bytes += sent;
	return client->sent_bytes < client->reply_bytes;
}

void server_reply(struct server *server, struct call *call)
{
	struct client *client = (struct client *)call;

	prefix_set_free(&call->request.addresses);
	fprintf(call->out, "%c%s", '\0', call->status ? call->error.text : "");
	bool written = !fclose(call->out) && client->reply;

	if (written && call->status)
		client->reply[0] = call->status == -EINVAL ? '2' : '1';
	client->stage = CLIENT_REPLYING;
	client->active_ns = clock_steady_ns();
	if (!written || !send_reply(client) ||
	    watch(server, EPOLL_CTL_ADD, client->fd, EPOLLOUT, client))
		drop(server, client);
	watch_listeners(server, EPOLLIN);
}

int server_hand_over(struct server *server, struct call *call, int (*take)(void *context, int fd),
                     void *context)
{
	struct client *client = (struct client *)call;
	int status = take(context, client->fd);

	if (status)
		return status;
	fclose(call->out);
	client->fd = -1;
	drop(server, client);
	watch_listeners(server, EPOLLIN);
	return 0;
}

static bool is_for_relay(enum request_type type)
{
	return type == REQUEST_EVENTS || type == REQUEST_RELAY_STATUS ||
	       type == REQUEST_RELAY_LIST || type == REQUEST_RELAY_FLEET;
}

static void pass_on(struct server *server, struct client *client)
{
	struct call *call = &client->call;

	call->out = open_memstream(&client->reply, &client->reply_bytes);
	if (!call->out) {
		drop(server, client);
		return;
	}
	fputs("0\n", call->out);
	client->stage = CLIENT_WAITING;
	watch(server, EPOLL_CTL_DEL, client->fd, 0, NULL);
	if (client->request_bytes > REQUEST_MAX_BYTES)
		call->status = error_set(&call->error, -E2BIG,
		                         "the request is larger than %d bytes", REQUEST_MAX_BYTES);
	else
		call->status = request_parse(client->request, client->request_bytes, &call->request,
		                             &call->error);
	if (!call->status && client->is_relay && !is_for_relay(call->request.type))
		call->status = error_set(&call->error, -EPERM, "the relay may not ask for that");
	if (call->status)
		server_reply(server, call);
	else
		server->handler(server->context, call);
}

/* The end of a request looks like the death of its sender, but that closes both directions. */
static bool has_died(const struct client *client)
{
	return poll(&(struct pollfd){ client->fd }, 1, 0) != 0;
}

static void receive(struct server *server, struct client *client)
{
	char *grown = realloc(client->request, client->request_bytes + READ_BYTES);
	ssize_t got = grown ? read(client->fd, grown + client->request_bytes, READ_BYTES) : -1;

	client->request = grown ? grown : client->request;
	if (got > 0)
		client->request_bytes += got;
	if (got < 0 ? errno != EAGAIN : !got && has_died(client))
		drop(server, client);
	else if (!got || client->request_bytes > REQUEST_MAX_BYTES)
		pass_on(server, client);
}

/* One event at a time, so that the daemon's other work comes between. */
void server_serve(struct server *server)
{
	struct epoll_event event;

	if (epoll_wait(server->epoll, &event, 1, 0) != 1)
		return;
	struct client *client = event.data.ptr;

	if (!client || event.data.ptr == server) {
		welcome(server, client);
		return;
	}
	client->active_ns = clock_steady_ns();
	if (client->stage == CLIENT_ASKING)
		receive(server, client);
	else if (!send_reply(client))
		drop(server, client);
}
