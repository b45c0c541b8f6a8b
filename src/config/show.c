#include "config/show.h"

#include "base/event_type.h"

static const char *separator(int written)
{
	return written ? ", " : "";
}

static int show_in_units(FILE *out, uint32_t value, const struct setting_word *unit)
{
	while (unit[1].word && value % unit->value)
		unit++;
	return fprintf(out, "%u%s", value / unit->value, unit->word);
}

static int show_ports(FILE *out, const struct ports *ports)
{
	struct port_range range;
	int written = 0;

	for (unsigned cursor = 0; ports_next(ports, &cursor, &range);) {
		written += fprintf(out, "%s%u", separator(written), range.first);
		if (range.last > range.first)
			written += fprintf(out, "-%u", range.last);
	}
	return written;
}

static int show_prefixes(FILE *out, const struct prefix *prefixes, size_t count)
{
	int written = 0;

	for (size_t i = 0; i < count; i++)
		written += fprintf(out, "%s%s", separator(written), prefix_text(prefixes[i]).text);
	return written;
}

static int show_allowed(FILE *out, const struct allow_list *list)
{
	int written = show_prefixes(out, list->prefixes, list->count);

	for (size_t i = 0; i < list->name_count; i++)
		written += fprintf(out, "%s%s", separator(written), list->names[i]);
	return written;
}

static int show_interfaces(FILE *out, const struct interface_list *list)
{
	int written = 0;

	for (size_t i = 0; i < list->count; i++)
		written += fprintf(out, "%s%s", separator(written), list->names[i]);
	return written;
}

static int show_events(FILE *out, uint32_t events)
{
	int written = 0;

	for (enum event_type type = 0; type < EVENT_TYPE_COUNT; type++)
		if (events >> type & 1)
			written += fprintf(out, "%s%s", separator(written), event_type_name(type));
	return written;
}

int show_value(FILE *out, const struct setting *setting, const void *field)
{
	static const struct setting_word times[] = {
		{ "d", 86400 }, { "h", 3600 }, { "m", 60 }, { "s", 1 }, { NULL }
	};
	static const struct setting_word sizes[] = {
		{ "G", 1 << 20 }, { "M", 1 << 10 }, { "K", 1 }, { NULL }
	};
	const struct network_list *networks = field;
	const uint32_t *number = field;

	switch (setting->type) {
	case SETTING_NUMBER:
		return !*number && setting_is_optional(setting) ? 0 : fprintf(out, "%u", *number);
	case SETTING_DURATION:
		return show_in_units(out, *number, times);
	case SETTING_SIZE:
		return show_in_units(out, *number, sizes);
	case SETTING_WORD:
		return fprintf(out, "%s", setting_word_for(setting->words, *number));
	case SETTING_PORTS:
		return show_ports(out, field);
	case SETTING_ALLOWED:
		return show_allowed(out, field);
	case SETTING_NETWORKS:
		return show_prefixes(out, networks->prefixes, networks->count);
	case SETTING_INTERFACES:
	case SETTING_PATTERNS:
		return show_interfaces(out, field);
	case SETTING_EVENTS:
		return show_events(out, *number);
	default:
		return fprintf(out, "%s", (const char *)field);
	}
}
