/* The sink that writes events to the history, and keeps that within its age and size. */
#pragma once

#include "log/sink.h"

struct history_writer;

/* NULL without memory. The file is opened by the sink's thread. */
struct history_writer *history_writer_new(const char *path);

/* Takes a struct history_writer, which it frees in the end. */
extern const struct sink_calls history_writer_calls;

/* From the control thread. None of them waits for the disk. */
void history_writer_configure(struct history_writer *writer, const struct config *config);
uint64_t history_writer_lost(struct history_writer *writer);

/* Why events are not being kept; empty if they are. */
struct error history_writer_trouble(struct history_writer *writer, int64_t now_ns);
