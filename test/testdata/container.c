/* A container, as a runtime sets one up. */
#include "test.h"
#include <linux/capability.h>
#include <sys/mount.h>

static int given(const char *word)
{
	for (char **arg = args; strcmp(*arg, "--"); arg++) {
		if (!strcmp(*arg, word))
			return 1;
	}
	return 0;
}

static void put(const char *source, const char *target, const char *type, long flags)
{
	CHECK(mkdir(target, 0755) == 0 || errno == EEXIST);
	OK(mount(source, target, type, flags, NULL));
}

static void enter(char **command)
{
	static const char *const capabilities[64] = {
		[CAP_BPF] = "BPF", [CAP_PERFMON] = "PERFMON", [CAP_SYS_ADMIN] = "SYS_ADMIN", [CAP_SYS_PTRACE] = "SYS_PTRACE",
	};
	char programs[512] = {};

	OK(readlink("/proc/self/exe", programs, sizeof(programs) - 1));
	*strrchr(programs, '/') = 0;

	OK(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	put("tmpfs", "root", "tmpfs", 0);
	put(programs, "root/bin", NULL, MS_BIND);
	put("proc", "root/proc", "proc", 0);
	if (!given("no-sys")) {
		put("sysfs", "root/sys", "sysfs", MS_RDONLY);
		put("cgroup2", "root/sys/fs/cgroup", "cgroup2", MS_RDONLY);
	}
	OK(chroot("root"));
	OK(chdir("/"));
	for (int i = 0; i < 64; i++) {
		if (!capabilities[i] || !given(capabilities[i]))
			CHECK(prctl(PR_CAPBSET_DROP, i) == 0 || errno == EINVAL);
	}
	OK(setenv("PATH", "/bin", 1));
	OK(execvp(command[0], command));
}

/*
 * run WORD... -- COMMAND: runs a command as root in namespaces of its own, with
 * nothing but /proc, /sys and the test programs. The words are its capabilities,
 * and host-pid, host-cgroup or no-sys.
 */
SCENARIO(run)
{
	char **command = args;
	int status;

	while (strcmp(*command++, "--"))
		;
	OK(unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS |
		   (given("host-pid") ? 0 : CLONE_NEWPID) | (given("host-cgroup") ? 0 : CLONE_NEWCGROUP)));
	OK(waitpid(spawn(enter(command)), &status, 0));
	exit(WIFEXITED(status) ? WEXITSTATUS(status) : 97);
}
