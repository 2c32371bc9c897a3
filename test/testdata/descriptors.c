/* What descriptors refer to. Each read has a count of its own, by which it is found. */
#include "test.h"

#include <arpa/inet.h>
#include <sys/eventfd.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/un.h>

static int reads = 100;

#define expect_read(fd, format, ...) ({ \
	char bytes_[1000]; \
	OK(read(fd, bytes_, ++reads)); \
	expect("read args.fd=%d args.count=%d " format, fd, reads, ##__VA_ARGS__); \
})

static void expect_file(int fd, const char *name)
{
	expect_read(fd, "fds.%d.type=file fds.%d.path=%s/%s !fds.%d.deleted", fd, fd, cwd(), name, fd);
}

static unsigned long inode(int fd)
{
	struct stat64 status;

	OK(fstat64(fd, &status));
	return status.st_ino;
}

SCENARIO(opened_before)
{
	int fd = create("early", "");

	say("ready");
	await();
	expect_file(fd, "early");
}

SCENARIO(returned)
{
	int fd = create("new", "");

	expect("openat args.filename=new ret=%d ret_fd.path=%s/new", fd, cwd());
	OK(close(fd));
	expect("close args.fd=%d fds.%d.path=%s/new ret=0", fd, fd, cwd());
	close(fd);
	expect("close args.fd=%d !fds errno=EBADF", fd);
}

SCENARIO(dup2)
{
	int first = create("first", ""), second = create("second", "");

	expect_file(first, "first");
	expect_file(first, "first");
	OK(dup2(second, first));
	expect_file(first, "second");
}

/* The kernel hands out the same number, and soon the same addresses and inode. */
SCENARIO(reused)
{
	for (int i = 0; i < 50; i++) {
		char name[16];

		snprintf(name, sizeof(name), "file%02d", i);
		int fd = create(name, "");
		expect_file(fd, name);
		OK(close(fd));
		OK(unlink(name));
	}
}

SCENARIO(renamed)
{
	OK(mkdir("old", 0700));
	OK(mkdir("old/inner", 0700));
	int fd = create("old/inner/file", "");
	expect_file(fd, "old/inner/file");
	OK(rename("old/inner/file", "old/inner/moved"));
	expect_file(fd, "old/inner/moved");
	OK(rename("old", "new"));
	expect_file(fd, "new/inner/moved");
}

/* The test, which is not traced, renames old to new. */
SCENARIO(renamed_by_another)
{
	OK(mkdir("old", 0700));
	OK(mkdir("old/inner", 0700));
	int fd = create("old/inner/file", "");
	expect_file(fd, "old/inner/file");
	say("ready");
	await();
	expect_file(fd, "new/inner/file");
}

SCENARIO(deleted)
{
	int fd = create("doomed", "");

	expect_file(fd, "doomed");
	OK(unlink("doomed"));
	expect_read(fd, "fds.%d.path=%s/doomed fds.%d.deleted=true", fd, cwd(), fd);
}

SCENARIO(mounted)
{
	OK(unshare(CLONE_NEWNS));
	OK(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	OK(mkdir("here", 0700));
	OK(mkdir("there", 0700));
	OK(mount("tmpfs", "here", "tmpfs", 0, NULL));
	int fd = create("here/file", "");
	expect_file(fd, "here/file");
	OK(mount("here", "there", NULL, MS_MOVE, NULL));
	expect_file(fd, "there/file");
}

SCENARIO(pipe)
{
	int ends[2];

	OK(pipe(ends));
	OK(write(ends[1], "x", 1));
	expect_read(ends[0], "fds.%d.type=pipe fds.%d.inode=%lu", ends[0], ends[0], inode(ends[0]));
}

SCENARIO(eventfd)
{
	int fd = OK(eventfd(1, 0));

	expect_read(fd, "fds.%d.type=anon_inode fds.%d.name=\"[eventfd]\"", fd, fd);
}

/* The port stands at the same offset for IPv4 and IPv6. */
static int port(int fd)
{
	struct sockaddr_in6 address;

	OK(getsockname(fd, (void *)&address, &(socklen_t){ sizeof(address) }));
	return ntohs(address.sin6_port);
}

/* Connects two sockets through a listener, and sends the client a byte. */
static int connected(void *address, socklen_t size, int *server)
{
	int family = *(sa_family_t *)address;
	int listener = OK(socket(family, SOCK_STREAM, 0)), client = OK(socket(family, SOCK_STREAM, 0));

	OK(bind(listener, address, size));
	OK(getsockname(listener, address, &size));
	OK(listen(listener, 1));
	/* Its name changes when it connects. */
	CHECK(read(client, address, 0) == 0);
	OK(connect(client, address, size));
	*server = OK(accept(listener, NULL, NULL));
	OK(write(*server, "x", 1));
	return client;
}

static void expect_tcp(void *address, socklen_t size, const char *ip)
{
	int server, fd = connected(address, size, &server);

	expect_read(fd, "fds.%d.protocol=TCP fds.%d.local={\"address\":\"%s\",\"port\":%d} fds.%d.peer={\"address\":\"%s\",\"port\":%d}",
		    fd, fd, ip, port(fd), fd, ip, port(server));
}

SCENARIO(tcp)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };

	expect_tcp(&address, sizeof(address), "127.0.0.1");
}

SCENARIO(tcp6)
{
	struct sockaddr_in6 address = { .sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT };

	expect_tcp(&address, sizeof(address), "::1");
}

SCENARIO(unix)
{
	struct sockaddr_un address = { AF_UNIX, "socket" };
	int fd, client = connected(&address, sizeof(address), &fd);

	OK(write(client, "x", 1));
	expect_read(fd, "fds.%d.type=socket fds.%d.path=socket fds.%d.inode=%lu fds.%d.peer_inode=%lu",
		    fd, fd, fd, inode(fd), fd, inode(client));
}
