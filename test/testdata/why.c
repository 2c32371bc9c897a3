/* Calls that fail for a known reason, and signals from a known sender. */
#include "test.h"

#include <arpa/inet.h>
#include <grp.h>
#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/rtnetlink.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/inotify.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/un.h>

#define NOBODY 65534

/* Makes a call that must fail, and expects its one reason. */
#define fails(error, kind, format, call, ...) ({ \
	CHECK(syscall(SYS_##call, __VA_ARGS__) == -1 && errno == error); \
	expect(#call " errno=" #error " why.0.kind=" kind " why.0.text=\"%s\" !why.1", format); \
})

#define text(...) ({ static char text_[512]; snprintf(text_, sizeof(text_), __VA_ARGS__); text_; })

static void put(const char *path, const char *content)
{
	int fd = OK(open(path, O_WRONLY));

	OK(write(fd, content, strlen(content)));
	OK(close(fd));
}

static void file(const char *name, const char *content, int mode)
{
	OK(close(create(name, content)));
	OK(chmod(name, mode));
}

static void become(uid_t id)
{
	OK(setgroups(0, NULL));
	OK(setresgid(id, id, id));
	OK(setresuid(id, id, id));
	OK(prctl(PR_SET_DUMPABLE, 1));
}

/* Becomes root of a user namespace, with mounts of its own. */
static void contain(uid_t id)
{
	become(id);
	OK(unshare(CLONE_NEWUSER | CLONE_NEWNS));
	put("/proc/self/setgroups", "deny");
	put("/proc/self/uid_map", text("0 %d 1", id));
	put("/proc/self/gid_map", text("0 %d 1", id));
}

/* What is found afterwards must stay as it is until the test has seen the mark. */
static void linger(void)
{
	mark("done");
	await();
}

static void make_vault(void)
{
	OK(chmod(".", 0755));
	OK(mkdir("vault", 0700));
	OK(mkdir("vault/inner", 0755));
}

SCENARIO(paths)
{
	char *argv[] = { "x", NULL };

	make_vault();
	file("secret", "", 0600);
	file("script", "#! /missing-shell\r\n", 0755);
	OK(symlink("gone/away", "dangling"));
	OK(symlink("loop", "loop"));
	OK(mkfifo("fifo", 0644));
	become(NOBODY);

	fails(EACCES, "permission", "vault is drwx------ root:root, and uid 65534 may not search it", openat, AT_FDCWD, "vault/inner/f", O_RDONLY);
	fails(EACCES, "permission", "secret is -rw------- root:root, and uid 65534 may not read it", openat, AT_FDCWD, "secret", O_RDONLY);
	fails(EACCES, "permission", "fifo is prw-r--r-- root:root, and uid 65534 may not write to it", openat, AT_FDCWD, "fifo", O_WRONLY);
	fails(EACCES, "permission", text("%s is drwxr-xr-x root:root, and uid 65534 may not write to it", cwd()), mkdirat, AT_FDCWD, "new", 0700);
	fails(ENOENT, "missing", "a does not exist", openat, AT_FDCWD, "a/b/c", O_RDONLY | O_CREAT, 0600);
	fails(ENOENT, "missing", "gone does not exist, by way of the link dangling", faccessat, AT_FDCWD, "dangling", F_OK);
	fails(ENOTDIR, "path", "secret is -rw------- root:root, which is no directory", chdir, "secret/x");
	fails(ELOOP, "path", "the link loop leads through more than 40 links", chdir, "loop");
	fails(EACCES, "permission", "fifo is prw-r--r-- root:root, which is no regular file", execve, "fifo", argv, argv + 1);
	fails(ENOENT, "interpreter", "the script script has the interpreter /missing-shell\\r, which does not exist", execve, "script", argv, argv + 1);

	/* For the tracer, this path leads to its own descriptors. */
	CHECK(syscall(SYS_chdir, "/proc/self/fd/999") == -1);
	expect("chdir args.filename=/proc/self/fd/999 errno=ENOENT !why");
	CHECK(syscall(SYS_close, 999) == -1);
	expect("close errno=EBADF !why");
	linger();
}

/* This reason is known at the time of the call. */
SCENARIO(deleted)
{
	const char *inner = text("%s/inner", cwd());

	OK(mkdir(inner, 0700));
	OK(chdir(inner));
	OK(rmdir(inner));
	fails(ENOENT, "missing", text("the directory %s, where the path starts, has been deleted", inner), mkdirat, AT_FDCWD, "x", 0700);
}

SCENARIO(container)
{
	char *argv[] = { "x", NULL };
	int watcher;

	make_vault();
	OK(mkdir("mnt", 0755));
	contain(54321);
	OK(mount("none", "mnt", "tmpfs", MS_NOEXEC, NULL));
	file("mnt/program", "#!/bin/sh\n", 0755);
	OK(mkdir("mnt/only-here", 0755));
	OK(mount(NULL, "mnt", NULL, MS_REMOUNT | MS_RDONLY | MS_NOEXEC, NULL));

	fails(ENOENT, "missing", "mnt/only-here/f does not exist", chdir, "mnt/only-here/f/g");
	fails(EROFS, "mount", text("mnt is on a read-only mount, the tmpfs at %s/mnt", cwd()), mkdirat, AT_FDCWD, "mnt/new", 0700);
	fails(EACCES, "mount", text("mnt/program is on a noexec mount, the tmpfs at %s/mnt", cwd()), execve, "mnt/program", argv, argv + 1);
	fails(EACCES, "permission", "vault is drwx------ 0(host):0(host), and uid 0 may not search it", chdir, "vault/inner");

	/* These limits are those of the new user namespace. */
	put("/proc/sys/user/max_inotify_instances", "1");
	put("/proc/sys/user/max_inotify_watches", "1");
	watcher = OK(inotify_init1(0));
	OK(inotify_add_watch(watcher, "mnt", IN_CREATE));
	fails(ENOSPC, "limit", "the user has all 1 inotify watches that max_user_watches allows", inotify_add_watch, watcher, "mnt/only-here", IN_CREATE);
	fails(EMFILE, "limit", "the user has all 1 inotify instances that max_user_instances allows", inotify_init1, 0);
	linger();
}

SCENARIO(jail)
{
	OK(mkdir("root", 0755));
	OK(mkdir("root/home", 0755));
	OK(symlink("/proc", "root/home/link"));
	OK(chroot("root"));
	OK(chdir("/home"));
	fails(ENOENT, "missing", "/proc does not exist, by way of the link link", chdir, "link/1");
	fails(ENOENT, "missing", "../../home/x does not exist", chdir, "../../home/x/y");
	linger();
}

SCENARIO(capabilities)
{
	become(NOBODY);
	fails(EPERM, "capability", "the process lacks CAP_SYS_CHROOT", chroot, "/");
	OK(unshare(CLONE_NEWUSER));
	fails(EPERM, "capability", "the process has CAP_SYS_NICE only in its own user namespace", sched_setscheduler, 0, SCHED_FIFO, &(int){ 1 });
}

SCENARIO(limits)
{
	struct sock_filter refuse[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_chdir, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOENT),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	int ends[2];

	OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, refuse }));
	fails(ENOENT, "seccomp", "a seccomp filter refused the call", chdir, "missing");

	OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 70, 70 }));
	while (OK(dup(0)) < 68)
		;
	fails(EMFILE, "limit", "all but one of the 70 descriptors that RLIMIT_NOFILE allows are open", pipe2, ends, 0);
	OK(dup(0));
	fails(EMFILE, "limit", "all 70 descriptors that RLIMIT_NOFILE allows are open", dup, 0);
	/* Here the error has another cause. */
	OK(close(10));
	CHECK(fcntl(0, F_DUPFD_CLOEXEC, 20) == -1 && errno == EMFILE);
	expect("errno=EMFILE args.cmd=F_DUPFD_CLOEXEC !why");

	become(54322);
	OK(setrlimit(RLIMIT_NPROC, &(struct rlimit){ 1, 1 }));
	fails(EAGAIN, "limit", "RLIMIT_NPROC is 1, and uid 54322 has at least as many tasks", clone, SIGCHLD, 0, 0, 0, 0);
}

