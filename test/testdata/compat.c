/* The i386 ABI on amd64. */
#include "test.h"

#include <linux/ipc.h>
#include <linux/net.h>
#include <netinet/in.h>

#ifdef __x86_64__
static long int80(long number, long first)
{
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(first) : "memory", "r8", "r9", "r10", "r11");
	return number;
}

SCENARIO(int80)
{
	/* 20 is writev in the table of amd64, and 12 is brk. */
	long pid = int80(20, 0);
	expect("getpid abi=i386 ret=%ld", pid);
	/* The kernel ignores the high half of each register. */
	int80(12, 0xdead00000000 | (long)"low");
	expect("chdir abi=i386 args.filename=low errno=ENOENT");
	mark("native");
	expect("chdir !abi args.filename=native");
}
#endif

#ifdef __i386__
#define SOCKETCALL(call, ...) OK(syscall(SYS_socketcall, call, (long[]){ __VA_ARGS__ }))

SCENARIO(socketcall)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	char bytes[77];

	int fd = SOCKETCALL(SYS_SOCKET, AF_INET, SOCK_DGRAM, 0);
	expect("socket abi=i386 args.family=AF_INET ret=%d", fd);
	SOCKETCALL(SYS_BIND, fd, (long)&address, size);
	expect("bind abi=i386 args.fd=%d args.umyaddr.sin_addr=127.0.0.1 ret=0", fd);
	SOCKETCALL(SYS_GETSOCKNAME, fd, (long)&address, (long)&size);
	expect("getsockname args.usockaddr.sin_port=%d", ntohs(address.sin_port));
	SOCKETCALL(SYS_SENDTO, fd, (long)"ping", 4, 0, (long)&address, size);
	expect("sendto args.buff=ping args.addr.sin_port=%d ret=4", ntohs(address.sin_port));
	SOCKETCALL(SYS_RECVFROM, fd, (long)bytes, sizeof(bytes), 0, 0, 0);
	expect("recvfrom args.ubuf=ping ret=4");
}

SCENARIO(ipc)
{
	struct { long type; char text[4]; } message = { 7, "ping" };

	/* What it makes goes with the namespace. */
	OK(unshare(CLONE_NEWIPC));
	int id = OK(syscall(SYS_ipc, SHMGET, IPC_PRIVATE, 8192, IPC_CREAT | 0600, 0));
	expect("shmget abi=i386 args.size=8192 ret=%d", id);
	id = OK(syscall(SYS_ipc, MSGGET, IPC_PRIVATE, IPC_CREAT | 0600, 0, 0));
	expect("msgget abi=i386 ret=%d", id);
	OK(syscall(SYS_ipc, MSGSND, id, sizeof(message.text), 0, &message));
	expect("msgsnd args.msqid=%d args.msgp.mtype=7 args.msgp.mtext=ping args.msgsz=4 ret=0", id);
}
#endif

/* A 64-bit offset, which takes two registers on i386. */
SCENARIO(offset)
{
	char byte;

	OK(pread64(create("file", ""), &byte, 1, 0x500000006));
	expect("pread64 args.pos=%lld ret=0", 0x500000006LL);
}
