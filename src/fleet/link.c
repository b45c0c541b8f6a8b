#include "fleet/link.h"

#include "fleet/server_config.h"
#include "sys/clock.h"

#define PING_GAP_MS 3000

int link_result(natsStatus result, const char *doing, struct error *error)
{
	const char *text = nats_GetLastError(NULL),
		   *after_place = text ? strstr(text, "): ") : NULL;

	if (result == NATS_OK)
		return 0;
	return error_set(error, -EIO, "%s: %s", doing,
	                 after_place ? after_place + strlen("): ") : natsStatus_GetText(result));
}

/* Without one, libnats writes to standard error. The next call fails all the same. */
static void ignore_error(natsConnection *connection, natsSubscription *subscription,
                         natsStatus result, void *context)
{
	(void)connection;
	(void)subscription;
	(void)result;
	(void)context;
}

static natsStatus set_options(natsOptions *options, const struct credentials *credentials)
{
	const struct servers *servers = &credentials->servers;
	struct server_text texts[FLEET_MAX_SERVERS];
	const char *urls[FLEET_MAX_SERVERS];
	natsStatus result;

	for (size_t i = 0; i < servers->count; i++) {
		texts[i] = server_text(&servers->each[i], servers->each[i].port);
		urls[i] = texts[i].text;
	}
	natsOptions_SetAllowReconnect(options, false);
	natsOptions_SetIgnoreDiscoveredServers(options, true);
	natsOptions_SetTimeout(options, 2L * LINK_PATIENCE_MS);
	natsOptions_SetWriteDeadline(options, LINK_PATIENCE_MS);
	natsOptions_SetPingInterval(options, PING_GAP_MS);
	natsOptions_SetErrorHandler(options, ignore_error, NULL);
	if ((result = natsOptions_SetServers(options, urls, (int)servers->count)) ||
	    (result = natsOptions_SetSecure(options, true)) ||
	    (result = natsOptions_SetExpectedHostname(options, FLEET_SERVER_NAME)) ||
	    (result = natsOptions_SetCATrustedCertificates(options, credentials->authority.bytes)))
		return result;
	return natsOptions_SetCertificatesChain(options, credentials->certificate.bytes,
	                                        credentials->key.bytes);
}

int link_open(struct link *link, const struct credentials *credentials, struct error *error)
{
	const struct server_address *first = credentials->servers.each;
	const char *api = !strcmp(credentials->id.text, FLEET_ADMIN) ? "$JS.API" : FLEET_API;
	jsOptions jetstream = { .Prefix = api, .Wait = LINK_PATIENCE_MS };
	natsOptions *options = NULL;
	natsStatus result;

	*link = (struct link){ .api = api, .replicas = MIN(credentials->servers.count, 3) };
	if (!(result = natsOptions_Create(&options)) &&
	    !(result = set_options(options, credentials)) &&
	    !(result = natsConnection_Connect(&link->connection, options)))
		result = natsConnection_JetStream(&link->jetstream, link->connection, &jetstream);
	link_result(result,
	            credentials->servers.count > 1 ? "its servers"
	                                           : server_text(first, first->port).text,
	            error);
	natsOptions_Destroy(options);
	return result ? -ENOTCONN : 0;
}

void link_close(struct link *link)
{
	jsCtx_Destroy(link->jetstream);
	natsConnection_Destroy(link->connection);
	*link = (struct link){ 0 };
}

/* Takes over @settings, which may be NULL. */
static int ask_about_stream(struct link *link, const char *verb, json_t *settings,
                            struct stream_state *state, struct error *error)
{
	char subject[64], *body = json_dumps(settings, JSON_COMPACT);
	natsMsg *reply = NULL;

	snprintf(subject, sizeof(subject), "%s.STREAM.%s." FLEET_STREAM, link->api, verb);
	int status = link_result(natsConnection_RequestString(&reply, link->connection, subject,
	                                                      body ? body : "", LINK_PATIENCE_MS),
	                         "its stream", error);

	if (!status) {
		json_t *answer =
			json_loadb(natsMsg_GetData(reply), natsMsg_GetDataLength(reply), 0, NULL);

		status = stream_read_info(answer, link->replicas, state, error);
		json_decref(answer);
	}
	natsMsg_Destroy(reply);
	json_decref(settings);
	free(body);
	return status;
}

int link_find_stream(struct link *link, struct stream_state *state, struct error *error)
{
	int status = ask_about_stream(link, "INFO", NULL, state, error);

	return status == -ENOENT ? ask_about_stream(link, "CREATE", stream_settings(link->replicas),
	                                            state, error)
	                         : status;
}

int link_publish(struct link *link, const struct message *message, struct error *error)
{
	char *body = message_body(message, clock_steady_ns());
	jsErrCode code = 0;
	natsStatus result = body ? js_Publish(NULL, link->jetstream,
	                                      message_subject(message->kind, &message->member).text,
	                                      body, (int)strlen(body), NULL, &code)
	                         : NATS_NO_MEMORY;
	int status = link_result(result, "publishing", error);

	free(body);
	return code == JSStreamStoreFailedErr && strstr(error->text, "per subject") ? -EDQUOT
	                                                                            : status;
}

int link_purge(struct link *link, const struct member_id *member, struct error *error)
{
	natsStatus result = NATS_OK;

	for (size_t i = 0; i < ARRAY_SIZE(member_kinds) && !result; i++) {
		struct subject subject = message_subject(member_kinds[i], member);
		jsOptions options = { .Stream.Purge.Subject = subject.text };

		result = js_PurgeStream(link->jetstream, FLEET_STREAM, &options, NULL);
	}
	return link_result(result, "purging", error);
}
