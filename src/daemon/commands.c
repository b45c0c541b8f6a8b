#include "daemon/commands.h"

#include "daemon/why.h"
#include "events/metrics.h"
#include "sys/clock.h"

#define REPAIR_WAIT_NS (2 * SECOND_NS)
#define DISK_WAIT_NS (10 * SECOND_NS)

static bool is_question(enum request_type type)
{
	return type <= REQUEST_LAST_QUESTION;
}

static bool is_list(enum request_type type)
{
	return type == REQUEST_LIST || type == REQUEST_LIST_JSON || type == REQUEST_LIST_PLAIN;
}

static bool is_reload(enum request_type type)
{
	return type == REQUEST_RELOAD || type == REQUEST_RELOAD_TEXT;
}

/* These depend on no state of the table. */
static bool is_attended_at_once(struct commands *commands, struct call *call)
{
	const struct request *request = &call->request;
	struct server *server = commands->overview.server;

	switch (request->type) {
	case REQUEST_EVENTS:
		if (!server_hand_over(server, call, followers_add, commands->followers))
			return true;
		call->status = error_set(&call->error, -EUSERS, "too many followers");
		break;
	case REQUEST_RELAY_STATUS:
		relay_watch_hear(&commands->overview.monitor->relay, request->body,
		                 request->body_bytes, clock_steady_ns());
		break;
	case REQUEST_RELAY_LIST:
		call->status = lists_offer(commands->lists, request->body, request->body_bytes,
		                           &call->error);
		break;
	default:
		return false;
	}
	server_reply(server, call);
	return true;
}

void commands_init(struct commands *commands)
{
	commands->change =
		(struct block_command){ commands->blocker, commands->lists,
		                        commands->overview.workers, commands->list_job.wake_fd };
}

void commands_take(void *context, struct call *call)
{
	struct commands *commands = context;

	if (is_attended_at_once(commands, call))
		return;
	commands->pending[commands->count++] =
		(struct command){ call, .deadline_ns = clock_steady_ns() + REPAIR_WAIT_NS };
}

static void answer_question(const struct overview *overview, struct call *call)
{
	switch (call->request.type) {
	case REQUEST_STATUS:
		overview_write_status(overview, status_write_text, call->out);
		break;
	case REQUEST_STATUS_JSON:
		overview_write_status(overview, status_write_json, call->out);
		break;
	case REQUEST_STATUS_PROMETHEUS:
		overview_write_status(overview, metrics_write, call->out);
		break;
	case REQUEST_WHY:
	case REQUEST_WHY_JSON:
		if (call->request.addresses.count)
			why_write(overview, call->request.addresses.prefixes[0],
			          call->request.type == REQUEST_WHY_JSON, call->out);
		break;
	default:
		fputs(settings_path(overview->reload->source), call->out);
	}
}

static int begin_list(struct commands *commands, struct call *call)
{
	commands->listing = (struct listing){ .write = call->request.type == REQUEST_LIST
		                                               ? status_write_block_text
		                                       : call->request.type == REQUEST_LIST_PLAIN
		                                               ? status_write_block_plain
		                                               : status_write_block_json,
		                              .out = call->out };
	if (overview_copy_blocks(&commands->overview, &commands->listing))
		return error_system(&call->error, -ENOMEM, "cannot list the blocks");
	job_start(&commands->list_job, overview_write_list, &commands->listing);
	return 0;
}

static int begin_change(struct commands *commands, struct call *call, int64_t now_ns)
{
	const struct request *request = &call->request;

	if (!is_reload(request->type))
		return block_command_begin(&commands->change, call, now_ns);
	reload_begin(commands->reload, request->type == REQUEST_RELOAD_TEXT ? request->body : NULL,
	             request->body_bytes);
	return 0;
}

static void answer_reload(const struct reload *reload, struct call *call)
{
	call->status = reload->status;
	if (call->status)
		call->error = reload->message;
	if (call->request.json)
		call_answer_json(call,
		                 json_pack("{sb sb}", "changed", !call->status && reload->changed,
		                           "needs_restart", *reload->awaits_restart.text));
	else if (!call->status)
		fprintf(call->out, "%s\n", reload->message.text);
}

/* Returns whether it has ended, and then the call has its status. */
static bool has_ended(struct commands *commands, struct call *call)
{
	if (is_list(call->request.type))
		return job_poll(&commands->list_job);
	if (!is_reload(call->request.type))
		return block_command_poll(&commands->change, call);
	if (commands->reload->stage != RELOAD_IDLE)
		return false;
	answer_reload(commands->reload, call);
	return true;
}

enum progress {
	PROGRESS_NONE,
	PROGRESS_SOME,
	PROGRESS_DONE,
};

