#include "relay/command.h"

#include <bsd/unistd.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "config/text_value.h"
#include "sys/clock.h"
#include "sys/file.h"

#define LIMIT_S 10
#define REPORT_FD 3

struct outcome {
	int status; /* a negative errno, if it could not be run or was killed */
	int ending; /* as from waitpid() */
};

/*
 * A supervisor stands between the relay and the command. It inherits the command's orphans, even
 * those that have left its process group, and it is told when the relay dies. As the child of a
 * process with threads, it takes no lock and allocates nothing.
 */

static void become_command(char *const *words)
{
	sigset_t none;

	sigemptyset(&none);
	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setpgid(0, 0);
	execvp(*words, words);
	file_write_all(REPORT_FD, &(struct outcome){ .status = -errno }, sizeof(struct outcome));
	_exit(EXIT_FAILURE);
}

/* Waits for @pid, or with -1 for all. Fails with -ETIMEDOUT, also when the relay has ended. */
static int await_end(pid_t pid, int64_t deadline_ns, int *ending)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGTERM);
	for (pid_t ended; (ended = waitpid(-1, ending, WNOHANG)) >= 0 && ended != pid;) {
		int64_t left_ns = deadline_ns - clock_steady_ns();
		struct timespec left = { left_ns / SECOND_NS, left_ns % SECOND_NS };

		if (left_ns <= 0 || (!ended && sigtimedwait(&signals, NULL, &left) == SIGTERM))
			return -ETIMEDOUT;
	}
	return 0;
}

/* 0 if there is none. */
static pid_t first_child(void)
{
	int fd = open("/proc/thread-self/children", O_RDONLY | O_CLOEXEC);
	char text[16] = "";
	bool has_read = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0;

	file_close(&fd);
	return has_read ? (pid_t)strtol(text, NULL, 10) : 0;
}

/* The children of each become ours as it dies. Not every kernel lists them, hence the group. */
static void kill_all(pid_t group)
{
	kill(-group, SIGKILL);
	for (pid_t child, ended; (child = first_child()) > 0;) {
		if ((ended = waitpid(child, NULL, WNOHANG)) < 0)
			break;
		if (!ended && !kill(child, SIGKILL))
			waitpid(child, NULL, 0);
	}
}

static void supervise(char *const *words, pid_t relay, int input, int report)
{
	int64_t deadline_ns = clock_steady_ns() + LIMIT_S * SECOND_NS;
	struct outcome outcome = { 0 };
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	signal(SIGCHLD, SIG_DFL);
	if (prctl(PR_SET_CHILD_SUBREAPER, 1) || prctl(PR_SET_PDEATHSIG, SIGTERM) ||
	    getppid() != relay || dup2(input, STDIN_FILENO) < 0 || dup2(report, REPORT_FD) < 0 ||
	    fcntl(REPORT_FD, F_SETFD, FD_CLOEXEC))
		_exit(EXIT_FAILURE);
	closefrom(REPORT_FD + 1);
	pid_t pid = fork();

	if (!pid)
		become_command(words);
	outcome.status = pid < 0 ? -errno : await_end(pid, deadline_ns, &outcome.ending);
	file_write_all(REPORT_FD, &outcome, sizeof(outcome));
	/* One that has succeeded may have left the delivery to a child, as sendmail does. */
	if (pid > 0 && (outcome.status || outcome.ending || await_end(-1, deadline_ns, NULL)))
		kill_all(pid);
	_exit(EXIT_SUCCESS);
}

/* The input is a file, which a command that never reads cannot block. */
static struct outcome run(char *const *words, const char *json)
{
	int input = memfd_create("event", MFD_CLOEXEC), report[2] = { -1, -1 };
	pid_t relay = getpid(), pid = -1;
	struct outcome outcome = { .status = -ECHILD };

	if (input < 0 || dprintf(input, "%s\n", json) < 0 || lseek(input, 0, SEEK_SET) ||
	    pipe2(report, O_CLOEXEC) || (pid = fork()) < 0)
		outcome.status = -errno;
	if (!pid)
		supervise(words, relay, input, report[1]);
	file_close(&input);
	file_close(&report[1]);
	if (pid > 0 && read(report[0], &outcome, sizeof(outcome)) < 0)
		outcome.status = -errno;
	file_close(&report[0]);
	return outcome;
}

int command_run_with(const char *command, const char *json, struct error *error)
{
	char copy[CONFIG_TEXT_BYTES], *words[COMMAND_MAX_WORDS + 1];

	snprintf(copy, sizeof(copy), "%s", command);
	int status = command_split(copy, words, error);

	if (status || !*words)
		return status;
	struct outcome outcome = run(words, json);

	if (outcome.status == -ETIMEDOUT)
		return error_set(error, -ETIMEDOUT, "%s was killed after %d seconds", *words,
		                 LIMIT_S);
	if (outcome.status)
		return error_system(error, outcome.status, "cannot run %s", *words);
	if (WIFSIGNALED(outcome.ending))
		return error_set(error, -EIO, "%s ended by signal %d", *words,
		                 WTERMSIG(outcome.ending));
	return outcome.ending ? error_set(error, -EIO, "%s ended with status %d", *words,
	                                  WEXITSTATUS(outcome.ending))
	                      : 0;
}
