#include "cli/fleet_report.h"

#include <errno.h>

#include "control/fleet_client.h"
#include "history/targets.h"
#include "policy/quorum.h"

/* Each sighting stands for one probe, so the sources that most members saw come first. */
static int add_sighting(struct figures *figures, json_t *sighting, struct error *error)
{
	struct report_row row = { .probes = 1 };
	const char *event, *source, *service;
	json_int_t time_ms;
	json_t *tool;

	if (json_unpack(sighting, "[I s s s o]", &time_ms, &event, &source, &service, &tool) ||
	    prefix_parse(source, &row.source, error))
		return error_set(error, -EPROTO, "the relay's answer is faulty");
	row.time_ms = time_ms;
	row.type = strcmp(event, "scan") ? EVENT_SUSPECT : EVENT_SCAN;
	row.tool = json_string_value(tool);
	row.target_count = target_read(&service, row.targets);
	figures_add(figures, &row);
	return 0;
}

int fleet_report_read(struct figures *figures, struct report_scope *scope, struct error *error)
{
	FILE *answer;
	int status = fleet_ask(FLEET_ASK_SIGHTINGS, &answer, error);

	if (status)
		return status;
	for (size_t count = 1; count && !status;) {
		json_t *part = NULL;

		status = fleet_read(answer, &part, error) ? -EPROTO : 0;
		count = json_array_size(part);
		for (size_t i = 0; i < count && !status; i++)
			status = add_sighting(figures, json_array_get(part, i), error);
		json_decref(part);
	}
	fclose(answer);
	scope->basis = BASIS_FLEET;
	scope->since_ms = MAX(scope->since_ms, scope->until_ms - QUORUM_WINDOW_NS / MILLISECOND_NS);
	scope->begins_ms = scope->complete_since_ms = scope->since_ms;
	snprintf(scope->host, sizeof(scope->host), "the fleet");
	return status;
}
