/* The table of settings, which drives the parser, the defaults and the hints in messages. */
#pragma once

#include "config/config.h"

enum setting_type {
	SETTING_NUMBER,
	SETTING_DURATION,
	SETTING_SIZE,
	SETTING_WORD,

	/* Lists. */
	SETTING_PORTS,
	SETTING_ALLOWED, /* prefixes and host names */
	SETTING_NETWORKS,
	SETTING_INTERFACES,
	SETTING_PATTERNS, /* of interfaces */
	SETTING_EVENTS,

	/* Text. */
	SETTING_PATH,
	SETTING_URL,
	SETTING_PATH_OR_URL,
	SETTING_COMMAND,
	SETTING_MAIL, /* addresses */
	SETTING_SMTP,
	SETTING_NAMES, /* of sections, which may come later in the file */
};

struct setting_word {
	const char *word;
	uint32_t value;
};

struct setting {
	const char *section, *key;
	size_t offset, size_bytes; /* in struct config; for a named section, in the first of them */
	enum setting_type type;
	const char *default_text;         /* NULL: as the same key in a section without a name */
	const struct setting_word *words; /* of a SETTING_WORD; ends with a NULL word */
	uint32_t least, most;             /* of a SETTING_NUMBER or a SETTING_SIZE */
	bool takes_zero;                  /* of a SETTING_DURATION */
};

/* The rows of sections without a name come first. */
#define SETTING_PLAIN_COUNT 34
#define SETTING_COUNT 44

/* The rows of one section are adjacent. */
extern const struct setting settings[SETTING_COUNT];

static inline bool setting_is_list(const struct setting *setting)
{
	return setting->type >= SETTING_PORTS && setting->type <= SETTING_EVENTS;
}

/* Whether it is a number that may be left empty, which is kept as 0. */
bool setting_is_optional(const struct setting *setting);

/* Whether @key, in any section, has text for its value. */
bool setting_key_is_text(const char *key);

/* Sections that each have a name, as [zone lan] has. */
struct named_sections {
	size_t *count;
	char *first; /* each starts with its name */
	size_t size_bytes;
};

/* All zeroes for a @section that takes no name. */
struct named_sections setting_named_sections(struct config *config, const char *section);

/* @number counts the named sections of its kind from 0, and is 0 for any other. */
void *setting_field(struct config *config, const struct setting *setting, size_t number);

const char *setting_word_for(const struct setting_word *words, unsigned value);

/* The known section whose name is most like @section. */
const char *setting_nearest_section(const char *section);

/* Names are taken in any letter case. These two fail with -EINVAL and name the nearest one. */
int setting_check_section(const char *section, struct error *error);
int setting_find(const char *section, const char *key, const struct setting **setting,
                 struct error *error);

/* The same without the search for what was meant. NULL if there is none. */
const struct setting *setting_named(const char *section, const char *key);

/* Looks @text up among the words of a SETTING_WORD. Fails with -EINVAL. */
int setting_choose(const struct setting *setting, const char *text, uint32_t *value,
                   struct error *error);
