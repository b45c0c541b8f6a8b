/* scanward-relay. The commands relay, notify and fleet check their arguments, and then run it. */
#include <errno.h>
#include <signal.h>

#include "cli/arguments.h"
#include "fleet/folder.h"
#include "relay/run.h"

static int change_fleet(const struct arguments *arguments, struct error *error)
{
#ifdef HAVE_NATS
	char *const *words = arguments->operands;
	struct servers servers = { 0 };

	signal(SIGPIPE, SIG_IGN);
	for (size_t i = 0; i < arguments->server_count; i++)
		if (servers_add(&servers, arguments->servers[i], error))
			return error_at(error, -EINVAL, "--server");
	if (!strcmp(*words, "list"))
		return fleet_list(words[1], error);
	if (arguments->operand_count == 2)
		return fleet_init(words[1], &servers, error);
	return (!strcmp(*words, "add") ? fleet_add : fleet_remove)(words[1], words[2], error);
#else
	(void)arguments;
	return error_set(error, -ENOTSUP, NO_FLEET);
#endif
}

int main(int argc, char **argv)
{
	struct arguments arguments = { 0 };
	struct error error = { "run '" PACKAGE " relay' or '" PACKAGE " fleet' instead" };
	int status =
		argc < 2 ? -EINVAL
			 : arguments_parse(argc - 1, argv + 1,
	                                   OPTION_CONFIG | OPTION_SET | OPTION_SERVER | OPTION_TEST,
	                                   &arguments, &error);

	if (!status && !strcmp(argv[1], "relay"))
		status = relay_run(&arguments.settings, &error);
	else if (!status && !strcmp(argv[1], "notify"))
		status = relay_test_notifications(&arguments.settings, &error);
	else if (!status)
		status = !strcmp(argv[1], "fleet") && arguments.operand_count >= 2
		                 ? change_fleet(&arguments, &error)
		                 : -EINVAL;
	arguments_free(&arguments);
	return exit_status_for(status, &error);
}
