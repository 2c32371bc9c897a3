package decode_test

import (
	"slices"
	"testing"

	"sysreel/internal/abi"
	"sysreel/internal/decode"
	"sysreel/internal/decode/plan"
)

func opcode(name string) int32 {
	n, _ := abi.UringOps.Value(abi.AMD64, "IORING_OP_"+name)
	return int32(n)
}

func TestUringOperations(t *testing.T) {
	const fixed = 1
	const shown = `{ .sa_family: INET, .sin_port: 80, .sin_addr: 127.0.0.1 }`
	local := mem{raw("\x02\x00\x00\x50\x7f\x00\x00\x01"), uint64(0)}
	// The arguments are fd, addr, len, off, the operation's flags and the submission's.
	for _, e := range []example{
		{bits64, "OPENAT", of(cwd, "/etc/hosts", 0, 0, 0o2000000, 0), 4, `openat(dfd: CWD, filename: "/etc/hosts", flags: RDONLY|CLOEXEC) = 4`},
		{bits64, "OPENAT", of(3, "f", 0o600, 0, 2<<32|0o101, 0), 0, `openat(dfd: 3</f3>, filename: "f", flags: WRONLY|CREAT, mode: 0600, file_index: 2) = 0`},
		{i386, "OPENAT", of(3, "f", 0, 0, 0o200000, 0), 4, `openat(dfd: 3</f3>, filename: "f", flags: RDONLY|DIRECTORY) = 4`},
		{bits64, "WRITEV", of(3, mem{"a", 1}, 1, 0, 0, 0), 1, `writev(fd: 3</f3>, vec: [{ .iov_base: "a", .iov_len: 1 }], vlen: 1, pos: 0, flags: 0) = 1`},
		{i386, "WRITEV", of(3, mem{"a", 1}, 1, 0, 0, 0), 1, `writev(fd: 3</f3>, vec: ADDR, vlen: 1, pos: 0, flags: 0) = 1`},
		{bits64, "READ", of(3, wrote{raw("ab")}, 9, -1, 0, 0), 2, `read(fd: 3</f3>, buf: ADDR, count: 9, pos: -1, flags: 0) = 2`},
		{bits64, "WRITE", of(3, "ab", 2, 0, 0, fixed), 2, `write(fd: 3, buf: "ab", count: 2, pos: 0, flags: 0, sqe_flags: FIXED_FILE) = 2`},
		{bits64, "SPLICE", of(4, -1, 9, 0, 3<<32|1, 0), 9, `splice(fd_in: 3</f3>, off_in: -1, fd_out: 4</f4>, off_out: 0, len: 9, flags: MOVE) = 9`},
		{bits64, "RENAMEAT", of(3, "a", 4, "b", 1, 0), 0, `renameat(olddfd: 3</f3>, oldname: "a", newdfd: 4</f4>, newname: "b", flags: NOREPLACE) = 0`},
		{every, "SOCKET", of(2, 0, 6, 0o2000001, 0, 0), 4, `socket(family: INET, type: STREAM|CLOEXEC, protocol: TCP) = 4`},
		{every, "CONNECT", of(3, local, 0, 16, 0, 0), 0, `connect(fd: 3</f3>, uservaddr: ` + shown + `, addrlen: 16) = 0`},
		{bits64, "SEND", of(3, "ab", 2, local, 16<<32|0x4000, 0), 2, `send(fd: 3</f3>, buff: "ab", len: 2, flags: NOSIGNAL, addr: ` + shown + `, addr_len: 16) = 2`},
		{bits64, "SENDMSG", of(3, mem{0, 0, mem{"a", 1}, 1, 0, 0, 0}, 1, 0, 0, 0), 1,
			`sendmsg(fd: 3</f3>, msg: { .msg_name: NULL, .msg_namelen: 0, .msg_iov: [{ .iov_base: "a", .iov_len: 1 }], .msg_iovlen: 1, .msg_controllen: 0, .msg_flags: 0 }, flags: 0) = 1`},
		{i386, "SENDMSG", of(3, mem{0}, 1, 0, 0, 0), 1, `sendmsg(fd: 3</f3>, msg: ADDR, flags: 0) = 1`},
		{bits64, "LISTEN", of(3, 7, 5, 0, 0, 0), -22, `listen(fd: 3</f3>, backlog: 5, sqe_addr: 0x7) = -1 EINVAL (Invalid argument)`},
		{bits64, "TIMEOUT", of(-1, mem{1, 2}, 1, 0, 1, 0), -62, `timeout(ts: { .tv_sec: 1, .tv_nsec: 2 }, count: 0, flags: TIMEOUT_ABS) = -1 ETIME (Timer expired)`},
	} {
		for _, id := range e.on {
			p, c := newCall(id, opcode(e.name), e.args)
			c.Uring = true
			p.run(planFor(t, id, textFormat.options), c, e.ret)
			if got := textFormat.line(c); got != e.want {
				t.Errorf("on %v:\n got %s\nwant %s", id, got, e.want)
			}
		}
	}
}

func TestUringSelection(t *testing.T) {
	const unknown = 200
	ops := []int32{opcode("NOP"), opcode("OPENAT"), opcode("READ"), opcode("READ_FIXED"), unknown}
	for expr, want := range map[string][]int32{
		"io_uring_enter": ops, "openat": ops[1:2], "read": ops[2:4], "read_fixed": ops[3:4], "nop,read,!read_fixed": {ops[0], ops[2]}, "getpid": {},
	} {
		set := plansFor(t, abi.AMD64, decode.Options{}, expr)
		got := slices.DeleteFunc(slices.Clone(ops), func(op int32) bool { return set.Uring[op].Flags&plan.Selected == 0 })
		if !slices.Equal(got, want) {
			t.Errorf("%s selects opcodes %v, want %v", expr, got, want)
		}
	}
}
