/* Start and stop: each part is given the others that it needs. */
#include "daemon/daemon.h"

#include <errno.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include "firewall/loader.h"
#include "history/database.h"
#include "sys/clock.h"
#include "sys/heap.h"
#include "sys/random.h"
#include "sys/service.h"

/* Before any thread is made, since each inherits the mask. */
static int open_signals(struct daemon *daemon, struct error *error)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGHUP);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	daemon->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	daemon->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (daemon->signal_fd < 0 || daemon->wake_fd < 0)
		return error_system(error, -errno, "cannot wait for signals");
	return 0;
}

static int open_workers(struct daemon *daemon, struct error *error)
{
	const struct config *config = &daemon->config;
	struct engine_setup engine = { .shards = capture_workers(config), .config = config };
	int status = random_key(&engine.key, error);

	if (!status && queue_init(&daemon->verdicts, daemon->wake_fd))
		status = error_system(error, -ENOMEM, "cannot make the queue of verdicts");
	if (!status && !(status = workers_init(&daemon->workers, engine, &daemon->verdicts, error)))
		workers_set_site(&daemon->workers, daemon->host.site);
	if (!status)
		workers_refresh(&daemon->workers, config);
	return status;
}

static int open_sinks(struct daemon *daemon, struct error *error)
{
	daemon->history = history_writer_new(HISTORY_PATH);
	daemon->followers = followers_new();
	if (!daemon->history || !daemon->followers ||
	    log_add_sink(daemon->log, &history_writer_calls, daemon->history, NULL) ||
	    log_add_sink(daemon->log, &followers_calls, daemon->followers, followers_exist))
		return error_system(error, -ENOMEM, "cannot open the history");
	history_writer_configure(daemon->history, &daemon->config);
	return 0;
}

static void join_parts(struct daemon *daemon, struct settings_source *source)
{
	struct config *config = &daemon->config;
	struct job job = { daemon->wake_fd };
	struct log *log = daemon->log;
	int64_t now_ns = clock_steady_ns();

	daemon->sysctls = (struct sysctls){ daemon->instance.run_directory, log };
	blocker_init(&daemon->blocker,
	             &(struct blocker_setup){ config, &daemon->host.spared, &daemon->verdicts,
	                                      &daemon->store, log, daemon->wake_fd, &daemon->known,
	                                      &daemon->exposures, &daemon->cloak });
	store_open(&daemon->store, &daemon->blocker.blocks.table, daemon->instance.run_directory,
	           daemon->wake_fd, log);
	daemon->exposures = (struct exposures){ config, &daemon->host, log };
	exposures_open(&daemon->exposures, daemon->instance.run_directory, daemon->wake_fd);
	daemon->known = (struct known_clients){ config, &daemon->host,
		                                &daemon->blocker.blocks.table, log, job };
	known_clients_open(&daemon->known, daemon->instance.run_directory);
	daemon->answered = (struct answered_targets){ &daemon->workers, log, now_ns, job };
	daemon->synguard = (struct synguard){ config, &daemon->host,         &daemon->sysctls,
		                              log,    workers_order_cookies, &daemon->workers };
	daemon->shedding =
		(struct shedding){ config, &daemon->workers, &daemon->ruleset, &daemon->host, log,
		                   job };
	daemon->monitor = (struct monitor){ config,
		                            &daemon->workers,
		                            &daemon->blocker,
		                            &daemon->ruleset,
		                            &daemon->synguard,
		                            &daemon->shedding,
		                            daemon->history,
		                            log };
	daemon->lists = (struct lists){ config, &daemon->host, &daemon->blocker, log, job };
	daemon->reload = (struct reload){
		source,           config,           &daemon->host, &daemon->workers,
		&daemon->blocker, &daemon->ruleset, log,           job
	};
	daemon->commands =
		(struct commands){ { config, &daemon->workers, &daemon->blocker, &daemon->store,
		                     &daemon->ruleset, &daemon->reload, &daemon->monitor,
		                     &daemon->lists, .started_ns = now_ns },
		                   &daemon->blocker,
		                   &daemon->reload,
		                   &daemon->lists,
		                   daemon->followers,
		                   job };
	commands_init(&daemon->commands);
}

static int open_backend(struct daemon *daemon, const struct capture_backend *backend,
                        const struct error *no_table, struct error *error)
{
	struct workers *workers = &daemon->workers;
	struct capture_setup setup = { &daemon->config, workers->count, daemon->log,
		                       &daemon->verdicts.last_settled };
	int status = privilege_require(backend->opening_capabilities, error);

	if (!status)
		status = backend->open(&workers->capture, &setup, error);
	if (status)
		return status;
	workers->backend = backend;
	if (daemon->ruleset.sets)
		status = ruleset_repair_install(&daemon->ruleset, error);
	else
		status = error_set(error, -ENOTSUP, "%s", no_table->text);
	if (status && backend->sees_without_table) {
		ruleset_repair_close(&daemon->ruleset);
		error_set(&daemon->ruleset.trouble, status, "cannot block, only report: %s",
		          error->text);
		log_message(daemon->log, EVENT_ERROR, "%s", daemon->ruleset.trouble.text);
		return 0;
	}
	if (status) {
		backend->close(workers->capture);
		workers->capture = NULL;
	}
	return status;
}

