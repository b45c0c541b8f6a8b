#include "cli/needs.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/capture.h"
#include "config/text_value.h"
#include "fleet/credentials.h"
#include "host/interfaces.h"
#include "report/owners.h"
#include "sys/privilege.h"

#ifdef HAVE_CURL
#define HAS_CURL true
#else
#define HAS_CURL false
#endif

struct needs {
	const struct config_reporter *reporter;
	struct error setting; /* the one that is being checked, such as "[notify] command" */
	bool as_relay;        /* files are looked at with the rights of the relay's user */
};

PRINTF_LIKE(3, 4)
static void say(const struct needs *needs, enum config_severity severity, const char *format, ...)
{
	struct error message;
	va_list args;

	va_start(args, format);
	vsnprintf(message.text, sizeof(message.text), format, args);
	va_end(args);
	error_at(&message, 0, "%s", needs->setting.text);
	needs->reporter->report(needs->reporter->context, severity, message.text);
}

static void turn_to(struct needs *needs, const char *section, const char *name, const char *key)
{
	error_set(&needs->setting, 0, "[%s%s%s] %s", section, *name ? " " : "", name, key);
}

/* A pattern may be for interfaces that come and go. */
static void check_interfaces(struct needs *needs, const char *section, const char *name,
                             const struct interface_list *interfaces)
{
	uint32_t indexes[CONFIG_MAX_INTERFACES] = { 0 };

	if (!interfaces->count || interfaces_find(interfaces, indexes))
		return;
	turn_to(needs, section, name, "interfaces");
	for (size_t i = 0; i < interfaces->count; i++)
		if (!indexes[i] && !strpbrk(interfaces->names[i], "*?"))
			say(needs, CONFIG_WARNING, "'%s' does not exist on this host",
			    interfaces->names[i]);
}

static void check_database(struct needs *needs, const char *path)
{
	struct owners *owners = NULL;
	struct error error;

	turn_to(needs, "history", "", "asn_database");
	if (*path && owners_open(&owners, path, &error))
		say(needs, CONFIG_ERROR, "%s", error.text);
	owners_close(owners);
}

/* Only root can know whether a file that is out of its own reach is within the relay's. */
static void refuse_file(const struct needs *needs, int status, const char *message)
{
	if (status == -EACCES && !needs->as_relay && geteuid())
		say(needs, CONFIG_WARNING, "%s; check as root", message);
	else
		say(needs, CONFIG_ERROR, "%s", message);
}

/* The relay's unit has ProtectHome and PrivateTmp, unless the administrator has changed that. */
static void check_place(const struct needs *needs, const char *path)
{
	static const char *const hidden[] = { "/home/", "/root/", "/run/user/", "/tmp/",
		                              "/var/tmp/" };

	for (size_t i = 0; i < ARRAY_SIZE(hidden); i++)
		if (!strncmp(path, hidden[i], strlen(hidden[i])) && getpwnam(PACKAGE "-relay") &&
		    !access("/run/systemd/system", F_OK))
			say(needs, CONFIG_WARNING,
			    "the relay's systemd unit does not see what is in %s", hidden[i]);
}

/* @mode is R_OK or X_OK. */
static void check_file(const struct needs *needs, const char *path, int mode)
{
	const char *use = mode == X_OK ? "run" : "read";
	struct error error;
	struct stat file;
	bool is_found = !stat(path, &file);

	if (is_found && (S_ISDIR(file.st_mode) || (mode == X_OK && !(file.st_mode & S_IXUSR)))) {
		say(needs, CONFIG_ERROR, "cannot %s %s: %s", use, path,
		    S_ISDIR(file.st_mode) ? "it is a folder" : "it is not executable");
	} else if (faccessat(AT_FDCWD, path, mode, AT_EACCESS)) {
		int status = -errno;

		error_system(&error, status, "%scannot %s %s",
		             status == -EACCES && needs->as_relay ? "the relay's user " : "", use,
		             path);
		refuse_file(needs, status, error.text);
	} else {
		check_place(needs, path);
	}
}

