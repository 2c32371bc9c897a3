/* More families for comparison with strace, on the terms of oracle.c. */
#include "test.h"

#include <linux/filter.h>
#include <linux/fs.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <mqueue.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <termios.h>

static char room[4096];

/* Moves to a network of its own, where every port is free. */
static void isolate(void)
{
	OK(unshare(CLONE_NEWNET));
	int fd = OK(socket(AF_INET, SOCK_DGRAM, 0));
	OK(ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){ .ifr_name = "lo", .ifr_flags = IFF_UP }));
	close(fd);
}

static int bound(int type, int protocol, void *address, socklen_t size)
{
	int fd = socket(((struct sockaddr *)address)->sa_family, type, protocol);

	bind(fd, address, size);
	getsockname(fd, (void *)room, &(socklen_t){ 128 });
	return fd;
}

SCENARIO(network)
{
	struct sockaddr_in here = { AF_INET, htons(80), { htonl(INADDR_LOOPBACK) }, { 0 } }, there = here;
	struct sockaddr_in6 six = { .sin6_family = AF_INET6, .sin6_port = htons(53), .sin6_addr = IN6ADDR_LOOPBACK_INIT };

	isolate();
	there.sin_port = htons(81);
	int server = bound(SOCK_STREAM | SOCK_CLOEXEC, IPPROTO_TCP, &here, sizeof(here));
	int client = bound(SOCK_STREAM, 0, &there, sizeof(there));
	listen(server, 5);
	connect(client, (void *)&here, sizeof(here));
	int peer = accept4(server, (void *)room, &(socklen_t){ 128 }, SOCK_CLOEXEC);
	getpeername(peer, (void *)room, &(socklen_t){ 16 });
	setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, 4);
	setsockopt(client, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 2 }, 8);
	setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ 100, 0 }, sizeof(struct timeval));
	setsockopt(client, IPPROTO_IP, IP_TTL, &(int){ 9 }, 4);
	getsockopt(client, SOL_SOCKET, SO_ERROR, room, &(socklen_t){ 4 });
	getsockopt(client, SOL_SOCKET, SO_TYPE, room, &(socklen_t){ 8 });
	send(client, "ping", 4, MSG_NOSIGNAL);
	recv(peer, room, 2, MSG_PEEK);
	recvfrom(peer, room, 99, 0, (void *)room + 128, &(socklen_t){ 128 });
	shutdown(client, SHUT_WR);

	int udp = bound(SOCK_DGRAM, 0, &here, sizeof(here));
	struct iovec text = { "datagram", 8 }, space = { room, 4 };
	struct mmsghdr sent = { { &here, sizeof(here), &text, 1, NULL, 0, 0 }, 0 };
	struct mmsghdr received = { { room + 128, 128, &space, 1, room + 256, 128, 0 }, 0 };
	setsockopt(udp, IPPROTO_IP, IP_RECVTTL, &(int){ 1 }, 4);
	sendmmsg(udp, &sent, 1, 0);
	recvmmsg(udp, &received, 1, MSG_WAITFORONE, NULL);
	sendto(udp, "pong", 4, 0, (void *)&here, sizeof(here));
	recvfrom(udp, room, 99, 0, (void *)room + 128, &(socklen_t){ 128 });

	bound(SOCK_DGRAM, IPPROTO_UDP, &six, sizeof(six));
	bound(SOCK_RAW, NETLINK_ROUTE, &(struct sockaddr_nl){ .nl_family = AF_NETLINK, .nl_pid = 7, .nl_groups = 1 }, 12);
	bound(SOCK_RAW, htons(ETH_P_ARP), &(struct sockaddr_ll){ .sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_ARP) }, 20);
	bound(SOCK_STREAM, 0, &(struct sockaddr_un){ AF_UNIX, "socket" }, sizeof(struct sockaddr_un));
	bound(SOCK_SEQPACKET, 0, &(struct sockaddr_un){ AF_UNIX, "\0abstract" }, 11);

	int ends[2];
	struct { size_t length; int level, type, fd; } rights = { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS, create("file", "") };
	socketpair(AF_UNIX, SOCK_DGRAM, 0, ends);
	setsockopt(ends[1], SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, 4);
	getsockopt(ends[1], SOL_SOCKET, SO_PEERCRED, room, &(socklen_t){ 12 });
	sendmsg(ends[0], &(struct msghdr){ NULL, 0, &text, 1, &rights, sizeof(rights), 0 }, 0);
	recvmsg(ends[1], &(struct msghdr){ NULL, 0, &space, 1, room + 256, 128, 0 }, MSG_CMSG_CLOEXEC);
	recvmsg(ends[1], &received.msg_hdr, MSG_DONTWAIT);
}

