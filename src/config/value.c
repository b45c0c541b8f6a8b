#include "config/value.h"
#include "config/encoding.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>

#include "base/event_type.h"
#include "base/units.h"
#include "config/address_list.h"
#include "config/number.h"
#include "config/port_list.h"
#include "config/syntax.h"
#include "config/text_value.h"

#define MAX_DURATION_S (UINT64_C(365) * DAY_S)
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* An "allow" entry that is wider than this is more likely a slip than a network of one's own. */
#define WIDEST_ALLOW_V4 8
#define WIDEST_ALLOW_V6 16

/* Steps past a unit and returns its seconds, or 0. Any beginning of its name will do. */
static uint32_t take_unit(const char **text)
{
	static const struct setting_word units[] = {
		{ "seconds", 1 },  { "secs", 1 },   { "minutes", 60 }, { "mins", 60 },
		{ "hours", 3600 }, { "hrs", 3600 }, { "days", DAY_S }, { "weeks", 7 * DAY_S },
	};
	size_t length = strspn(*text, LETTERS);

	for (size_t i = 0; length && i < ARRAY_SIZE(units); i++) {
		if (!strncasecmp(*text, units[i].word, length)) {
			*text += length;
			return units[i].value;
		}
	}
	return 0;
}

static int read_duration(const char *text, unsigned least_s, uint32_t *seconds, struct error *error)
{
	const char *at = text + strspn(text, SYNTAX_SPACES);
	uint64_t total_s = 0;
	uint32_t last_unit_s = UINT32_MAX;

	do {
		uint32_t count, unit_s = 0;

		if (number_take(&at, &count)) {
			at += strspn(at, SYNTAX_SPACES);
			/* Only a lone number means seconds: "1h30" hardly does. */
			unit_s = !*at && last_unit_s == UINT32_MAX ? 1 : take_unit(&at);
		}
		if (!unit_s || unit_s >= last_unit_s)
			return error_set(error, -EINVAL,
			                 "'%.60s' is not a time such as 600, 10m, 1h30m or 2d",
			                 text);
		total_s += (uint64_t)count * unit_s;
		last_unit_s = unit_s;
		at += strspn(at, SYNTAX_SPACES);
	} while (*at);
	if (total_s < least_s || total_s > MAX_DURATION_S)
		return error_set(error, -EINVAL, "'%.60s' is not between %us and 365d", text,
		                 least_s);
	*seconds = total_s;
	return 0;
}

int config_parse_duration(const char *text, uint32_t *seconds, struct error *error)
{
	return read_duration(text, 1, seconds, error);
}

static int read_number(const struct setting *setting, const char *text, uint32_t *value,
                       struct error *error)
{
	const char *at = text;
	uint32_t number;

	if (!*text) {
		*value = 0;
		return 0;
	}
	if (!number_take(&at, &number) || *at || number < setting->least || number > setting->most)
		return error_set(error, -EINVAL, "'%.60s' is not a whole number from %u to %u%s",
		                 text, setting->least, setting->most,
		                 at > text && *at ? "; write digits only" : "");
	*value = number;
	return 0;
}

static int read_size(const struct setting *setting, const char *text, uint32_t *kib,
                     struct error *error)
{
	static const char units[] = "kmg";
	const char *at = text, *unit = NULL;
	uint32_t number = 0;

	if (number_take(&at, &number) && *(at += strspn(at, SYNTAX_SPACES)))
		unit = strchr(units, tolower((unsigned char)*at++));
	if (!unit || (*at && strcasecmp(at, "b") != 0 && strcasecmp(at, "ib") != 0))
		return error_set(error, -EINVAL, "'%.60s' is not a size such as 800K, 256M or 2G",
		                 text);
	uint64_t size_kib = (uint64_t)number << 10 * (unit - units);

	if (size_kib < setting->least || size_kib > setting->most)
		return error_set(error, -EINVAL, "'%.60s' is not between %uK and %uG", text,
		                 setting->least, setting->most >> 20);
	*kib = size_kib;
	return 0;
}

