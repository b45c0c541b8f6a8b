/* `scanward check`: every error in the settings, and where they do not fit this host. */
#include <errno.h>

#include "cli/arguments.h"
#include "cli/host_ports.h"
#include "cli/needs.h"
#include "events/format.h"

/* Arrays of texts. */
struct findings {
	json_t *errors, *warnings;
	json_t *listening, *forwarded;
};

static void report(void *context, enum config_severity severity, const char *message)
{
	struct findings *findings = context;

	json_array_append_new(severity == CONFIG_ERROR ? findings->errors : findings->warnings,
	                      event_string(message));
}

static void find_ports(struct findings *findings, const struct ports *public_ports)
{
	int status = host_ports_listening(public_ports, findings->listening);
	struct error error;

	if (status) {
		error_system(&error, status, "cannot list all listening ports");
		report(findings, CONFIG_WARNING, error.text);
	}
	/* Only root may read the firewall. */
	if (host_ports_forwarded(public_ports, findings->forwarded)) {
		json_decref(findings->forwarded);
		findings->forwarded = json_null();
	}
}

static const char *text_at(const json_t *texts, size_t place)
{
	return json_string_value(json_array_get(texts, place));
}

static size_t print_ports(const char *what, const json_t *ports)
{
	size_t count = json_array_size(ports);

	if (count)
		printf("%s, but not in public_ports: ", what);
	for (size_t i = 0; i < count; i++)
		printf("%s%s", text_at(ports, i), i + 1 < count ? ", " : "\n");
	return count;
}

static void print_text(const struct findings *findings, const struct settings_source *source)
{
	for (size_t i = 0; i < json_array_size(findings->warnings); i++)
		print_warning("%s", text_at(findings->warnings, i));
	for (size_t i = 0; i < json_array_size(findings->errors); i++)
		fprintf(stderr, PACKAGE ": %s\n", text_at(findings->errors, i));
	/* What is shown can be saved as a file. */
	if (json_array_size(findings->errors) || source->show)
		return;
	printf("%s: %s\n", settings_path(source),
	       source->fd < 0 ? "no such file, so the defaults hold" : "ok");
	size_t count = print_ports("Listening", findings->listening);

	if (count + print_ports("Forwarded", findings->forwarded))
		puts("Scanners are kept from these ports. Add those that serve everyone to public_ports.");
	if (json_is_null(findings->forwarded))
		puts("Forwarded ports are not listed, since the firewall cannot be read; that needs root.");
}

int command_check(struct arguments *arguments, struct error *error)
{
	static struct config config; /* too large for the stack */
	struct findings findings = { json_array(), json_array(), json_array(), json_array() };
	struct config_reporter reporter = { report, &findings };
	struct settings_source *source = &arguments->settings;

	source->show = arguments->given & OPTION_SHOW ? stdout : NULL;
	int status = settings_check(source, &config, &reporter, error);

	if (status && !json_array_size(findings.errors))
		report(&findings, CONFIG_ERROR, error->text);
	else
		needs_check(&config, source, &reporter);
	if (!status && json_array_size(findings.errors))
		status = -EINVAL;
	if (!status && !source->show)
		find_ports(&findings, &config.block.public_ports);
	json_t *answer =
		json_pack("{so sb so so so so}", "file", event_string(settings_path(source)), //
	                  "ok", !status,                                                      //
	                  "errors", findings.errors,                                          //
	                  "warnings", findings.warnings,                                      //
	                  "listening", findings.listening,                                    //
	                  "forwarded", findings.forwarded);

	if (!answer)
		return error_system(error, -ENOMEM, "cannot keep the findings");
	if (arguments->given & OPTION_JSON) {
		json_dumpf(answer, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
		putchar('\n');
	} else {
		print_text(&findings, source);
	}
	json_decref(answer);
	return already_said(error, status);
}
