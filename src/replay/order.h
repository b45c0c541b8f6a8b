/*
 * Puts a log's probes in time order. Zeek writes a connection when it ends, "journalctl -r" the
 * newest line first, and logs that were joined go back and forth.
 */
#pragma once

#include "packet/probe.h"

enum logged_fate {
	FATE_FAILED,
	FATE_FAILED_FOR_LONG, /* no reply, but the sender may have gone on for hours */
	FATE_ANSWERED,
};

/* All zeroes is empty. */
struct order {
	struct probe *slots;
	/* The first @count name the slots in use, and the rest the free ones. */
	struct order_key {
		int64_t time_ns;
		uint32_t slot;
		enum logged_fate fate;
	} * keys;
	size_t count, capacity;
	uint64_t steps_forward, steps_back;
};

/* Fails with -ENOMEM. */
int order_add(struct order *order, int64_t time_ns, const struct probe *probe,
              enum logged_fate fate);

/* Then the first in time is still to come, so nothing should be taken out before the end. */
static inline bool order_runs_backward(const struct order *order)
{
	return order->steps_back > 4 * order->steps_forward;
}

/* Probes of one time keep their order, or get it back. Fails with -ENOMEM. */
int order_sort(struct order *order);

static inline const struct probe *order_probe(const struct order *order, size_t place)
{
	return &order->slots[order->keys[place].slot];
}

/* Takes out the first @count. */
void order_remove(struct order *order, size_t count);

void order_free(struct order *order);

struct dated_file {
	int64_t first_ns;
	const char *path;
};

/*
 * The files by their first packets, since "ufw.log*" names the newest first. Unless all are regular
 * files, they stay as given. The caller frees the result, which is NULL without memory.
 */
struct dated_file *order_files(char *const *paths, size_t count);
