/* Fills the sets that steer nft/shed.nft and nft/untrack.nft. Each lapses by itself. */
#pragma once

#include "firewall/sets.h"
#include "shed/survey.h"

/* Lets the rules shed until @until_ns, or with 0 stops them. */
int order_rules(struct sets *sets, const struct findings *findings, const struct ports *ignored,
                int64_t until_ns, struct error *error);

/* Has every packet tracked, for as long as it may take to load rules that leave none untracked. */
void order_tracking(struct sets *sets);
