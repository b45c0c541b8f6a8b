#include "replay/logs/prefix.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "base/util.h"

/* "wan-NotAllowed: " becomes " wan not allowed ". Returns the length: at most twice, and two. */
static size_t separate_words(const unsigned char *text, size_t length, char *words)
{
	size_t count = 1;

	*words = ' ';
	for (size_t i = 0; i <= length; i++) {
		bool is_letter = i < length && isalpha(text[i]);

		if (words[count - 1] != ' ' &&
		    (!is_letter || (isupper(text[i]) && islower(text[i - 1]))))
			words[count++] = ' ';
		if (is_letter)
			words[count++] = (char)tolower(text[i]);
	}
	words[count] = '\0';
	return count;
}

static bool mentions(const char *words, const char *const *phrases)
{
	while (*phrases && !strstr(words, *phrases))
		phrases++;
	return *phrases;
}

static bool ends_with(const char *words, size_t length, const char *const *phrases)
{
	for (; *phrases; phrases++)
		if (length >= strlen(*phrases) &&
		    !strcmp(words + length - strlen(*phrases), *phrases))
			return true;
	return false;
}

static enum prefix_verdict verdict_of(const char *prefix, size_t length)
{
	static const char *const allowed[] = { "allow",      "accept",   "audit",  "permit",
		                               " pass ",     " passed ", " dnat ", " dstnat ",
		                               " redirect ", NULL };
	static const char *const negated[] = { " not ",    "notallow", "notpermit",
		                               "disallow", "unallow",  NULL };
	static const char *const refused[] = { "block ",   "blocked ",  "blocking ", "drop ",
		                               "dropped ", "dropping ", "reject ",   "rejected ",
		                               "deny ",    "denied ",   NULL };
	/* Shorewall and firewalld put the verdict last, after a zone that may be named "block". */
	static const char *const verdicts[] = { " accept ", " allow ", " dnat dnat ",
		                                " dnat redirect ", NULL };
	char words[2 * LONGEST_PREFIX_BYTES + 3];
	size_t words_length = separate_words((const unsigned char *)prefix, length, words);

	if (mentions(words, refused) && !ends_with(words, words_length, verdicts))
		return PREFIX_SAYS_REFUSED;
	/* "-A]" is how the firewalls descended from Vyatta say it. */
	if (!mentions(words, allowed) && !memmem(prefix, length, "-A]", strlen("-A]")))
		return PREFIX_SAYS_NOTHING;
	return mentions(words, negated) ? PREFIX_SAYS_REFUSED : PREFIX_SAYS_ALLOWED;
}

enum prefix_verdict log_prefix_read(struct log_prefix *last, const char *prefix, size_t length)
{
	const char *end = prefix + length;

	/* The kernel's time differs from line to line. */
	prefix = end - MIN(length, LONGEST_PREFIX_BYTES);
	while (prefix < end && *prefix != '-' && !isalpha((unsigned char)*prefix))
		prefix++;
	length = end - prefix;
	if (length != last->length || memcmp(prefix, last->text, length) != 0) {
		memcpy(last->text, prefix, length);
		last->length = length;
		last->verdict = verdict_of(prefix, length);
	}
	return last->verdict;
}
