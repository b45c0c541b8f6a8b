/* The sink for those who follow the events over a socket. One who falls behind loses its own. */
#pragma once

#include "log/sink.h"

#define MAX_FOLLOWERS 16

struct followers;

/* NULL without memory. */
struct followers *followers_new(void);

/* Takes a struct followers, which it frees in the end. */
extern const struct sink_calls followers_calls;

/* From the control thread. The first takes over @fd and sends it the start of a good reply, unless
 * it fails with -EUSERS. */
int followers_add(void *context, int fd);
bool followers_exist(const void *followers);
