#include "daemon/reload.h"

#include "sys/clock.h"

#define STUCK_NS (2 * SECOND_NS)

static void read_settings(void *context)
{
	struct reload *reload = context;

	reload->wanted = calloc(1, sizeof(*reload->wanted));
	if (!reload->wanted)
		reload->status =
			error_system(&reload->message, -ENOMEM, "cannot read the configuration");
	else if (reload->text.bytes)
		reload->status = settings_parse(reload->source, reload->text, reload->wanted,
		                                &reload->message);
	else
		reload->status = settings_read(reload->source, reload->wanted, &reload->message);
}

void reload_begin(struct reload *reload, const char *text, size_t size_bytes)
{
	reload->text = (struct contents){ (char *)text, size_bytes };
	reload->stage = RELOAD_READING;
	reload->began_ns = clock_steady_ns();
	job_start(&reload->job, read_settings, reload);
}

/* What was chosen at the start stays. Names in @message what the file would have otherwise. */
static void keep_fixed_settings(struct config *wanted, const struct config *running,
                                struct error *message)
{
	char names[64];

	snprintf(names, sizeof(names), "%s%s%s%s",
	         wanted->capture.backend != running->capture.backend ? ", backend" : "",
	         wanted->capture.ruleset != running->capture.ruleset ? ", ruleset" : "",
	         wanted->capture.group != running->capture.group ? ", group" : "",
	         wanted->capture.workers != running->capture.workers ? ", workers" : "");
	*message = (struct error){ "" };
	if (*names)
		error_set(message, 0, "changed in [capture], and in force only after a restart: %s",
		          names + strlen(", "));
	wanted->capture.backend = running->capture.backend;
	wanted->capture.ruleset = running->capture.ruleset;
	wanted->capture.group = running->capture.group;
	wanted->capture.workers = running->capture.workers;
}

static int configure(struct reload *reload, const struct config *config, struct error *error)
{
	int status = workers_configure(reload->workers, config, error);

	return status ? status : host_state_set_allow(reload->host, &config->block.allow, error);
}

/* The new rules are in force. */
static int apply(struct reload *reload, struct error *error)
{
	struct error ignored;
	int status = configure(reload, reload->wanted, error);

	if (status) {
		configure(reload, reload->config, &ignored);
		ruleset_repair_request(reload->ruleset);
		return status;
	}
	/* The parser starts from zeroes. NOLINTNEXTLINE(*memory-comparison,cert-*) */
	reload->changed = memcmp(reload->config, reload->wanted, sizeof(*reload->config)) != 0;
	*reload->config = *reload->wanted;
	ruleset_repair_end_update(reload->ruleset);
	workers_refresh(reload->workers, reload->config);
	blocker_request_review(reload->blocker);
	return 0;
}

static void end(struct reload *reload)
{
	if (reload->status) {
		error_at(&reload->message, 0, "not reloaded, the old configuration stays");
		reload->failure = reload->message;
	} else {
		reload->failure = (struct error){ "" };
		reload->awaits_restart = reload->message;
		error_set(
			&reload->message, 0, "configuration reloaded%s",
			*reload->awaits_restart.text
				? "; backend, ruleset, group and workers change only with a restart"
				: "");
	}
	log_message(reload->log, reload->status ? EVENT_ERROR : EVENT_NOTICE, "%s",
	            reload->message.text);
	if (!reload->status)
		log_event(reload->log, &(struct event){ EVENT_RELOADED });
	free(reload->wanted);
	reload->wanted = NULL;
	reload->stage = RELOAD_IDLE;
}

bool reload_advance(struct reload *reload)
{
	if (job_poll(&reload->job)) {
		reload->stage = RELOAD_WAITING;
		if (reload->status)
			end(reload);
	} else if (reload->stage == RELOAD_WAITING && !reload->ruleset->job.running) {
		keep_fixed_settings(reload->wanted, reload->config, &reload->message);
		ruleset_repair_begin_update(reload->ruleset, reload->wanted);
		reload->stage = RELOAD_LOADING;
	} else if (reload->stage == RELOAD_LOADING && !reload->ruleset->job.running) {
		int status = ruleset_repair_update_status(reload->ruleset, &reload->message);

		status = status ? status : apply(reload, &reload->message);
		/* The settings are good, so what went wrong is not their fault. */
		reload->status = status == -EINVAL ? -EIO : status;
		end(reload);
	} else {
		return false;
	}
	return true;
}

bool reload_is_stuck(const struct reload *reload, int64_t now_ns)
{
	return reload->stage == RELOAD_READING && now_ns - reload->began_ns > STUCK_NS;
}

void reload_stop(struct reload *reload)
{
	if (reload->job.running && !reload->text.bytes && !job_poll(&reload->job)) {
		job_abandon(&reload->job);
		return;
	}
	job_wait(&reload->job);
	free(reload->wanted);
}
