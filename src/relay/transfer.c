#include "relay/transfer.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sys/clock.h"

#define SEND_SECONDS 10L
#define CONNECT_SECONDS 10L
#define DOWNLOAD_SECONDS 120L
#define STALL_SECONDS 15L
#define MAX_REDIRECTS 5L
#define PARTIAL_CONTENT 206
#define NOT_MODIFIED 304

static CURLM *downloads;

void transfers_init(void)
{
	curl_global_init(CURL_GLOBAL_DEFAULT);
	downloads = curl_multi_init();
}

static size_t discard(void *bytes, size_t size, size_t count, void *context)
{
	(void)bytes;
	(void)context;
	return size * count;
}

/* libcurl takes a handle of NULL, and then fails. */
static CURL *handle_for(const char *url, long seconds)
{
	CURL *curl = curl_easy_init();

	curl_easy_setopt(curl, CURLOPT_URL, url);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, PACKAGE "/" PACKAGE_VERSION);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_FORBID_REUSE, 1L);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT, seconds);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
	/* Or a transfer that gives up on a silent name server would still wait for it. */
	curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
#endif
	return curl;
}

static long response_code(CURL *curl)
{
	long code = 0;

	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &code);
	return code;
}

static int http_status(CURL *curl, CURLcode result, struct error *error)
{
	long code = response_code(curl);

	if (code && (code / 100 != 2 || code == PARTIAL_CONTENT))
		return error_set(error, -EIO, "the server answers with status %ld", code);
	if (result == CURLE_PARTIAL_FILE)
		return error_set(error, -EIO, "the reply is cut off");
	return result ? error_set(error, -EIO, "%s", curl_easy_strerror(result)) : 0;
}

int transfer_post_json(const char *url, const char *json, struct error *error)
{
	struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
	CURL *curl = handle_for(url, SEND_SECONDS);

	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDS, json);
	int status = http_status(curl, curl_easy_perform(curl), error);

	curl_easy_cleanup(curl);
	curl_slist_free_all(headers);
	return status;
}

/* Empty if the URL has none. */
static void read_user(const char *url, char *user, size_t size_bytes)
{
	CURLU *parts = curl_url();
	char *part = NULL;

	if (parts && !curl_url_set(parts, CURLUPART_URL, url, 0))
		curl_url_get(parts, CURLUPART_USER, &part, CURLU_URLDECODE);
	snprintf(user, size_bytes, "%s", part ? part : "");
	curl_free(part);
	curl_url_cleanup(parts);
}

/*
 * A password goes only to a server whose certificate is good. Without one, mail is sent as mail
 * servers send it: a local Postfix offers TLS with a certificate that it has signed itself.
 */
static void choose_tls(CURL *curl, const char *url, bool logs_in)
{
	bool is_strict = logs_in || !strncasecmp(url, "smtps:", strlen("smtps:"));

	curl_easy_setopt(curl, CURLOPT_USE_SSL,
	                 (long)(is_strict ? CURLUSESSL_ALL : CURLUSESSL_TRY));
	curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, is_strict ? 1L : 0L);
	curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, is_strict ? 2L : 0L);
}

static struct curl_slist *list_recipients(const char *text)
{
	struct curl_slist *list = NULL;
	char *copy = strdup(text), *rest = copy;

	for (const char *word; (word = strsep(&rest, ", "));)
		list = *word ? curl_slist_append(list, word) : list;
	free(copy);
	return list;
}

static int upload_mail(CURL *curl, const char *sender, const char *message, struct error *error)
{
	char detail[CURL_ERROR_SIZE] = "";
	FILE *in = fmemopen(NULL, strlen(sender) + strlen(message) + 64, "w+");

	if (!in)
		return error_system(error, -errno, "cannot write the mail");
	fprintf(in, "From: " PACKAGE " <%s>\r\n%s", sender, message);
	rewind(in);
	curl_easy_setopt(curl, CURLOPT_MAIL_FROM, sender);
	curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
	curl_easy_setopt(curl, CURLOPT_READDATA, in);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
	CURLcode result = curl_easy_perform(curl);

	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
	fclose(in);
	return result ? error_set(error, -EIO, "%s", *detail ? detail : curl_easy_strerror(result))
	              : 0;
}

int transfer_mail(const char *url, const char *recipients, const char *message, struct error *error)
{
	struct curl_slist *list = list_recipients(recipients);
	CURL *curl = handle_for(url, SEND_SECONDS);
	char user[256], host[HOST_NAME_MAX + 1] = "", own[sizeof(PACKAGE "@") + sizeof(host)];

	read_user(url, user, sizeof(user));
	gethostname(host, sizeof(host) - 1);
	snprintf(own, sizeof(own), PACKAGE "@%s", host);
	choose_tls(curl, url, *user);
	curl_easy_setopt(curl, CURLOPT_MAIL_RCPT, list);
	/* A provider takes mail only from the account's own address. */
	int status = upload_mail(curl, strchr(user, '@') ? user : own, message, error);

	curl_easy_cleanup(curl);
	curl_slist_free_all(list);
	return status;
}

