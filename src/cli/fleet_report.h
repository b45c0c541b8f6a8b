/* Feeds a report with what the fleet has seen. The relay holds that, for a day. */
#pragma once

#include "report/report.h"

/* As report_read_history(). */
int fleet_report_read(struct figures *figures, struct report_scope *scope, struct error *error);
