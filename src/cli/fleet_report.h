/* A report of what the fleet has seen. The relay holds that, for a day. */
#pragma once

#include "history/report.h"

/* As report_make(), but with no period before, no blocks and nothing reached. */
int fleet_report_make(int64_t since_ms, int64_t until_ms, struct owners *owners, json_t **report,
                      struct error *error);
