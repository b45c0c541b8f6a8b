/*
 * Kernel settings that the daemon changes and puts back. The old value is also noted in the run
 * directory, so that the next daemon puts it back if this one is killed.
 */
#pragma once

#include "base/error.h"
#include "log/log.h"

#define SYSCTL_MAX_CHANGED 4

/* Start with the first two fields alone. */
struct sysctls {
	int run_directory;
	struct log *log;
	struct changed_sysctl {
		const char *name;
		int64_t old;
	} changed[SYSCTL_MAX_CHANGED];
};

/* @name is a constant like "net.ipv4.tcp_syncookies". A change is logged with its @purpose. */
int sysctl_change(struct sysctls *sysctls, const char *name, int64_t value, const char *purpose,
                  struct error *error);

/* Does nothing unless it was changed. */
void sysctl_restore(struct sysctls *sysctls, const char *name);

/* Of several numbers, reads the last. Returns 0 or a negative errno. */
int sysctl_read(const char *name, int64_t *value);
