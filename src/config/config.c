#include "config/config.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/units.h"
#include "config/show.h"
#include "config/syntax.h"
#include "config/value.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
#define SHOWN_COLUMN 32
#define MAX_SHOWN_PLACES 8

/* Where a setting was last given. All zeroes: it has its default. */
struct origin {
	const char *file_name;
	struct place place;
	bool had_error;
	unsigned earlier_count; /* of a list: the other files that have added to it */
	const char *earlier[MAX_SHOWN_PLACES];
};

struct draft {
	struct config config;
	struct origin origins[SETTING_COUNT][CONFIG_MAX_NAMED];
	struct origin headings[SETTING_COUNT]
			      [CONFIG_MAX_NAMED]; /* under a named section's first row */
	struct problems problems;
};

/* A heading, such as "zone lan", taken apart. */
struct section {
	char text[64];
	const char *kind, *name;
};

static void split_heading(struct section *section, const char *heading)
{
	char *rest = section->text;

	snprintf(section->text, sizeof(section->text), "%s", heading);
	section->kind = strsep(&rest, " .");
	section->name = rest ? syntax_trim(rest) : "";
}

static bool is_given(const struct origin *origin)
{
	return origin->place.line || origin->place.override;
}

static const struct setting *first_row_of(const char *kind)
{
	const struct setting *row = settings;

	while (strcmp(row->section, kind) != 0)
		row++;
	return row;
}

static void set_defaults(struct draft *draft, const struct setting *row, const struct setting *end,
                         size_t number)
{
	for (; row < end; row++)
		if (row->default_text)
			value_read(setting_field(&draft->config, row, number), row,
			           row->default_text, &draft->problems);
}

static const struct setting *end_of_section(const struct setting *first)
{
	const struct setting *row = first;

	while (row < settings + SETTING_COUNT && !strcmp(row->section, first->section))
		row++;
	return row;
}

/* Gives the number of the section with @name, which is made if it is new. Fails with -EINVAL. */
static int enter_section(struct draft *draft, const char *kind, const char *name, size_t *number,
                         struct error *error)
{
	struct named_sections all = setting_named_sections(&draft->config, kind);

	*number = 0;
	if (!all.count)
		return *name ? error_set(error, -EINVAL, "[%s] takes no name, such as '%.60s'",
		                         kind, name)
		             : 0;
	if (!*name || name[strspn(name, NAME_CHARACTERS)] || strlen(name) >= CONFIG_NAME_BYTES)
		return error_set(
			error, -EINVAL,
			"a %s needs a name of up to %d letters, digits, '_' and '-', as in [%s main]",
			kind, CONFIG_NAME_BYTES - 1, kind);
	for (; *number < *all.count; ++*number)
		if (!strcasecmp(all.first + *number * all.size_bytes, name))
			return 0;
	if (*all.count == CONFIG_MAX_NAMED)
		return error_set(error, -EINVAL, "more than %d of [%s]", CONFIG_MAX_NAMED, kind);
	const struct setting *first = first_row_of(kind);

	memcpy(all.first + (*all.count)++ * all.size_bytes, name, strlen(name) + 1);
	draft->headings[first - settings][*number] =
		(struct origin){ draft->problems.file_name, draft->problems.place };
	set_defaults(draft, first, end_of_section(first), *number);
	return 0;
}

/* Under "interfaces", an indented "ruleset external" would otherwise pass for two more names. */
static bool starts_with_key(const char *section, const char *value)
{
	char word[32];

	snprintf(word, sizeof(word), "%.*s", (int)strcspn(value, " "), value);
	return setting_named(section, word);
}

static void apply_value(struct draft *draft, const struct setting *setting, size_t number,
                        const char *text)
{
	struct origin *origin = &draft->origins[setting - settings][number];
	void *field = setting_field(&draft->config, setting, number);
	struct problems *problems = &draft->problems;
	unsigned errors_before = problems->error_count;

	/* A list's first line replaces its default, and an override replaces the files'. */
	if (setting_is_list(setting) && (!origin->place.line || problems->place.override)) {
		memset(field, 0, setting->size_bytes);
		origin->earlier_count = 0;
	} else if (setting_is_list(setting) && origin->file_name != problems->file_name &&
	           origin->earlier_count < MAX_SHOWN_PLACES) {
		origin->earlier[origin->earlier_count++] = origin->file_name;
	}
	if (!strcmp(setting->key, "source") && origin->place.line && !problems->place.override &&
	    origin->file_name == problems->file_name)
		problems_warn(problems, "this replaces the source on line %u; a feed has one",
		              origin->place.line);
	value_read(field, setting, text, problems);
	origin->file_name = problems->file_name;
	origin->place = problems->place;
	origin->had_error |= problems->error_count > errors_before;
}

