/* Reads the sets in which nft/known.nft notes the flows that clients have really used. */
#pragma once

#include "host/sessions.h"

/*
 * Visits each note of the last few seconds, so the same one may come again. @noted_ns is early by a
 * tick or two of the kernel's clock. A set that is missing
 * has no notes.
 */
void used_sets_read(struct mnl_socket *socket,
                    void (*visit)(void *context, struct session *session, int64_t noted_ns),
                    void *context);
