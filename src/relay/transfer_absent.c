/* In place of transfer.c, in a build without libcurl. */
#include "relay/transfer.h"

#include <errno.h>
#include <poll.h>

#include "sys/clock.h"

static int refuse(struct error *error)
{
	return error_set(error, -ENOTSUP, "this build has no libcurl, and so no HTTP or mail");
}

void transfers_init(void)
{
}

int transfer_post_json(const char *url, const char *json, struct error *error)
{
	(void)url;
	(void)json;
	return refuse(error);
}

int transfer_mail(const char *url, const char *recipients, const char *message, struct error *error)
{
	(void)url;
	(void)recipients;
	(void)message;
	return refuse(error);
}

void download_start(struct download *download, const char *url, const char *etag, size_t max_bytes)
{
	(void)url;
	(void)etag;
	(void)max_bytes;
	download->status = refuse(&download->error);
}

void download_free(struct download *download)
{
	*download = (struct download){ 0 };
}

void downloads_advance(int wake_fd, int64_t due_ns)
{
	poll(&(struct pollfd){ wake_fd, POLLIN }, 1, clock_timeout_ms(due_ns));
}
