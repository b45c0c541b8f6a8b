/* The commands that the running daemon carries out. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "cli/no_daemon.h"
#include "config/address_list.h"
#include "control/client.h"
#include "control/instance.h"
#include "events/lines.h"

#define FOLLOW_AGAIN_MS 100

static int ask(enum request_type type, const char *words, struct contents body, struct error *error)
{
	struct reply reply;
	int status = client_ask(type, words, body, &reply, error);

	if (status)
		return status;
	fputs(reply.output, stdout);
	if (reply.exit_status != EXIT_DONE)
		status = error_set(error, reply.exit_status == EXIT_USAGE ? -EINVAL : -EIO, "%s",
		                   reply.complaint);
	free(reply.whole.bytes);
	return status;
}

static int ask_simply(enum request_type type, struct error *error)
{
	return ask(type, "", (struct contents){ 0 }, error);
}

static int ask_to_change(enum request_type type, const struct arguments *arguments,
                         struct contents body, struct error *error)
{
	const char *json = arguments->given & OPTION_JSON ? " json" : "";
	char words[32];

	snprintf(words, sizeof(words), " %u%s", arguments->for_s, json);
	return ask(type, arguments->for_s ? words : json, body, error);
}

static int add_standard_input(struct prefix_set *addresses, struct error *error)
{
	struct contents input;
	int status = file_read_fd(STDIN_FILENO, REQUEST_MAX_BYTES, &input);

	if (status == -EFBIG)
		return error_set(error, -EINVAL, "standard input: larger than %d bytes",
		                 REQUEST_MAX_BYTES);
	if (status)
		return error_system(error, status, "cannot read standard input");
	status = address_list_read(input.bytes, input.size_bytes, "standard input",
	                           REQUEST_MAX_ADDRESSES, addresses, error);
	free(input.bytes);
	return status;
}

/* @operands ends with NULL. */
static int add_operands(char *const *operands, struct prefix_set *addresses, struct error *error)
{
	int status = 0;

	for (; *operands && !status; operands++) {
		struct prefix prefix;
		bool took_next;

		if (!strcmp(*operands, "-")) {
			status = add_standard_input(addresses, error);
			continue;
		}
		status = address_read(operands[0], operands[1], &prefix, &took_next, error);
		if (!status && prefix_set_add(addresses, prefix))
			status = error_system(error, -ENOMEM, "cannot keep the addresses");
		operands += took_next;
	}
	return status;
}

int read_one_address(char *const *operands, struct prefix *prefix, struct error *error)
{
	struct prefix_set addresses = { 0 };
	int status = add_operands(operands, &addresses, error);

	if (!status && addresses.count)
		*prefix = *addresses.prefixes;
	else if (!status)
		status = error_set(error, -EINVAL, "standard input has no address");
	prefix_set_free(&addresses);
	return status;
}

static int ask_about(enum request_type type, const struct arguments *arguments, struct error *error)
{
	struct prefix_set addresses = { 0 };
	struct contents body = { 0 };
	FILE *out = open_memstream(&body.bytes, &body.size_bytes);

	if (!out)
		return error_system(error, -errno, "cannot keep the addresses");
	int status = add_operands(arguments->operands, &addresses, error);

	if (arguments->reason)
		fprintf(out, "%s%c", arguments->reason, '\0');
	for (size_t i = 0; i < addresses.count; i++)
		fprintf(out, "%s\n", prefix_text(addresses.prefixes[i]).text);
	if (fclose(out) && !status)
		status = error_system(error, -ENOMEM, "cannot keep the addresses");
	if (!status)
		status = ask_to_change(type, arguments, body, error);
	if (status == -ECONNREFUSED && type == REQUEST_UNBLOCK)
		status = no_daemon_unblock(&addresses, arguments->given & OPTION_JSON, error);
	prefix_set_free(&addresses);
	free(body.bytes);
	return status;
}

static void print_health(const json_t *status)
{
	const json_t *degraded = json_object_get(status, "degraded");
	const json_t *troubles = json_object_get(status, "troubles");
	size_t printed = 0;

	if (!json_array_size(degraded))
		printf("OK: working, and seeing everything (mode %s)", line_word(status, "mode"));
	for (size_t i = 0; i < json_array_size(troubles); i++)
		printf("%s%s", printed++ ? "; " : "DEGRADED: ",
		       json_string_value(json_array_get(troubles, i)));
	/* The counters come first, and then the word for the troubles. */
	for (size_t i = 0; i + (json_array_size(troubles) > 0) < json_array_size(degraded); i++)
		printf("%s%s is rising", printed++ ? "; " : "DEGRADED: ",
		       json_string_value(json_array_get(degraded, i)));
	putchar('\n');
}

