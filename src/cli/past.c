/* The commands that read the history, whether or not the daemon runs: history, report and why. */
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "cli/fleet_report.h"
#include "control/client.h"
#include "control/fleet_client.h"
#include "control/instance.h"
#include "events/lines.h"
#include "feeds/list_file.h"
#include "history/query.h"
#include "report/inputs.h"
#include "report/page.h"
#include "sys/clock.h"
#include "sys/privilege.h"

#define DEFAULT_REPORT_NS (7 * DAY_NS)
#define DEFAULT_TOP 10
#define MOST_EXPLAINED 20

/* The daemon's user can write the file, so root reads it with no more rights than that user has. */
static int open_history(sqlite3 **db, struct error *error)
{
	struct stat folder;

	if (!geteuid() && !stat(STATE_DIR, &folder) && folder.st_uid) {
		int status = privilege_drop(&(struct identity){ folder.st_uid, folder.st_gid }, 0,
		                            error);

		if (status)
			return status;
	}
	int status = database_open(db, HISTORY_PATH, false, error);

	if (status == -ENOENT)
		return error_set(error, status, "there is no history yet (" HISTORY_PATH ")");
	return status == -EACCES ? error_set(error, status,
	                                     "only root may read the history (" HISTORY_PATH ")")
	                         : status;
}

int command_history(struct arguments *arguments, struct error *error)
{
	unsigned format = arguments->given & (OPTION_JSON | OPTION_CSV);
	struct history_query query = { .since_ms = arguments->since_ns / MILLISECOND_NS,
		                       .until_ms = arguments->until_ns / MILLISECOND_NS,
		                       .events = arguments->events };
	struct prefix source;
	sqlite3 *db;
	int status = arguments->operand_count
	                     ? read_one_address(arguments->operands, &source, error)
	                     : 0;

	if (status || (status = open_history(&db, error)))
		return status;
	query.source = arguments->operand_count ? &source : NULL;
	if (format == OPTION_CSV)
		event_write_csv_heading(stdout);
	status = history_each(db, query,
	                      format == OPTION_CSV ? event_write_csv
	                      : format             ? event_write_json
	                                           : event_write_text,
	                      stdout, error);
	sqlite3_close(db);
	return status;
}

/* Files are judged by the settings. The history is worth a report even if those are faulty. */
static int read_settings(struct arguments *arguments, struct config *config, struct error *error)
{
	int status = settings_read(&arguments->settings, config, error);

	if (!status || arguments->operand_count)
		return status;
	print_warning("%s; the report goes by the default settings", error->text);
	return settings_parse(&(struct settings_source){ .fd = -1 }, (struct contents){ 0 }, config,
	                      error);
}

static int read_files(const struct arguments *arguments, const struct config *config,
                      struct figures *figures, struct report_scope *scope, struct error *error)
{
	struct labels labels = { 0 };
	struct report_files files = { .paths = arguments->operands,
		                      .count = arguments->operand_count,
		                      .config = config,
		                      .homes = arguments->homes,
		                      .labels = &labels };

	labels_read(config, &labels);
	int status = report_read_files(&files, figures, scope, error);

	labels_free(&labels);
	return status;
}

static int gather(const struct arguments *arguments, const struct config *config,
                  struct figures *figures, struct report_scope *scope, struct error *error)
{
	sqlite3 *db = NULL;

	if (arguments->operand_count)
		return read_files(arguments, config, figures, scope, error);
	if (arguments->given & OPTION_FLEET)
		return fleet_report_read(figures, scope, error);
	scope->daemon_stopped = !instance_find(&(pid_t){ 0 }, 0);
	int status = open_history(&db, error);

	if (!status)
		status = report_read_history(db, figures, scope, error);
	sqlite3_close(db);
	return status;
}

