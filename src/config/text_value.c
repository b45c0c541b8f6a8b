#include "config/text_value.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <strings.h>

#include "config/encoding.h"

bool text_is_url(const char *text)
{
	return !strncasecmp(text, "http://", strlen("http://")) ||
	       !strncasecmp(text, "https://", strlen("https://"));
}

int command_split(char *command, char *words[COMMAND_MAX_WORDS + 1], struct error *error)
{
	size_t count = 0;

	for (char *from = command; *(from += strspn(from, " "));) {
		char *to = from, quote = '\0';

		if (count == COMMAND_MAX_WORDS)
			return error_set(error, -EINVAL, "more than %d words", COMMAND_MAX_WORDS);
		words[count++] = to;
		for (; *from && (quote || *from != ' '); from++) {
			if (quote ? *from == quote : *from == '"' || *from == '\'')
				quote = (char)(quote ? '\0' : *from);
			else
				*to++ = *from;
		}
		if (quote)
			return error_set(error, -EINVAL, "a quote is not closed");
		from += *from != '\0';
		*to = '\0';
	}
	words[count] = NULL;
	return 0;
}

static int check_command(const char *text, struct error *error)
{
	static const char *const operators[] = { "|", "&&", "<", ">", "1>", "2>", "&>" };
	char copy[CONFIG_TEXT_BYTES], *words[COMMAND_MAX_WORDS + 1];

	snprintf(copy, sizeof(copy), "%s", text);
	int status = command_split(copy, words, error);

	const char *option = !status && *words && !words[1] ? strstr(*words, " -") : NULL;

	if (option && option[2] != ' ')
		return error_set(
			error, -EINVAL,
			"the quotes make it all one word; put them only around a word that has a space");
	/* A word begins where it did in the text, and there a quote would come first. */
	for (char **word = words; !status && *word; word++)
		for (size_t i = 0; i < ARRAY_SIZE(operators); i++)
			if (!strncmp(text + (*word - copy), operators[i], strlen(operators[i])))
				return error_set(
					error, -EINVAL,
					"there is no shell to read '%s'; put the command in a script",
					*word);
	return status;
}

/* They go into a mail's headers as they are. */
static int check_mail(const char *text, struct error *error)
{
	for (const char *c = text; *c; c++)
		if (!isalnum((unsigned char)*c) && !strchr(", @.-_+='", *c))
			return error_set(error, -EINVAL,
			                 "write bare addresses, as in: root, admin@example.org");
	return 0;
}

/* The message does not quote it, since it may hold a password. */
static int check_smtp(const char *text, struct error *error)
{
	if ((strncasecmp(text, "smtp://", strlen("smtp://")) != 0 &&
	     strncasecmp(text, "smtps://", strlen("smtps://")) != 0) ||
	    !strchr(text, ':')[3] || strchr(text, ' '))
		return error_set(
			error, -EINVAL,
			"write a URL, as in smtp://mail.example.org:587 or smtps://mail.example.org");
	return 0;
}

static int check(enum setting_type type, const char *text, struct error *error)
{
	bool may_be_path = type != SETTING_URL, may_be_url = type != SETTING_PATH;

	if (type == SETTING_NAMES)
		return 0;
	if (type == SETTING_MAIL)
		return check_mail(text, error);
	if (type == SETTING_SMTP)
		return check_smtp(text, error);
	if (!*text || (may_be_path && *text == '/') ||
	    (may_be_url && text_is_url(text) && strchr(text, ':')[3] && !strchr(text, ' ')))
		return 0;
	return error_set(error, -EINVAL, "'%.60s' is not %s%s%s", text,
	                 may_be_path ? "a path that starts with /" : "",
	                 may_be_path && may_be_url ? ", or " : "",
	                 may_be_url ? "a URL that starts with http:// or https://" : "");
}

int text_value_read(enum setting_type type, const char *text, char *field, struct error *error)
{
	size_t length = strlen(text);
	char value[CONFIG_TEXT_BYTES] = "";

	if (encoding_check_punctuation(text, error))
		return -EINVAL;
	if (type != SETTING_COMMAND && length > 1 && strchr("\"'", *text) &&
	    text[length - 1] == *text) {
		text++;
		length -= 2;
	}
	if (length >= sizeof(value))
		return error_set(error, -EINVAL, "longer than %zu bytes", sizeof(value) - 1);
	snprintf(value, sizeof(value), "%.*s", (int)length, text);
	int status =
		type == SETTING_COMMAND ? check_command(value, error) : check(type, value, error);

	if (!status)
		memcpy(field, value, sizeof(value));
	return status;
}
