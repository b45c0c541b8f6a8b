/* Puts the rules to use once they are loaded: fills their sets, and tells the parts that need them.
 */
#pragma once

#include "repair/ruleset_repair.h"

/* The rules are new, or the administrator's have been looked at. What is there is used. */
int ruleset_use_begin(struct ruleset_repair *repair, struct error *error);

/* Until this has run, XDP takes a newly published port for closed, as it was a moment before. */
int ruleset_use_divert_probes(struct ruleset_repair *repair, struct error *error);

/* Removes the table, or empties the administrator's of all that drops packets. */
void ruleset_use_end(struct ruleset_repair *repair);
