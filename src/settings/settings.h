/* Where the settings come from, so that they can be read again. */
#pragma once

#include "config/config.h"
#include "sys/file.h"

struct settings_source {
	const char *path; /* NULL: the default file, which may be missing */
	char **overrides;
	size_t override_count;
	int fd;          /* of the file as last opened, or -1; it outlives the right to open it */
	bool is_daemons; /* and that has given up root */
	FILE *show;      /* as in struct config_input */
};

const char *settings_path(const struct settings_source *source);

/* Each fails with -EINVAL for anything that is the configuration's fault, and leaves @config alone.
 */
int settings_read(struct settings_source *source, struct config *config, struct error *error);

/* Reads as config_check() does. If a file cannot be read, @reporter is told nothing. */
int settings_check(struct settings_source *source, struct config *config,
                   const struct config_reporter *reporter, struct error *error);

/*
 * The two halves of settings_read(), for a reader who has more rights than the user. A bundle holds
 * the file and those in FILE.d, each as its name, a NUL, its size in digits, a NUL, and its bytes.
 * The caller frees it, also after a failure.
 */
int settings_bundle(struct settings_source *source, struct contents *bundle, struct error *error);
int settings_parse(const struct settings_source *source, struct contents bundle,
                   struct config *config, struct error *error);
