#include "config/setting.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <strings.h>

#define MAX_RATE 1000000
#define MAX_COMPARED 32

/* What worms try most. 139 is left out, since honest Windows clients try it too. */
#define DEFAULT_TRAPS                                                                            \
	"23, 445, 502, 1433, 2323, 2375, 2376, 3306, 3389, 3390, 4899, 5432, 5555, 5900, 5901, " \
	"6379, 7547, 9200, 11211, 27017, 52869"

static const struct setting_word backends[] = {
	{ "auto", BACKEND_AUTO },     { "nflog", BACKEND_NFLOG },     { "xdp", BACKEND_XDP },
	{ "packet", BACKEND_PACKET }, { "nfqueue", BACKEND_NFQUEUE }, { NULL },
};
static const struct setting_word owners[] = {
	{ "own", RULESET_OWN },
	{ "external", RULESET_EXTERNAL },
	{ NULL },
};
static const struct setting_word worker_counts[] = {
	{ "auto", 0 }, { "1", 1 }, { "2", 2 }, { "4", 4 }, { "8", CONFIG_MAX_WORKERS }, { NULL },
};
static const struct setting_word shed_modes[] = {
	{ "auto", SHED_AUTO },
	{ "off", SHED_OFF },
	{ NULL },
};
static const struct setting_word switches[] = {
	{ "yes", true },  { "no", false },    { "on", true }, { "off", false },
	{ "true", true }, { "false", false }, { NULL },
};
static const struct setting_word cloak_modes[] = {
	{ "auto", CLOAK_AUTO }, { "yes", CLOAK_YES },  { "no", CLOAK_NO },    { "on", CLOAK_YES },
	{ "off", CLOAK_NO },    { "true", CLOAK_YES }, { "false", CLOAK_NO }, { NULL },
};
static const struct setting_word block_modes[] = {
	{ "enforce", BLOCK_ENFORCE },
	{ "observe", BLOCK_OBSERVE },
	{ NULL },
};
static const struct setting_word zone_modes[] = {
	{ "enforce", BLOCK_ENFORCE },
	{ "observe", BLOCK_OBSERVE },
	{ "ignore", BLOCK_IGNORE },
	{ NULL },
};
static const struct setting_word feed_actions[] = {
	{ "block", FEED_BLOCK },
	{ "allow", FEED_ALLOW },
	{ "label", FEED_LABEL },
	{ NULL },
};
static const struct setting_word synguard_modes[] = {
	{ "off", SYNGUARD_OFF },
	{ "watch", SYNGUARD_WATCH },
	{ "protect", SYNGUARD_PROTECT },
	{ NULL },
};

#define AT(field) offsetof(struct config, field), sizeof(((struct config *)NULL)->field)

