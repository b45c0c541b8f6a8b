#include "firewall/install.h"

#include <errno.h>
#include <stdlib.h>

#include "firewall/loader.h"
#include "firewall/nftables.h"
#include "firewall/table_contents.h"

/* Against somebody who changes the table between our look at it and our transaction. */
#define IN_PLACE_ATTEMPTS 4

static int load_after(struct installation *task, const char *removal,
                      const struct ruleset_plan *plan)
{
	char *text = ruleset_text(removal, plan);
	int status = text ? loader_run(text, &task->loader_port_id, &task->error)
	                  : error_system(&task->error, -ENOMEM, "cannot load the ruleset");

	free(text);
	return status;
}

static int load_in_place(struct installation *task, struct mnl_socket *socket,
                         const struct ruleset_plan *plan)
{
	char *tried = NULL;
	int status = -EAGAIN;

	for (int attempt = 0; attempt < IN_PLACE_ATTEMPTS && status; attempt++) {
		char *removal = NULL;
		int listed =
			table_contents_write_removal(socket, task->load == LOAD_REPAIR, &removal);
		bool repeated = !listed && tried && !strcmp(tried, removal);

		free(tried);
		tried = removal;
		if (repeated)
			break;
		status = listed ? error_system(&task->error, listed, "cannot list the ruleset")
		                : load_after(task, removal, plan);
	}
	free(tried);
	return status;
}

/* A kernel without synproxy still gets all the rest. */
static int load(struct installation *task, struct mnl_socket *socket, struct ruleset_plan plan,
                bool in_place)
{
	for (;;) {
		int status = in_place ? load_in_place(task, socket, &plan)
		                      : load_after(task, RULESET_REMOVAL, &plan);

		if (!status)
			task->plan = plan;
		if (status != -EINVAL || !(plan.parts & RULES_COOKIES))
			return status;
		task->cookies_refused = task->error;
		plan.parts &= ~RULES_COOKIES;
	}
}

static bool lacks_queue_statement(void)
{
	return loader_check("table inet " TABLE_NAME " { chain trial { accept; }; }") &&
	       !loader_check("table inet " TABLE_NAME " { chain trial { queue; }; }");
}

static int install_own(struct installation *task, struct mnl_socket *socket)
{
	unsigned tracking = task->site_rules & SITE_TRACKS
	                            ? 0
	                            : RULES_UNTRACK | (task->crowded ? RULES_TCP_ONLY : 0);

	if (task->load == LOAD_IF_NEEDED &&
	    tracking == (task->plan.parts & (RULES_UNTRACK | RULES_TCP_ONLY)))
		return 0;
	struct ruleset_plan plan =
		ruleset_plan(task->config, task->workers, task->backend_rules | tracking);
	int status = load(task, socket, plan, task->load != LOAD_REPLACE);

	/* A set that is to be kept may be of another type, as in a table of another version. */
	if (status == -EINVAL && task->load == LOAD_REPAIR)
		status = load(task, socket, plan, false);
	if (status == -EINVAL && plan.parts & RULES_QUEUE && lacks_queue_statement())
		return error_set(
			&task->error, -ENOTSUP,
			"nftables has no 'queue' statement: the nfqueue back end needs a kernel with CONFIG_NFT_QUEUE");
	return status;
}

void install_run(void *context)
{
	struct installation *task = context;
	struct mnl_socket *socket = NULL;

	task->shares = task->workers;
	task->status = netlink_open(&socket, NETLINK_NETFILTER, 0);
	if (task->status) {
		error_system(&task->error, task->status, "cannot reach nftables");
		return;
	}
	if (task->inspection == INSPECT_AFRESH)
		task->site_rules = 0;
	if (task->inspection != INSPECT_NOTHING)
		task->site_rules |= tracking_inspect(task->tracking);
	if (task->config->capture.ruleset == RULESET_OWN) {
		task->status = install_own(task, socket);
	} else if (task->load != LOAD_IF_NEEDED) {
		task->plan = ruleset_plan(task->config, task->workers, task->backend_rules);
		task->status =
			table_contents_verify(socket, &task->plan, &task->shares, &task->error);
	}
	netlink_close(&socket);
}

int install_remove_table(struct error *error)
{
	uint32_t port_id;

	return loader_run(RULESET_REMOVAL, &port_id, error);
}
