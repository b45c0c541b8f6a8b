/* The relay: all that needs the network, in a process without privileges. */
#pragma once

#include "settings/settings.h"

/* Returns only if it cannot start. */
int relay_run(struct settings_source *source, struct error *error);

/* `scanward notify --test`: as the relay's user, so that it meets what the relay would. */
int relay_test_notifications(struct settings_source *source, struct error *error);
