/* Blocks and their history as the text of the state file. scanward(8) describes the format. */
#pragma once

#include <stdio.h>

#include "blocks/table.h"

#define STATE_MAX_BYTES (64 << 20)
#define STATE_BOOT_ID_BYTES 40

/* Within one boot the steady clock tells how long the daemon was away, whatever the date did. */
struct state_clock {
	char boot_id[STATE_BOOT_ID_BYTES]; /* no spaces, and not empty */
	int64_t steady_ns, wall_ns;
};

/* A whole file. @out is a stream in memory. */
void state_write(FILE *out, const struct block_list *all, const struct state_clock *now);

/* What to append to a file that has @earlier entries. It counts once all of it is written. */
void state_write_more(FILE *out, const struct block_list *changed, size_t earlier,
                      const struct state_clock *now);

/*
 * Enters every sound line in @table, less the time that has passed, and sets @saved_ns if the file
 * was written since this boot. Fails with -EBADMSG if any line is damaged or missing, with
 * -EPROTONOSUPPORT, having read nothing, for an unknown version, and with -ENOMEM.
 */
int state_read(const char *text, size_t size_bytes, struct block_table *table,
               const struct state_clock *now, int64_t *saved_ns, struct error *error);

/* Release 0.1.0 saved with a block the TCP ports that it left open. They become known clients. */
struct kept_port {
	struct prefix source;
	uint16_t port;
};

struct kept_ports ARRAY_OF(struct kept_port);

/* Appends those of all sound lines. Fails with -ENOMEM. */
int state_read_kept_ports(const char *text, size_t size_bytes, struct kept_ports *ports);
