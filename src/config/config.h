/* The settings, and how they are read from INI text and from --set. See scanward.conf(5). */
#pragma once

#include <net/if.h>
#include <stdio.h>

#include "base/addr.h"
#include "base/ports.h"

#define CONFIG_MAX_BYTES (4 << 20)
#define CONFIG_MAX_INTERFACES 64
#define CONFIG_MAX_ALLOW 16384
#define CONFIG_MAX_WORKERS 8
#define CONFIG_MAX_NAMED 32 /* zones, feeds, and host names in "allow" */
#define CONFIG_MAX_NETWORKS 256
#define CONFIG_NAME_BYTES 32
#define CONFIG_HOST_NAME_BYTES 240 /* with a few more, it names a file */
#define CONFIG_TEXT_BYTES 1024

#ifdef HAVE_NATS
#define HAS_FLEET true
#else
#define HAS_FLEET false
#endif
#define NO_FLEET "this build has no fleet, since it was made without libnats"

enum backend {
	BACKEND_AUTO,
	BACKEND_NFLOG,
	BACKEND_XDP,
	BACKEND_PACKET,
	BACKEND_NFQUEUE
};

enum ruleset_owner {
	RULESET_OWN,
	RULESET_EXTERNAL
};

enum shed_mode {
	SHED_AUTO,
	SHED_OFF
};

enum block_mode {
	BLOCK_ENFORCE,
	BLOCK_OBSERVE,
	BLOCK_IGNORE /* of a zone only */
};

enum cloak_mode {
	CLOAK_NO,
	CLOAK_AUTO,
	CLOAK_YES
};

enum feed_action {
	FEED_BLOCK,
	FEED_ALLOW,
	FEED_LABEL
};

enum synguard_mode {
	SYNGUARD_OFF,
	SYNGUARD_WATCH,
	SYNGUARD_PROTECT
};

struct interface_list {
	size_t count;
	char names[CONFIG_MAX_INTERFACES][IF_NAMESIZE];
};

/* Like a feed, it starts with its name. What the file does not say of it is as in [block] and
 * [detect]. */
struct zone {
	char name[CONFIG_NAME_BYTES];
	struct interface_list interfaces; /* patterns */
	struct network_list {
		size_t count;
		struct prefix prefixes[CONFIG_MAX_NETWORKS];
	} networks;
	enum block_mode mode;
	uint32_t threshold, block_threshold, time_s, suspects;
};

struct feed {
	char name[CONFIG_NAME_BYTES];
	char source[CONFIG_TEXT_BYTES];
	enum feed_action action;
	uint32_t refresh_s;
};

/* Plain data: it may be copied, and there is nothing to free. Too large for a thread's stack. */
struct config {
	struct {
		enum backend backend;
		struct interface_list interfaces; /* none: all */
		enum ruleset_owner ruleset;
		uint32_t source_rate;
		uint32_t total_rate;
		enum shed_mode shed;
		uint32_t group;   /* the first NFLOG group or queue; each worker takes one */
		uint32_t workers; /* 0: follow the CPUs */
	} capture;
	struct {
		uint32_t threshold;
		uint32_t block_threshold; /* 0: follow the threshold */
		struct ports ignore_ports;
		struct ports traps;
	} detect;
	struct {
		enum block_mode mode;
		uint32_t time_s;
		uint32_t max_time_s;
		struct allow_list {
			size_t count;
			struct prefix prefixes[CONFIG_MAX_ALLOW];
			size_t name_count;
			char names[CONFIG_MAX_NAMED][CONFIG_HOST_NAME_BYTES]; /* in lower case */
		} allow;
		struct ports public_ports;
		uint32_t remember_s; /* 0: there are no known clients */
		uint32_t suspects;   /* 0 or 1 */
		enum cloak_mode cloak;
	} block;
	struct {
		enum synguard_mode mode;
		struct ports ports;
		uint32_t rate;
	} synguard;
	struct {
		uint32_t keep_s, max_size_kib;
		char asn_database[CONFIG_TEXT_BYTES];
	} history;
	struct notify_settings {
		uint32_t events; /* a bit for each enum event_type; none: each way's usual ones */
		char command[CONFIG_TEXT_BYTES], webhook[CONFIG_TEXT_BYTES];
		char mail[CONFIG_TEXT_BYTES], smtp[CONFIG_TEXT_BYTES];
		char zones[CONFIG_TEXT_BYTES]; /* names, with commas or spaces; none: all */
	} notify;
	struct {
		char credentials[CONFIG_TEXT_BYTES];
		uint32_t quorum;
	} fleet;
	struct {
		size_t count;
		struct zone each[CONFIG_MAX_NAMED];
	} zones;
	struct {
		size_t count;
		struct feed each[CONFIG_MAX_NAMED];
	} feeds;
};

/* The zone that a probe's number stands for, or NULL. */
static inline const struct zone *config_zone(const struct config *config, unsigned number)
{
	return number && number <= config->zones.count ? &config->zones.each[number - 1] : NULL;
}

/* Whether [block] or any zone enforces. */
bool config_enforces(const struct config *config);

/* Whether anything is set that only the relay can do. */
bool config_needs_relay(const struct config *config);

struct config_file {
	const char *name, *text;
	size_t size_bytes;
};

struct config_input {
	const struct config_file *files;
	size_t file_count;
	char *const *overrides; /* "SECTION.KEY=VALUE", applied in order after the files */
	size_t override_count;
	FILE *show; /* if all is well, this gets each value and where it came from; or NULL */
};

/*
 * Fills @config from the defaults, the files and the overrides. Fails with -EINVAL or -ENOMEM and
 * leaves @config alone; the message names file and line, or the override.
 */
int config_parse(struct config *config, const struct config_input *input, struct error *error);

enum config_severity {
	CONFIG_WARNING, /* accepted, but probably not what was meant */
	CONFIG_ERROR
};

struct config_reporter {
	void (*report)(void *context, enum config_severity severity, const char *message);
	void *context;
};

/*
 * Like config_parse(), but goes on after an error, and gives @reporter every error and warning.
 * After -EINVAL, @config holds the settings that were good, and @error has the first error.
 */
int config_check(struct config *config, const struct config_input *input,
                 const struct config_reporter *reporter, struct error *error);

/* Reads "600", "10m", "1h30m" or "2d": one second to a year. Fails with -EINVAL. */
int config_parse_duration(const char *text, uint32_t *seconds, struct error *error);

/* The word that chooses each value. */
const char *config_backend_name(enum backend backend);
const char *config_block_mode_name(enum block_mode mode);
const char *config_cloak_mode_name(enum cloak_mode mode);
const char *config_synguard_mode_name(enum synguard_mode mode);