/* It needs a dot, or any stray word would be one; and a letter before that, or "192.0.2.ten" would.
 */
static size_t host_name_length(const char *text)
{
	size_t length = strcspn(text, SYNTAX_SEPARATORS);
	size_t bare = length - (length && text[length - 1] == '.');
	const char *dot = memrchr(text, '.', bare);

	if (!dot || strspn(text, LETTERS "0123456789.-_") < length ||
	    !isalnum((unsigned char)*text) || !isalpha((unsigned char)dot[1]) ||
	    text + bare - dot < 3 || text + strspn(text, "0123456789.") > dot ||
	    memmem(text, length, "..", 2))
		return 0;
	return length;
}

static void add_host_name(struct allow_list *list, const char *text, size_t length,
                          struct problems *problems)
{
	char name[CONFIG_HOST_NAME_BYTES] = "";

	if (length >= sizeof(name)) {
		problems_error(problems, "'%.40s...' is too long", text);
		return;
	}
	for (size_t i = 0; i < length; i++)
		name[i] = (char)tolower((unsigned char)text[i]);
	for (size_t i = 0; i < list->name_count; i++)
		if (!strcmp(list->names[i], name))
			return;
	if (list->name_count == CONFIG_MAX_NAMED)
		problems_error(problems, "more than %d host names", CONFIG_MAX_NAMED);
	else
		memcpy(list->names[list->name_count++], name, sizeof(name));
}

static void check_prefix(struct prefix prefix, const char *consequence, struct problems *problems)
{
	bool v4 = addr_is_v4(prefix.addr);
	int widest = v4 ? WIDEST_ALLOW_V4 : WIDEST_ALLOW_V6;

	if (prefix.length - (v4 ? ADDR_V4_OFFSET_BITS : 0) < widest)
		problems_warn(problems, "%s is wider than /%d; %s", prefix_text(prefix).text,
		              widest, consequence);
	if (prefix.length == ADDR_BITS && address_is_netmask(prefix.addr))
		problems_error(problems,
		               "'%s' is a netmask; put it after its address, on the same line",
		               addr_text(prefix.addr).text);
}

/* Steps past an item, and adds it to the *@count @prefixes. Returns whether it did. */
static bool take_prefix(const char **text, struct prefix *prefixes, size_t *count, size_t most,
                        struct problems *problems)
{
	struct prefix prefix;
	struct error error;
	int result = address_list_next(text, &prefix, &error);

	if (result < 0)
		problems_error(problems, "%s", error.text);
	if (result > 0 && *count == most) {
		problems_error(problems, "more than %zu entries", most);
		*text += strlen(*text);
	} else if (result > 0) {
		prefixes[(*count)++] = prefix;
		return true;
	}
	return false;
}

static void read_allowed(struct allow_list *list, const char *text, struct problems *problems)
{
	while (*(text += strspn(text, SYNTAX_SEPARATORS))) {
		size_t length = host_name_length(text);

		if (length)
			add_host_name(list, text, length, problems);
		else if (take_prefix(&text, list->prefixes, &list->count, CONFIG_MAX_ALLOW,
		                     problems))
			check_prefix(list->prefixes[list->count - 1],
			             "no scanner in it will be blocked", problems);
		text += length;
	}
}

static void read_networks(struct network_list *list, const char *text, struct problems *problems)
{
	while (*(text += strspn(text, SYNTAX_SEPARATORS)))
		if (take_prefix(&text, list->prefixes, &list->count, CONFIG_MAX_NETWORKS, problems))
			check_prefix(list->prefixes[list->count - 1], "all of it is in this zone",
			             problems);
}

int value_add_event(uint32_t *events, const char *item, struct error *error)
{
	struct setting_word words[EVENT_TYPE_COUNT + 1] = { 0 };
	uint32_t type;

	for (type = 0; type < EVENT_TYPE_COUNT; type++)
		words[type] = (struct setting_word){ event_type_name(type), type };
	int status = setting_choose(&(struct setting){ .words = words }, item, &type, error);

	*events |= status ? 0 : 1U << type;
	return status;
}

