/* The main thread: waits for signals, commands, news of the host and the next second. */
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "blocker/orders.h"
#include "daemon/daemon.h"
#include "sys/clock.h"
#include "sys/service.h"

#define SAVE_RETRY_NS (10 * SECOND_NS)

struct schedule {
	int64_t tick_ns;
	int64_t review_ns, survey_ns, save_ns, recall_ns; /* not before */
};

static int64_t rest_after(int64_t began_ns)
{
	int64_t now_ns = clock_steady_ns();

	return now_ns + MIN(REST_FACTOR * (now_ns - began_ns), SECOND_NS);
}

void loop_save(struct daemon *daemon)
{
	struct contents state = { 0 };

	blocker_lock(&daemon->blocker);
	bool due = daemon->unsaved || *daemon->store.trouble.text;

	if (due)
		state = store_encode(&daemon->store, &daemon->blocker.ledger);
	daemon->unsaved = false;
	blocker_unlock(&daemon->blocker);
	if (due)
		store_write(&daemon->store, state);
}

void loop_catch_up(void *daemon)
{
	upkeep_hurry(daemon);
	surroundings_follow(daemon);
}

/* Does what is due, and returns when more will be. */
static int64_t do_chores(struct daemon *daemon, struct schedule *schedule)
{
	struct ledger *ledger = &daemon->blocker.ledger;

	blocker_lock(&daemon->blocker);
	int64_t due_ns = upkeep_follow(daemon), now_ns = clock_steady_ns();

	if (now_ns >= schedule->survey_ns && survey_is_stale(daemon->survey)) {
		surroundings_follow(daemon);
		schedule->survey_ns = rest_after(now_ns);
	}
	if (now_ns >= MAX(ledger->next_expiry_ns, schedule->review_ns)) {
		orders_review(&daemon->blocker);
		schedule->review_ns = MAX(rest_after(now_ns), now_ns + BLOCKER_GAP_NS);
	}
	if (now_ns >= schedule->tick_ns) {
		if (now_ns >= schedule->recall_ns)
			schedule->recall_ns = regulars_recall(daemon, now_ns);
		vitals_check(daemon);
		service_notify("WATCHDOG=1");
		daemon->unsaved |=
			store_clock_stepped(&daemon->store) ||
			(*daemon->store.trouble.text && now_ns - schedule->save_ns > SAVE_RETRY_NS);
		schedule->tick_ns = now_ns + SECOND_NS;
	}
	due_ns = MIN(MIN(due_ns, schedule->tick_ns),
	             MAX(ledger->next_expiry_ns, schedule->review_ns));
	bool unsaved = daemon->unsaved;

	blocker_unlock(&daemon->blocker);
	if (!unsaved)
		return due_ns;
	if (now_ns < schedule->save_ns)
		return MIN(due_ns, schedule->save_ns);
	now_ns = clock_steady_ns();
	loop_save(daemon);
	schedule->save_ns = rest_after(now_ns);
	return due_ns;
}

/* Returns whether to go on. */
static bool take_signal(struct daemon *daemon)
{
	struct signalfd_siginfo signal;
	struct error error;

	if (read(daemon->signal_fd, &signal, sizeof(signal)) != sizeof(signal))
		return true;
	if (signal.ssi_signo != SIGHUP)
		return false;
	blocker_lock(&daemon->blocker);
	loop_catch_up(daemon);
	reload_carry_out(daemon, &(struct request){ REQUEST_RELOAD }, NULL, &error);
	blocker_unlock(&daemon->blocker);
	return true;
}

void loop_run(struct daemon *daemon)
{
	struct schedule schedule = { 0 };
	eventfd_t ignored;

	for (;;) {
		int64_t due_ns = do_chores(daemon, &schedule);
		bool surveying = clock_steady_ns() >= schedule.survey_ns;
		struct pollfd fds[] = {
			{ daemon->signal_fd, POLLIN },
			{ daemon->wake_fd, POLLIN },
			{ server_fd(daemon->server), POLLIN },
			{ daemon->table ? table_fd(daemon->table) : -1, POLLIN },
			{ surveying ? survey_fd(daemon->survey) : -1, POLLIN },
		};

		poll(fds, ARRAY_SIZE(fds),
		     clock_timeout_ms(surveying ? due_ns : MIN(due_ns, schedule.survey_ns)));
		if (fds[0].revents && !take_signal(daemon))
			return;
		if (fds[1].revents)
			eventfd_read(daemon->wake_fd, &ignored);
		if (fds[2].revents)
			server_serve(daemon->server);
	}
}