/* Monitors read standard output, so that gets the line whatever goes wrong. */
static int check_health(struct error *error)
{
	struct reply reply = { 0 };
	int status = client_ask(REQUEST_STATUS_JSON, "", (struct contents){ 0 }, &reply, error);
	json_t *answer = status ? NULL : json_loads(reply.output, 0, NULL);
	bool healthy = answer && !json_array_size(json_object_get(answer, "degraded"));

	if (answer)
		print_health(answer);
	else
		printf("FAILED: %s\n", status ? error->text : reply.complaint);
	json_decref(answer);
	free(reply.whole.bytes);
	return already_said(error, healthy ? 0 : -EIO);
}

int command_status(struct arguments *arguments, struct error *error)
{
	if (arguments->given & OPTION_CHECK)
		return check_health(error);
	if (arguments->given & OPTION_PROMETHEUS)
		return ask_simply(REQUEST_STATUS_PROMETHEUS, error);
	return ask_simply(arguments->given & OPTION_JSON ? REQUEST_STATUS_JSON : REQUEST_STATUS,
	                  error);
}

int command_list(struct arguments *arguments, struct error *error)
{
	bool json = arguments->given & OPTION_JSON, plain = arguments->given & OPTION_PLAIN;
	int status = ask_simply(json    ? REQUEST_LIST_JSON
	                        : plain ? REQUEST_LIST_PLAIN
	                                : REQUEST_LIST,
	                        error);

	if (status != -ECONNREFUSED)
		return status;
	return no_daemon_list(json    ? status_write_block_json
	                      : plain ? status_write_block_plain
	                              : status_write_block_text,
	                      error);
}

/* Until the daemon hangs up, or the output fails. A last line that was cut off is left out. */
static void print_events(FILE *events, bool json)
{
	size_t size_bytes = 0;
	char *line = NULL;
	ssize_t length;

	while ((length = getline(&line, &size_bytes, events)) > 0 && line[length - 1] == '\n') {
		line[length - 1] = '\0';
		(json ? event_write_json : event_write_text)(stdout, line);
		if (fflush(stdout))
			break;
	}
	free(line);
	fclose(events);
}

/* Fails only if the daemon may not be followed, or nobody reads the output any more. */
static int follow_again(FILE **events, struct error *error)
{
	struct pollfd output = { .fd = STDOUT_FILENO };
	int status;

	print_warning("the daemon has hung up; waiting for it");
	do {
		if (poll(&output, 1, FOLLOW_AGAIN_MS) > 0)
			return already_said(error, -EPIPE);
		status = client_follow(CLIENT_ROOT, events, error);
	} while (status && status != -EPERM && status != -EACCES);
	if (!status)
		print_warning("following again; '" PACKAGE " history' has any events in between");
	return status;
}

int command_events(struct arguments *arguments, struct error *error)
{
	FILE *events;
	int status = client_follow(CLIENT_ROOT, &events, error);

	while (!status) {
		print_events(events, arguments->given & OPTION_JSON);
		if (ferror(stdout))
			break;
		status = follow_again(&events, error);
	}
	return status;
}

int command_block(struct arguments *arguments, struct error *error)
{
	return ask_about(REQUEST_BLOCK, arguments, error);
}

int command_unblock(struct arguments *arguments, struct error *error)
{
	bool all = arguments->given & OPTION_ALL;

	if (all == (arguments->operand_count > 0))
		return error_set(error, -EINVAL, "unblock takes either addresses or --all");
	if (!all)
		return ask_about(REQUEST_UNBLOCK, arguments, error);
	struct prefix_set everything = { PREFIXES_ALL, ARRAY_SIZE(PREFIXES_ALL) };
	int status = ask_to_change(REQUEST_UNBLOCK_ALL, arguments, (struct contents){ 0 }, error);

	return status == -ECONNREFUSED
	               ? no_daemon_unblock(&everything, arguments->given & OPTION_JSON, error)
	               : status;
}

/* The daemon has given up root, so the files are read here, if they are those that root chose. */
int command_reload(struct arguments *arguments, struct error *error)
{
	struct contents text = { 0 };
	struct reply reply;
	int status = client_ask(REQUEST_CONFIG_PATH, "", text, &reply, error);

	if (status)
		return status;
	struct settings_source source = { reply.output, .fd = -1 };

	/* Only the default file may be missing, and the daemon knows whether it once was there. */
	if (reply.output[0] == '/' && instance_has_config_path(reply.output) &&
	    !settings_bundle(&source, &text, error))
		status = ask_to_change(REQUEST_RELOAD_TEXT, arguments, text, error);
	else
		status = ask_to_change(REQUEST_RELOAD, arguments, (struct contents){ 0 }, error);
	file_close(&source.fd);
	free(text.bytes);
	free(reply.whole.bytes);
	return status;
}
