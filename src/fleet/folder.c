#include "fleet/folder.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/text.h"
#include "fleet/certificate.h"
#include "fleet/link.h"
#include "fleet/server_config.h"
#include "sys/clock.h"
#include "sys/random.h"

#define REMOVED "removed "
#define MAX_FILE_BYTES (4 << 20)
#define ADMISSION_NS (5 * SECOND_NS)
#define FIRST_PAUSE_MS 50
#define WITHDRAW_ATTEMPTS 3
#define NATS_PORT 4222
#define UNIT PACKAGE "-fleet.service"

struct folder {
	char path[PATH_MAX];
	int fd; /* locked */
	struct credentials admin;
	struct member_ids members;
	struct member_ids removed; /* shut out, but the other members have yet to be told */
};

/* Text that is written to memory, and then replaces a file. */
struct draft {
	struct contents text;
	FILE *out;
};

static FILE *draft_begin(struct draft *draft)
{
	*draft = (struct draft){ 0 };
	return draft->out = open_memstream(&draft->text.bytes, &draft->text.size_bytes);
}

static int save(const struct folder *folder, const char *name, const struct contents *text,
                struct error *error)
{
	int status = text ? file_replace(folder->fd, name, text) : -ENOMEM;

	return status ? error_system(error, status, "cannot write %s/%s", folder->path, name) : 0;
}

static int draft_save(struct draft *draft, const struct folder *folder, const char *name,
                      struct error *error)
{
	int status =
		save(folder, name, draft->out && !fclose(draft->out) ? &draft->text : NULL, error);

	free(draft->text.bytes);
	return status;
}

static int folder_open(struct folder *folder, const char *path, struct error *error)
{
	*folder = (struct folder){ .fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) };
	if (folder->fd < 0 || !realpath(path, folder->path) || flock(folder->fd, LOCK_EX))
		return error_system(error, -errno, "cannot open %s", path);
	return 0;
}

static void folder_close(struct folder *folder)
{
	file_close(&folder->fd);
	credentials_free(&folder->admin);
	array_free(&folder->members);
	array_free(&folder->removed);
}

static int read_members(struct folder *folder, struct contents text, struct error *error)
{
	struct lines lines = lines_of(text.bytes, text.size_bytes);
	char line[sizeof(REMOVED) + sizeof(struct member_id)];
	struct member_id id;

	for (int status; (status = lines_next(&lines, line, sizeof(line)));) {
		bool is_removed = status > 0 && !strncmp(line, REMOVED, strlen(REMOVED));

		if (status > 0 && !*line)
			continue;
		if (status < 0 || !member_id_read(line + (is_removed ? strlen(REMOVED) : 0), &id))
			return error_set(error, -EBADMSG,
			                 "%s/" MEMBERS_FILE ": line %zu is damaged", folder->path,
			                 lines.number);
		if (array_add(is_removed ? &folder->removed : &folder->members, id))
			return error_system(error, -ENOMEM, "cannot keep the members");
	}
	return 0;
}

static int folder_load(struct folder *folder, const char *path, struct error *error)
{
	char admin[PATH_MAX + sizeof(ADMIN_FOLDER)];
	struct contents text = { 0 };
	int status = folder_open(folder, path, error);

	if (status)
		return status;
	snprintf(admin, sizeof(admin), "%s/" ADMIN_FOLDER, folder->path);
	status = file_read(folder->fd, MEMBERS_FILE, MAX_FILE_BYTES, &text);
	if (status == -ENOENT)
		error_set(error, status, "%s is no fleet's folder; see '" PACKAGE " fleet init'",
		          path);
	else if (status)
		error_system(error, status, "cannot read %s/" MEMBERS_FILE, path);
	else if (!(status = read_members(folder, text, error)))
		status = credentials_read(admin, &folder->admin, error);
	free(text.bytes);
	return status;
}

static int save_members(const struct folder *folder, struct error *error)
{
	struct draft draft;

	if (draft_begin(&draft))
		server_config_write_accounts(draft.out, &folder->members);
	int status = draft_save(&draft, folder, ACCOUNTS_FILE, error);

	if (status)
		return status;
	if (draft_begin(&draft)) {
		ARRAY_FOR_EACH(id, &folder->members)
			fprintf(draft.out, "%s\n", id->text);
		ARRAY_FOR_EACH(id, &folder->removed)
			fprintf(draft.out, REMOVED "%s\n", id->text);
	}
	return draft_save(&draft, folder, MEMBERS_FILE, error);
}

