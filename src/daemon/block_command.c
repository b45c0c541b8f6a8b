#include "daemon/block_command.h"

#include "events/format.h"
#include "policy/fleet_blocks.h"

#define MAX_NAMED_SHORTENED 20

/* A single address that is to be blocked is in no range's way. */
static int write_scope(struct sync_scope *scope, const struct request *request,
                       bool has_foreign_blocks)
{
	const struct prefix_set *addresses = &request->addresses;
	int status = 0;

	scope->unblocking = request->type != REQUEST_BLOCK;
	if (request->type == REQUEST_UNBLOCK_ALL)
		status = prefix_set_add_all(&scope->prefixes, PREFIXES_ALL,
		                            ARRAY_SIZE(PREFIXES_ALL));
	for (size_t i = 0; i < addresses->count && !status; i++)
		if (scope->unblocking ||
		    (has_foreign_blocks && addresses->prefixes[i].length < ADDR_BITS))
			status = prefix_set_add(&scope->prefixes, addresses->prefixes[i]);
	prefix_set_seal(&scope->prefixes);
	return status;
}

static int write_request(struct block_command *command, struct call *call, int64_t now_ns)
{
	const struct policy *policy = &command->blocker->policy;
	struct request *request = &call->request;
	struct prefix_set *sources = &request->addresses;

	/* In order, a long list costs the table and the history far less. */
	if (sources->count)
		qsort(sources->prefixes, sources->count, sizeof(*sources->prefixes),
		      prefix_compare);
	if (write_scope(&command->scope, request, command->blocker->has_foreign_blocks) ||
	    (request->comment && !(command->comment = comment_new(request->comment))))
		return error_system(&call->error, -ENOMEM, "cannot keep the addresses");
	if (request->type != REQUEST_BLOCK)
		return policy_unblock(policy, request->type == REQUEST_UNBLOCK_ALL ? NULL : sources,
		                      now_ns, &command->task.request, &call->error);
	if (!command->blocker->sets)
		return error_set(&call->error, -ENOTSUP, "nothing can be blocked without nftables");
	uint32_t seconds = request->seconds ? request->seconds : policy->config->block.time_s;
	struct block terms = { .until_ns = now_ns + seconds * SECOND_NS,
		               .seconds = seconds,
		               .comment = command->comment };

	return policy_block(policy, sources, &terms, &command->task.request, command->notes,
	                    &command->skipped, &call->error);
}

static int write_fleet_request(struct block_command *command, struct call *call, int64_t now_ns)
{
	struct fleet_choice choice = { 0 };
	int status = fleet_choose(&command->blocker->policy, call->request.body,
	                          call->request.body_bytes, now_ns, &choice, &call->error);

	command->task.request = choice.enforced;
	if (choice.refused)
		error_set(&command->skipped, 0, "%zu are in force, and no more are made",
		          block_cap(ORIGIN_FLEET));
	if (!status && !command->blocker->sets && choice.enforced.changes.count)
		status = error_set(&call->error, -ENOTSUP,
		                   "nothing can be blocked without nftables");
	if (!status) {
		scans_prepare_for_fleet(&command->blocker->scans, &choice.enforced);
		scans_observe_for_fleet(&command->blocker->scans, &choice.observed, now_ns);
	}
	array_free(&choice.observed.changes);
	return status;
}

static void tell_of_shortened(const struct blocker_task *task, FILE *out)
{
	size_t count = 0;

	ARRAY_FOR_EACH(change, &task->request.changes)
		if (change->type == CHANGE_BLOCK &&
		    change->before.until_ns - change->block.until_ns >= SECOND_NS &&
		    ++count <= MAX_NAMED_SHORTENED)
			status_write_shortened(out, &change->before, &change->block);
	if (count > MAX_NAMED_SHORTENED)
		fprintf(out, "and %zu more were shortened\n", count - MAX_NAMED_SHORTENED);
}

static int end_blocking(struct block_command *command, struct call *call)
{
	tell_of_shortened(&command->task, command->notes);
	if (call->request.type == REQUEST_BLOCK)
		open_sessions_write(&command->open_sessions, command->notes);
	return *command->skipped.text ? error_set(&call->error, -EPERM, "%s", command->skipped.text)
	                              : 0;
}

