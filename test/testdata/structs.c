/* Netlink, and the calls whose commands take structs. */
#include "test.h"

#include <linux/elf.h>
#include <linux/keyctl.h>
#include <linux/rtnetlink.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/uio.h>

/* The new network namespace has no route to the gateway. */
SCENARIO(refused)
{
	struct {
		struct nlmsghdr header;
		struct rtmsg route;
		struct rtattr attribute;
		unsigned char gateway[4];
	} request = {
		{ sizeof(request), RTM_NEWROUTE, NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE, 7, 0 },
		{ .rtm_family = AF_INET, .rtm_table = RT_TABLE_MAIN, .rtm_type = RTN_UNICAST },
		{ 8, RTA_GATEWAY },
		{ 10, 1, 1, 1 },
	};
	struct {
		struct nlmsghdr header;
		struct ifinfomsg link;
	} query = { { sizeof(query), RTM_GETLINK, NLM_F_REQUEST, 8, 0 }, { .ifi_index = 1 } };
	static char reply[8192];
	struct iovec vector = { reply, sizeof(reply) };
	int on = 1;

	OK(unshare(CLONE_NEWNET));
	int fd = OK(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE));
	OK(setsockopt(fd, SOL_NETLINK, NETLINK_EXT_ACK, &on, sizeof(on)));
	OK(send(fd, &query, sizeof(query), 0));
	CHECK(recv(fd, reply, sizeof(reply), 0) > 128);
	OK(write(fd, &request, sizeof(request)));
	OK(recvmsg(fd, &(struct msghdr){ .msg_iov = &vector, .msg_iovlen = 1 }, 0));
	expect("recvmsg !errno args.msg.msg_iov.0.netlink.0.error=ENETUNREACH args.msg.msg_iov.0.netlink.0.msg.nlmsg_seq=7 "
	       "args.msg.msg_iov.0.netlink.0.msg.attrs.RTA_GATEWAY=\"10.1.1.1\"");
}

static void ignore(int signal)
{
	(void)signal;
}

static void restore_mask(void)
{
	sigset_t blocked;

	sigemptyset(&blocked);
	sigaddset(&blocked, SIGHUP);
	OK(sigprocmask(SIG_SETMASK, &blocked, NULL));
	handle(SIGUSR1, ignore, SA_SIGINFO);
	OK(raise(SIGUSR1));
	expect("rt_sigreturn args.frame.mask.0=SIGHUP !args.frame.mask.1");
}

static void read_registers(void)
{
	unsigned long words[128];
	struct iovec vector = { words, sizeof(words) };
	pid_t child = spawn(OK(ptrace(PTRACE_TRACEME, 0, 0, 0)); raise(SIGSTOP));

	OK(waitpid(child, NULL, 0));
	OK(ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS, &vector));
#if defined(__aarch64__)
	const char *name = "pc";
	unsigned long pc = words[32];
#elif defined(__x86_64__)
	const char *name = "rip";
	unsigned long pc = words[16];
#else
	const char *name = "eip";
	unsigned long pc = words[12];
#endif
	expect("ptrace args.addr=1 args.addr_decoded=NT_PRSTATUS args.data.out.iov_len=%zu args.data_decoded.iov_base.%s=%lu", vector.iov_len, name, pc);
	OK(ptrace(PTRACE_CONT, child, 0, 0));
	reap(child);
}

SCENARIO(state)
{
	restore_mask();
	read_registers();
}

/* This is for comparison with strace. */
SCENARIO(commands)
{
	int mode;

	syscall(SYS_prctl, PR_GET_TSC, &mode, 0, 0, 0);
	syscall(SYS_prctl, PR_SET_TSC, PR_TSC_ENABLE, 0, 0, 0);
	syscall(SYS_prctl, PR_MCE_KILL, PR_MCE_KILL_SET, PR_MCE_KILL_LATE, 0, 0);
	syscall(SYS_prctl, PR_MCE_KILL_GET, 0, 0, 0, 0);
	syscall(SYS_prctl, PR_PAC_RESET_KEYS, PR_PAC_APIAKEY, 0, 0, 0);
	syscall(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0, 0);
	syscall(SYS_keyctl, KEYCTL_SETPERM, 0, 0x03010000, 0, 0);
	syscall(SYS_keyctl, KEYCTL_MOVE, 0, 0, 0, KEYCTL_MOVE_EXCL);
	syscall(SYS_setsockopt, -1, 132, 3, &(int){ 1 }, 4);
	syscall(SYS_setsockopt, -1, 282, 1, &(int){ 1 }, 4);
}