/* The process must be a nats-server still: one that has been killed leaves its file behind. */
static bool reload_server(const struct folder *folder, size_t number)
{
	struct contents name = { 0 };
	char path[64];
	int64_t pid;

	if (file_read_number(folder->fd, server_file_name(number, "pid").text, &pid) || pid <= 1)
		return false;
	snprintf(path, sizeof(path), "/proc/%d/comm", (pid_t)pid);
	bool done = !file_read(AT_FDCWD, path, sizeof(path), &name) &&
	            !strcmp(name.bytes, "nats-server\n") && !kill((pid_t)pid, SIGHUP);

	free(name.bytes);
	return done;
}

/* Returns how many run here. */
static size_t reload_servers(const struct folder *folder, bool tells)
{
	const struct servers *servers = &folder->admin.servers;
	size_t count = 0;

	for (size_t i = 0; i < servers->count; i++)
		if (reload_server(folder, i))
			count++;
		else if (tells)
			printf("If the server %s runs elsewhere, copy %s/" ACCOUNTS_FILE
			       " there and restart it.\n",
			       server_text(&servers->each[i], servers->each[i].port).text,
			       folder->path);
	return count;
}

static int try_member(const struct folder *folder, const char *name, struct error *error)
{
	char path[PATH_MAX + MEMBER_NAME_BYTES + 1];
	struct credentials credentials;
	struct stream_state ignored;
	struct link link = { 0 };

	snprintf(path, sizeof(path), "%s/%s", folder->path, name);
	int status = credentials_read(path, &credentials, error);

	if (!status && !(status = link_open(&link, &credentials, error)))
		status = link_find_stream(&link, &ignored, error);
	link_close(&link);
	credentials_free(&credentials);
	return status;
}

/* nats-server 2.9 serves a new account's imports only after a second reload. */
static void admit(const struct folder *folder, const char *name)
{
	int64_t deadline_ns = clock_steady_ns() + ADMISSION_NS;
	struct error error = { "" };

	if (!reload_servers(folder, true))
		return;
	for (int pause_ms = FIRST_PAUSE_MS; clock_steady_ns() < deadline_ns; pause_ms *= 2) {
		poll(NULL, 0, pause_ms);
		reload_servers(folder, false);
		poll(NULL, 0, pause_ms);
		if (!try_member(folder, name, &error))
			return;
	}
	printf("The fleet does not answer %s yet (%s). If that lasts, restart its servers.\n", name,
	       error.text);
}

static int issue(const struct folder *folder, const char *name, const struct member_id *id,
                 const struct servers *servers, struct error *error)
{
	struct key_pair authority = { 0 }, pair = { 0 };
	int status = file_read(folder->fd, "ca.crt", MAX_FILE_BYTES, &authority.certificate);

	if (status || (status = file_read(folder->fd, "ca.key", MAX_FILE_BYTES, &authority.key)))
		error_system(error, status, "cannot read %s/ca.crt and ca.key", folder->path);
	else if (!(status = certificate_make(USE_MEMBER, id->text, NULL, &authority, &pair,
	                                     error)) &&
	         (status = credentials_write(folder->fd, name,
	                                     &(struct credentials){ *id, *servers,
	                                                            authority.certificate,
	                                                            pair.certificate, pair.key })))
		error_system(error, status, "cannot make %s/%s", folder->path, name);
	key_pair_free(&authority);
	key_pair_free(&pair);
	return status;
}

static int make_keys(const struct folder *folder, const struct servers *servers,
                     struct error *error)
{
	static const char *const files[][2] = { [USE_AUTHORITY] = { "ca.crt", "ca.key" },
		                                [USE_SERVER] = { "server.crt", "server.key" },
		                                [USE_ROUTE] = { "route.crt", "route.key" } };
	static const char *const names[] = { "scanward authority", FLEET_SERVER_NAME,
		                             "scanward route" };
	struct key_pair pairs[ARRAY_SIZE(files)] = { 0 };
	int status = 0;

	for (enum certificate_use use = 0;
	     use <= (servers->count > 1 ? USE_ROUTE : USE_SERVER) && !status; use++)
		if (!(status = certificate_make(use, names[use],
		                                use == USE_AUTHORITY ? NULL : servers,
		                                use == USE_SERVER ? &pairs[USE_AUTHORITY] : NULL,
		                                &pairs[use], error)) &&
		    !(status = save(folder, files[use][0], &pairs[use].certificate, error)))
			status = save(folder, files[use][1], &pairs[use].key, error);
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		key_pair_free(&pairs[i]);
	return status;
}

