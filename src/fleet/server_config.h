/* The text of nats-server's settings, and of its unit. */
#pragma once

#include <stdio.h>

#include "base/array.h"
#include "fleet/credentials.h"
#include "fleet/stream.h"

#define FLEET_API "scanward.api" /* what a member may ask of JetStream starts with this */
#define FLEET_ADMIN "admin.00000000"

/* Each has a dot, which no member's name has. */
#define ACCOUNTS_FILE "accounts.conf"
#define ADMIN_FOLDER "admin.d"
#define MEMBERS_FILE "members.txt"

/* The servers of a cluster reach each other at their port plus this. */
#define ROUTE_PORT_OFFSET 2000

struct member_ids ARRAY_OF(struct member_id);

/* "nats-server.conf" for the first server and the extension "conf", then "nats-server-2.conf". */
struct subject server_file_name(size_t number, const char *extension);

/* @folder is a full path with no character that would need quoting. @number counts from 0. */
void server_config_write(FILE *out, const char *folder, const struct servers *servers,
                         size_t number);

/* A systemd unit that runs that server as @user. */
void server_config_write_unit(FILE *out, const char *folder, const char *user, size_t number);

void server_config_write_accounts(FILE *out, const struct member_ids *members);