const struct setting settings[] = {
	{ "capture", "backend", AT(capture.backend), SETTING_WORD, "auto", backends },
	{ "capture", "interfaces", AT(capture.interfaces), SETTING_INTERFACES, "" },
	{ "capture", "ruleset", AT(capture.ruleset), SETTING_WORD, "own", owners },
	{ "capture", "source_rate", AT(capture.source_rate), SETTING_NUMBER, "256", .least = 1,
	  .most = MAX_RATE },
	{ "capture", "total_rate", AT(capture.total_rate), SETTING_NUMBER, "4096", .least = 1,
	  .most = MAX_RATE },
	{ "capture", "shed", AT(capture.shed), SETTING_WORD, "auto", shed_modes },
	{ "capture", "group", AT(capture.group), SETTING_NUMBER, "7226",
	  .most = UINT16_MAX + 1 - CONFIG_MAX_WORKERS },
	{ "capture", "workers", AT(capture.workers), SETTING_WORD, "auto", worker_counts },
	{ "detect", "threshold", AT(detect.threshold), SETTING_NUMBER, "10", .least = 3,
	  .most = 1000 },
	{ "detect", "block_threshold", AT(detect.block_threshold), SETTING_NUMBER, "", .least = 3,
	  .most = 3000 },
	{ "detect", "ignore_ports", AT(detect.ignore_ports), SETTING_PORTS, "" },
	{ "detect", "traps", AT(detect.traps), SETTING_PORTS, DEFAULT_TRAPS },
	{ "block", "mode", AT(block.mode), SETTING_WORD, "enforce", block_modes },
	{ "block", "time", AT(block.time_s), SETTING_DURATION, "10m" },
	{ "block", "max_time", AT(block.max_time_s), SETTING_DURATION, "24h" },
	{ "block", "allow", AT(block.allow), SETTING_ALLOWED, "" },
	{ "block", "suspects", AT(block.suspects), SETTING_WORD, "no", switches },
	{ "block", "cloak", AT(block.cloak), SETTING_WORD, "auto", cloak_modes },
	{ "block", "public_ports", AT(block.public_ports), SETTING_PORTS,
	  "25, 53, 80, 110, 123, 143, 443, 465, 587, 853, 993, 995" },
	{ "block", "remember", AT(block.remember_s), SETTING_DURATION, "30d", .takes_zero = true },
	{ "synguard", "mode", AT(synguard.mode), SETTING_WORD, "watch", synguard_modes },
	{ "synguard", "ports", AT(synguard.ports), SETTING_PORTS, "" },
	{ "synguard", "rate", AT(synguard.rate), SETTING_NUMBER, "1000", .least = 1,
	  .most = MAX_RATE },
	{ "history", "keep", AT(history.keep_s), SETTING_DURATION, "90d" },
	{ "history", "max_size", AT(history.max_size_kib), SETTING_SIZE, "256M", .least = 256,
	  .most = 1 << 30 },
	{ "history", "asn_database", AT(history.asn_database), SETTING_PATH, "" },
	{ "notify", "events", AT(notify.events), SETTING_EVENTS, "" },
	{ "notify", "zones", AT(notify.zones), SETTING_NAMES, "" },
	{ "notify", "command", AT(notify.command), SETTING_COMMAND, "" },
	{ "notify", "webhook", AT(notify.webhook), SETTING_URL, "" },
	{ "notify", "mail", AT(notify.mail), SETTING_MAIL, "" },
	{ "notify", "smtp", AT(notify.smtp), SETTING_SMTP, "smtp://localhost" },
	{ "fleet", "credentials", AT(fleet.credentials), SETTING_PATH, "" },
	{ "fleet", "quorum", AT(fleet.quorum), SETTING_NUMBER, "2", .least = 1, .most = 16 },
	{ "zone", "interfaces", AT(zones.each[0].interfaces), SETTING_PATTERNS, "" },
	{ "zone", "networks", AT(zones.each[0].networks), SETTING_NETWORKS, "" },
	{ "zone", "mode", AT(zones.each[0].mode), SETTING_WORD, NULL, zone_modes },
	{ "zone", "threshold", AT(zones.each[0].threshold), SETTING_NUMBER, NULL, .least = 3,
	  .most = 1000 },
	{ "zone", "block_threshold", AT(zones.each[0].block_threshold), SETTING_NUMBER, NULL,
	  .least = 3, .most = 3000 },
	{ "zone", "time", AT(zones.each[0].time_s), SETTING_DURATION, NULL },
	{ "zone", "suspects", AT(zones.each[0].suspects), SETTING_WORD, NULL, switches },
	{ "feed", "source", AT(feeds.each[0].source), SETTING_PATH_OR_URL, "" },
	{ "feed", "action", AT(feeds.each[0].action), SETTING_WORD, "block", feed_actions },
	{ "feed", "refresh", AT(feeds.each[0].refresh_s), SETTING_DURATION, "1h" },
};

bool setting_is_optional(const struct setting *setting)
{
	const struct setting *first = settings;

	while (strcmp(first->key, setting->key) != 0)
		first++;
	return setting->type == SETTING_NUMBER && !*first->default_text;
}

bool setting_key_is_text(const char *key)
{
	for (const struct setting *row = settings; row < settings + SETTING_COUNT; row++)
		if (row->type >= SETTING_PATH && !strcasecmp(key, row->key))
			return true;
	return false;
}

struct named_sections setting_named_sections(struct config *config, const char *section)
{
	if (!strcasecmp(section, "zone"))
		return (struct named_sections){ &config->zones.count, (char *)config->zones.each,
			                        sizeof(struct zone) };
	if (!strcasecmp(section, "feed"))
		return (struct named_sections){ &config->feeds.count, (char *)config->feeds.each,
			                        sizeof(struct feed) };
	return (struct named_sections){ 0 };
}

void *setting_field(struct config *config, const struct setting *setting, size_t number)
{
	return (char *)config + setting->offset +
	       number * setting_named_sections(config, setting->section).size_bytes;
}

bool config_enforces(const struct config *config)
{
	for (size_t i = 0; i < config->zones.count; i++)
		if (config->zones.each[i].mode == BLOCK_ENFORCE)
			return true;
	return config->block.mode == BLOCK_ENFORCE;
}

