#include "pipeline/workers.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/share.h"
#include "sys/clock.h"
#include "sys/file.h"

#define BUSY_PROBES 256

#define FOR_EACH_WORKER(worker, workers)                                                           \
	for (struct worker *worker = (workers)->each; worker < (workers)->each + (workers)->count; \
	     worker++)

static void pass_on(void *context, const struct verdict *verdict)
{
	struct worker *worker = context;
	const struct workers *team = worker->team;
	uint64_t ticket = queue_put(team->verdicts, verdict);

	if (verdict->blockable && team->backend->hold_source)
		team->backend->hold_source(team->capture, worker - team->each, verdict->source,
		                           ticket);
}

int workers_init(struct workers *workers, struct engine_setup setup, struct queue *verdicts,
                 struct error *error)
{
	workers->count = setup.shards;
	workers->verdicts = verdicts;
	workers->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (workers->stop_fd < 0)
		return error_system(error, -errno, "cannot make the workers");
	FOR_EACH_WORKER(worker, workers) {
		worker->team = workers;
		pthread_mutex_init(&worker->intake.lock, NULL);
		setup.emit = pass_on;
		setup.context = worker;
		if (engine_new(&worker->intake.engine, &setup))
			return error_system(error, -ENOMEM, "cannot make the engine's tables");
	}
	return 0;
}

static void free_zones(struct zones *zones)
{
	if (zones)
		zones_free(zones);
	free(zones);
}

void workers_free(struct workers *workers)
{
	free_zones(workers->zones);
	if (workers->capture)
		workers->backend->close(workers->capture);
	FOR_EACH_WORKER(worker, workers)
		engine_free(worker->intake.engine);
	if (workers->count)
		file_close(&workers->stop_fd);
}

/* So that a flood is met at its start, and not at the next reading of the counters. */
static void tell_if_busy(struct worker *worker)
{
	uint64_t probes = engine_counters(worker->intake.engine)->of[COUNTER_probes];

	if (!worker->intake.may_be_flooded &&
	    probes - worker->told_probes < BUSY_PROBES / worker->team->count)
		return;
	worker->intake.may_be_flooded = false;
	worker->told_probes = probes;
	worker->team->busy = true;
	eventfd_write(worker->team->verdicts->wake_fd, 1);
}

bool workers_were_busy(struct workers *workers)
{
	return atomic_exchange(&workers->busy, false);
}

static void *work(void *context)
{
	struct worker *worker = context;
	const struct workers *team = worker->team;
	unsigned number = worker - team->each;
	struct pollfd fds[] = { { team->backend->fd(team->capture, number), POLLIN },
		                { team->stop_fd, POLLIN } };
	int64_t due_ns = 0;
	bool more = false;

	for (;;) {
		/* Taken first: the thread may be stopped for any time after it has looked. */
		int64_t looked_ns = clock_steady_ns();

		poll(fds, ARRAY_SIZE(fds), more ? 0 : clock_timeout_ms(due_ns));
		if (fds[1].revents)
			break;
		more = team->backend->drain(team->capture, number, &worker->intake);
		due_ns = more ? intake_flush(&worker->intake)
		              : intake_rest(&worker->intake, looked_ns);
		tell_if_busy(worker);
		if (team->backend->end_round) {
			int64_t round_ns = team->backend->end_round(team->capture, number, !more);

			due_ns = MIN(due_ns, round_ns);
		}
	}
	if (team->backend->leave)
		team->backend->leave(team->capture, number);
	return NULL;
}

int workers_start(struct workers *workers, struct error *error)
{
	FOR_EACH_WORKER(worker, workers) {
		if (workers->backend->prepare)
			workers->backend->prepare(workers->capture, worker - workers->each,
			                          &worker->intake);
		int status = -pthread_create(&worker->thread, NULL, work, worker);

		if (status)
			return error_system(error, status, "cannot start a worker");
		worker->started = true;
	}
	return 0;
}

void workers_stop(struct workers *workers)
{
	FOR_EACH_WORKER(worker, workers) {
		if (!worker->started)
			continue;
		eventfd_write(workers->stop_fd, 1);
		pthread_join(worker->thread, NULL);
		worker->started = false;
		pthread_mutex_lock(&worker->intake.lock);
		engine_note_loss(worker->intake.engine);
		engine_finish(worker->intake.engine);
		pthread_mutex_unlock(&worker->intake.lock);
	}
}

void workers_set_shares(struct workers *workers, unsigned shares)
{
	workers->shares = shares;
	if (workers->backend->set_shares)
		workers->backend->set_shares(workers->capture, shares);
}

