/* Both ends of conversations on loopback, through every call that moves a socket's bytes. */
#include "test.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>

#define TEXT(s) s, sizeof(s) - 1
#define VECTOR(s) { s, sizeof(s) - 1 }
#define NO_CONTENT "HTTP/1.1 204 No Content\r\n\r\n"
#define DECOY "GET /decoy HTTP/1.1\r\n\r\n"

static int client, server;
static struct sockaddr_in address;
static char buffer[300 << 10];

static int bound(int type)
{
	socklen_t size = sizeof(address);
	int fd = OK(socket(AF_INET, type, 0));

	address = (struct sockaddr_in){ .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	OK(bind(fd, (void *)&address, size));
	OK(getsockname(fd, (void *)&address, &size));
	return fd;
}

static void connect_both(void)
{
	int listener = bound(SOCK_STREAM);

	OK(listen(listener, 1));
	client = OK(socket(AF_INET, SOCK_STREAM, 0));
	OK(connect(client, (void *)&address, sizeof(address)));
	server = OK(accept(listener, NULL, NULL));
	close(listener);
	OK(setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)));
	OK(setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)));
}

static void take(int fd, long n)
{
	CHECK(recv(fd, buffer, n, MSG_WAITALL) == n);
}

/* Sends some bytes, and has the other end receive them. */
static void pass(int from, const char *text, long n)
{
	CHECK(write(from, text, n) == n);
	take(from == client ? server : client, n);
}

static void expect_both(const char *operation, const char *status, long request, long response)
{
	expect("type=request role=server operation=\"%s\" status=\"%s\" received_bytes=%ld sent_bytes=%ld !mid_stream", operation, status, request, response);
	expect("type=request role=client operation=\"%s\" status=\"%s\" sent_bytes=%ld received_bytes=%ld !mid_stream", operation, status, request, response);
}

SCENARIO(calls)
{
	static const char split[] = "GET /split HTTP/1.1\r\nAuthorization: secret\r\n\r\n";
	int file = create("body", DECOY), pipes[2];
	long n, m;

	connect_both();
	for (const char *c = split; *c; c++) {
		OK(send(client, c, 1, 0));
		OK(recv(server, buffer, 1, MSG_PEEK));
		OK(read(server, buffer, 1));
	}
	pass(server, TEXT(NO_CONTENT));
	expect_both("GET /split", "204", strlen(split), strlen(NO_CONTENT));

	n = OK(writev(client, (struct iovec[]){ VECTOR("POST /vec"), { NULL, 0 }, VECTOR("tor HTTP/1.1\r\nContent-Length: 23\r\n\r\n" DECOY) }, 3));
	CHECK(readv(server, (struct iovec[]){ { buffer, 7 }, { buffer + 100, 200 }, { buffer + 400, 9 } }, 3) == n);
	m = OK(sendmsg(server, &(struct msghdr){ .msg_iov = (struct iovec[]){ VECTOR("HTTP/1.1 404 No\r\n"), VECTOR("Content-Length: 23\r\n\r\n") }, .msg_iovlen = 2 }, 0));
	m += OK(sendfile(server, file, &(off_t){ 0 }, 23));
	CHECK(recvmsg(client, &(struct msghdr){ .msg_iov = (struct iovec[]){ { buffer, 3 }, { buffer + 9, m - 3 } }, .msg_iovlen = 2 }, MSG_WAITALL) == m);
	expect_both("POST /vector", "404", n, m);

	OK(pipe(pipes));
	pass(client, TEXT("PUT /spliced HTTP/1.1\r\nContent-Length: 23\r\n\r\n"));
	OK(write(pipes[1], TEXT(DECOY)));
	CHECK(splice(pipes[0], NULL, client, NULL, 23, 0) == 23 && splice(server, NULL, pipes[1], NULL, 23, 0) == 23);
	pass(server, TEXT(NO_CONTENT));
	expect_both("PUT /spliced", "204", 45 + 23, strlen(NO_CONTENT));

	/* The end of the chunks lies past the most that one copy takes. */
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pipes) == 0);
	client = pipes[0], server = pipes[1];
	pass(client, TEXT("GET /chunks HTTP/1.1\r\n\r\n"));
	n = sprintf(buffer, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
	while (n < 100000)
		n += sprintf(buffer + n, "17\r\n" DECOY "\r\n");
	n += sprintf(buffer + n, "0\r\n\r\n");
	pass(server, buffer, n);
	expect_both("GET /chunks", "200", 24, n);
}