SCENARIO(ports)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	int server = OK(socket(AF_INET, SOCK_STREAM, 0));
	socklen_t size = sizeof(address);

	OK(bind(server, (void *)&address, size));
	OK(listen(server, 1));
	OK(getsockname(server, (void *)&address, &size));
	fails(EADDRINUSE, "address", text("why/%d listens on TCP 127.0.0.1:%d", getpid(), ntohs(address.sin_port)), bind,
	      OK(socket(AF_INET, SOCK_STREAM, 0)), &address, size);

	file("s", "", 0600);
	CHECK(snprintf(name.sun_path, sizeof(name.sun_path), "%s/s", cwd()) < (int)sizeof(name.sun_path));
	fails(EADDRINUSE, "address", text("%s exists already, as -rw------- root:root", name.sun_path), bind,
	      OK(socket(AF_UNIX, SOCK_STREAM, 0)), &name, sizeof(name));
	linger();
}

static void make_the_kernel_speak(void)
{
	struct {
		struct nlmsghdr header;
		struct rtmsg route;
	} request = {
		{ .nlmsg_len = sizeof(request), .nlmsg_type = RTM_NEWROUTE, .nlmsg_flags = NLM_F_REQUEST | NLM_F_CREATE },
		{ .rtm_family = AF_INET, .rtm_dst_len = 99, .rtm_table = RT_TABLE_MAIN, .rtm_type = RTN_BLACKHOLE },
	};
	struct bpf_insn exit = { .code = BPF_JMP | BPF_EXIT };
	static char log[4096];
	union bpf_attr load;

	OK(unshare(CLONE_NEWNET));
	OK(syscall(SYS_sendto, OK(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE)), &request, sizeof(request), 0, NULL, 0));
	expect("sendto why.0.kind=netlink why.0.text=\"netlink: Invalid prefix length\" why.0.afterwards=false");

	memset(&load, 0, sizeof(load));
	load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	load.insn_cnt = 1;
	load.insns = (uintptr_t)&exit;
	load.license = (uintptr_t)"GPL";
	load.log_level = 1;
	load.log_size = sizeof(log);
	load.log_buf = (uintptr_t)log;
	CHECK(syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load)) == -1 && strstr(log, "R0 !read_ok"));
	expect("bpf errno=EACCES why.0.kind=verifier");
	/* This fails before the verifier runs, and the buffer still has the old log. */
	load.prog_flags = 1 << 30;
	CHECK(syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load)) == -1);
	expect("bpf errno=EINVAL !why");
}