static int end_unblocking(struct block_command *command, struct call *call)
{
	const struct prefix_set *sources = &call->request.addresses;

	workers_forget(command->workers, &command->scope.prefixes);
	cloak_forget(command->blocker->scans.cloak, &command->scope.prefixes);
	if (!sources->count && blocks_count_of(&command->blocker->blocks, ORIGIN_FEED))
		fputs("what the feeds block stays blocked, unless it is in allow\n",
		      command->notes);
	if (*command->task.foreign.text)
		return error_set(&call->error, -EBUSY, "%s", command->task.foreign.text);
	for (size_t i = 0; i < sources->count; i++) {
		const char *feed = lists_explain(command->lists, sources->prefixes[i]).feed;

		if (feed)
			return error_set(&call->error, -EBUSY,
			                 "%s stays blocked by the feed %s; add it to allow",
			                 prefix_text(sources->prefixes[i]).text, feed);
	}
	return policy_check_unblocked(&command->blocker->policy, sources, &call->error);
}

static bool is_blocking(const struct call *call)
{
	return call->request.type == REQUEST_BLOCK || call->request.type == REQUEST_RELAY_FLEET;
}

void call_answer_json(struct call *call, json_t *object)
{
	if (call->status)
		json_object_set_new(object, "error", event_string(call->error.text));
	json_dumpf(object, call->out, JSON_COMPACT);
	fputc('\n', call->out);
	json_decref(object);
}

static void answer_json(const struct blocker_task *task, char *notes, struct call *call)
{
	json_t *object = json_pack("{sb sI}", "changed", task->count || task->forgotten,
	                           is_blocking(call) ? "made" : "lifted", (json_int_t)task->count);
	json_t *lines = json_array();

	if (is_blocking(call))
		json_object_set_new(object, "renewed", json_integer((json_int_t)task->renewed));
	for (const char *line; (line = strsep(&notes, "\n")) && *line;)
		json_array_append_new(lines, event_string(line));
	json_object_set_new(object, "notes", lines);
	call_answer_json(call, object);
}

static void answer_text(const struct blocker_task *task, const char *notes, struct call *call)
{
	fprintf(call->out, "%s%zu block%s %s", notes ? notes : "", task->count,
	        task->count == 1 ? "" : "s", is_blocking(call) ? "made" : "lifted");
	if (task->renewed)
		fprintf(call->out, ", %zu renewed", task->renewed);
	fputc('\n', call->out);
}

static void answer_and_free(struct block_command *command, struct call *call)
{
	struct blocker_task *task = &command->task;
	bool was_applied = task->done && !task->request.status;

	if (command->notes)
		fclose(command->notes);
	if (call->request.json)
		answer_json(task, was_applied ? command->notes_text.bytes : NULL, call);
	else if (was_applied)
		answer_text(task, command->notes_text.bytes, call);
	free(command->notes_text.bytes);
	array_free(&task->request.changes);
	prefix_set_free(&command->scope.prefixes);
	comment_release(command->comment);
	*command = (struct block_command){ command->blocker, command->lists, command->workers,
		                           command->wake_fd };
}

int block_command_begin(struct block_command *command, struct call *call, int64_t now_ns)
{
	struct contents *notes = &command->notes_text;

	command->task.scope = &command->scope;
	command->notes = open_memstream(&notes->bytes, &notes->size_bytes);
	if (!command->notes)
		call->status = error_system(&call->error, -ENOMEM, "cannot change the blocks");
	else if (call->request.type == REQUEST_RELAY_FLEET)
		call->status = write_fleet_request(command, call, now_ns);
	else
		call->status = write_request(command, call, now_ns);
	if (call->status) {
		answer_and_free(command, call);
		return call->status;
	}
	if (call->request.type == REQUEST_BLOCK)
		open_sessions_find(&command->open_sessions, command->wake_fd,
		                   &call->request.addresses, command->blocker->policy.spared);
	blocker_begin(command->blocker, &command->task);
	return 0;
}

bool block_command_poll(struct block_command *command, struct call *call)
{
	const struct block_request *request = &command->task.request;
	struct job *job = &command->open_sessions.job;

	if (!command->task.done || (job->running && !job_poll(job)))
		return false;
	if (request->status) {
		call->error = request->error;
		call->status =
			error_at(&call->error, request->status == -EINVAL ? -EIO : request->status,
		                 "nothing was %s", is_blocking(call) ? "blocked" : "lifted");
	} else {
		call->status = (is_blocking(call) ? end_blocking : end_unblocking)(command, call);
	}
	answer_and_free(command, call);
	return true;
}

void block_command_wait(struct block_command *command)
{
	job_wait(&command->open_sessions.job);
}