bool config_needs_relay(const struct config *config)
{
	return *config->notify.command || *config->notify.webhook || *config->notify.mail ||
	       config->feeds.count || config->block.allow.name_count || *config->fleet.credentials;
}

const char *setting_word_for(const struct setting_word *words, unsigned value)
{
	while (words->word && words->value != value)
		words++;
	return words->word;
}

const char *config_backend_name(enum backend backend)
{
	return setting_word_for(backends, backend);
}

const char *config_block_mode_name(enum block_mode mode)
{
	return setting_word_for(block_modes, mode);
}

const char *config_cloak_mode_name(enum cloak_mode mode)
{
	return setting_word_for(cloak_modes, mode);
}

const char *config_synguard_mode_name(enum synguard_mode mode)
{
	return setting_word_for(synguard_modes, mode);
}

/* Levenshtein's, except that a name which holds the other is at most two edits from it. */
static unsigned distance(const char *typed, const char *valid)
{
	size_t length = strnlen(typed, MAX_COMPARED);
	unsigned row[MAX_COMPARED + 1];

	for (size_t i = 0; i <= length; i++)
		row[i] = i;
	for (const char *c = valid; *c; c++) {
		unsigned diagonal = row[0]++;

		for (size_t i = 1; i <= length; i++) {
			unsigned replaced = diagonal + (tolower((unsigned char)typed[i - 1]) != *c);

			diagonal = row[i];
			row[i] = MIN(replaced, MIN(row[i], row[i - 1]) + 1);
		}
	}
	if (strcasestr(typed, valid) || strcasestr(valid, typed))
		return MIN(row[length], 2);
	return row[length];
}

const char *setting_nearest_section(const char *section)
{
	const char *nearest = settings[0].section;

	for (size_t i = 0; i < SETTING_COUNT; i++)
		if (!strcasecmp(section, settings[i].section))
			return settings[i].section;
	for (size_t i = 1; i < SETTING_COUNT; i++)
		if (distance(section, settings[i].section) < distance(section, nearest))
			nearest = settings[i].section;
	return nearest;
}

int setting_check_section(const char *section, struct error *error)
{
	const char *nearest = setting_nearest_section(section);

	if (!strcasecmp(section, nearest))
		return 0;
	return error_set(error, -EINVAL, "unknown section [%.60s]; the nearest is [%s]", section,
	                 nearest);
}

const struct setting *setting_named(const char *section, const char *key)
{
	for (const struct setting *row = settings; row < settings + SETTING_COUNT; row++)
		if (!strcasecmp(key, row->key) && !strcasecmp(section, row->section))
			return row;
	return NULL;
}

int setting_find(const char *section, const char *key, const struct setting **setting,
                 struct error *error)
{
	const struct setting *nearest = settings, *found = setting_named(section, key);
	unsigned least = UINT_MAX;

	if (found) {
		*setting = found;
		return 0;
	}
	for (const struct setting *row = settings; row < settings + SETTING_COUNT; row++) {
		/* Between equals, the section at hand wins. */
		unsigned score = 2 * distance(key, row->key) + !!strcasecmp(section, row->section);

		if (score < least) {
			least = score;
			nearest = row;
		}
	}
	if (strcasecmp(key, nearest->key) != 0)
		return error_set(error, -EINVAL, "unknown key '%.60s'; the nearest is '%s' in [%s]",
		                 key, nearest->key, nearest->section);
	return error_set(error, -EINVAL, "'%s' belongs in [%s]", nearest->key, nearest->section);
}

int setting_choose(const struct setting *setting, const char *text, uint32_t *value,
                   struct error *error)
{
	const struct setting_word *nearest = setting->words;
	char choices[256];

	snprintf(choices, sizeof(choices), "%s", nearest->word);
	for (const struct setting_word *word = nearest + 1; word->word; word++) {
		size_t used = strlen(choices);

		snprintf(choices + used, sizeof(choices) - used, ", %s", word->word);
		if (distance(text, word->word) < distance(text, nearest->word))
			nearest = word;
	}
	if (!strcasecmp(text, nearest->word)) {
		*value = nearest->value;
		return 0;
	}
	/* A guess that is far off could recommend the opposite of what was meant. */
	if (isdigit((unsigned char)*nearest->word) || distance(text, nearest->word) > 2)
		return error_set(error, -EINVAL, "'%.60s' is not one of %s", text, choices);
	return error_set(error, -EINVAL, "'%.60s' is not one of %s; the nearest is '%s'", text,
	                 choices, nearest->word);
}
