/* Blocks and their history as the lines of the state file. scanward(8) describes the format. */
#pragma once

#include "base/sealed.h"
#include "blocks/table.h"

#define STATE_BOOT_ID_BYTES 40

/* Within one boot the steady clock tells how long the daemon was away, whatever the date did. */
struct state_clock {
	char boot_id[STATE_BOOT_ID_BYTES]; /* no spaces, and not empty */
	int64_t steady_ns, wall_ns;
};

/* Version 1 has with a block the TCP ports that it left open. They become known clients. */
struct kept_port {
	struct prefix source;
	uint16_t port;
};

struct kept_ports ARRAY_OF(struct kept_port);

/* The table of state_format. */
struct state_file {
	struct state_clock now;
	struct block_list blocks; /* to be written */

	/* While it is read. */
	struct block_table table;
	struct kept_ports ports;
	struct comment *comment;
	int64_t away_ms;
	int64_t saved_ns; /* INT64_MIN unless it was written since this boot */
};

extern const struct sealed_format state_format;

/*
 * These go around sealed_read_file(). The second appends the entries, less the time that has
 * passed, to @blocks and @ports; or to neither if @blocks is NULL. It fails with -ENOMEM.
 */
void state_begin_reading(struct state_file *file, struct state_clock now);
int state_end_reading(struct state_file *file, struct block_list *blocks, struct kept_ports *ports);

/* For lines that are appended. The clock comes first. */
struct state_writer {
	int64_t now_ns;
	char comment[COMMENT_BYTES]; /* the last that was written */
};

void state_write_clock(struct state_writer *writer, struct state_clock now, FILE *out);
void state_write_block(struct state_writer *writer, const struct block *block, FILE *out);
