#include "config/address_list.h"

#include <errno.h>
#include <stdlib.h>

#include "config/encoding.h"
#include "config/syntax.h"

#define WORD_BYTES 128

/* A shorter netmask, such as 192.0.0.0, is also an address that packets can come from. */
#define SHORTEST_NETMASK_V4 4
#define SHORTEST_NETMASK_V6 8

static int family_bits(struct addr addr)
{
	return addr_is_v4(addr) ? 32 : ADDR_BITS;
}

bool address_is_netmask(struct addr addr)
{
	int length = addr_netmask_length(addr);

	return length >= (addr_is_v4(addr) ? SHORTEST_NETMASK_V4 : SHORTEST_NETMASK_V6) &&
	       length < family_bits(addr);
}

static bool is_all_ones(struct addr addr)
{
	return addr_netmask_length(addr) == family_bits(addr);
}

/* An inverted netmask, as in a router's access lists. Returns its prefix length, or -1. */
static int wildcard_length(struct addr mask)
{
	int length = addr_is_v4(mask) ? addr_netmask_length(addr_from_v4(~(uint32_t)mask.low)) : -1;

	return length >= 8 && length < 32 ? length : -1;
}

/* Also a mistyped one, such as 255.255.225.0. */
static bool is_meant_as_mask(struct addr addr)
{
	return address_is_netmask(addr) || is_all_ones(addr) || wildcard_length(addr) >= 0 ||
	       (addr_is_v4(addr) && (uint32_t)addr.low >> 24 == UINT8_MAX);
}

static int apply_mask(struct addr addr, struct addr mask, struct prefix *prefix,
                      struct error *error)
{
	int length = MAX(addr_netmask_length(mask), wildcard_length(mask));

	if (length < 0)
		return error_set(error, -EINVAL,
		                 "the netmask is not valid; write a length, as in /24");
	struct prefix network = prefix_of(addr, ADDR_BITS - family_bits(addr) + length);

	if (wildcard_length(mask) >= 0)
		return error_set(error, -EINVAL,
		                 "wildcard masks are not accepted; did you mean '%s'?",
		                 prefix_text(network).text);
	/* That is how an interface's address is written, so either could be meant. */
	if (!addr_equal(network.addr, addr))
		return error_set(error, -EINVAL, "write '%s' for the network, or '%s' for the host",
		                 prefix_text(network).text, addr_text(addr).text);
	*prefix = network;
	return 0;
}

int address_read(const char *word, const char *next, struct prefix *prefix, bool *took_next,
                 struct error *error)
{
	struct addr addr, mask;

	*took_next = next && addr_parse(word, &addr) && addr_parse(next, &mask) &&
	             addr_is_v4(addr) == addr_is_v4(mask) && is_meant_as_mask(mask);
	if (!*took_next)
		return prefix_parse(word, prefix, error);
	if (apply_mask(addr, mask, prefix, error))
		return error_at(error, -EINVAL, "'%s %s'", word, next);
	return 0;
}

/* Copies the next word, cut to fit. Spaces around '/' or '-' do not end it, and are left out. */
static const char *take_word(const char *text, char word[WORD_BYTES])
{
	size_t length = 0;

	text += strspn(text, SYNTAX_SEPARATORS);
	while (*text && !strchr(SYNTAX_SEPARATORS, *text)) {
		const char *after_spaces = text + 1 + strspn(text + 1, SYNTAX_SPACES);
		bool joins = strchr("/-", *text) || *after_spaces == '/' || *after_spaces == '-';

		if (length < WORD_BYTES - 1)
			word[length++] = *text;
		text = joins ? after_spaces : text + 1;
	}
	word[length] = '\0';
	return text;
}

int address_list_next(const char **line, struct prefix *prefix, struct error *error)
{
	char word[WORD_BYTES], next[WORD_BYTES];
	const char *after_word = take_word(*line, word), *after_next = take_word(after_word, next);
	bool comma = after_word[strspn(after_word, SYNTAX_SPACES)] == ',', took_next;
	struct addr broadcast;

	*line = after_word;
	if (!*word)
		return 0;
	if (strlen(word) == WORD_BYTES - 1)
		return error_set(error, -EINVAL, "'%.40s...' is too long", word);
	if (comma && addr_parse(next, &broadcast) && is_all_ones(broadcast))
		*next = '\0';
	int status = address_read(word, next, prefix, &took_next, error);

	if (took_next)
		*line = after_next;
	return status ? status : 1;
}

/* A ';' within a word starts no comment: an address might follow it. */
static void strip_comment_and_quotes(char *line)
{
	for (char *c = line; *c; c++) {
		if (*c == '"' || *c == '\'')
			*c = ' ';
		if (*c == '#' || (*c == ';' && (c == line || strchr(SYNTAX_SEPARATORS, c[-1])))) {
			*c = '\0';
			return;
		}
	}
}

static int read_line(const char *line, size_t max_count, struct prefix_set *addresses,
                     struct error *error)
{
	struct prefix prefix = { 0 };
	int status;

	while ((status = address_list_next(&line, &prefix, error)) > 0) {
		if (addresses->count >= max_count)
			return error_set(error, -E2BIG, "more than %zu addresses", max_count);
		if (prefix_set_add(addresses, prefix))
			return error_system(error, -ENOMEM, "cannot keep the addresses");
	}
	return status;
}

int address_list_read(const char *bytes, size_t size_bytes, const char *name, size_t max_count,
                      struct prefix_set *addresses, struct error *error)
{
	unsigned number = 0;
	char *text = NULL;
	int status = encoding_read(bytes, size_bytes, &text, &number, error);

	for (char *rest = text, *line; !status && (line = strsep(&rest, "\n")); number++) {
		strip_comment_and_quotes(line);
		status = encoding_check_ascii(line, error);
		if (!status)
			status = read_line(line, max_count, addresses, error);
	}
	free(text);
	return status ? error_at(error, status, "%s, line %u", name, number) : 0;
}