static void print_report(const json_t *report, unsigned given)
{
	if (given & OPTION_JSON) {
		json_dumpf(report, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
		putchar('\n');
	} else {
		(given & OPTION_HTML ? report_write_html : report_write_text)(stdout, report);
	}
}

int command_report(struct arguments *arguments, struct error *error)
{
	static struct config config; /* too large for the stack */
	struct report_options options = { arguments->top ? arguments->top : DEFAULT_TOP,
		                          &config.block.public_ports };
	struct report_scope scope = { .since_ms = arguments->since_ns / MILLISECOND_NS,
		                      .until_ms = clock_wall_ns() / MILLISECOND_NS };
	struct figures figures;
	json_t *report = NULL;

	if (arguments->operand_count && arguments->given & OPTION_FLEET)
		return error_set(error, -EINVAL, "report takes files or --fleet, not both");
	if (!arguments->operand_count && arguments->given & OPTION_HOME)
		return error_set(error, -EINVAL, "--home is only for a report on files");
	if (!arguments->operand_count && !(arguments->given & OPTION_SINCE))
		scope.since_ms = scope.until_ms - DEFAULT_REPORT_NS / MILLISECOND_NS;
	int status = read_settings(arguments, &config, error);

	if (status)
		return status;
	if (*config.history.asn_database &&
	    owners_open(&options.owners, config.history.asn_database, error))
		print_warning("%s; no network's owner is named", error->text);
	if (!(status = figures_init(&figures, scope.since_ms, error)) &&
	    !(status = gather(arguments, &config, &figures, &scope, error)) &&
	    !(status = report_make(&figures, &scope, &options, &report, error)))
		print_report(report, arguments->given);
	json_decref(report);
	array_free(&scope.gaps);
	figures_free(&figures);
	owners_close(options.owners);
	return status;
}

struct past {
	json_t *latest; /* lines */
	size_t events, blocks;
	bool is_unreadable;
	json_t *witnesses; /* NULL outside a fleet */
};

static void take_event(void *context, const char *line)
{
	struct past *past = context;

	past->events++;
	/* A quote within a value has a backslash before it. */
	past->blocks += strstr(line, "\"event\":\"block\"") != NULL;
	if (json_array_size(past->latest) == MOST_EXPLAINED)
		json_array_remove(past->latest, 0);
	json_array_append_new(past->latest, json_string(line));
}

static void print_why_text(const char *present, const struct past *past, struct prefix source)
{
	fputs(present ? present : "The daemon is not running.\n", stdout);
	for (size_t i = 0; i < json_array_size(past->witnesses); i++) {
		const json_t *witness = json_array_get(past->witnesses, i);

		printf("%s  %.19sZ %s saw a %s\n", i ? "" : "In the fleet:\n",
		       line_word(witness, "time"), line_word(witness, "member"),
		       line_word(witness, "event"));
	}
	if (!past->events) {
		puts(past->is_unreadable ? "The history cannot be read."
		                         : "The history has nothing on it.");
		return;
	}
	printf("The history has %zu event%s on it, with %zu block%s", past->events,
	       past->events == 1 ? "" : "s", past->blocks, past->blocks == 1 ? "" : "s");
	if (past->events > MOST_EXPLAINED)
		printf("; '" PACKAGE " history %s' has more than these", prefix_text(source).text);
	puts(":");
	for (size_t i = 0; i < json_array_size(past->latest); i++) {
		fputs("  ", stdout);
		event_write_text(stdout, json_string_value(json_array_get(past->latest, i)));
	}
	if (!present && past->blocks)
		printf("A block that has not ended returns with the daemon; '" PACKAGE
		       " unblock %s' then lifts it.\n",
		       prefix_text(source).text);
}

static void print_why_json(const char *present, const struct past *past, struct prefix source)
{
	json_t *answer = json_pack("{ss sb}", "source", prefix_text(source).text, "running",
	                           present != NULL);
	json_t *events = json_array();

	if (present)
		json_object_update_new(answer, json_loads(present, 0, NULL));
	for (size_t i = 0; i < json_array_size(past->latest); i++)
		json_array_append_new(
			events,
			json_loads(json_string_value(json_array_get(past->latest, i)), 0, NULL));
	json_object_update_new(answer, json_pack("{sI sI so}", "past_events",
	                                         (json_int_t)past->events, "past_blocks",
	                                         (json_int_t)past->blocks, "history", events));
	if (past->witnesses)
		json_object_set(answer, "fleet", past->witnesses);
	json_dumpf(answer, stdout, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
	putchar('\n');
	json_decref(answer);
}

/* Either the daemon or something in the history will do. */
int command_why(struct arguments *arguments, struct error *error)
{
	bool json = arguments->given & OPTION_JSON;
	struct reply reply = { 0 };
	struct error no_history;
	struct prefix source;
	sqlite3 *db = NULL;
	int status = read_one_address(arguments->operands, &source, error);

	if (status)
		return status;
	struct addr_text body = prefix_text(source);

	status = client_ask(json ? REQUEST_WHY_JSON : REQUEST_WHY, "",
	                    (struct contents){ body.text, strlen(body.text) }, &reply, error);
	if (!status && reply.exit_status)
		status = error_set(error, -EIO, "%s", reply.complaint);
	struct past past = { json_array() };

	fleet_ask_once(body.text, &past.witnesses, &no_history);
	int read = status && status != -ECONNREFUSED ? status : open_history(&db, &no_history);

	if (!read)
		read = history_each(db, (struct history_query){ &source }, take_event, &past,
		                    &no_history);
	bool answered = !status || past.events;

	past.is_unreadable = read && read != -ENOENT;
	if (answered)
		(json ? print_why_json : print_why_text)(reply.output, &past, source);
	if (!status && past.is_unreadable)
		print_warning("%s", no_history.text);
	sqlite3_close(db);
	json_decref(past.latest);
	json_decref(past.witnesses);
	free(reply.whole.bytes);
	return answered ? 0 : status;
}
