/* `scanward fleet status`, and the way to the commands that the program scanward-relay has. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "control/fleet_client.h"
#include "events/lines.h"

/* A program of its own, beside this one, so that the daemon loads no HTTP, TLS or NATS library. */
int command_relay(struct arguments *arguments, struct error *error)
{
	char path[PATH_MAX + sizeof("-relay")];

	if (!realpath("/proc/self/exe", path))
		return error_system(error, -errno, "cannot find this program");
	memcpy(path + strlen(path), "-relay", sizeof("-relay"));
	execv(path, arguments->words - 1);
	return error_system(error, -errno, "cannot run %s", path);
}

int command_notify(struct arguments *arguments, struct error *error)
{
	return arguments->given & OPTION_TEST
	               ? command_relay(arguments, error)
	               : error_set(error, -EINVAL, "usage: " PACKAGE " notify --test");
}

static long long number_of(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static void print_status(const json_t *status)
{
	const json_t *members = json_object_get(status, "members");

	printf("%s is %s; the quorum is %lld.\n", line_word(status, "name"),
	       json_is_true(json_object_get(status, "connected"))
	               ? "connected"
	               : "NOT CONNECTED, or still catching up",
	       number_of(status, "quorum"));
	printf("Of its sightings, %lld wait to be sent and %lld were lost.\n\n",
	       number_of(status, "unsent"), number_of(status, "lost"));
	printf("%-24s %-20s %8s %8s %10s\n", "member", "last heard", "scans", "suspects",
	       "unreadable");
	for (size_t i = 0; i < json_array_size(members); i++) {
		const json_t *member = json_array_get(members, i);

		printf("%-24s %.19sZ %8lld %8lld %10lld\n", line_word(member, "name"),
		       line_word(member, "last_heard"), number_of(member, "scans"),
		       number_of(member, "suspects"), number_of(member, "unreadable"));
	}
}

static int show_status(bool json, struct error *error)
{
	json_t *answer;
	int status = fleet_ask_once(FLEET_ASK_STATUS, &answer, error);

	if (status)
		return status;
	if (json) {
		json_dumpf(answer, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
		putchar('\n');
	} else {
		print_status(answer);
	}
	json_decref(answer);
	return 0;
}

int command_fleet(struct arguments *arguments, struct error *error)
{
	static const struct {
		const char *name;
		size_t operands;
		unsigned options;
	} forms[] = { { "status", 1, OPTION_JSON },
		      { "init", 2, OPTION_SERVER },
		      { "list", 2, 0 },
		      { "add", 3, 0 },
		      { "remove", 3, 0 } };

	if (!HAS_FLEET)
		return error_set(error, -ENOTSUP, NO_FLEET);
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		if (!strcmp(*arguments->operands, forms[i].name) &&
		    arguments->operand_count == forms[i].operands &&
		    !(arguments->given & ~forms[i].options))
			return i ? command_relay(arguments, error)
			         : show_status(arguments->given & OPTION_JSON, error);
	return error_set(error, -EINVAL, "usage: " PACKAGE " fleet" FLEET_SYNOPSIS);
}
