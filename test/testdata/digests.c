/* Programs whose digests are known. */
#include "test.h"

#include <arpa/inet.h>
#include <poll.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/un.h>

static void use_files(void)
{
	char bytes[64];
	int from = create("from", "0123456789"), to = create("to", "");

	CHECK(read(from, bytes, 4) == 4);
	CHECK(sendfile(to, from, NULL, 100) == 6);
	OK(symlink("from", "link"));
	OK(open("link", O_RDONLY));
	CHECK(open("to", O_CREAT | O_EXCL, 0600) == -1);
	OK(mkdir("dir", 0700));
	OK(chdir("dir"));
	CHECK(access("from", F_OK) == -1 && access("nowhere", F_OK) == -1 && unlink("unwanted") == -1);
	OK(chdir(".."));
	expect("type=file path=%s/from opens=2 read_bytes=10 written_bytes=10", cwd());
	expect("type=file path=%s/to opens=1 read_bytes=0 written_bytes=6 errnos.EEXIST=1", cwd());
	expect("type=searched name=from misses=1 found=%s/from", cwd());
	expect("type=missing name=nowhere misses=1 tried.0=%s/dir/nowhere", cwd());
}

static struct sockaddr_in address;
#define ADDRESS (struct sockaddr *)&address, sizeof(address)

/* Takes a port of the loopback address, and leaves it in address. */
static int reserve(int type)
{
	int fd = OK(socket(AF_INET, type, 0));

	address = (struct sockaddr_in){ .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	OK(bind(fd, ADDRESS));
	OK(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) }));
	return fd;
}

static int dial(int want)
{
	int fd = OK(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0)), error;

	CHECK(connect(fd, ADDRESS) == -1 && errno == EINPROGRESS);
	OK(poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, -1));
	OK(getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof(error) }));
	CHECK(error == want);
	return fd;
}

static void use_sockets(void)
{
	char bytes[64];
	int server = reserve(SOCK_STREAM), port = ntohs(address.sin_port);

	dial(ECONNREFUSED);
	OK(listen(server, 8));
	for (int i = 0; i < 2; i++) {
		int client = dial(0), served = OK(accept(server, NULL, NULL));

		OK(write(client, "hello", 5));
		CHECK(recv(served, bytes, 5, MSG_PEEK | MSG_WAITALL) == 5 && read(served, bytes, 5) == 5);
	}
	expect("type=peer protocol=TCP address=\"127.0.0.1:%d\" connections=3 connected=2 connect_errnos.ECONNREFUSED=1 sent_bytes=10", port);
	expect("type=peer address=\"127.0.0.1\" listener=\"127.0.0.1:%d\" connections=2 received_bytes=10", port);

	server = reserve(SOCK_DGRAM);
	struct mmsghdr message = { { .msg_name = &address, .msg_namelen = sizeof(address), .msg_iov = &(struct iovec){ "abc", 3 }, .msg_iovlen = 1 }, 0 };
	int sender = OK(socket(AF_INET, SOCK_DGRAM, 0));

	CHECK(sendmmsg(sender, (struct mmsghdr[]){ message, message }, 2, 0) == 2);
	OK(sendto(sender, "d", 1, 0, ADDRESS));
	expect("type=peer protocol=UDP address=\"127.0.0.1:%d\" connections=0 sent_bytes=7", ntohs(address.sin_port));
	CHECK(recvfrom(server, bytes, sizeof(bytes), 0, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) }) == 3);
	expect("type=peer protocol=UDP address=\"127.0.0.1:%d\" received_bytes=3", ntohs(address.sin_port));

	static struct mmsghdr batch[130];
	int pair[2];

	for (int i = 0; i < 130; i++)
		batch[i].msg_hdr = (struct msghdr){ .msg_iov = message.msg_hdr.msg_iov, .msg_iovlen = 1 };
	OK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	int sent = OK(sendmmsg(pair[0], batch, 130, MSG_DONTWAIT));

	expect("type=peer protocol=UNIX !address already_open=1 sent_bytes=384 unmeasured_messages=%d", sent - 128);

	struct sockaddr_un name = { AF_UNIX, "absent" };

	CHECK(connect(OK(socket(AF_UNIX, SOCK_STREAM, 0)), (struct sockaddr *)&name, sizeof(name)) == -1);
	expect("type=peer protocol=UNIX address=absent connect_errnos.ENOENT=1");
}