static int check_servers(const struct servers *servers, struct error *error)
{
	if (!(servers->count % 2))
		return error_set(error, -EINVAL,
		                 "give --server HOST:PORT once, or 3 or 5 times for a cluster");
	for (size_t i = 0; i < servers->count && servers->count > 1; i++)
		if (servers->each[i].port > UINT16_MAX - ROUTE_PORT_OFFSET)
			return error_set(error, -EINVAL, "a port in a cluster is at most %d",
			                 UINT16_MAX - ROUTE_PORT_OFFSET);
	return 0;
}

static int save_server(const struct folder *folder, const struct servers *servers, size_t number,
                       struct error *error)
{
	const struct passwd *owner = getpwuid(geteuid());
	struct draft draft;
	char uid[16];

	if (draft_begin(&draft))
		server_config_write(draft.out, folder->path, servers, number);
	int status = draft_save(&draft, folder, server_file_name(number, "conf").text, error);

	if (status)
		return status;
	snprintf(uid, sizeof(uid), "%u", geteuid());
	if (draft_begin(&draft))
		server_config_write_unit(draft.out, folder->path, owner ? owner->pw_name : uid,
		                         number);
	return draft_save(&draft, folder, server_file_name(number, "service").text, error);
}

static int fill(const struct folder *folder, const struct servers *servers, struct error *error)
{
	if (!faccessat(folder->fd, MEMBERS_FILE, F_OK, 0) ||
	    !faccessat(folder->fd, "ca.key", F_OK, 0) ||
	    !faccessat(folder->fd, server_file_name(0, "conf").text, F_OK, 0))
		return error_set(
			error, -EEXIST,
			"%s holds an authority or a server's settings already; nothing was changed",
			folder->path);
	if (strpbrk(folder->path, "\"\\%$:\n\r"))
		return error_set(
			error, -EINVAL,
			"the folder's path may have no line end, and none of \" \\ %% $ :");
	int status = make_keys(folder, servers, error);

	for (size_t i = 0; i < servers->count && !status; i++)
		status = save_server(folder, servers, i, error);
	if (!status)
		status = issue(folder, ADMIN_FOLDER, &(struct member_id){ FLEET_ADMIN }, servers,
		               error);
	return status ? status : save_members(folder, error);
}

static void tell_how_to_start(const struct folder *folder, const struct server_address *server,
                              size_t number)
{
	printf("On %s, run:\n  sudo install -m 644 '%s/%s' /etc/systemd/system/" UNIT
	       "\n  sudo systemctl enable --now " UNIT "\n",
	       server->host, folder->path, server_file_name(number, "service").text);
	if (server->port == NATS_PORT)
		printf("A package's own nats-server.service takes port %d too; stop it first.\n",
		       NATS_PORT);
}

static bool is_made_already(const char *path, const struct servers *servers)
{
	struct error ignored;
	struct folder folder;
	bool is_made = !folder_load(&folder, path, &ignored) &&
	               folder.admin.servers.count == servers->count;

	for (size_t i = 0; i < servers->count && is_made; i++)
		is_made = folder.admin.servers.each[i].port == servers->each[i].port &&
		          !strcmp(folder.admin.servers.each[i].host, servers->each[i].host);
	folder_close(&folder);
	return is_made;
}

int fleet_init(const char *path, const struct servers *servers, struct error *error)
{
	struct folder folder;
	int status = check_servers(servers, error);

	if (status)
		return status;
	if (is_made_already(path, servers)) {
		printf("%s is this fleet's folder already; nothing was changed.\n", path);
		return 0;
	}
	if (mkdir(path, 0700) && errno != EEXIST)
		return error_system(error, -errno, "cannot make %s", path);
	if (!(status = folder_open(&folder, path, error)))
		status = fill(&folder, servers, error);
	for (size_t i = 0; i < servers->count && !status; i++)
		tell_how_to_start(&folder, &servers->each[i], i);
	folder_close(&folder);
	return status;
}

static int compare_ids(const void *a, const void *b)
{
	return strcmp(((const struct member_id *)a)->text, ((const struct member_id *)b)->text);
}

