/* Turns the text of a value into its field of struct config. */
#pragma once

#include "config/problems.h"
#include "config/setting.h"

/* Sets a single value in @field, or adds to a list. A bad value or item goes to @problems instead.
 */
void value_read(void *field, const struct setting *setting, const char *text,
                struct problems *problems);

/* Sets the bit of the event type that @item names. Fails with -EINVAL. */
int value_add_event(uint32_t *events, const char *item, struct error *error);
