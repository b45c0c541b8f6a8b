#include "firewall/ruleset.h"

#include <assert.h>

#include "base/hash.h"
#include "base/sampling.h"
#include "base/share.h"
#include "nft_files.h"

enum repetition {
	ONCE,
	FOR_EACH_WORKER,
	FOR_EACH_ZONE,
};

/* In the order in which they are loaded. */
static const struct {
	const char *text;
	unsigned parts; /* it is loaded if the plan has all of them */
	enum repetition repetition;
} templates[] = {
	{ nft_block },
	{ nft_known, RULES_KNOWN },
	{ nft_feeds, RULES_FEEDS },
	{ nft_synwatch, RULES_SYNWATCH },
	{ nft_prefilter, RULES_PREFILTER },
	{ nft_nflog, RULES_PREFILTER, FOR_EACH_WORKER },
	{ nft_packet, RULES_PACKET },
	{ nft_xdp, RULES_XDP },
	{ nft_interfaces, RULES_INTERFACES },
	{ nft_shed, RULES_SHED },
	{ nft_shed_interfaces, RULES_SHED | RULES_INTERFACES },
	{ nft_cloak, RULES_CLOAK },
	{ nft_cloak_zone, RULES_CLOAK, FOR_EACH_ZONE },
	{ nft_cloak_interfaces, RULES_CLOAK | RULES_INTERFACES },
	{ nft_inline, RULES_QUEUE },
	{ nft_nfqueue, RULES_QUEUE, FOR_EACH_WORKER },
	{ nft_inline_interfaces, RULES_QUEUE | RULES_INTERFACES },
	{ nft_synguard, RULES_COOKIES },
	{ nft_untrack, RULES_UNTRACK },
	{ nft_untrack_non_tcp, RULES_UNTRACK | RULES_TCP_ONLY },
	{ nft_untrack_feeds, RULES_UNTRACK | RULES_TCP_ONLY | RULES_FEEDS },
};

struct ruleset_plan ruleset_plan(const struct config *config, unsigned workers, unsigned parts)
{
	parts |= config->block.remember_s ? RULES_KNOWN : 0;
	parts |= config->capture.interfaces.count ? RULES_INTERFACES : 0;
	parts |= config->synguard.mode != SYNGUARD_OFF ? RULES_SYNWATCH : 0;
	parts |= config->synguard.mode == SYNGUARD_PROTECT ? RULES_COOKIES : 0;
	parts |= config->block.cloak != CLOAK_NO && config_enforces(config) ? RULES_CLOAK : 0;
	for (size_t i = 0; i < config->feeds.count && config_enforces(config); i++)
		parts |= config->feeds.each[i].action == FEED_BLOCK ? RULES_FEEDS : 0;
	if (parts & RULES_PREFILTER && config->capture.shed == SHED_AUTO &&
	    config->block.mode == BLOCK_ENFORCE)
		parts |= RULES_SHED;
	return (struct ruleset_plan){ config, workers, parts, tcp_offer_read() };
}

/* Elements go into their set's declaration: for "add element", libnftables reads all blocks first.
 */
static void write_ports(FILE *out, const struct ports *ports)
{
	struct port_range range;
	size_t count = 0;

	for (unsigned cursor = 0; ports_next(ports, &cursor, &range); count++) {
		fprintf(out, "%s %u", count ? "," : " elements = {", range.first);
		if (range.last > range.first)
			fprintf(out, "-%u", range.last);
	}
	fputs(count ? " };" : "", out);
}

/* The configuration admits no character that could end the quotes. */
static void write_interfaces(FILE *out, const struct interface_list *interfaces)
{
	for (size_t i = 0; i < interfaces->count; i++)
		fprintf(out, "%s \"%s\"", i ? "," : " elements = {", interfaces->names[i]);
	fputs(interfaces->count ? " };" : "", out);
}

static void write_tcp_options(FILE *out, struct tcp_offer offer)
{
	if (offer.window_scaling)
		fprintf(out, " wscale %u", offer.window_shift);
	fputs(offer.timestamps ? " timestamp" : "", out);
	fputs(offer.sack ? " sack-perm" : "", out);
}

static void write_networks(FILE *out, const struct network_list *networks, bool v4)
{
	size_t count = 0;

	for (size_t i = 0; i < networks->count; i++)
		if (addr_is_v4(networks->prefixes[i].addr) == v4)
			fprintf(out, "%s %s", count++ ? "," : " elements = {",
			        prefix_text(networks->prefixes[i]).text);
	fputs(count ? " };" : "", out);
}

static const char *cloak_verdict(enum block_mode mode)
{
	return mode == BLOCK_ENFORCE ? "goto cloak_enforced" : "return";
}

/* Of all that the rules say about zones; 0 without any. */
static uint32_t zones_stamp(const struct config *config)
{
	static const struct hash_key key = { { 0x9e3779b97f4a7c15, 0xbf58476d1ce4e5b9,
		                               0x94d049bb133111eb, 0x2545f4914f6cdd1d } };
	uint64_t stamp = 0;

	for (const struct zone *zone = config->zones.each;
	     zone < config->zones.each + config->zones.count; zone++) {
		const struct prefix *networks = zone->networks.prefixes;

		stamp = hash_words(&key, stamp, zone->mode, config->block.mode);
		for (size_t i = 0; i < zone->networks.count; i++)
			stamp = hash_words(&key, stamp + networks[i].length, networks[i].addr.high,
			                   networks[i].addr.low);
	}
	return (uint32_t)stamp;
}