#define QUERY(id, type) "\0" id "\1\0\0\1\0\0\0\0\0\0\4host\4test\0\0" type "\0\1"

SCENARIO(datagrams)
{
	struct iovec queries[] = { VECTOR(QUERY("\1", "\1")), VECTOR(QUERY("\2", "\x1c")) }, room[] = { { buffer, 512 }, { buffer + 512, 512 } };
	struct sockaddr_in from[2];
	struct mmsghdr out[2], in[2];

	server = bound(SOCK_DGRAM);
	client = OK(socket(AF_INET, SOCK_DGRAM, 0));
	for (int i = 0; i < 2; i++) {
		out[i].msg_hdr = (struct msghdr){ .msg_name = &address, .msg_namelen = sizeof(address), .msg_iov = &queries[i], .msg_iovlen = 1 };
		in[i].msg_hdr = (struct msghdr){ .msg_name = &from[i], .msg_namelen = sizeof(address), .msg_iov = &room[i], .msg_iovlen = 1 };
	}
	CHECK(sendmmsg(client, out, 2, 0) == 2 && recvmmsg(server, in, 2, 0, NULL) == 2);
	buffer[2] |= 0x80;
	buffer[3] = 3;
	OK(sendto(server, buffer, in[0].msg_len, 0, (void *)&from[0], sizeof(address)));
	OK(recvfrom(client, buffer, 512, 0, (void *)&from[1], &(socklen_t){ sizeof(address) }));
	expect_both("A host.test", "NXDOMAIN", 27, 27);
	close(OK(dup(client)));
	expect_mark("shared");
	close(client);
	expect("type=request role=client protocol=dns peer=\"127.0.0.1:%d\" operation=\"AAAA host.test\" status=null outcome=unanswered failed=true",
	       ntohs(address.sin_port));
	expect_mark("closed");
}

/* The trace is to begin in a body that looks like a request. */
SCENARIO(joined)
{
	connect_both();
	pass(client, TEXT("GET /earlier HTTP/1.1\r\n\r\n"));
	pass(server, TEXT("HTTP/1.1 200 OK\r\nContent-Length: 23\r\n\r\n"));
	say("ready");
	await();
	pass(server, TEXT(DECOY));
	for (int i = 0; i < 5; i++) {
		pass(client, buffer, sprintf(buffer, "GET /later/%d HTTP/1.1\r\n\r\n", i));
		pass(server, TEXT(NO_CONTENT));
	}
}

/* Its arguments are the number of requests before and after a pause. Each has a decoy for its body. */
SCENARIO(many)
{
	say("ready");
	await();
	connect_both();
	for (int round = 0; round < 2; round++) {
		for (int i = atoi(args[round]); i > 0; i--) {
			pass(client, buffer, sprintf(buffer, "POST /round%c/%d HTTP/1.1\r\nContent-Length: 23\r\n\r\n", 'A' + round, i));
			pass(client, TEXT(DECOY));
			pass(server, buffer, sprintf(buffer, "HTTP/1.1 %d\r\nContent-Length: 0\r\n\r\n", 200 + i % 4));
		}
		say("round%d", round);
		await();
	}
}

/* The test has the rest of a long body sent once the trace has seen its start. */
SCENARIO(download)
{
	const long piece = 32 << 10, pieces = atoi(args[0]);

	say("ready");
	await();
	connect_both();
	pass(client, TEXT("GET /long HTTP/1.1\r\n\r\n"));
	pass(server, buffer, sprintf(buffer, "HTTP/1.1 200 OK\r\nContent-Length: %ld\r\n\r\n", piece * pieces));
	mark("begun");
	await();
	for (int i = 0; i < pieces; i++)
		pass(server, buffer, piece);
	pass(client, TEXT("GET /next HTTP/1.1\r\n\r\n"));
	pass(server, TEXT(NO_CONTENT));
	say("done");
	await();
}

SCENARIO(slow)
{
	connect_both();
	pass(client, TEXT("GET /users/17?key=1 HTTP/1.1\r\nCookie: secret\r\n\r\n"));
	pass(server, TEXT(NO_CONTENT));
	pass(client, TEXT("GET /users/18 HTTP/1.1\r\n\r\n"));
	usleep(300000);
	pass(server, TEXT("HTTP/1.1 500 Oops\r\nContent-Length: 4\r\n\r\noops"));
	pass(client, TEXT("GET /\x1b[2J HTTP/1.1\r\n\r\n"));
	close(server);
	CHECK(read(client, buffer, 1) == 0);
}
