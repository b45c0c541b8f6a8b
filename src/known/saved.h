/* The lines in which known clients and exposed targets are saved. scanward(8) has the formats. */
#pragma once

#include "base/sealed.h"
#include "known/exposed.h"
#include "known/table.h"

/* The context of each is the table. */
extern const struct sealed_format known_format, exposed_format;

/* One line. @out is a FILE. */
void known_write(void *out, const struct known_client *client);
void exposed_write(FILE *out, const struct exposed_target *naming);
