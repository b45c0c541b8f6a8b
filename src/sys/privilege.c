#include "sys/privilege.h"

#include <cap-ng.h>
#include <errno.h>
#include <linux/bpf.h>
#include <pwd.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

/* To give the user its directories, work in them, and become it. */
#define HANDOVER_CAPABILITIES                                                            \
	(CAPABILITY(CAP_CHOWN) | CAPABILITY(CAP_FOWNER) | CAPABILITY(CAP_DAC_OVERRIDE) | \
	 CAPABILITY(CAP_SETUID) | CAPABILITY(CAP_SETGID) | CAPABILITY(CAP_SETPCAP))

/* Neither the distributions nor systemd give the numbers from here up to "nobody" to any user. */
#define FIRST_SPARE_ID 65520
#define SPARE_ID_COUNT 128
#define OVERFLOW_ID 65534
#define NO_16_BIT_ID 65535

int privilege_require(uint64_t capabilities, struct error *error)
{
	char missing[128] = "";

	if (capng_get_caps_process())
		return error_set(error, -EPERM, "cannot read this process's capabilities");
	for (unsigned number = 0; number < 64; number++) {
		if (!(capabilities & CAPABILITY(number)) ||
		    capng_have_capability(CAPNG_EFFECTIVE, number))
			continue;
		size_t used = strlen(missing);

		snprintf(missing + used, sizeof(missing) - used, "%sCAP_%s", used ? ", " : "",
		         capng_capability_to_name(number));
	}
	for (char *c = missing; *c; c++)
		*c = (char)(*c >= 'a' && *c <= 'z' ? *c - 'a' + 'A' : *c);
	return *missing ? error_set(error, -EPERM, "missing privilege: %s; %s", missing,
	                            geteuid() ? "run it as root"
	                                      : "its service or container must allow that")
	                : 0;
}

static bool find_account(const char *name, struct identity *identity)
{
	struct passwd entry, *found = NULL;
	char strings[4096];

	getpwnam_r(name, &entry, strings, sizeof(strings), &found);
	if (found)
		*identity = (struct identity){ found->pw_uid, found->pw_gid };
	return found;
}

static bool has_account(uid_t id)
{
	struct passwd entry, *found = NULL;
	char strings[4096];

	getpwuid_r(id, &entry, strings, sizeof(strings), &found);
	return found;
}

/* Every second number is tried, so that the daemon and the relay never get the same. */
static struct identity find_user(const char *name, uid_t spare_id)
{
	struct identity identity;

	if (find_account(name, &identity))
		return identity;
	for (uid_t id = spare_id; id < FIRST_SPARE_ID + SPARE_ID_COUNT; id += 2)
		if (id != OVERFLOW_ID && id != NO_16_BIT_ID && !has_account(id))
			return (struct identity){ id, id };
	/* A name service such as nss-unknown makes up an account for every number. */
	return (struct identity){ spare_id, spare_id };
}

int privilege_choose(struct identity *identity, struct error *error)
{
	if (geteuid() != 0) {
		*identity = (struct identity){ geteuid(), getegid() };
		return 0;
	}
	*identity = find_user(PACKAGE, FIRST_SPARE_ID);
	return privilege_require(HANDOVER_CAPABILITIES, error);
}

struct identity privilege_relay_user(void)
{
	return find_user(PACKAGE "-relay", FIRST_SPARE_ID + 1);
}

bool privilege_is_shared_user(uid_t user)
{
	struct identity nobody;

	return user == OVERFLOW_ID ||
	       (user && find_account("nobody", &nobody) && user == nobody.user);
}

bool privilege_is_daemon_user(uid_t user)
{
	return !user || user == find_user(PACKAGE, FIRST_SPARE_ID).user ||
	       (user == geteuid() && !privilege_is_shared_user(user));
}