SCENARIO(words_and_limits)
{
	make_the_kernel_speak();
	scenario_limits();
}

/* Some file systems, such as tmpfs, take any alignment. Then there must be no reason. */
SCENARIO(direct)
{
	static char block[8192] __attribute__((aligned(4096)));
	int fd = OK(open("direct", O_RDWR | O_CREAT | O_DIRECT, 0600));

	OK(write(fd, block, 4096));
	expect("write ret=4096 !why");
	expect("pwrite64 args.pos=3 %s", pwrite(fd, block, 4096, 3) < 0 ? "why.0.kind=alignment" : "!why");
	expect("pread64 args.count=100 %s", pread(fd, block, 100, 0) < 0 ? "why.0.kind=alignment" : "!why");
	expect("write args.count=4096 %s", write(fd, block + 1, 4096) < 0 ? "why.0.kind=alignment" : "!why");
}

/* A FUSE mount whose daemon never answers. */
SCENARIO(dead_mount)
{
	OK(mkdir("dead", 0755));
	OK(unshare(CLONE_NEWNS));
	OK(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	/* The path is missing now, and leads into the mount when it is looked at. */
	say("ready");
	await();
	CHECK(syscall(SYS_chdir, "dead/x") == -1 && errno == ENOENT);
	OK(mount("none", "dead", "fuse", 0, text("fd=%ld,rootmode=40000,user_id=0,group_id=0", OK(open("/dev/fuse", O_RDWR)))));
	expect("chdir args.filename=dead/x errno=ENOENT !why");
	say("mounted");
	linger();
}

SCENARIO(fork_once)
{
	CHECK(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == -1 && errno == EAGAIN);
	/* The kernel writes its line in three pieces. */
	expect("clone why.0.kind=limit why.0.text=\"the cgroup %s has all 1 tasks that its pids.max allows\" "
	       "why.1.text=\"kernel log: cgroup: fork rejected by pids controller in /%s\" !why.2", args[0], args[0]);
}

SCENARIO(hog)
{
	for (;;)
		memset(mmap(NULL, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 1 << 20);
}

static void ignore(int signal)
{
	(void)signal;
}

/* A signal that sigwait took must not lend its sender to the next. */
SCENARIO(senders)
{
	pid_t self = getpid(), child;
	sigset_t set;
	int ends[2];

	for (int signal = SIGUSR1; signal; signal = signal == SIGUSR1 ? SIGRTMIN : 0) {
		sigemptyset(&set);
		sigaddset(&set, signal);
		handle(signal, ignore, 0);
		OK(sigprocmask(SIG_BLOCK, &set, NULL));
		reap(spawn(OK(kill(self, signal))));
		OK(sigwaitinfo(&set, NULL));
		reap(child = spawn(OK(prctl(PR_SET_NAME, "second")); OK(kill(self, signal))));
		OK(sigprocmask(SIG_UNBLOCK, &set, NULL));
		expect("type=signal info.si_pid=%d sender.kind=process sender.pid=%d sender.comm=second sender.parent.pid=%d", child, child, self);
	}
	OK(pipe(ends));
	OK(close(ends[0]));
	expect("type=exit pid=%d signal=SIGPIPE sender.kind=kernel", self);
	signal(SIGPIPE, SIG_DFL);
	OK(write(ends[1], "x", 1));
}

SCENARIO(victim)
{
	say("ready %d", getpid());
	await();
}

/* kill SIGNAL PID */
SCENARIO(kill)
{
	OK(kill(atoi(args[1]), atoi(args[0])));
}