/* Without memory, or if the interfaces cannot be listed, the old zones stay. */
static void follow_zones(struct workers *workers, const struct config *config)
{
	struct if_nameindex *present = config->zones.count ? if_nameindex() : NULL;
	struct zones *old = workers->zones, *zones = present ? calloc(1, sizeof(*zones)) : NULL;
	int status = zones ? zones_init(zones, config) : -(config->zones.count > 0);

	for (const struct if_nameindex *one = present; !status && one && one->if_index; one++)
		status = zones_add_interface(zones, config, one->if_name, one->if_index);
	if (present)
		if_freenameindex(present);
	workers->zones = status ? old : zones;
	FOR_EACH_WORKER(worker, workers) {
		pthread_mutex_lock(&worker->intake.lock);
		worker->intake.zones = workers->zones;
		pthread_mutex_unlock(&worker->intake.lock);
	}
	free_zones(status ? zones : old);
}

void workers_refresh(struct workers *workers, const struct config *config)
{
	follow_zones(workers, config);
	if (workers->backend && workers->backend->refresh)
		workers->backend->refresh(workers->capture);
}

void workers_order_cookies(void *context, const struct cookie_order *order)
{
	struct workers *workers = context;

	if (workers->backend->order_cookies)
		workers->backend->order_cookies(workers->capture, order);
}

void workers_set_site(struct workers *workers, const struct site *site)
{
	FOR_EACH_WORKER(worker, workers) {
		pthread_mutex_lock(&worker->intake.lock);
		worker->intake.site = site;
		pthread_mutex_unlock(&worker->intake.lock);
	}
}

void workers_note_loss(struct workers *workers)
{
	FOR_EACH_WORKER(worker, workers) {
		pthread_mutex_lock(&worker->intake.lock);
		engine_note_loss(worker->intake.engine);
		pthread_mutex_unlock(&worker->intake.lock);
	}
}

void workers_note_answered(struct workers *workers, const struct probe *question)
{
	struct addr source = question->source;
	uint64_t share = addr_is_v4(source) ? source.low >> 8 * (3 - SHARE_V4_BYTE)
	                                    : source.high >> 8 * (7 - SHARE_V6_BYTE);

	/* Where the rules do not share as the workers do, any of them may get the source. */
	FOR_EACH_WORKER(worker, workers) {
		if (workers->shares == workers->count &&
		    worker != &workers->each[share & (workers->count - 1)])
			continue;
		pthread_mutex_lock(&worker->intake.lock);
		engine_note_answered(worker->intake.engine, question, clock_steady_ns());
		pthread_mutex_unlock(&worker->intake.lock);
	}
}

int workers_configure(struct workers *workers, const struct config *config, struct error *error)
{
	FOR_EACH_WORKER(worker, workers) {
		pthread_mutex_lock(&worker->intake.lock);
		int status = engine_configure(worker->intake.engine, config);

		pthread_mutex_unlock(&worker->intake.lock);
		if (status)
			return error_system(error, status, "cannot resize the engine's tables");
	}
	return 0;
}

void workers_count(struct workers *workers, struct counters *totals)
{
	if (workers->capture && workers->backend->count)
		workers->backend->count(workers->capture, totals);
	FOR_EACH_WORKER(worker, workers) {
		pthread_mutex_lock(&worker->intake.lock);
		counters_add(totals, &worker->intake.counters);
		counters_add(totals, engine_counters(worker->intake.engine));
		pthread_mutex_unlock(&worker->intake.lock);
	}
}

void workers_forget(struct workers *workers, const struct prefix_set *prefixes)
{
	FOR_EACH_WORKER(worker, workers) {
		pthread_mutex_lock(&worker->intake.lock);
		engine_forget(worker->intake.engine, prefixes);
		pthread_mutex_unlock(&worker->intake.lock);
	}
}

size_t workers_explain(struct workers *workers, struct prefix prefix,
                       struct evidence_summary *summaries, size_t capacity)
{
	size_t count = 0;

	FOR_EACH_WORKER(worker, workers) {
		pthread_mutex_lock(&worker->intake.lock);
		count += engine_explain(worker->intake.engine, prefix, clock_steady_ns(),
		                        summaries + count, capacity - count);
		pthread_mutex_unlock(&worker->intake.lock);
	}
	return count;
}

size_t workers_list_suspects(struct workers *workers, struct prefix prefix, struct suspect *found,
                             size_t capacity)
{
	size_t count = 0;

	FOR_EACH_WORKER(worker, workers) {
		pthread_mutex_lock(&worker->intake.lock);
		count += engine_list_suspects(worker->intake.engine, prefix, clock_steady_ns(),
		                              found + count, capacity - count);
		pthread_mutex_unlock(&worker->intake.lock);
	}
	return count;
}
