/*
 * What libcurl does for the relay, each with a time limit. No message quotes a URL, which may hold
 * a secret. In a build without libcurl, every transfer fails and says so.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"
#include "sys/file.h"

#define ETAG_BYTES 256

/* Before any thread is made. */
void transfers_init(void);

/* These two return when the server has answered. */
int transfer_post_json(const char *url, const char *json, struct error *error);

/* @recipients have commas or spaces between them. @message lacks only its From header. */
int transfer_mail(const char *url, const char *recipients, const char *message,
                  struct error *error);

/* Downloads go on side by side. Only one thread may have any. */
struct download {
	bool is_running; /* the rest of this group is set when that ends */
	int status;
	struct error error;
	bool was_answered, is_unchanged;
	int64_t retry_after_s;
	char etag[ETAG_BYTES];
	struct contents body;

	void *curl, *headers;
	FILE *out;
	size_t max_bytes, size_bytes;
	bool has_length;
};

/* @etag is that of the copy at hand, or empty. download_free() is due, and ends it if need be. */
void download_start(struct download *download, const char *url, const char *etag, size_t max_bytes);
void download_free(struct download *download);

/* Waits until there is data, @wake_fd is readable or @due_ns has come, and takes what there is. */
void downloads_advance(int wake_fd, int64_t due_ns);
