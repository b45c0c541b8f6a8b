#include "replay/order.h"

#include <bsd/stdlib.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/units.h"
#include "replay/file.h"

#define FIRST_CAPACITY 1024

static int grow(struct order *order)
{
	size_t capacity = MAX(2 * order->capacity, FIRST_CAPACITY);
	struct probe *slots =
		capacity > INT32_MAX ? NULL : reallocarray(order->slots, capacity, sizeof(*slots));

	if (!slots)
		return -ENOMEM;
	order->slots = slots;
	struct order_key *keys = reallocarray(order->keys, capacity, sizeof(*keys));

	if (!keys)
		return -ENOMEM;
	order->keys = keys;
	for (; order->capacity < capacity; order->capacity++)
		keys[order->capacity] = (struct order_key){ .slot = order->capacity };
	return 0;
}

int order_add(struct order *order, int64_t time_ns, const struct probe *probe,
              enum logged_fate fate)
{
	if (order->count == order->capacity && grow(order))
		return -ENOMEM;
	struct order_key *key = &order->keys[order->count];

	if (order->count++) {
		order->steps_forward += time_ns > key[-1].time_ns;
		order->steps_back += time_ns < key[-1].time_ns;
	}
	key->time_ns = time_ns;
	key->fate = fate;
	order->slots[key->slot] = *probe;
	return 0;
}

static void swap(struct order_key *a, struct order_key *b)
{
	struct order_key kept = *a;

	*a = *b;
	*b = kept;
}

/* For a struct that begins with a time. */
static int by_time(const void *a, const void *b)
{
	const int64_t *first_ns = a, *second_ns = b;

	return (*first_ns > *second_ns) - (*first_ns < *second_ns);
}

/* Unlike qsort(), mergesort() is stable, and takes one pass over what is already in order. */
int order_sort(struct order *order)
{
	if (order_runs_backward(order))
		for (size_t i = 0; i < order->count / 2; i++)
			swap(&order->keys[i], &order->keys[order->count - 1 - i]);
	bool failed = order->steps_back &&
	              mergesort(order->keys, order->count, sizeof(*order->keys), by_time);

	order->steps_forward = order->steps_back = 0;
	return failed ? -ENOMEM : 0;
}

void order_remove(struct order *order, size_t count)
{
	order->count -= count;
	for (size_t i = 0; i < order->count; i++)
		swap(&order->keys[i], &order->keys[count + i]);
}

void order_free(struct order *order)
{
	free(order->slots);
	free(order->keys);
}

/* What is wrong with a file is said when its turn comes, after the others. */
static int64_t first_time(const char *path)
{
	struct capture_frame frame;
	struct capture_file *file;
	struct error error;

	if (capture_file_open(&file, path, &error))
		return NEVER_NS;
	bool found = capture_file_read(file, &frame, &error) == CAPTURE_FRAME;

	capture_file_close(file);
	return found ? frame.time_ns : NEVER_NS;
}

struct dated_file *order_files(char *const *paths, size_t count)
{
	struct dated_file *files = calloc(count, sizeof(*files));
	bool sortable = count > 1;
	struct stat status;

	if (!files)
		return NULL;
	for (size_t i = 0; i < count && sortable; i++)
		sortable = strcmp(paths[i], "-") != 0 && !stat(paths[i], &status) &&
		           S_ISREG(status.st_mode);
	for (size_t i = 0; i < count; i++)
		files[i] = (struct dated_file){ sortable ? first_time(paths[i]) : 0, paths[i] };
	if (mergesort(files, count, sizeof(*files), by_time)) {
		free(files);
		return NULL;
	}
	return files;
}
