/*
 * The control thread. Each round gives every part a turn, in which it does a slice of work at most,
 * and then waits for a descriptor, a job, a verdict, or the time that a part has asked for.
 */
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "daemon/daemon.h"
#include "sys/clock.h"

static int64_t earlier(int64_t a_ns, int64_t b_ns)
{
	return MIN(a_ns, b_ns);
}

static int64_t follow_host(struct daemon *daemon, int64_t now_ns)
{
	unsigned changes = host_state_advance(&daemon->host, now_ns);

	if (changes & HOST_SITE)
		workers_set_site(&daemon->workers, daemon->host.site);
	if (changes & HOST_SPARED)
		blocker_request_review(&daemon->blocker);
	ruleset_repair_follow_host(&daemon->ruleset, changes);
	if (changes & HOST_LINKS) {
		workers_refresh(&daemon->workers, &daemon->config);
		cloak_follow_links(&daemon->cloak);
		shedding_request_survey(&daemon->shedding);
	}
	return daemon->host.due_ns;
}

static void ask_for_relay(struct daemon *daemon)
{
	if (config_needs_relay(&daemon->config))
		instance_ask_for_relay(&daemon->instance, daemon->log);
}

static int64_t follow_reload(struct daemon *daemon, int64_t now_ns)
{
	if (!reload_advance(&daemon->reload))
		return NEVER_NS;
	if (daemon->reload.stage == RELOAD_IDLE)
		ask_for_relay(daemon);
	return now_ns;
}

/*
 * Only verdicts from before the look at the host are taken, so that no block hits a new gateway.
 * A part that has worked returns now.
 */
static int64_t run_round(struct daemon *daemon)
{
	size_t verdicts = queue_count(&daemon->verdicts);
	int64_t now_ns = clock_steady_ns(), due_ns = follow_host(daemon, now_ns);

	due_ns = earlier(due_ns, blocker_advance(&daemon->blocker, verdicts, now_ns));
	due_ns = earlier(due_ns, cloak_advance(&daemon->cloak, now_ns));
	due_ns = earlier(due_ns, ruleset_repair_advance(&daemon->ruleset, now_ns));
	due_ns = earlier(due_ns, follow_reload(daemon, now_ns));
	due_ns = earlier(due_ns, lists_advance(&daemon->lists, now_ns));
	due_ns = earlier(due_ns, monitor_advance(&daemon->monitor, clock_steady_ns()));
	due_ns = earlier(due_ns, commands_advance(&daemon->commands, clock_steady_ns()));
	due_ns = earlier(due_ns, shedding_advance(&daemon->shedding, clock_steady_ns()));
	due_ns = earlier(due_ns, store_advance(&daemon->store,
	                                       blocker_is_consistent(&daemon->blocker), now_ns));
	due_ns = earlier(due_ns, known_clients_advance(&daemon->known, clock_steady_ns()));
	journal_advance(&daemon->exposures.journal, now_ns);
	if (daemon->ruleset.sets)
		answered_targets_advance(&daemon->answered, daemon->host.site, now_ns);
	return due_ns;
}

/* Returns whether to go on. */
static bool take_signal(struct daemon *daemon)
{
	struct signalfd_siginfo signal;

	if (read(daemon->signal_fd, &signal, sizeof(signal)) != sizeof(signal))
		return true;
	daemon->commands.reload_signalled |= signal.ssi_signo == SIGHUP;
	return signal.ssi_signo == SIGHUP;
}

void loop_run(struct daemon *daemon)
{
	eventfd_t ignored;

	ask_for_relay(daemon);
	for (;;) {
		int64_t due_ns = run_round(daemon);
		struct pollfd fds[] = {
			{ daemon->signal_fd, POLLIN },
			{ daemon->wake_fd, POLLIN },
			{ server_fd(daemon->server), POLLIN },
			{ daemon->instance.listener, POLLIN },
			{ ruleset_repair_fd(&daemon->ruleset), POLLIN },
			{ shedding_fd(&daemon->shedding), POLLIN },
			{ host_state_fd(&daemon->host), POLLIN },
		};

		poll(fds, ARRAY_SIZE(fds), clock_timeout_ms(due_ns));
		if (fds[0].revents && !take_signal(daemon))
			return;
		if (fds[1].revents)
			eventfd_read(daemon->wake_fd, &ignored);
		if (fds[2].revents)
			server_serve(daemon->server);
		if (fds[3].revents) {
			server_keep_reachable(daemon->server);
			instance_answer(&daemon->instance);
		}
	}
}