static void apply_entry(void *context, const struct syntax_entry *entry)
{
	struct draft *draft = context;
	struct problems *problems = &draft->problems;
	const struct setting *setting;
	struct section section;
	struct error error;
	size_t number;

	split_heading(&section, entry->section);
	/* A misspelt heading is reported. Its keys are checked as if it were right. */
	const char *kind = *entry->section ? setting_nearest_section(section.kind) : "";

	if (!entry->key) {
		if (setting_check_section(section.kind, &error) ||
		    enter_section(draft, kind, section.name, &number, &error))
			problems_error(problems, "%s", error.text);
		return;
	}
	if (setting_find(kind, entry->key, &setting, &error)) {
		if (!entry->continued)
			problems_error(problems, "%s", error.text);
		return;
	}
	if (entry->continued &&
	    (!setting_is_list(setting) || starts_with_key(kind, entry->value))) {
		problems_error(problems, "expected key = value, not '%.60s'", entry->value);
		return;
	}
	if (entry->semicolon && setting_is_list(setting))
		problems_error(problems,
		               "%s: put commas between items, and a space before a ';' comment",
		               setting->key);
	if (!enter_section(draft, kind, section.name, &number, &error))
		apply_value(draft, setting, number, entry->value);
}

/* @text is a copy of the override, to cut up. */
static void apply_override(struct draft *draft, char *text)
{
	char *heading = strsep(&text, "="), *dot = strrchr(heading, '.');
	const struct setting *setting;
	struct section section;
	struct error error;
	size_t number;

	if (!text || !dot) {
		problems_error(&draft->problems, "expected SECTION.KEY=VALUE");
		return;
	}
	*dot = '\0';
	split_heading(&section, syntax_trim(heading));
	if (setting_check_section(section.kind, &error) ||
	    setting_find(section.kind, syntax_trim(dot + 1), &setting, &error) ||
	    enter_section(draft, setting->section, section.name, &number, &error))
		problems_error(&draft->problems, "%s", error.text);
	else
		apply_value(draft, setting, number, syntax_trim(text));
}

static int apply_overrides(struct draft *draft, const struct config_input *input)
{
	for (size_t i = 0; i < input->override_count; i++) {
		char *copy = strdup(input->overrides[i]);

		if (!copy)
			return -ENOMEM;
		draft->problems.place = (struct place){ .override = input->overrides[i] };
		apply_override(draft, copy);
		free(copy);
	}
	return 0;
}

static void speak_of(struct draft *draft, struct origin origin)
{
	draft->problems.file_name = origin.file_name;
	draft->problems.place = origin.place;
}

/* The row of a section without a name that gives @row its default. */
static const struct setting *parent_of(const struct setting *row)
{
	const struct setting *parent = settings;

	while (strcmp(parent->key, row->key) != 0)
		parent++;
	return parent;
}

/* Then what the section seems to lack may be in the faulty value. */
static bool had_error(const struct draft *draft, const char *kind, size_t number)
{
	const struct setting *first = first_row_of(kind);

	for (const struct setting *row = first; row < end_of_section(first); row++)
		if (draft->origins[row - settings][number].had_error)
			return true;
	return false;
}

static void complete_named(struct draft *draft)
{
	struct config *config = &draft->config;

	for (const struct setting *row = settings + SETTING_PLAIN_COUNT;
	     row < settings + SETTING_COUNT; row++)
		for (size_t number = 0;
		     number < *setting_named_sections(config, row->section).count; number++)
			if (!row->default_text &&
			    !is_given(&draft->origins[row - settings][number]))
				memcpy(setting_field(config, row, number),
				       setting_field(config, parent_of(row), 0), row->size_bytes);
	for (size_t number = 0; number < config->zones.count; number++) {
		const struct zone *zone = &config->zones.each[number];

		speak_of(draft, draft->headings[first_row_of("zone") - settings][number]);
		if (!zone->interfaces.count && !zone->networks.count &&
		    !had_error(draft, "zone", number))
			problems_error(&draft->problems,
			               "[zone %s] needs 'interfaces' or 'networks'", zone->name);
	}
	for (size_t number = 0; number < config->feeds.count; number++) {
		speak_of(draft, draft->headings[first_row_of("feed") - settings][number]);
		if (!*config->feeds.each[number].source && !had_error(draft, "feed", number))
			problems_error(&draft->problems, "[feed %s] needs 'source'",
			               config->feeds.each[number].name);
	}
}

static void show_row(struct draft *draft, const struct setting *row, size_t number, FILE *out)
{
	const struct origin *origin = &draft->origins[row - settings][number];
	int width = fprintf(out, "%s = ", row->key);

	width += show_value(out, row, setting_field(&draft->config, row, number));
	fprintf(out, "%*s # ", MAX(0, SHOWN_COLUMN - width), "");
	for (unsigned i = 0; i < origin->earlier_count; i++)
		fprintf(out, "%s, ", origin->earlier[i]);
	if (origin->place.override)
		fputs("--set\n", out);
	else if (origin->place.line)
		fprintf(out, "%s:%u\n", origin->file_name, origin->place.line);
	else if (row->default_text)
		fputs("default\n", out);
	else
		fprintf(out, "default, as in [%s]\n", parent_of(row)->section);
}