static void check_url(const struct needs *needs, const char *url)
{
	if (*url && !HAS_CURL)
		say(needs, CONFIG_ERROR, "this build was made without libcurl");
}

static void check_notify(struct needs *needs, const struct notify_settings *notify)
{
	char command[sizeof(notify->command)], *words[COMMAND_MAX_WORDS + 1];
	struct error error;

	memcpy(command, notify->command, sizeof(command));
	turn_to(needs, "notify", "", "command");
	if (!command_split(command, words, &error) && *words)
		check_file(needs, *words, X_OK);
	turn_to(needs, "notify", "", "webhook");
	check_url(needs, notify->webhook);
	turn_to(needs, "notify", "", "mail");
	check_url(needs, notify->mail);
}

static void check_feeds(struct needs *needs, const struct config *config)
{
	for (size_t i = 0; i < config->feeds.count; i++) {
		const struct feed *feed = &config->feeds.each[i];

		turn_to(needs, "feed", feed->name, "source");
		if (*feed->source == '/')
			check_file(needs, feed->source, R_OK);
		else
			check_url(needs, feed->source);
	}
}

static void check_credentials(struct needs *needs, const char *folder)
{
	struct credentials credentials;
	struct error error;

	turn_to(needs, "fleet", "", "credentials");
	if (!HAS_FLEET) {
		say(needs, CONFIG_ERROR, NO_FLEET);
		return;
	}
	int status = credentials_read(folder, &credentials, &error);

	if (status)
		refuse_file(needs, status, error.text);
	else
		check_place(needs, folder);
	credentials_free(&credentials);
}

static void check_settings(struct needs *needs)
{
	struct settings_source source = { .fd = -1 };
	struct contents bundle;
	struct error error;

	error_set(&needs->setting, 0, "as the relay's user");
	if (settings_bundle(&source, &bundle, &error))
		say(needs, CONFIG_ERROR, "%s", error.text);
	free(bundle.bytes);
	file_close(&source.fd);
}

static bool become_relay(void)
{
	struct identity relay = privilege_relay_user();

	return !geteuid() && !setgroups(0, NULL) && !setegid(relay.group) && !seteuid(relay.user);
}

/*
 * Where its account exists, the relay starts as that user. Elsewhere root starts it, and it reads
 * the settings and the credentials before it gives up root.
 */
static void check_relay(struct needs *needs, const struct config *config, bool is_default_file)
{
	bool starts_as_root = !getpwnam(PACKAGE "-relay");

	if (starts_as_root && *config->fleet.credentials)
		check_credentials(needs, config->fleet.credentials);
	needs->as_relay = become_relay();
	if (!starts_as_root && *config->fleet.credentials)
		check_credentials(needs, config->fleet.credentials);
	if (!starts_as_root && needs->as_relay && is_default_file)
		check_settings(needs);
	check_notify(needs, &config->notify);
	check_feeds(needs, config);
	if (needs->as_relay && (seteuid(0) || setegid(getgid())))
		say(needs, CONFIG_WARNING, "cannot become root again");
}

void needs_check(const struct config *config, const struct settings_source *source,
                 const struct config_reporter *reporter)
{
	struct needs needs = { reporter };
	struct error error;

	if (capture_check_built(config->capture.backend, &error))
		reporter->report(reporter->context, CONFIG_ERROR, error.text);
	check_interfaces(&needs, "capture", "", &config->capture.interfaces);
	for (size_t i = 0; i < config->zones.count; i++)
		check_interfaces(&needs, "zone", config->zones.each[i].name,
		                 &config->zones.each[i].interfaces);
	check_database(&needs, config->history.asn_database);
	if (config_needs_relay(config))
		check_relay(&needs, config, !strcmp(settings_path(source), CONFIG_FILE));
}
