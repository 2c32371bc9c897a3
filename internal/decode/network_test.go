package decode_test

import (
	"fmt"
	"slices"
	"testing"
)

const (
	loopback = raw("\x02\x00\x00\x50\x7f\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x00")
	// loopbackText is how strace prints it.
	loopbackText = `{sa_family=AF_INET, sin_port=htons(80), sin_addr=inet_addr("127.0.0.1")}`
)

func socklen(from, to int32) changed { return changed{mem{from}, mem{to}} }

func msghdr(name any, namelen int32, iov any, iovlen int, control any, controllen int) mem {
	return mem{name, namelen, gap(4), iov, iovlen, control, controllen, int32(0), gap(4)}
}

func TestSockets(t *testing.T) {
	straceFormat.check(t, []example{
		{every, "socket", of(2, 0x80801, 6), 3, `socket(AF_INET, SOCK_STREAM|SOCK_CLOEXEC|SOCK_NONBLOCK, IPPROTO_TCP) = 3</f3>`},
		{every, "socket", of(16, 3, 0), 3, `socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE) = 3</f3>`},
		{every, "socketpair", of(1, 2, 0, wrote{[]int32{3, 4}}), 0, `socketpair(AF_UNIX, SOCK_DGRAM, 0, [3</f3>, 4</f4>]) = 0`},
		{every, "accept4", of(3, wrote{loopback}, socklen(128, 16), 0x80000), 4, `accept4(3</f3>, ` + loopbackText + `, [128 => 16], SOCK_CLOEXEC) = 4</f4>`},
		{every, "getpeername", of(3, mem{loopback}, mem{int32(16)}), -9, `getpeername(3</f3>, ADDR, [16]) = -1 EBADF (Bad file descriptor)`},
		{every, "getsockname", of(3, wrote{loopback}, socklen(4, 16)), 0, `getsockname(3</f3>, {sa_family=AF_INET, sin_port=htons(80)}, [4 => 16]) = 0`},
		{every, "sendto", of(3, mem{raw("hi")}, 2, 0x4000, 0, 0), 2, `sendto(3</f3>, "hi", 2, MSG_NOSIGNAL, NULL, 0) = 2`},
		{every, "recvfrom", of(3, wrote{raw("xyz")}, 2, 0x20, wrote{loopback}, socklen(128, 0)), 3, `recvfrom(3</f3>, "xy", 2, MSG_TRUNC, ADDR, [128 => 0]) = 3`},
		{every, "shutdown", of(3, 1), 0, `shutdown(3</f3>, SHUT_WR) = 0`},
		{i386, "socketcall", of(3, mem{3, mem{loopback}, 16}), 0, `connect(3</f3>, ` + loopbackText + `, 16) = 0`},
		{i386, "socketcall", of(10, mem{3, wrote{raw("ab")}, 9, 0}), 2, `recv(3</f3>, "ab", 9, 0) = 2`},
	})
}

func TestSocketAddresses(t *testing.T) {
	var examples []example
	for addr, want := range map[raw]string{
		loopback: loopbackText,
		"\x0a\x00\x01\xbb\x00\x00\x00\x05" + raw(make([]byte, 15)) + "\x01\x02\x00\x00\x00": `{sa_family=AF_INET6, sin6_port=htons(443), sin6_flowinfo=htonl(5), inet_pton(AF_INET6, "::1", &sin6_addr), sin6_scope_id=2}`,
		"\x01\x00/run/x\x00stale": `{sa_family=AF_UNIX, sun_path="/run/x"}`,
		"\x01\x00\x00a\x00b":      `{sa_family=AF_UNIX, sun_path=@"a\0b"}`,
		"\x01\x00":                `{sa_family=AF_UNIX}`,
		"\x01":                    `ADDR`,
		"\xc8\x00ab":              `{sa_family=0xc8 /* AF_??? */, sa_data="ab"}`,
		"\x10\x00\x00\x00\x07\x00\x00\x00\x11\x00\x00\x00":                 `{sa_family=AF_NETLINK, nl_pid=7, nl_groups=0x000011}`,
		"\x28\x00\x00\x00\xd2\x04\x00\x00\x02\x00\x00\x00\x00\x00\x00\x00": `{sa_family=AF_VSOCK, svm_cid=VMADDR_CID_HOST, svm_port=0x4d2, svm_flags=0}`,
		"\x11\x00\x08\x00\x01\x00\x00\x00\x01\x00\x00\x02\x0a\x0b\x0c":     `{sa_family=AF_PACKET, sll_protocol=htons(ETH_P_IP), sll_ifindex=1, sll_hatype=ARPHRD_ETHER, sll_pkttype=PACKET_HOST, sll_halen=2, sll_addr=[0xa, 0xb]}`,
	} {
		examples = append(examples, example{every, "bind", of(3, mem{addr}, len(addr)), 0, fmt.Sprintf("bind(3</f3>, %s, %d) = 0", want, len(addr))})
	}
	straceFormat.check(t, examples)
}

