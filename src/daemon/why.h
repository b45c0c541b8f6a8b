/* The daemon's part of the answer to "why": all that holds for an address now. */
#pragma once

#include "daemon/overview.h"

void why_write(const struct overview *overview, struct prefix asked, bool json, FILE *out);
