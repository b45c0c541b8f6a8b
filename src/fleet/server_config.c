#include "fleet/server_config.h"

struct subject server_file_name(size_t number, const char *extension)
{
	struct subject name;

	if (number)
		snprintf(name.text, sizeof(name.text), "nats-server-%zu.%s", number + 1, extension);
	else
		snprintf(name.text, sizeof(name.text), "nats-server.%s", extension);
	return name;
}

static void write_tls(FILE *out, const char *indent, const char *folder, const char *own,
                      const char *authority, const char *check)
{
	fprintf(out, "%stls {\n", indent);
	fprintf(out, "%s  cert_file: \"%s/%s.crt\"\n", indent, folder, own);
	fprintf(out, "%s  key_file: \"%s/%s.key\"\n", indent, folder, own);
	fprintf(out, "%s  ca_file: \"%s/%s.crt\"\n", indent, folder, authority);
	fprintf(out, "%s  %s: true\n%s  timeout: 10\n%s}\n", indent, check, indent, indent);
}

static void write_cluster(FILE *out, const char *folder, const struct servers *servers,
                          size_t number)
{
	fprintf(out, "cluster {\n  name: scanward\n  port: %u\n  no_advertise: true\n  routes: [\n",
	        servers->each[number].port + ROUTE_PORT_OFFSET);
	for (const struct server_address *server = servers->each;
	     server < servers->each + servers->count; server++)
		fprintf(out, "    \"nats-route://%s\"\n",
		        server_text(server, server->port + ROUTE_PORT_OFFSET).text);
	fputs("  ]\n  # Not the members' authority, or a member could pass for a server.\n", out);
	write_tls(out, "  ", folder, "route", "route", "verify");
	fputs("}\n", out);
}

void server_config_write(FILE *out, const char *folder, const struct servers *servers,
                         size_t number)
{
	const struct server_address *own = &servers->each[number];

	fprintf(out,
	        "# For the server %s. Written by '" PACKAGE " fleet init'; it may be edited.\n",
	        server_text(own, own->port).text);
	fprintf(out, "server_name: scanward-%zu\nport: %u\n", number + 1, own->port);
	fprintf(out, "pid_file: \"%s/%s\"\n", folder, server_file_name(number, "pid").text);
	fputs("max_payload: 4096\nping_interval: \"30s\"\n", out);
	fprintf(out, "jetstream {\n  store_dir: \"%s/%s\"\n}\n", folder,
	        server_file_name(number, "store").text);
	write_tls(out, "", folder, "server", "ca", "verify_and_map");
	if (servers->count > 1)
		write_cluster(out, folder, servers, number);
	fputs("include \"" ACCOUNTS_FILE "\"\n", out);
}

void server_config_write_unit(FILE *out, const char *folder, const char *user, size_t number)
{
	fprintf(out,
	        "# Written by '" PACKAGE " fleet init'; it may be edited.\n"
	        "[Unit]\nDescription=NATS server of a " PACKAGE " fleet\nAfter=network.target\n\n"
	        "[Service]\nExecStart=nats-server -c \"%s/%s\"\nUser=%s\n"
	        "KillSignal=SIGINT\nRestart=always\nRestartSec=2\nLimitNOFILE=262144\n",
	        folder, server_file_name(number, "conf").text, user);
	fprintf(out,
	        "\n# It can write only to the fleet's folder, and cannot make members.\n"
	        "ProtectSystem=strict\nProtectHome=tmpfs\nBindPaths=\"%s\"\n"
	        "InaccessiblePaths=\"-%s/ca.key\" \"-%s/" ADMIN_FOLDER "\"\n",
	        folder, folder, folder);
	fputs("CapabilityBoundingSet=\nNoNewPrivileges=yes\nPrivateDevices=yes\n"
	      "ProtectKernelTunables=yes\nRestrictAddressFamilies=AF_INET AF_INET6 AF_NETLINK\n"
	      "SystemCallFilter=@system-service\nSystemCallErrorNumber=EPERM\n"
	      "\n[Install]\nWantedBy=multi-user.target\n",
	      out);
}

static const char *const requests[] = { "STREAM.CREATE", "STREAM.INFO", "STREAM.MSG.GET" };

/*
 * Permissions within one account would not do: a client chooses where replies and a consumer's
 * messages go, and could so have the server publish in another's name. Between accounts, a reply
 * returns to the account that asked, and no member may make a consumer.
 */
static void write_member(FILE *out, const struct member_id *member)
{
	fprintf(out, "  \"member-%.*s-%s\" {\n    users: [{user: \"CN=%s\"}]\n",
	        member_name_length(member), member->text, strchr(member->text, '.') + 1,
	        member->text);
	fputs("    limits: {max_connections: 8, max_subscriptions: 32}\n    imports: [\n"
	      "      {stream: {account: FLEET, subject: \"live.>\"}}\n",
	      out);
	for (size_t i = 0; i < ARRAY_SIZE(member_kinds); i++)
		fprintf(out, "      {service: {account: FLEET, subject: \"%s\"}}\n",
		        message_subject(member_kinds[i], member).text);
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
		fprintf(out,
		        "      {service: {account: FLEET, subject: \"$JS.API.%s." FLEET_STREAM
		        "\"}, to: \"" FLEET_API ".%s." FLEET_STREAM "\"}\n",
		        requests[i], requests[i]);
	fputs("    ]\n  }\n", out);
}

void server_config_write_accounts(FILE *out, const struct member_ids *members)
{
	fputs("# Written anew by '" PACKAGE " fleet add' and 'remove'. Do not edit.\n"
	      "accounts {\n  FLEET {\n    jetstream: enabled\n"
	      "    users: [{user: \"CN=" FLEET_ADMIN "\"}]\n    exports: [\n"
	      "      {stream: \"live.>\"}\n      {service: \"fleet.>\"}\n",
	      out);
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
		fprintf(out, "      {service: \"$JS.API.%s." FLEET_STREAM "\"}\n", requests[i]);
	fputs("    ]\n  }\n", out);
	ARRAY_FOR_EACH(member, members)
		write_member(out, member);
	fputs("}\n", out);
}
