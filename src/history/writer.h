/* The sink that writes events to the history. retention.h says which of them give way. */
#pragma once

#include "log/sink.h"

struct history_writer;

struct history_state {
	int64_t complete_since_ns; /* on the wall clock; 0 while that is not known */
	struct error trouble;      /* why events are not kept as they should be, or empty */
	struct error remark;       /* what else the administrator should know, or empty */
};

/* NULL without memory. The file is opened by the sink's thread. */
struct history_writer *history_writer_new(const char *path);

/* Takes a struct history_writer, which it frees in the end. */
extern const struct sink_calls history_writer_calls;

/* From the control thread. None of them waits for the disk. */
void history_writer_configure(struct history_writer *writer, const struct config *config);
void history_writer_count(struct history_writer *writer, struct counters *totals);
struct history_state history_writer_state(struct history_writer *writer, int64_t now_ns);