func TestSocketOptions(t *testing.T) {
	straceFormat.check(t, []example{
		{every, "setsockopt", of(3, 6, 1, mem{int32(1)}, 4), 0, `setsockopt(3</f3>, SOL_TCP, TCP_NODELAY, [1], 4) = 0`},
		{every, "setsockopt", of(3, 6, 13, mem{raw("reno")}, 4), 0, `setsockopt(3</f3>, SOL_TCP, TCP_CONGESTION, "reno", 4) = 0`},
		{every, "setsockopt", of(3, 1, 13, mem{[]int32{1, 5}}, 8), 0, `setsockopt(3</f3>, SOL_SOCKET, SO_LINGER, {l_onoff=1, l_linger=5}, 8) = 0`},
		{every, "getsockopt", of(3, 1, 3, wrote{int32(1)}, socklen(8, 4)), 0, `getsockopt(3</f3>, SOL_SOCKET, SO_TYPE, [1], [8 => 4]) = 0`},
		{every, "getsockopt", of(3, 1, 4, wrote{int32(111)}, socklen(4, 4)), 0, `getsockopt(3</f3>, SOL_SOCKET, SO_ERROR, [ECONNREFUSED], [4]) = 0`},
		{every, "getsockopt", of(3, 1, 17, wrote{[]int32{9, 1, 2}}, socklen(12, 12)), 0, `getsockopt(3</f3>, SOL_SOCKET, SO_PEERCRED, {pid=9, uid=1, gid=2}, [12]) = 0`},
	})
}

func TestMessages(t *testing.T) {
	const (
		data    = `msg_iov=[{iov_base="ab", iov_len=2}], msg_iovlen=1, `
		unnamed = `{msg_name=NULL, msg_namelen=0, ` + data
		bare    = unnamed + `msg_controllen=0, msg_flags=0}`
		ttl     = `cmsg_level=SOL_IP, cmsg_type=IP_TTL, cmsg_data=[64]}`
		rights  = `cmsg_level=SOL_SOCKET, cmsg_type=SCM_RIGHTS, cmsg_data=[4</f4>, 5</f5>]}`
	)
	sent, room := mem{"ab", 2}, mem{wrote{raw("ab")}, 2}
	plain := msghdr(0, 0, sent, 1, 0, 0)
	control := func(header int) mem {
		return mem{header + 4, []int32{0, 2, 64}, gap(4), header + 8, []int32{1, 1, 4, 5}}
	}
	named := func(namelen int32) mem { return msghdr(wrote{loopback}, namelen, room, 1, 0, 0) }
	withLength := func(m mem, n int32) mem { return slices.Concat(m, mem{n, gap(4)}) }

	straceFormat.check(t, []example{
		{bits64, "sendmsg", of(3, msghdr(0, 0, sent, 1, control(16), 48), 0), 2,
			`sendmsg(3</f3>, ` + unnamed + `msg_control=[{cmsg_len=20, ` + ttl + `, {cmsg_len=24, ` + rights + `], msg_controllen=48, msg_flags=0}, 0) = 2`},
		{i386, "socketcall", of(17, mem{3, msghdr(0, 0, room, 1, wrote(control(12)), 36), 0}), 2,
			`recvmsg(3</f3>, ` + unnamed + `msg_control=[{cmsg_len=16, ` + ttl + `, {cmsg_len=20, ` + rights + `], msg_controllen=36, msg_flags=0}, 0) = 2`},
		{every, "recvmsg", of(3, changed{named(128), named(16)}, 0), 2,
			`recvmsg(3</f3>, {msg_name=` + loopbackText + `, msg_namelen=128 => 16, ` + data + `msg_controllen=0, msg_flags=0}, 0) = 2`},
		{every, "recvmsg", of(3, named(128), 0x40), -11, `recvmsg(3</f3>, {msg_namelen=128}, MSG_DONTWAIT) = -1 EAGAIN (Resource temporarily unavailable)`},
		{every, "sendmmsg", of(3, changed{slices.Concat(withLength(plain, 9), withLength(plain, 9)), withLength(plain, 2)}, 2, 0), 1,
			`sendmmsg(3</f3>, [{msg_hdr=` + bare + `, msg_len=2}, {msg_hdr=` + bare + `}], 2, 0) = 1`},
		{every, "recvmmsg", of(3, changed{withLength(named(100), 0), withLength(named(16), 1)}, 1, 0, 0), 1,
			`recvmmsg(3</f3>, [{msg_hdr={msg_name=` + loopbackText + `, msg_namelen=100 => 16, msg_iov=[{iov_base="a", iov_len=2}], msg_iovlen=1, msg_controllen=0, msg_flags=0}, msg_len=1}], 1, 0, NULL) = 1`},
	})
}