static int add_interface(struct interface_list *list, const char *item, bool is_pattern,
                         struct error *error)
{
	size_t length = strlen(item);

	/* The name goes between quotes in the ruleset, where '*' would be a wildcard. */
	if (length >= IF_NAMESIZE ||
	    strspn(item, is_pattern ? LETTERS "0123456789._-*?" : LETTERS "0123456789._-") < length)
		return error_set(
			error, -EINVAL,
			"'%s' is not an interface name: up to %d letters, digits, '.', '_' and '-'%s",
			item, IF_NAMESIZE - 1, is_pattern ? ", or the wildcards '*' and '?'" : "");
	/* Taken as a name, this would watch nothing. */
	if (!strcasecmp(item, "all") || !strcasecmp(item, "any"))
		return error_set(error, -EINVAL, "for '%s', %s", item,
		                 is_pattern ? "write *" : "leave the list empty");
	for (size_t i = 0; i < list->count; i++)
		if (!strcmp(list->names[i], item))
			return 0;
	if (list->count == CONFIG_MAX_INTERFACES)
		return error_set(error, -EINVAL, "more than %d names", CONFIG_MAX_INTERFACES);
	memcpy(list->names[list->count++], item, length + 1);
	return 0;
}

static void read_names(void *list, enum setting_type type, const char *text,
                       struct problems *problems)
{
	while (*(text += strspn(text, SYNTAX_SEPARATORS))) {
		size_t length = strcspn(text, SYNTAX_SEPARATORS);
		struct error error;
		char item[64] = "";

		memcpy(item, text, MIN(length, sizeof(item) - 1));
		text += length;
		if (type == SETTING_EVENTS
		            ? value_add_event(list, item, &error)
		            : add_interface(list, item, type == SETTING_PATTERNS, &error))
			problems_error(problems, "%s", error.text);
		else if (type == SETTING_EVENTS &&
		         (!strcasecmp(item, event_type_name(EVENT_REACHED)) ||
		          !strcasecmp(item, event_type_name(EVENT_CLOAKED))))
			problems_error(problems, "only the history gets '%s'; write 'exposed'",
			               item);
	}
}

_Static_assert(sizeof(enum backend) == sizeof(uint32_t), "words are stored as uint32_t");

static int read_single(const struct setting *setting, const char *text, void *value,
                       struct error *error)
{
	if (setting->type >= SETTING_PATH)
		return text_value_read(setting->type, text, value, error);
	if (!*text && !setting_is_optional(setting))
		return error_set(error, -EINVAL, "no value; the default is %s",
		                 setting->default_text ? setting->default_text
		                                       : "to leave the line out");
	if (setting->type == SETTING_SIZE)
		return read_size(setting, text, value, error);
	if (setting->type == SETTING_WORD)
		return setting_choose(setting, text, value, error);
	if (setting->type == SETTING_DURATION)
		return read_duration(text, !setting->takes_zero, value, error);
	return read_number(setting, text, value, error);
}

/* A list tells @problems of each bad item itself. */
static int read_typed(void *field, const struct setting *setting, const char *text,
                      struct problems *problems, struct error *error)
{
	if (setting->type == SETTING_PORTS)
		port_list_read(field, text, problems);
	else if (setting->type == SETTING_ALLOWED)
		read_allowed(field, text, problems);
	else if (setting->type == SETTING_NETWORKS)
		read_networks(field, text, problems);
	else if (setting_is_list(setting))
		read_names(field, setting->type, text, problems);
	else
		return read_single(setting, text, field, error);
	return 0;
}

void value_read(void *field, const struct setting *setting, const char *text,
                struct problems *problems)
{
	struct error error;

	problems->key = setting->key;
	int status = setting->type < SETTING_PATH ? encoding_check_ascii(text, &error) : 0;

	if (!status)
		status = read_typed(field, setting, text, problems, &error);
	if (status)
		problems_error(problems, "%s", error.text);
	problems->key = NULL;
}