static int open_capture(struct daemon *daemon, const struct error *no_table, struct error *error)
{
	const struct capture_backend *first = capture_backend(daemon->config.capture.backend);
	struct error why;

	shedding_prepare(&daemon->shedding, first);
	if (daemon->config.capture.backend != BACKEND_AUTO)
		return open_backend(daemon, first, no_table, error);
	if (!open_backend(daemon, first, no_table, &why))
		return 0;
	int status = open_backend(daemon, first->fallback, no_table, error);

	if (status)
		return error_at(error, status, "%s; the fallback failed too", why.text);
	log_message(daemon->log, EVENT_NOTICE, "falling back to the %s back end: %s",
	            config_backend_name(first->fallback->id), why.text);
	return 0;
}

static int open_firewall(struct daemon *daemon, struct error *error)
{
	struct ruleset_repair_setup setup = { &daemon->config,  &daemon->host,     &daemon->workers,
		                              &daemon->blocker, &daemon->synguard, daemon->log,
		                              daemon->wake_fd };
	struct error no_table;

	ruleset_repair_open(&daemon->ruleset, &setup, &no_table);
	blocker_load(&daemon->blocker, daemon->instance.after_crash ? daemon->ruleset.sets : NULL);
	return open_capture(daemon, &no_table, error);
}

/* The filter comes first, so that no packet is parsed without it. */
static int start_threads(struct daemon *daemon, struct error *error)
{
	const struct capture_backend *backend = daemon->workers.backend;
	struct event ready = { EVENT_READY,
		               .ready = { config_backend_name(backend->id),
		                          config_block_mode_name(daemon->config.block.mode),
		                          daemon->workers.count } };
	int status = privilege_filter_calls(error);

	if (!status)
		status = workers_start(&daemon->workers, error);
	if (!status)
		status = log_start(daemon->log, error);
	if (!status)
		log_release(daemon->log, &ready);
	return status;
}

/* An error ends the start, and is printed then. */
static void log_warning(void *log, enum config_severity severity, const char *message)
{
	if (severity == CONFIG_WARNING)
		log_message(log, EVENT_NOTICE, "%s", message);
}

static int start(struct daemon *daemon, struct settings_source *source, bool json,
                 struct error *error)
{
	struct identity identity;

	daemon->log = log_new(json);
	if (!daemon->log)
		return error_system(error, -ENOMEM, "cannot open the log");
	struct config_reporter reporter = { log_warning, daemon->log };
	int status = settings_check(source, &daemon->config, &reporter, error);

	if (status || (status = capture_check_built(daemon->config.capture.backend, error)))
		return status;
	if ((status = privilege_require(CAPABILITY(CAP_NET_ADMIN), error)) ||
	    (status = privilege_choose(&identity, error)) ||
	    (status = open_signals(daemon, error)) || (status = loader_open(&identity, error)) ||
	    (status = instance_open(&daemon->instance, &identity, settings_path(source),
	                            daemon->log, error)) ||
	    (status = host_state_open(&daemon->host, daemon->wake_fd, daemon->log, error)) ||
	    (status = host_state_set_allow(&daemon->host, &daemon->config.block.allow, error)) ||
	    (status = cloak_init(&daemon->cloak, &daemon->config, error)) ||
	    (status = open_workers(daemon, error)) || (status = open_sinks(daemon, error)))
		return status == -EINVAL ? -EIO : status;
	join_parts(daemon, source);
	lists_open(&daemon->lists);
	if ((status = open_firewall(daemon, error)) ||
	    (status = shedding_open(&daemon->shedding, error)) ||
	    (status = server_open(&daemon->server, commands_take, &daemon->commands, error)) ||
	    (status = privilege_drop(&identity, CAPABILITY(CAP_NET_ADMIN), error)) ||
	    (status = start_threads(daemon, error)))
		return status == -EINVAL ? -EIO : status;
	source->is_daemons = true;
	daemon->commands.overview.server = daemon->server;
	heap_trim();
	return 0;
}

/* Also after a start that has failed half way. */
static void stop(struct daemon *daemon, bool started)
{
	answered_targets_stop(&daemon->answered);
	workers_stop(&daemon->workers);
	if (started)
		blocker_save(&daemon->blocker);
	known_clients_close(&daemon->known);
	journal_close(&daemon->exposures.journal);
	if (started)
		monitor_stop(&daemon->monitor);
	commands_stop(&daemon->commands);
	lists_close(&daemon->lists);
	shedding_close(&daemon->shedding);
	ruleset_repair_close(&daemon->ruleset);
	loader_close();
	reload_stop(&daemon->reload);
	server_close(daemon->server);
	workers_free(&daemon->workers);
	queue_free(&daemon->verdicts);
	store_close(&daemon->store);
	blocker_free(&daemon->blocker);
	cloak_free(&daemon->cloak);
	host_state_close(&daemon->host);
	instance_close(&daemon->instance);
	log_free(daemon->log);
}

int daemon_run(struct settings_source *source, bool json, struct error *error)
{
	/* It lasts as long as the process, as does the descriptor that jobs write: one may be
	 * stuck. */
	static struct daemon daemon;

	heap_configure();
	daemon.instance = (struct instance){ -1, -1 };
	int status = start(&daemon, source, json, error);

	if (!status) {
		service_notify("READY=1");
		loop_run(&daemon);
		service_notify("STOPPING=1");
	}
	stop(&daemon, !status);
	return status;
}
