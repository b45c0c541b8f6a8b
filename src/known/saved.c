#include "known/saved.h"

#include <inttypes.h>

/* Any later date would overflow in nanoseconds. */
#define LATEST_S (INT64_MAX / SECOND_NS)

static const char *const proof_words[KNOWN_PROOF_COUNT] = {
	[KNOWN_BY_DATAGRAMS] = "udp",
	[KNOWN_BY_HANDSHAKE] = "tcp-handshake",
	[KNOWN_BY_SERVER] = "tcp",
};

static bool read_proof(const char *word, enum known_proof *proof)
{
	for (*proof = 0; *proof < KNOWN_PROOF_COUNT; ++*proof)
		if (!strcmp(word, proof_words[*proof]))
			return true;
	return false;
}

void known_write(void *out, const struct known_client *client)
{
	sealed_write(out, "%s %s %u %u %" PRId64, prefix_text(client->source).text,
	             proof_words[client->proof], client->port, client->days, client->last_s);
}

static void write_clients(void *table, FILE *out)
{
	known_walk(table, known_write, out);
}

static bool read_client(void *table, char **words, size_t count)
{
	struct known_client client = { 0 };
	struct error ignored;
	int64_t port, days;

	if (count != 5 || prefix_parse(words[0], &client.source, &ignored) ||
	    (client.source.length != ADDR_BITS && client.source.length != 64) ||
	    !read_proof(words[1], &client.proof) || !sealed_number(words[2], UINT16_MAX, &port) ||
	    !sealed_number(words[3], UINT16_MAX, &days) ||
	    !sealed_number(words[4], LATEST_S, &client.last_s))
		return false;
	client.protocol = known_protocol(client.proof);
	client.port = port;
	client.days = days;
	known_merge(table, &client);
	return true;
}

const struct sealed_format known_format = {
	.name = "clients",
	.version = 1,
	.read_line = read_client,
	.write_lines = write_clients,
};

void exposed_write(FILE *out, const struct exposed_target *naming)
{
	sealed_write(out, "%s %u %u %" PRId64, addr_text(naming->target.address).text,
	             naming->target.protocol, naming->target.port, naming->named_s);
}

static void write_targets(void *context, FILE *out)
{
	const struct exposed_table *table = context;

	for (size_t i = 0; i < table->count; i++)
		exposed_write(out, &table->entries[i]);
}

static bool read_target(void *table, char **words, size_t count)
{
	struct exposed_target naming = { 0 };
	int64_t protocol, port;

	if (count != 4 || !addr_parse(words[0], &naming.target.address) ||
	    !sealed_number(words[1], UINT8_MAX, &protocol) ||
	    !sealed_number(words[2], UINT16_MAX, &port) ||
	    !sealed_number(words[3], LATEST_S, &naming.named_s))
		return false;
	naming.target.protocol = protocol;
	naming.target.port = port;
	exposed_note(table, &naming);
	return true;
}

const struct sealed_format exposed_format = {
	.name = "exposed",
	.version = 1,
	.read_line = read_target,
	.write_lines = write_targets,
};
