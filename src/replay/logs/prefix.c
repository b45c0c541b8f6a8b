/* A rule's prefix is free text. It is all that a line tells of the firewall's verdict. */
#include <ctype.h>

#include "replay/logs/formats.h"

/* nftables allows no longer prefix, and iptables less. */
#define LONGEST_PREFIX_BYTES 128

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

bool log_prefix_says_allowed(const char *prefix, size_t length)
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
	size_t kept = MIN(length, LONGEST_PREFIX_BYTES);

	prefix += length - kept;
	size_t words_length = separate_words((const unsigned char *)prefix, kept, words);

	if (mentions(words, refused) && !ends_with(words, words_length, verdicts))
		return false;
	/* "-A]" is how the firewalls descended from Vyatta say it. */
	return (mentions(words, allowed) || memmem(prefix, kept, "-A]", strlen("-A]"))) &&
	       !mentions(words, negated);
}