SCENARIO(ipc)
{
	struct { long type; char text[4]; } message = { 7, "ping" };

	OK(unshare(CLONE_NEWIPC));
	int id = shmget(0x1234, 8192, IPC_CREAT | IPC_EXCL | 0600);
	shmdt(shmat(id, NULL, SHM_RDONLY));
	shmctl(id, IPC_STAT, (void *)room);
	shmctl(id, IPC_RMID, NULL);

	id = msgget(IPC_PRIVATE, 0600);
	msgsnd(id, &message, 4, IPC_NOWAIT);
	msgrcv(id, room, 4, -9, MSG_NOERROR);
	msgctl(id, IPC_STAT, (void *)room);
	msgctl(id, IPC_RMID, NULL);

	id = semget(IPC_PRIVATE, 2, IPC_CREAT | 0600);
	semop(id, (struct sembuf[]){ { 0, 1, SEM_UNDO }, { 1, 0, IPC_NOWAIT } }, 2);
	semtimedop(id, &(struct sembuf){ 0, -1, 0 }, 1, &(struct timespec){ 1, 2 });
	semctl(id, 0, SETVAL, 3);
	semctl(id, 0, IPC_STAT, room);

	id = mq_open("/queue", O_RDWR | O_CREAT, 0600, &(struct mq_attr){ .mq_maxmsg = 2, .mq_msgsize = 16 });
	mq_send(id, "ping", 4, 3);
	mq_getattr(id, (void *)room);
	mq_receive(id, room, 16, &(unsigned){ 0 });
	mq_unlink("/queue");
}

SCENARIO(ioctl)
{
	struct termios modes;
	int terminal = OK(open("/dev/ptmx", O_RDWR | O_NOCTTY)), file = create("file", "text");

	ioctl(terminal, TIOCSPTLCK, &(int){ 0 });
	tcgetattr(terminal, &modes);
	cfmakeraw(&modes);
	tcsetattr(terminal, TCSADRAIN, &modes);
	ioctl(terminal, TIOCSWINSZ, &(struct winsize){ 24, 80, 0, 0 });
	ioctl(terminal, TIOCGWINSZ, room);
	ioctl(terminal, TIOCOUTQ, room);
	tcflush(terminal, TCIOFLUSH);
	tcflow(terminal, TCOON);

	isatty(file);
	ioctl(file, FIONREAD, room);
	ioctl(file, FIONBIO, &(int){ 1 });
	ioctl(file, FIOCLEX);
	ioctl(file, FS_IOC_GETFLAGS, room);
	ioctl(file, FICLONE, terminal);
	ioctl(file, BLKGETSIZE64, room);
	ioctl(file, _IOWR(0xee, 1, int), room);

	isolate();
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	struct ifreq request = { .ifr_name = "lo" };
	for (const int *what = (int[]){ SIOCGIFINDEX, SIOCGIFFLAGS, SIOCGIFMTU, SIOCGIFADDR, SIOCGIFHWADDR, 0 }; *what; what++)
		ioctl(fd, *what, &request);
}

SCENARIO(seccomp)
{
	struct sock_filter allow[] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW) };
	struct sock_fprog program = { 2, allow };

	syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &(int){ SECCOMP_RET_LOG });
	syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_LOG, &program);
	prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
	prctl(PR_GET_SECCOMP);
}
