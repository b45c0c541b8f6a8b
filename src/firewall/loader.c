#include "firewall/loader.h"

#include <bsd/unistd.h>
#include <errno.h>
#include <linux/capability.h>
#include <linux/netlink.h>
#include <nftables/libnftables.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "sys/file.h"

/* Against a library that hangs. An emulated processor takes a third of this. */
#define PATIENCE_S 80

/* The child has closed all others, so the library's socket is among the first few descriptors. */
#define SEARCHED_FDS 16

/* Many times the longest ruleset, with the removal of what others have put into the table. */
#define COMMANDS_BYTES (4 << 20)

#define NO_PROCESS "cannot start a process to load the ruleset"

struct outcome {
	bool ended;
	int status;
	uint32_t port_id;
	struct error error;
};

/* In memory that the daemon, the helper and its child share. */
struct load {
	struct outcome outcome;
	bool dry_run;
	char commands[COMMANDS_BYTES];
};

static struct load *load;

/* A byte to it asks for the load, and a byte from it says that the child has ended. */
static pid_t helper;
static int helper_fd = -1;

/* Only the cause is of use: for text from a buffer, libnftables always quotes the first line. */
static int explain(const char *report, struct error *error)
{
	const char *cause = strstr(report, "Error: ");

	cause = cause ? cause + strlen("Error: ") : report;
	return error_set(
		error, -EINVAL,
		"nftables refuses the ruleset: %.*s; 'scanward ruleset | nft --check -f -' shows where",
		(int)strcspn(cause, "\n"), cause);
}

static uint32_t library_port_id(void)
{
	for (int fd = 0; fd < SEARCHED_FDS; fd++) {
		struct sockaddr_nl address = { 0 };
		socklen_t size = sizeof(address);

		if (!getsockname(fd, (struct sockaddr *)&address, &size) &&
		    address.nl_family == AF_NETLINK)
			return address.nl_pid;
	}
	return 0;
}

/* Neither the helper nor a child may outlive the daemon. A change of user undoes this. */
static void die_with(pid_t parent)
{
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		_exit(1);
}

_Noreturn static void run_child(pid_t parent, struct outcome *outcome)
{
	die_with(parent);
	closefrom(STDERR_FILENO + 1);
	alarm(PATIENCE_S);
	struct nft_ctx *nft = nft_ctx_new(NFT_CTX_DEFAULT);

	if (!nft || nft_ctx_buffer_output(nft) || nft_ctx_buffer_error(nft))
		_exit(1);
	nft_ctx_set_dry_run(nft, load->dry_run);
	if (nft_run_cmd_from_buffer(nft, load->commands))
		outcome->status = explain(nft_ctx_get_error_buffer(nft), &outcome->error);
	outcome->port_id = library_port_id();
	outcome->ended = true;
	_exit(0);
}

static int explain_death(int ending, struct error *error)
{
	if (WIFSIGNALED(ending) && WTERMSIG(ending) == SIGALRM)
		return error_set(error, -ETIMEDOUT,
		                 "cannot load the ruleset: libnftables took more than %d seconds",
		                 PATIENCE_S);
	return error_set(error, -EIO, "cannot load the ruleset: libnftables ended with %s %d",
	                 WIFSIGNALED(ending) ? "signal" : "status",
	                 WIFSIGNALED(ending) ? WTERMSIG(ending) : WEXITSTATUS(ending));
}

static void load_in_child(void)
{
	struct outcome *outcome = &load->outcome;
	int ending = 0;

	*outcome = (struct outcome){ 0 };
	pid_t parent = getpid(), child = fork();

	if (!child)
		run_child(parent, outcome);
	if (child < 0) {
		outcome->status = error_system(&outcome->error, -errno, NO_PROCESS);
		return;
	}
	waitpid(child, &ending, 0);
	if (!outcome->ended)
		outcome->status = explain_death(ending, &outcome->error);
}

_Noreturn static void run_helper(pid_t daemon, int fd, const struct identity *identity)
{
	struct error ignored;
	char byte;

	prctl(PR_SET_NAME, PACKAGE "-nft");
	if (dup2(fd, STDIN_FILENO) < 0)
		_exit(1);
	closefrom(STDERR_FILENO + 1);
	if (privilege_drop(identity, CAPABILITY(CAP_NET_ADMIN), &ignored) ||
	    privilege_filter_calls(&ignored))
		_exit(1);
	die_with(daemon);
	while (read(STDIN_FILENO, &byte, 1) == 1) {
		load_in_child();
		file_write_all(STDIN_FILENO, &byte, 1);
	}
	_exit(0);
}

int loader_open(const struct identity *identity, struct error *error)
{
	pid_t daemon = getpid();
	int fds[2];

	load = mmap(NULL, sizeof(*load), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (load == MAP_FAILED || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds) ||
	    (helper = fork()) < 0)
		return error_system(error, -errno, NO_PROCESS);
	close(fds[helper ? 1 : 0]);
	if (!helper)
		run_helper(daemon, fds[1], identity);
	helper_fd = fds[0];
	return 0;
}

void loader_close(void)
{
	if (helper_fd < 0)
		return;
	file_close(&helper_fd);
	waitpid(helper, NULL, 0);
}

static int run(const char *commands, bool dry_run, struct error *error)
{
	char byte = 0;

	if (snprintf(load->commands, COMMANDS_BYTES, "%s", commands) >= COMMANDS_BYTES)
		return error_set(error, -EINVAL, "cannot load a ruleset of more than %d bytes",
		                 COMMANDS_BYTES);
	load->dry_run = dry_run;
	/* With the helper killed, a small risk of a hang is better than no repairs. */
	if (file_write_all(helper_fd, &byte, 1) || read(helper_fd, &byte, 1) != 1) {
		loader_close();
		load_in_child();
	}
	if (load->outcome.status)
		*error = load->outcome.error;
	return load->outcome.status;
}

int loader_run(const char *commands, uint32_t *port_id, struct error *error)
{
	int status = run(commands, false, error);

	if (!status)
		*port_id = load->outcome.port_id;
	return status;
}

bool loader_check(const char *commands)
{
	struct error ignored;

	return !run(commands, true, &ignored);
}
