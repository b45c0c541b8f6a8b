#include "cli/no_daemon.h"

#include "firewall/foreign_blocks.h"
#include "sys/clock.h"

int no_daemon_list(void (*write)(FILE *, const struct block *, struct moment), struct error *error)
{
	struct moment now = { clock_steady_ns(), clock_wall_ns() };
	struct block_list blocks = { 0 };

	foreign_blocks_read(&(struct elements){ 0 }, &blocks);
	ARRAY_FOR_EACH(block, &blocks)
		write(stdout, block, now);
	if (blocks.count)
		error_set(
			error, 0,
			"the daemon is not running, but the kernel still holds these blocks; 'scanward unblock' lifts them");
	array_free(&blocks);
	return -ECONNREFUSED;
}

int no_daemon_unblock(struct prefix_set *addresses, bool json, struct error *error)
{
	struct error failure;
	size_t count = 0;

	prefix_set_seal(addresses);
	int status = foreign_blocks_lift(addresses, &count, &failure);

	if (!count && status)
		error_set(error, status, "the daemon is not running; %s", failure.text);
	if (!count)
		return -ECONNREFUSED;
	if (json)
		printf("{\"changed\":true,\"lifted\":%zu,\"notes\":[]}\n", count);
	else
		printf("%zu block%s lifted\n", count, count == 1 ? "" : "s");
	fputs(PACKAGE
	      ": the daemon is not running; a block that it has saved returns when it starts\n",
	      stderr);
	return status ? error_set(error, -EIO, "%s", failure.text) : 0;
}
