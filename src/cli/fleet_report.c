#include "cli/fleet_report.h"

#include <errno.h>

#include "control/fleet_client.h"

struct sightings {
	FILE *answer;
	json_t *part;
	size_t next;
};

/* Each sighting stands for one probe, so the sources that most members saw come first. */
static int next_sighting(void *context, struct report_row *row, struct error *error)
{
	struct sightings *sightings = context;
	const char *source;
	json_int_t time_ms;
	json_t *tool;

	if (sightings->next == json_array_size(sightings->part)) {
		json_decref(sightings->part);
		sightings->next = 0;
		if (fleet_read(sightings->answer, &sightings->part, error))
			return -EPROTO;
		if (!json_array_size(sightings->part))
			return 0;
	}
	*row = (struct report_row){ .probes = 1, .reached = "" };
	if (json_unpack(json_array_get(sightings->part, sightings->next++), "[I s s s o]", &time_ms,
	                &row->event, &source, &row->services, &tool) ||
	    prefix_parse(source, &row->source, error))
		return error_set(error, -EPROTO, "the relay's answer is faulty");
	row->time_ms = time_ms;
	row->tool = json_is_string(tool) ? json_string_value(tool) : "";
	return 1;
}

int fleet_report_make(int64_t since_ms, int64_t until_ms, struct owners *owners, json_t **report,
                      struct error *error)
{
	struct sightings sightings = { 0 };
	int status = fleet_ask(FLEET_ASK_SIGHTINGS, &sightings.answer, error);

	if (status)
		return status;
	status = report_make_from(&(struct report_input){ next_sighting, &sightings, "the fleet" },
	                          since_ms, until_ms, owners, report, error);
	json_decref(sightings.part);
	fclose(sightings.answer);
	if (!status) {
		json_object_del(*report, "reached");
		json_object_del(json_object_get(*report, "totals"), "blocks");
	}
	return status;
}
