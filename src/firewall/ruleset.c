#include "firewall/ruleset.h"

#include <stdarg.h>

#include "base/lanes.h"
#include "base/share.h"
#include "nft_files.h"

/* nft has no variables for numbers, so the files hold the defaults, which are replaced. */
struct phrases {
	size_t count;
	struct {
		const char *standing;
		char wanted[64];
	} list[8];
};

PRINTF_LIKE(3, 4)
static void replace(struct phrases *phrases, const char *standing, const char *format, ...)
{
	va_list args;

	phrases->list[phrases->count].standing = standing;
	va_start(args, format);
	vsnprintf(phrases->list[phrases->count++].wanted, sizeof(phrases->list->wanted), format,
	          args);
	va_end(args);
}

static void write_file(FILE *out, const char *text, const struct phrases *phrases)
{
	fputc('\n', out);
	while (*text) {
		size_t i = 0;

		while (i < phrases->count && strncmp(text, phrases->list[i].standing,
		                                     strlen(phrases->list[i].standing)) != 0)
			i++;
		if (i < phrases->count) {
			fputs(phrases->list[i].wanted, out);
			text += strlen(phrases->list[i].standing);
		} else {
			fputc(*text++, out);
		}
	}
}

static void write_ports(FILE *out, const char *set, const struct ports *ports)
{
	struct port_range range;
	size_t count = 0;

	for (unsigned cursor = 0; ports_next(ports, &cursor, &range); count++) {
		if (!count)
			fprintf(out, "add element inet " TABLE_NAME " %s {", set);
		fprintf(out, "%s %u", count ? "," : "", range.first);
		if (range.last > range.first)
			fprintf(out, "-%u", range.last);
	}
	fputs(count ? " }\n" : "", out);
}

static void write_prefilter(FILE *out, const struct config *config)
{
	uint32_t source_rate = config->capture.source_rate, total_rate = config->capture.total_rate;
	uint32_t lane_rate = lanes_stranger_rate(total_rate);
	struct phrases rates = { 0 };

	replace(&rates, "over 256/second burst 256", "over %u/second burst %u", source_rate,
	        source_rate);
	replace(&rates, "over 4096/second burst 4096", "over %u/second burst %u", total_rate,
	        total_rate);
	replace(&rates, "over 2048/second burst 2048", "over %u/second burst %u", lane_rate,
	        lane_rate);
	replace(&rates, "over 16384/second burst 2048", "over %u/second burst %u",
	        lanes_admission_rate(total_rate), lane_rate);
	write_file(out, nft_prefilter, &rates);
	write_ports(out, "ignore_ports", &config->detect.ignore_ports);
}

static void write_for_each_worker(FILE *out, const char *text, const struct ruleset_plan *plan)
{
	for (unsigned worker = 0; worker < plan->workers; worker++) {
		struct phrases share = { 0 };
		unsigned mask = plan->workers - 1;

		replace(&share, "& 0.0.0.0 == 0.0.0.0", "& " SHARE_V4_FORMAT " == " SHARE_V4_FORMAT,
		        mask, worker);
		replace(&share, "& :: == ::", "& " SHARE_V6_FORMAT " == " SHARE_V6_FORMAT, mask,
		        worker);
		replace(&share, "group 7226", "group %u", plan->config->capture.group + worker);
		replace(&share, "num 7226", "num %u", plan->config->capture.group + worker);
		write_file(out, text, &share);
	}
}

/* The configuration admits no character that could end the quotes. */
static void write_interfaces(FILE *out, const struct interface_list *interfaces)
{
	write_file(out, nft_interfaces, &(struct phrases){ 0 });
	for (size_t i = 0; i < interfaces->count; i++)
		fprintf(out, "add element inet " TABLE_NAME " watched { \"%s\" }\n",
		        interfaces->names[i]);
}

static void write_gate(FILE *out, const struct ruleset_plan *plan)
{
	write_file(out, nft_gate, &(struct phrases){ 0 });
	write_for_each_worker(out, nft_nfqueue, plan);
	if (plan->config->capture.interfaces.count)
		fputs("insert rule inet " TABLE_NAME " gate iifname != @watched accept\n", out);
}

static void write_synguard(FILE *out, const struct ruleset_plan *plan)
{
	uint32_t rate = plan->config->synguard.rate;
	struct phrases phrases = { 0 };

	replace(&phrases, "over 1000/second burst 1000", "over %u/second burst %u", rate, rate);
	replace(&phrases, " wscale 7", plan->offer.window_scaling ? " wscale %u" : "",
	        plan->offer.window_shift);
	replace(&phrases, " timestamp sack-perm", "%s%s",
	        plan->offer.timestamps ? " timestamp" : "", plan->offer.sack ? " sack-perm" : "");
	write_file(out, nft_synguard, &phrases);
	write_ports(out, "guarded", &plan->config->synguard.ports);
}

void ruleset_write(FILE *out, const struct ruleset_plan *plan)
{
	const struct config *config = plan->config;
	const struct phrases none = { 0 };

	write_file(out, nft_block, &none);
	write_ports(out, "public_ports", &config->block.public_ports);
	if (config->synguard.mode != SYNGUARD_OFF)
		write_file(out, nft_synwatch, &none);
	if (plan->backend != BACKEND_PACKET) {
		write_prefilter(out, config);
		write_for_each_worker(out, nft_nflog, plan);
	} else if (config->synguard.mode != SYNGUARD_OFF) {
		write_file(out, nft_packet, &none);
	}
	if (plan->backend == BACKEND_XDP)
		write_file(out, nft_xdp, &none);
	if (config->capture.interfaces.count)
		write_interfaces(out, &config->capture.interfaces);
	if (plan->backend == BACKEND_NFQUEUE)
		write_gate(out, plan);
	if (plan->cookies)
		write_synguard(out, plan);
	if (plan->sole_tracker)
		write_file(out, nft_untrack, &none);
	if (plan->sole_tracker && plan->relieving)
		write_file(out, nft_relief, &none);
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