static void show(struct draft *draft, FILE *out)
{
	for (const struct setting *first = settings; first < settings + SETTING_COUNT;
	     first = end_of_section(first)) {
		struct named_sections all = setting_named_sections(&draft->config, first->section);

		for (size_t number = 0; number < (all.count ? *all.count : 1); number++) {
			fprintf(out, "[%s%s%s]\n", first->section, all.count ? " " : "",
			        all.count ? all.first + number * all.size_bytes : "");
			for (const struct setting *row = first; row < end_of_section(first); row++)
				show_row(draft, row, number, out);
			fputc('\n', out);
		}
	}
}

static struct origin origin_of(const struct draft *draft, const void *field)
{
	size_t row = 0;

	while ((const char *)&draft->config + settings[row].offset != field)
		row++;
	return draft->origins[row][0];
}

/* These two say nothing where an earlier error may be the cause. */
static void check_times(struct draft *draft)
{
	struct config *config = &draft->config;
	struct origin max_time = origin_of(draft, &config->block.max_time_s);

	if (!is_given(&max_time))
		config->block.max_time_s = MAX(config->block.max_time_s, config->block.time_s);
	if (config->block.max_time_s >= config->block.time_s || max_time.had_error ||
	    origin_of(draft, &config->block.time_s).had_error)
		return;
	speak_of(draft, max_time);
	problems_error(&draft->problems, "max_time (%us) is shorter than time (%us)",
	               config->block.max_time_s, config->block.time_s);
}

/* "keep = 90" is a minute and a half, and "6M" is six minutes. */
static void check_keep(struct draft *draft)
{
	const uint32_t *keep_s = &draft->config.history.keep_s;

	speak_of(draft, origin_of(draft, keep_s));
	if (*keep_s < DAY_NS / SECOND_NS)
		problems_warn(&draft->problems,
		              "the history is deleted after %u seconds; days are written as in 90d",
		              *keep_s);
}

static void check_synguard(struct draft *draft)
{
	const struct config *config = &draft->config;
	struct port_range range;
	unsigned cursor = 0;

	if (config->synguard.mode != SYNGUARD_PROTECT ||
	    ports_next(&config->synguard.ports, &cursor, &range) ||
	    origin_of(draft, &config->synguard.ports).had_error)
		return;
	speak_of(draft, origin_of(draft, &config->synguard.mode));
	problems_error(&draft->problems, "mode = protect needs 'ports' in [synguard]");
}

static void check_notify_zones(struct draft *draft)
{
	const struct config *config = &draft->config;
	char names[sizeof(config->notify.zones)], *rest = names;

	memcpy(names, config->notify.zones, sizeof(names));
	speak_of(draft, origin_of(draft, config->notify.zones));
	for (const char *name; (name = strsep(&rest, ", "));) {
		size_t i = 0;

		while (i < config->zones.count && strcasecmp(name, config->zones.each[i].name) != 0)
			i++;
		if (*name && i == config->zones.count)
			problems_error(&draft->problems, "zones: there is no [zone %.60s]", name);
	}
}

/* Fails only with -ENOMEM. */
static int fill(struct draft *draft, const struct config_input *input)
{
	int result = 0;

	set_defaults(draft, settings, settings + SETTING_PLAIN_COUNT, 0);
	for (const struct config_file *file = input->files;
	     file && file < input->files + input->file_count && !result; file++) {
		speak_of(draft, (struct origin){ file->name });
		if (file->size_bytes > CONFIG_MAX_BYTES)
			problems_error(&draft->problems, "larger than %d MiB",
			               CONFIG_MAX_BYTES >> 20);
		else
			result = syntax_read(file->text, file->size_bytes, apply_entry, draft,
			                     &draft->problems);
	}
	if (!result)
		result = apply_overrides(draft, input);
	if (!result) {
		check_times(draft);
		check_keep(draft);
		check_synguard(draft);
		check_notify_zones(draft);
		complete_named(draft);
	}
	return result;
}

int config_check(struct config *config, const struct config_input *input,
                 const struct config_reporter *reporter, struct error *error)
{
	struct draft *draft = calloc(1, sizeof(*draft));

	if (!draft)
		return error_system(error, -ENOMEM, "cannot read the configuration");
	draft->problems = (struct problems){ .reporter = reporter };
	int result = fill(draft, input);

	if (result)
		error_system(error, result, "cannot read the configuration");
	else if (draft->problems.error_count)
		result = error_set(error, -EINVAL, "%s", draft->problems.first_error.text);
	if (!result || (result == -EINVAL && reporter))
		memcpy(config, &draft->config, sizeof(*config));
	if (!result && input->show)
		show(draft, input->show);
	free(draft);
	return result;
}

int config_parse(struct config *config, const struct config_input *input, struct error *error)
{
	return config_check(config, input, NULL, error);
}