/* @turn counts the zones from the last. */
static void write_zone_placeholder(FILE *out, const char *name, const struct config *config,
                                   unsigned turn)
{
	unsigned number = config->zones.count - turn;

	if (!strcmp(name, "zones_stamp"))
		fprintf(out, "%x", zones_stamp(config));
	else if (!strcmp(name, "zoneless_verdict"))
		fputs(cloak_verdict(config->block.mode), out);
	else if (!strcmp(name, "zone"))
		fprintf(out, "%u", number);
	else if (!strcmp(name, "zone_verdict"))
		fputs(cloak_verdict(config_zone(config, number)->mode), out);
	else if (!strcmp(name, "zone_networks4"))
		write_networks(out, &config_zone(config, number)->networks, true);
	else if (!strcmp(name, "zone_networks6"))
		write_networks(out, &config_zone(config, number)->networks, false);
	else
		assert(!"a template has an unknown placeholder");
}

/* nft/defaults.sed says what each one means. @turn counts the repetitions of the template. */
static void write_placeholder(FILE *out, const char *name, const struct ruleset_plan *plan,
                              unsigned turn)
{
	const struct config *config = plan->config;

	if (!strcmp(name, "source_rate"))
		fprintf(out, "%u", config->capture.source_rate);
	else if (!strcmp(name, "total_rate"))
		fprintf(out, "%u", config->capture.total_rate);
	else if (!strcmp(name, "stranger_rate"))
		fprintf(out, "%u", sampling_stranger_rate(config->capture.total_rate));
	else if (!strcmp(name, "admission_rate"))
		fprintf(out, "%u", sampling_admission_rate(config->capture.total_rate));
	else if (!strcmp(name, "group"))
		fprintf(out, "%u", config->capture.group + turn);
	else if (!strcmp(name, "mask4"))
		fprintf(out, SHARE_V4_FORMAT, plan->workers - 1);
	else if (!strcmp(name, "share4"))
		fprintf(out, SHARE_V4_FORMAT, turn);
	else if (!strcmp(name, "mask6"))
		fprintf(out, SHARE_V6_FORMAT, plan->workers - 1);
	else if (!strcmp(name, "share6"))
		fprintf(out, SHARE_V6_FORMAT, turn);
	else if (!strcmp(name, "at_once_with_xdp"))
		fputs(plan->parts & RULES_XDP ? " queue-threshold 1" : "", out);
	else if (!strcmp(name, "syn_rate"))
		fprintf(out, "%u", config->synguard.rate);
	else if (!strcmp(name, "busy_syn_rate"))
		fprintf(out, "%u", (config->synguard.rate + 3) / 4);
	else if (!strcmp(name, "renewal_s"))
		fprintf(out, "%u", MIN((config->block.remember_s + 1) / 2, 60));
	else if (!strcmp(name, "tcp_options"))
		write_tcp_options(out, plan->offer);
	else if (!strcmp(name, "public_ports"))
		write_ports(out, &config->block.public_ports);
	else if (!strcmp(name, "ignore_ports"))
		write_ports(out, &config->detect.ignore_ports);
	else if (!strcmp(name, "guarded_ports"))
		write_ports(out, &config->synguard.ports);
	else if (!strcmp(name, "interfaces"))
		write_interfaces(out, &config->capture.interfaces);
	else
		write_zone_placeholder(out, name, config, turn);
}

/* A placeholder is "${name}". */
static void write_template(FILE *out, const char *text, const struct ruleset_plan *plan,
                           unsigned turn)
{
	fputc('\n', out);
	for (const char *opening; (opening = strstr(text, "${"));) {
		int length = (int)strcspn(opening + 2, "}");
		char name[32];

		snprintf(name, sizeof(name), "%.*s", length, opening + 2);
		fwrite(text, 1, opening - text, out);
		write_placeholder(out, name, plan, turn);
		text = opening + length + strlen("${}");
	}
	fputs(text, out);
}

void ruleset_write(FILE *out, const struct ruleset_plan *plan)
{
	for (size_t i = 0; i < ARRAY_SIZE(templates); i++) {
		const unsigned times[] = { [ONCE] = 1,
			                   [FOR_EACH_WORKER] = plan->workers,
			                   [FOR_EACH_ZONE] = plan->config->zones.count };

		if (templates[i].parts & ~plan->parts)
			continue;
		for (unsigned turn = 0; turn < times[templates[i].repetition]; turn++)
			write_template(out, templates[i].text, plan, turn);
	}
}

char *ruleset_text(const char *opening, const struct ruleset_plan *plan)
{
	char *text = NULL;
	size_t size_bytes;
	FILE *out = open_memstream(&text, &size_bytes);

	if (!out)
		return NULL;
	fputs(opening, out);
	ruleset_write(out, plan);
	fclose(out);
	return text;
}
