#include "events/metrics.h"

#include <inttypes.h>

static void write_heading(FILE *out, const char *name, const char *type, const char *help)
{
	fprintf(out, "# HELP scanward_%s %s.\n# TYPE scanward_%s %s\n", name, help, name, type);
}

static void write_gauge(FILE *out, const char *name, const char *help, uint64_t value)
{
	write_heading(out, name, "gauge", help);
	fprintf(out, "scanward_%s %" PRIu64 "\n", name, value);
}

/* A zone's name has nothing that would need quoting. No zone is the empty label. */
static const char *zone_name(const struct status *status, size_t number)
{
	const struct zone *zone = config_zone(status->config, number);

	return zone ? zone->name : "";
}

static void write_labelled(FILE *out, const struct status *status)
{
	write_heading(out, "scans_by_kind_total", "counter", "Scans reported, by kind and zone");
	for (size_t zone = 0; zone <= status->config->zones.count; zone++)
		for (enum probe_kind kind = 0; kind <= KIND_PROTOCOL; kind++)
			fprintf(out,
			        "scanward_scans_by_kind_total{kind=\"%s\",zone=\"%s\"} %" PRIu64
			        "\n",
			        probe_kind_name(kind), zone_name(status, zone),
			        status->zone_counts[zone].scans[kind]);
	write_heading(out, "suspects_by_reason_total", "counter",
	              "Suspects reported, by reason and zone");
	for (size_t zone = 0; zone <= status->config->zones.count; zone++)
		for (enum suspect_reason reason = SUSPECT_NONE + 1; reason < SUSPECT_REASON_COUNT;
		     reason++)
			fprintf(out,
			        "scanward_suspects_by_reason_total{reason=\"%s\",zone=\"%s\"} %" PRIu64
			        "\n",
			        suspect_reason_name(reason), zone_name(status, zone),
			        status->zone_counts[zone].suspects[reason]);
	write_heading(out, "blocks_by_origin", "gauge", "Blocks in force, by origin");
	for (enum origin origin = 0; origin < ORIGIN_COUNT; origin++)
		fprintf(out, "scanward_blocks_by_origin{origin=\"%s\"} %zu\n", origin_name(origin),
		        status->blocks_of[origin]);
}

void metrics_write(FILE *out, const struct status *status)
{
	char name[64];

	write_heading(out, "info", "gauge", "How the daemon runs");
	fprintf(out,
	        "scanward_info{backend=\"%s\",mode=\"%s\",version=\"" PACKAGE_VERSION "\"} 1\n",
	        status->backend, status->mode);
	write_gauge(out, "degraded", "Whether something is being missed now",
	            status_is_degraded(status));
	write_gauge(out, "troubles",
	            "Faults that status names, such as a stale feed or a dead relay",
	            status->trouble_count);
	write_gauge(out, "blocks", "Blocks in force", status->blocks);
	write_gauge(out, "synfloods", "Ports under a SYN flood", status->synfloods);
	if (status->fleet) {
		write_gauge(out, "fleet_connected", "Whether the link to the fleet is up",
		            status->fleet->connected);
		write_gauge(out, "fleet_members", "Members of the fleet heard within a day",
		            status->fleet->members);
	}
	for (int counter = 0; counter < COUNTER_COUNT; counter++) {
		snprintf(name, sizeof(name), "%s_total", counter_info[counter].name);
		write_heading(out, name, "counter", counter_info[counter].help);
		fprintf(out, "scanward_%s %" PRIu64 "\n", name, status->counters->of[counter]);
	}
	write_labelled(out, status);
}