static void *become_another(void *argv)
{
	execv("/proc/self/exe", argv);
	return NULL;
}

static void use_processes(void)
{
	static char huge[100000], *argv[5001] = { "digests", "leave", "", huge };

	memset(huge, 'x', sizeof(huge) - 1);
	for (int i = 4; i < 5000; i++)
		argv[i] = "a";
	pid_t child = spawn(join(start_thread(become_another, argv)));

	reap(child);
	expect("type=process pid=%d parent=%d code=0 commands.0.argv.2=\"\" commands.0.argv_cut=true commands.0.argc=5000", child, getpid());

	child = spawn(setenv("PATH", "/none/a:/none/b:/none/c", 1); execlp("ghost", "ghost", NULL); raise(SIGKILL));
	OK(waitpid(child, NULL, 0));
	expect("type=process pid=%d depth=1 signal=SIGKILL commands.0.tries=3 commands.0.errno=ENOENT !commands.1", child);
}

/* In there, fork returns ids that mean nothing outside. */
static void use_namespace(void)
{
	OK(unshare(CLONE_NEWPID));
	pid_t child = spawn(OK(waitpid(spawn(_exit(7)), NULL, 0)));

	reap(child);
	expect("type=process parent=%d depth=2 started=true code=7", child);
}

SCENARIO(leave) {}

SCENARIO(all)
{
	use_files();
	use_sockets();
	use_processes();
	use_namespace();
}

/* A send makes each connection, without a connect. */
SCENARIO(fast_open)
{
	int server = reserve(SOCK_STREAM), client = OK(socket(AF_INET, SOCK_STREAM, 0));

	CHECK(sendto(client, "hello", 5, MSG_FASTOPEN, ADDRESS) == -1 && errno == ECONNREFUSED);
	OK(listen(server, 1));
	client = OK(socket(AF_INET, SOCK_STREAM, 0));
	CHECK(sendto(client, "hello", 5, MSG_FASTOPEN, ADDRESS) == 5 && write(client, "!", 1) == 1);
	expect("type=peer address=\"127.0.0.1:%d\" connected=1 connect_errnos.ECONNREFUSED=1 already_open=0 sent_bytes=6", ntohs(address.sin_port));
}

/* It uses more names than a table has rows, and then the ones that matter. */
SCENARIO(many_names)
{
	char name[32];

	for (int i = 0; i < 70000; i++) {
		sprintf(name, "name%d", i);
		CHECK(rmdir(name) == -1 && access(name, F_OK) == -1);
	}
	create("busy", "0123456789");
	expect("type=file path=%s/busy written_bytes=10 !partial", cwd());
	CHECK(access("last", F_OK) == -1);
	expect("type=missing name=last misses=1 !partial");
}

/* It writes to a file whose path is longer than PATH_MAX. */
SCENARIO(deep)
{
	char name[201] = {};

	memset(name, 'w', sizeof(name) - 1);
	CHECK(!mkdir("watched", 0700) && !chdir("watched"));
	for (int i = 0; i < 25; i++)
		CHECK(!mkdir(name, 0700) && !chdir(name));
	create("leaf", "far down");
}

SCENARIO(running)
{
	OK(listen(reserve(SOCK_STREAM), 1));
	int fd = dial(0);

	say("server 127.0.0.1:%d", ntohs(address.sin_port));
	say("ready");
	await();
	OK(write(fd, "abc", 3));
}

SCENARIO(hostile)
{
	const char *name = "\033[2J\n\377<img src=x onerror=alert(1)>";

	OK(creat(name, 0600));
	OK(prctl(PR_SET_NAME, "\033[2J\n\377"));
	access("\033]0;\n\377", F_OK);
	execl("none", name, NULL);
}
