/* For `check`: whether this build and this host have all that the settings need. */
#pragma once

#include "settings/settings.h"

/* Gives @reporter an error for each thing that cannot work, and a warning where that is unsure. */
void needs_check(const struct config *config, const struct settings_source *source,
                 const struct config_reporter *reporter);
