#include "daemon/relay_watch.h"

#include <stdlib.h>

#include "base/text.h"
#include "control/request.h"

#define SILENCE_NS (3 * RELAY_STATUS_GAP_NS)

void relay_watch_hear(struct relay_watch *watch, const char *body, size_t size_bytes,
                      int64_t now_ns)
{
	struct lines lines = { body, size_bytes };
	struct error line = { "" };
	size_t count = 0;
	char *rest;

	*watch = (struct relay_watch){ now_ns };
	lines_next(&lines, line.text, sizeof(line.text));
	watch->fleet.connected = strtoul(line.text, &rest, 10);
	watch->fleet.members = strtoul(rest, NULL, 10);
	while (lines_next(&lines, line.text, sizeof(line.text)) > 0)
		if (count++ < RELAY_MAX_TROUBLES)
			error_set(&watch->troubles[watch->trouble_count++], 0, "relay: %s",
			          line.text);
	if (count > RELAY_MAX_TROUBLES)
		error_set(&watch->troubles[RELAY_MAX_TROUBLES - 1], 0,
		          "relay: %zu more troubles, which its log names",
		          count - (RELAY_MAX_TROUBLES - 1));
}

void relay_watch_advance(struct relay_watch *watch, const struct config *config, int64_t now_ns)
{
	if (watch->heard_ns && now_ns - watch->heard_ns < SILENCE_NS)
		return;
	watch->trouble_count = 0;
	watch->fleet = (struct fleet_link){ 0 };
	if (!config_needs_relay(config))
		watch->heard_ns = 0;
	else if (!watch->heard_ns)
		watch->heard_ns = now_ns;
	else
		error_set(
			&watch->troubles[watch->trouble_count++], 0,
			"the relay is not running, so nobody is notified, and nothing comes from feeds, DNS or the fleet; start " PACKAGE
			"-relay");
}