int fleet_list(const char *path, struct error *error)
{
	struct folder folder;
	int status = folder_load(&folder, path, error);

	if (!status) {
		array_sort(&folder.members, compare_ids);
		ARRAY_FOR_EACH(id, &folder.members)
			printf("%.*s\n", member_name_length(id), id->text);
		ARRAY_FOR_EACH(id, &folder.removed)
			fprintf(stderr,
			        "%.*s is shut out, but its sightings count until 'fleet remove' is repeated.\n",
			        member_name_length(id), id->text);
	}
	folder_close(&folder);
	return status;
}

static struct member_id *find(const struct member_ids *ids, const char *name)
{
	ARRAY_FOR_EACH(id, ids)
		if ((size_t)member_name_length(id) == strlen(name) &&
		    !strncmp(id->text, name, strlen(name)))
			return id;
	return NULL;
}

static int add(struct folder *folder, const char *name, struct error *error)
{
	struct hash_key random;
	struct member_id id;

	if (find(&folder->members, name)) {
		printf("%s is a member already; nothing was changed.\n", name);
		return 0;
	}
	if (folder->members.count == QUORUM_MAX_MEMBERS)
		return error_set(error, -ENOSPC, "a fleet has at most %d members",
		                 QUORUM_MAX_MEMBERS);
	int status = random_key(&random, error);

	if (status)
		return status;
	snprintf(id.text, sizeof(id.text), "%s.%08x", name, (unsigned)*random.words | 1);
	if (array_add(&folder->members, id))
		return error_system(error, -ENOMEM, "cannot keep the members");
	if ((status = issue(folder, name, &id, &folder->admin.servers, error)))
		return status;
	if ((status = save_members(folder, error))) {
		credentials_delete(folder->fd, name);
		return status;
	}
	admit(folder, name);
	printf("Move %s/%s to the member, give it to the user " PACKAGE
	       "-relay, and name it in [fleet] credentials.\n",
	       folder->path, name);
	return 0;
}

int fleet_add(const char *path, const char *name, struct error *error)
{
	struct folder folder;

	if (!member_name_is_valid(name, strlen(name)))
		return error_set(
			error, -EINVAL,
			"'%.100s' cannot name a member: use up to %d letters, digits, '-' and '_'",
			name, MEMBER_NAME_BYTES - 1);
	int status = folder_load(&folder, path, error);

	if (!status)
		status = add(&folder, name, error);
	folder_close(&folder);
	return status;
}

/* The notice outlasts in the stream all that the member has said before it. */
static int withdraw(const struct credentials *admin, const struct member_id *id,
                    struct error *error)
{
	struct stream_state ignored;
	struct link link;
	int status = link_open(&link, admin, error);

	if (!status && !(status = link_find_stream(&link, &ignored, error)) &&
	    !(status = link_publish(&link, &(struct message){ MESSAGE_REMOVED, *id }, error)))
		status = link_purge(&link, id, error);
	link_close(&link);
	return status;
}

static int shut_out(struct folder *folder, const char *name, struct error *error)
{
	struct member_id *id = find(&folder->members, name);

	if (!id)
		return 0;
	if (array_add(&folder->removed, *id))
		return error_system(error, -ENOMEM, "cannot keep the members");
	*id = folder->members.items[--folder->members.count];
	int status = save_members(folder, error);

	if (status)
		return status;
	credentials_delete(folder->fd, name);
	reload_servers(folder, true);
	return 0;
}

/* A server that is reloading may drop a request. */
static int withdraw_all(struct folder *folder, const char *name, struct error *error)
{
	struct member_ids *removed = &folder->removed;
	int status = 0;

	for (int failures = 0; removed->count && failures < WITHDRAW_ATTEMPTS;
	     failures += !!status) {
		sleep(!!status);
		status = withdraw(&folder->admin, &removed->items[removed->count - 1], error);
		removed->count -= !status;
	}
	if (status)
		return error_at(
			error, -EIO,
			"%s is shut out, but its sightings count until you repeat this while the fleet runs",
			name);
	printf("%s is shut out, and its sightings no longer count.\n", name);
	return save_members(folder, error);
}

int fleet_remove(const char *path, const char *name, struct error *error)
{
	struct folder folder;
	int status = folder_load(&folder, path, error);

	if (!status && !find(&folder.members, name) && !find(&folder.removed, name))
		printf("%s is no member; nothing was changed.\n", name);
	else if (!status && !(status = shut_out(&folder, name, error)))
		status = withdraw_all(&folder, name, error);
	folder_close(&folder);
	return status;
}