int privilege_drop(const struct identity *identity, uint64_t capabilities, struct error *error)
{
	int step;

	capng_clear(CAPNG_SELECT_BOTH);
	for (unsigned number = 0; number < 64; number++)
		if (capabilities & CAPABILITY(number))
			capng_update(CAPNG_ADD, CAPNG_EFFECTIVE | CAPNG_PERMITTED, number);
	if (geteuid() == identity->user)
		step = capng_apply(CAPNG_SELECT_CAPS);
	else
		step = capng_change_id((int)identity->user, (int)identity->group,
		                       CAPNG_DROP_SUPP_GRP | CAPNG_CLEAR_BOUNDING);
	if (step || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		return error_set(error, -EPERM, "cannot become user %u", identity->user);
	return 0;
}

/* By name, since each architecture has only some of them. */
static const char allowed_calls[] =
#ifdef __SANITIZE_ADDRESS__
	/* LeakSanitizer stops the threads as a debugger would */
	"ptrace getdents "
#endif
	/* memory, threads, signals and time */
	"brk mmap mmap2 munmap mremap mprotect madvise futex futex_time64 rseq set_robust_list "
	"sched_yield sched_getaffinity prctl exit exit_group getpid gettid tgkill restart_syscall "
	"rt_sigaction rt_sigprocmask rt_sigreturn sigreturn sigaltstack clock_gettime "
	"clock_gettime64 gettimeofday time nanosleep clock_nanosleep getrandom sysinfo uname "
	"getuid getuid32 geteuid geteuid32 getgid getgid32 getegid getegid32 "
	/* the children that load the ruleset */
	"fork wait4 getppid set_tid_address alarm setitimer close_range "
	/* descriptors and files */
	"read write readv writev pread64 lseek _llseek close fcntl fcntl64 ioctl open openat "
	"stat stat64 fstat fstat64 newfstatat fstatat64 statx access faccessat fsync fdatasync "
	"fchmod renameat renameat2 unlinkat poll ppoll ppoll_time64 select _newselect pselect6 pselect6_time64 "
	"epoll_wait epoll_pwait epoll_ctl "
	/* the folder of settings, and SQLite */
	"getdents64 pwrite64 ftruncate ftruncate64 unlink lstat lstat64 readlink readlinkat getcwd "
	"statfs statfs64 "
	/* sockets, once they are made */
	"bind listen connect accept4 shutdown getsockname getsockopt setsockopt send sendto sendmsg "
	"sendmmsg recv recvfrom recvmsg recvmmsg recvmmsg_time64";

#define NAMESPACE_FLAGS                                                                \
	(CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | \
	 CLONE_NEWPID | CLONE_NEWNET)
#ifdef __s390__
#define CLONE_FLAGS_ARGUMENT 1
#else
#define CLONE_FLAGS_ARGUMENT 0
#endif

static int allow_calls(scmp_filter_ctx filter)
{
	static const int families[] = { AF_UNIX, AF_NETLINK };
	/* To use the program that was loaded at the start, and to ask for others'. None loads one.
	 */
	static const int bpf_commands[] = { BPF_MAP_LOOKUP_ELEM,    BPF_MAP_UPDATE_ELEM,
		                            BPF_MAP_DELETE_ELEM,    BPF_LINK_CREATE,
		                            BPF_OBJ_GET_INFO_BY_FD, BPF_PROG_QUERY };
	char names[sizeof(allowed_calls)], *rest;
	int status = 0;

	memcpy(names, allowed_calls, sizeof(names));
	for (char *name = strtok_r(names, " ", &rest); name && !status;
	     name = strtok_r(NULL, " ", &rest))
		if (seccomp_syscall_resolve_name(name) != __NR_SCMP_ERROR)
			status = seccomp_rule_add(filter, SCMP_ACT_ALLOW,
			                          seccomp_syscall_resolve_name(name), 0);
	for (size_t i = 0; i < ARRAY_SIZE(families) && !status; i++)
		status = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 1,
		                          SCMP_A0(SCMP_CMP_EQ, families[i]));
	if (!status)
		status = seccomp_rule_add(
			filter, SCMP_ACT_ALLOW, SCMP_SYS(clone), 1,
			SCMP_CMP(CLONE_FLAGS_ARGUMENT, SCMP_CMP_MASKED_EQ, NAMESPACE_FLAGS, 0));
	for (size_t i = 0; i < ARRAY_SIZE(bpf_commands) && !status; i++)
		status = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(bpf), 1,
		                          SCMP_A0(SCMP_CMP_EQ, bpf_commands[i]));
	return status;
}

int privilege_filter_calls(struct error *error)
{
	/* An error, not death: a newer C library then falls back, and the host stays guarded. */
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
	int status = filter ? seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1) : -ENOMEM;

	if (!status)
		status = allow_calls(filter);
	if (!status)
		status = seccomp_load(filter);
	seccomp_release(filter);
	return status ? error_system(error, status, "cannot install the seccomp filter") : 0;
}