/* @first: no older command of its kind, a change or a list, is waiting or running. */
static enum progress try_to_begin(struct commands *commands, struct command *command, bool first,
                                  int64_t now_ns)
{
	struct call *call = command->call;
	enum request_type type = call->request.type;

	if (now_ns < command->deadline_ns && ruleset_repair_is_busy(commands->overview.ruleset))
		return PROGRESS_NONE;
	if (is_question(type) && !is_list(type)) {
		answer_question(&commands->overview, call);
		return PROGRESS_DONE;
	}
	if (!first || (is_list(type) ? !blocker_is_consistent(commands->blocker)
	                             : !blocker_is_free(commands->blocker, now_ns)))
		return PROGRESS_NONE;
	/* One that SIGHUP has begun, or that is stuck. */
	if (is_reload(type) && commands->reload->stage != RELOAD_IDLE)
		return PROGRESS_NONE;
	call->status =
		is_list(type) ? begin_list(commands, call) : begin_change(commands, call, now_ns);
	command->stage = COMMAND_RUNNING;
	return call->status ? PROGRESS_DONE : PROGRESS_SOME;
}

/* What it has changed is on disk. After a reload, the feeds that it has changed are in force. */
static bool has_settled(const struct commands *commands, const struct command *command)
{
	return journal_has_settled(&commands->overview.store->journal, command->noted) &&
	       (!is_reload(command->call->request.type) || lists_have_settled(commands->lists));
}

static enum progress advance(struct commands *commands, struct command *command, bool first,
                             int64_t now_ns)
{
	const struct store *store = commands->overview.store;

	switch (command->stage) {
	case COMMAND_WAITING:
		return try_to_begin(commands, command, first, now_ns);
	case COMMAND_RUNNING:
		if (!has_ended(commands, command->call))
			return PROGRESS_NONE;
		command->stage = COMMAND_ENDED;
		/* The relay's next offer is not to wait for the disk. */
		return is_list(command->call->request.type) ||
		                       command->call->request.type == REQUEST_RELAY_FLEET
		               ? PROGRESS_DONE
		               : PROGRESS_SOME;
	case COMMAND_ENDED:
		if (!blocker_is_free(commands->blocker, now_ns))
			return PROGRESS_NONE;
		*command = (struct command){ command->call, COMMAND_SAVING, now_ns + DISK_WAIT_NS,
			                     store->journal.noted };
		return PROGRESS_SOME;
	default:
		return now_ns >= command->deadline_ns || has_settled(commands, command)
		               ? PROGRESS_DONE
		               : PROGRESS_NONE;
	}
}

int64_t commands_advance(struct commands *commands, int64_t now_ns)
{
	bool list_ahead = false, change_ahead = false, reloading = false;
	int64_t due_ns = NEVER_NS;
	size_t kept = 0;

	for (size_t i = 0; i < commands->count; i++) {
		struct command command = commands->pending[i];
		enum request_type type = command.call->request.type;
		enum progress progress = advance(
			commands, &command, is_list(type) ? !list_ahead : !change_ahead, now_ns);

		if (progress != PROGRESS_NONE)
			due_ns = now_ns;
		if (progress == PROGRESS_DONE) {
			server_reply(commands->overview.server, command.call);
			continue;
		}
		if (command.deadline_ns > now_ns)
			due_ns = MIN(due_ns, command.deadline_ns);
		list_ahead |= is_list(type);
		change_ahead |= !is_question(type) && command.stage != COMMAND_SAVING &&
		                !(is_reload(type) && reload_is_stuck(commands->reload, now_ns));
		reloading |= is_reload(type) && command.stage == COMMAND_RUNNING;
		commands->pending[kept++] = command;
	}
	commands->count = kept;
	if (commands->reload_signalled && !reloading && commands->reload->stage == RELOAD_IDLE) {
		commands->reload_signalled = false;
		reload_begin(commands->reload, NULL, 0);
	}
	return due_ns;
}

void commands_stop(struct commands *commands)
{
	job_wait(&commands->list_job);
	block_command_wait(&commands->change);
	/* Its text belongs to a call. */
	if (commands->count && commands->reload->text.bytes)
		job_wait(&commands->reload->job);
	for (size_t i = 0; i < commands->count; i++) {
		struct command *command = &commands->pending[i];
		struct call *call = command->call;

		if (command->stage == COMMAND_WAITING ||
		    (command->stage == COMMAND_RUNNING && !is_list(call->request.type) &&
		     !has_ended(commands, call)))
			call->status =
				error_set(&call->error, -ESHUTDOWN, "the daemon is stopping");
		server_reply(commands->overview.server, call);
	}
	commands->count = 0;
}
