/* Programs that leave descriptors open, and say which rows --digest=fds should have. */
#include "test.h"

#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

static void pass(int channel[2], int fd)
{
	char room[CMSG_SPACE(sizeof(int))] = {}, byte = 0;
	struct iovec data = { &byte, 1 };
	struct msghdr message = { .msg_iov = &data, .msg_iovlen = 1, .msg_control = room, .msg_controllen = sizeof(room) };

	*CMSG_FIRSTHDR(&message) = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS };
	memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &fd, sizeof(fd));
	OK(sendmsg(channel[0], &message, 0));
	OK(recvmsg(channel[1], &message, 0));
}

SCENARIO(kinds)
{
	int channel[2], ends[2];

	OK(close(create("data", "")));
	for (int i = 0; i < 50; i++) {
		int fd = OK(open("data", O_RDONLY));

		if (i % 5)
			OK(close(fd));
	}
	expect("type=fds kind=file call=openat count=10 at_exit=10 inherited=false oldest.0.refers_to.path=%s/data", cwd());

	OK(pipe2(ends, 0));
	for (int fd = 100; fd < 110; fd++)
		OK(dup3(ends[0], fd, 0));
	OK(syscall(SYS_close_range, 102, 106, 0));
	OK(dup3(ends[1], 100, 0));
	expect("type=fds kind=pipe call=dup3 count=5");
	OK(close(ends[0]));
	expect("type=fds kind=pipe call=pipe2 count=1 oldest.0.fd=%d", ends[1]);

	int counter = OK(eventfd(0, 0));
	OK(socketpair(AF_UNIX, SOCK_STREAM, 0, channel));
	pass(channel, counter);
	OK(close(counter));
	expect("type=fds kind=UNIX call=socketpair count=2");
	expect("type=fds kind=eventfd call=recvmsg count=1");
}

SCENARIO(nothing) {}

/* The child of a vfork closes and executes before its parent's call returns. */
SCENARIO(exec)
{
	int kept = create("kept", ""), dropped = create("dropped", ""), flagged = create("flagged", "");
	int cleared = OK(eventfd(0, EFD_CLOEXEC)), ranged = OK(dup(kept));

	OK(open("kept", O_RDONLY | O_CLOEXEC));
	OK(fcntl(kept, F_DUPFD_CLOEXEC, 0));
	OK(fcntl(flagged, F_SETFD, FD_CLOEXEC));
	OK(ioctl(cleared, FIONCLEX));
	OK(syscall(SYS_close_range, ranged, ranged, 4 /* CLOSE_RANGE_CLOEXEC */));

	pid_t child = vfork();
	if (!child) {
		close(dropped);
		execl("/proc/self/exe", "leaks", "nothing", NULL);
		_exit(1);
	}
	reap(child);
	OK(syscall(SYS_close_range, 3, ~0u, 0));
	expect("type=fds kind=file count=1 inherited=true pid=%d oldest.0.refers_to.path=%s/kept", child, cwd());
	expect("type=fds kind=eventfd count=1 inherited=true pid=%d", child);
}