static size_t take_body(char *bytes, size_t size, size_t count, void *context)
{
	struct download *download = context;

	download->size_bytes += size * count;
	return download->size_bytes > download->max_bytes
	               ? 0
	               : fwrite(bytes, 1, size * count, download->out);
}

static bool starts_with(const char *line, const char *start)
{
	return !strncasecmp(line, start, strlen(start));
}

static size_t take_header(char *bytes, size_t size, size_t count, void *context)
{
	struct download *download = context;
	char line[ETAG_BYTES];

	snprintf(line, sizeof(line), "%.*s", (int)(size * count), bytes);
	/* With a length, with chunks or from HTTP/2 on, libcurl notices a reply that is cut off. */
	if (starts_with(line, "HTTP/")) {
		download->has_length = !starts_with(line, "HTTP/1");
		*download->etag = '\0';
	}
	download->has_length |=
		starts_with(line, "content-length:") || starts_with(line, "transfer-encoding:");
	if (starts_with(line, "etag:") && size * count < sizeof(line))
		sscanf(line + strlen("etag:"), " %255[!-~]", download->etag);
	return size * count;
}

/* Never from HTTPS to HTTP. */
static void follow_redirects(CURL *curl, const char *url)
{
	bool secure = starts_with(url, "https:");

	curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
	curl_easy_setopt(curl, CURLOPT_MAXREDIRS, MAX_REDIRECTS);
#if CURL_AT_LEAST_VERSION(7, 85, 0)
	curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS_STR, secure ? "https" : "http,https");
#else
	curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS,
	                 CURLPROTO_HTTPS | (secure ? 0L : CURLPROTO_HTTP));
#endif
}

void download_start(struct download *download, const char *url, const char *etag, size_t max_bytes)
{
	CURL *curl = handle_for(url, DOWNLOAD_SECONDS);
	char condition[sizeof("If-None-Match: ") + ETAG_BYTES];

	snprintf(condition, sizeof(condition), "If-None-Match: %s", etag);
	*download = (struct download){ .curl = curl, .max_bytes = max_bytes };
	download->headers = *etag ? curl_slist_append(NULL, condition) : NULL;
	download->out = open_memstream(&download->body.bytes, &download->body.size_bytes);
	follow_redirects(curl, url);
	curl_easy_setopt(curl, CURLOPT_PRIVATE, download);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, download->headers);
	curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, STALL_SECONDS);
	curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
	curl_easy_setopt(curl, CURLOPT_HEADERDATA, download);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, download);
	download->is_running = download->out && !curl_multi_add_handle(downloads, curl);
	if (!download->is_running)
		download->status = error_system(&download->error, -ENOMEM, "cannot fetch it");
}

static int download_status(struct download *download, CURLcode result, struct error *error)
{
	const struct contents *body = &download->body;

	if (download->is_unchanged)
		return 0;
	if (download->size_bytes > download->max_bytes)
		return error_set(error, -EFBIG, "it is larger than %zu MiB",
		                 download->max_bytes >> 20);
	if (http_status(download->curl, result, error))
		return -EIO;
	if (fflush(download->out))
		return error_system(error, -ENOMEM, "cannot fetch it");
	if (!download->has_length && body->size_bytes &&
	    !strchr("\n\r}]", body->bytes[body->size_bytes - 1]))
		return error_set(error, -EIO, "the reply is cut off within a line");
	return 0;
}

static void end_download(CURL *curl, CURLcode result)
{
	struct download *download = NULL;
	curl_off_t retry_after_s = 0;

	curl_easy_getinfo(curl, CURLINFO_PRIVATE, &download);
	curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after_s);
	download->is_running = false;
	download->was_answered = response_code(curl);
	download->is_unchanged = download->headers && response_code(curl) == NOT_MODIFIED;
	download->retry_after_s = retry_after_s;
	download->status = download_status(download, result, &download->error);
	curl_multi_remove_handle(downloads, curl);
}

void download_free(struct download *download)
{
	if (download->is_running)
		curl_multi_remove_handle(downloads, download->curl);
	curl_easy_cleanup(download->curl);
	curl_slist_free_all(download->headers);
	if (download->out)
		fclose(download->out);
	free(download->body.bytes);
	*download = (struct download){ 0 };
}

void downloads_advance(int wake_fd, int64_t due_ns)
{
	struct curl_waitfd wake = { wake_fd, CURL_WAIT_POLLIN };
	int count;

	curl_multi_poll(downloads, &wake, 1,
	                due_ns == NEVER_NS ? INT_MAX : clock_timeout_ms(due_ns), NULL);
	curl_multi_perform(downloads, &count);
	for (const CURLMsg *message; (message = curl_multi_info_read(downloads, &count));)
		end_download(message->easy_handle, message->data.result);
}
