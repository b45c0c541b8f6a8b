/* Times are signed 64-bit nanoseconds unless a name says otherwise. */
#pragma once

#include <stdint.h>

#define MILLISECOND_NS INT64_C(1000000)
#define SECOND_NS (1000 * MILLISECOND_NS)
#define MINUTE_NS (60 * SECOND_NS)
#define HOUR_NS (60 * MINUTE_NS)
#define DAY_NS (24 * HOUR_NS)
#define NEVER_NS INT64_MAX

#define MINUTE_S (MINUTE_NS / SECOND_NS)
#define HOUR_S (HOUR_NS / SECOND_NS)
#define DAY_S (DAY_NS / SECOND_NS)
