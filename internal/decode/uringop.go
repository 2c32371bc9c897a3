package decode

import (
	"slices"
	"strings"
	"sync"

	"sysreel/internal/abi"
	"sysreel/internal/decode/plan"
	"sysreel/internal/event"
)

// Where the fields of a submission stand in the bytes of a call's arguments.
const (
	sqeFD        = 8 * event.UringFD
	sqeAddr      = 8 * event.UringAddr
	sqeLen       = 8 * event.UringLen
	sqeOff       = 8 * event.UringOffset
	sqeOpFlags   = 8 * event.UringOpFlags
	sqeFileIndex = sqeOpFlags + 4
	sqeFlags     = 8 * event.UringFlags
	sqeBufIndex  = sqeFlags + 4
)

// Bits that make a descriptor an index among the ring's registered files.
const (
	sqeFixedFile  = 1
	spliceFixedIn = 1 << 31
)

// operand is a field of a submission, under the name and with the kind that it
// has as an argument of the syscall.
type operand struct {
	name   string
	offset int
	kind   *kind
}

type operands []operand

// operation is the row of some io_uring opcodes. Their submission is captured,
// and of what the kernel writes only the data that is read.
type operation struct {
	opcodes  string
	mirrors  string // the syscalls by which it is selected too
	operands operands
}

var (
	ringFile = either("sqe_flags", sqeFixedFile, u32, fd)
	onFile   = operand{"fd", sqeFD, ringFile}
	atDir    = operand{"dfd", sqeFD, either("sqe_flags", sqeFixedFile, u32, dirFD)}
	// A file that is opened into a slot of the ring gets no descriptor.
	intoSlot = operand{"file_index", sqeFileIndex, i32.unlessZero("file_index")}
	spliceIn = operand{"fd_in", sqeFileIndex, either("flags", spliceFixedIn, u32, fd.capturedBy(func(p *planner, at place) {
		upper := p.own(at.reg)
		p.Do(plan.Shr, upper, plan.Imm(32))
		p.Name(plan.FD, upper)
	}))}
	bufferIndex  = operand{"buf_index", sqeBufIndex, u16}
	messageOp    = operand{"flags", sqeOpFlags, messageFlags}
	timeoutFlags = operand{"flags", sqeOpFlags, flags(u32, abi.UringTimeoutFlags)}
	pollOptions  = operand{"flags", sqeLen, flags(u32, abi.UringPollFlags)}
	ofRequest    = operand{"user_data", sqeAddr, hex(u64)}

	sentData     = in(buffer(by("count")))
	readData     = readInto("buf", "count", false).filledLater()
	receivedData = readInto("ubuf", "size", true).filledLater()
	emptyVector  = in(readIntoVector(by("vlen"), false)).filledLater()

	sentMsghdr = in(sentHeader)
	// emptyMsghdr is a msghdr as it is submitted, before the kernel fills its buffers.
	emptyMsghdr = in(structure(fields{
		{"msg_name", ptr}, {"msg_namelen", i32}, {"msg_iov", follow(readIntoVector(by("msg_iovlen"), true))}, {"msg_iovlen", ulong},
		{"msg_control", ptr}, {"msg_controllen", ulong},
	})).filledLater()
	destination = socketAddress(in, by("addr_len")).capturedBy(func(p *planner, at place) {
		size := p.own(p.regs[event.UringOpFlags])
		p.Do(plan.Shr, size, plan.Imm(32))
		p.Do(plan.And, size, plan.Imm(ones(2)))
		p.Copy(at.reg, size.Plus(0), sockaddr.size(p.abi))
	})
)

func transfer(buf, count string, k *kind, rest ...operand) operands {
	return append(operands{onFile, {buf, sqeAddr, k}, {count, sqeLen, u32}, {"pos", sqeOff, i64}, {"flags", sqeOpFlags, rwFlags}}, rest...)
}

func twoNames(flags *kind) operands {
	return operands{
		{"olddfd", sqeFD, dirFD}, {"oldname", sqeAddr, path}, {"newdfd", sqeLen, dirFD}, {"newname", sqeOff, path}, {"flags", sqeOpFlags, flags},
	}
}

var (
	setsXattr = operands{{"name", sqeAddr, label}, {"value", sqeOff, xattrGiven}, {"size", sqeLen, u32}, {"flags", sqeOpFlags, xattrFlags}}
	getsXattr = operands{{"name", sqeAddr, label}, {"value", sqeOff, ptr}, {"size", sqeLen, u32}}
	onFutex   = operands{{"uaddr", sqeAddr, ptr}, {"val", sqeOff, u64}, {"flags", sqeFD, futex2Flags}}
)

var operations = []operation{
	{"NOP NOP128", "", nil},
	{"READ", "read pread64", transfer("buf", "count", readData)},
	{"READ_FIXED", "read pread64", transfer("buf", "count", readData, bufferIndex)},
	{"READ_MULTISHOT", "read pread64", transfer("buf", "count", ptr, bufferIndex)},
	{"WRITE", "write pwrite64", transfer("buf", "count", sentData)},
	{"WRITE_FIXED", "write pwrite64", transfer("buf", "count", sentData, bufferIndex)},
	{"READV", "readv preadv preadv2", transfer("vec", "vlen", emptyVector)},
	{"READV_FIXED", "readv preadv preadv2", transfer("vec", "vlen", emptyVector, bufferIndex)},
	{"WRITEV", "writev pwritev pwritev2", transfer("vec", "vlen", writeVector)},
	{"WRITEV_FIXED", "writev pwritev pwritev2", transfer("vec", "vlen", writeVector, bufferIndex)},
	{"SPLICE", "splice", operands{
		spliceIn, {"off_in", sqeAddr, i64}, {"fd_out", sqeFD, ringFile}, {"off_out", sqeOff, i64}, {"len", sqeLen, u32}, {"flags", sqeOpFlags, spliceFlags},
	}},
	{"TEE", "tee", operands{spliceIn, {"fd_out", sqeFD, ringFile}, {"len", sqeLen, u32}, {"flags", sqeOpFlags, spliceFlags}}},

	{"OPENAT", "openat", operands{atDir, {"filename", sqeAddr, path}, {"flags", sqeOpFlags, fileOpenFlags}, {"mode", sqeLen, createMode}, intoSlot}},
	{"OPENAT2", "openat2", operands{atDir, {"filename", sqeAddr, path}, {"how", sqeOff, openHow}, {"usize", sqeLen, u32}, intoSlot}},
	{"CLOSE", "close", operands{{"fd", sqeFD, either("file_index", anyBit, i32, fd).capturedBy(fd.capture)}, intoSlot}},
	{"PIPE", "pipe pipe2", operands{{"fildes", sqeAddr, ptr}, {"flags", sqeOpFlags, statusFlags}, intoSlot}},
	{"STATX", "statx", operands{atDir, {"filename", sqeAddr, path}, {"flags", sqeOpFlags, statxFlags}, {"mask", sqeLen, statxMask}, {"buffer", sqeOff, ptr}}},
	{"FSYNC", "fsync fdatasync", operands{onFile, {"flags", sqeOpFlags, flags(u32, abi.UringFsyncFlags)}}},
	{"SYNC_FILE_RANGE", "sync_file_range", operands{onFile, {"offset", sqeOff, i64}, {"nbytes", sqeLen, u32}, {"flags", sqeOpFlags, syncRangeMode}}},
	{"FALLOCATE", "fallocate", operands{onFile, {"mode", sqeLen, fallocateMode}, {"offset", sqeOff, i64}, {"len", sqeAddr, i64}}},
	{"FTRUNCATE", "ftruncate", operands{onFile, {"length", sqeOff, i64}}},
	// FADVISE and MADVISE have a second field for a 64-bit length, which the kernel uses
	// if it is not 0.
	{"FADVISE", "fadvise64", operands{
		onFile, {"offset", sqeOff, i64}, {"len", sqeLen, u32}, {"len64", sqeAddr, u64.unlessZero("len64")}, {"advice", sqeOpFlags, fileAdvice},
	}},
	{"MADVISE", "madvise", operands{
		{"start", sqeAddr, ptr}, {"len", sqeLen, u32}, {"len64", sqeOff, u64.unlessZero("len64")}, {"behavior", sqeOpFlags, memoryAdvice},
	}},

	{"RENAMEAT", "renameat renameat2", twoNames(renameFlags)},
	{"LINKAT", "linkat", twoNames(atFlags)},
	{"SYMLINKAT", "symlinkat", operands{{"oldname", sqeAddr, path}, {"newdfd", sqeFD, dirFD}, {"newname", sqeOff, path}}},
	{"UNLINKAT", "unlinkat", operands{atDir, {"pathname", sqeAddr, path}, {"flag", sqeOpFlags, atFlags}}},
	{"MKDIRAT", "mkdirat", operands{atDir, {"pathname", sqeAddr, path}, {"mode", sqeLen, mode}}},
	{"FSETXATTR", "fsetxattr", append(operands{onFile}, setsXattr...)},
	{"FGETXATTR", "fgetxattr", append(operands{onFile}, getsXattr...)},
	// Their path is in addr3, which a call does not hold.
	{"SETXATTR", "setxattr", setsXattr},
	{"GETXATTR", "getxattr", getsXattr},

	{"SOCKET", "socket", operands{{"family", sqeFD, socketFamily}, {"type", sqeOff, socketType}, {"protocol", sqeLen, socketProtocol}, intoSlot}},
	{"BIND", "bind", operands{onFile, {"umyaddr", sqeAddr, givenAddress}, {"addrlen", sqeOff, i32}}},
	{"CONNECT", "connect", operands{onFile, {"uservaddr", sqeAddr, givenAddress}, {"addrlen", sqeOff, i32}}},
	{"LISTEN", "listen", operands{onFile, {"backlog", sqeLen, i32}}},
	{"ACCEPT", "accept accept4", operands{onFile, {"upeer_sockaddr", sqeAddr, ptr}, {"upeer_addrlen", sqeOff, ptr}, {"flags", sqeOpFlags, socketFlags}, intoSlot}},
	{"SHUTDOWN", "shutdown", operands{onFile, {"how", sqeLen, shutdownHow}}},
	{"SEND SEND_ZC", "sendto", operands{
		onFile, {"buff", sqeAddr, in(buffer(by("len")))}, {"len", sqeLen, u32}, messageOp,
		{"addr", sqeOff, destination.unlessZero("addr")}, {"addr_len", sqeFileIndex, u16.showIf(func(d *Decoder) bool { return d.get("addr") != 0 })},
	}},
	{"RECV", "recvfrom", operands{onFile, {"ubuf", sqeAddr, receivedData}, {"size", sqeLen, u32}, messageOp}},
	{"RECV_ZC", "recvfrom", operands{onFile, {"ubuf", sqeAddr, ptr}, {"size", sqeLen, u32}, messageOp}},
	{"SENDMSG SENDMSG_ZC", "sendmsg", operands{onFile, {"msg", sqeAddr, sentMsghdr}, messageOp}},
	{"RECVMSG", "recvmsg", operands{onFile, {"msg", sqeAddr, emptyMsghdr}, messageOp}},

	{"POLL_ADD", "poll ppoll", operands{onFile, {"events", sqeOpFlags, pollEvents.storedAs(u32)}, pollOptions}},
	{"POLL_REMOVE", "", operands{ofRequest, pollOptions}},
	{"EPOLL_CTL", "epoll_ctl", operands{{"epfd", sqeFD, fd}, {"op", sqeLen, epollOp}, {"fd", sqeOff, fd}, {"event", sqeAddr, in(epollEvent)}}},
	{"EPOLL_WAIT", "epoll_wait epoll_pwait", operands{{"epfd", sqeFD, ringFile}, {"events", sqeAddr, ptr}, {"maxevents", sqeLen, i32}}},
	{"TIMEOUT", "", operands{{"ts", sqeAddr, in(timespec64)}, {"count", sqeOff, u32}, timeoutFlags}},
	{"LINK_TIMEOUT", "", operands{{"ts", sqeAddr, in(timespec64)}, timeoutFlags}},
	{"TIMEOUT_REMOVE", "", operands{ofRequest, {"ts", sqeOff, in(timespec64).unlessZero("ts")}, timeoutFlags}},
	{"ASYNC_CANCEL", "", operands{ofRequest, {"fd", sqeFD, i32}, {"flags", sqeOpFlags, flags(u32, abi.UringCancelFlags)}}},
	{"WAITID", "waitid", operands{{"which", sqeLen, waitIDType}, {"upid", sqeFD, i32}, {"infop", sqeOff, ptr}, {"options", sqeFileIndex, waitOptions}}},
	{"FUTEX_WAIT", "futex futex_wait", onFutex},
	{"FUTEX_WAKE", "futex futex_wake", onFutex},
	{"FUTEX_WAITV", "futex_waitv", operands{{"waiters", sqeAddr, in(array(futexWaiter, by("nr_futexes")))}, {"nr_futexes", sqeLen, u32}}},

	{"FILES_UPDATE", "", operands{{"fds", sqeAddr, in(array(fd, by("nr_args")))}, {"nr_args", sqeLen, u32}, {"offset", sqeOff, i32}}},
	{"FIXED_FD_INSTALL", "", operands{onFile, {"flags", sqeOpFlags, hex(u32)}}},
	{"PROVIDE_BUFFERS", "", operands{{"addr", sqeAddr, ptr}, {"len", sqeLen, u32}, {"nbufs", sqeFD, u32}, {"bgid", sqeBufIndex, u16}, {"bid", sqeOff, u64}}},
	{"REMOVE_BUFFERS", "", operands{{"nbufs", sqeFD, u32}, {"bgid", sqeBufIndex, u16}}},
	{"MSG_RING", "", operands{onFile, {"cmd", sqeAddr, u64}, {"len", sqeLen, u32}, {"data", sqeOff, hex(u64)}, {"flags", sqeOpFlags, hex(u32)}}},
	{"URING_CMD URING_CMD128", "", operands{onFile, {"cmd_op", sqeOff, hex(u32)}, {"flags", sqeOpFlags, hex(u32)}}},
}

var (
	submissionFlags = operand{"sqe_flags", sqeFlags, flags(u8, abi.UringSQEFlags).unlessZero("sqe_flags").labeled()}
	rawOperands     = operands{
		{"fd", sqeFD, i32}, {"addr", sqeAddr, hex(u64)}, {"len", sqeLen, hex(u32)}, {"off", sqeOff, hex(u64)}, {"op_flags", sqeOpFlags, hex(u32)},
	}
)

// strayOperands are the fields of a submission. The kernel refuses most
// operations if a field that they do not use is not 0, so it is shown then.
var strayOperands = operands{
	stray("sqe_ioprio", sqeFlags+2, u16), stray("sqe_off", sqeOff, u64), stray("sqe_addr", sqeAddr, u64), stray("sqe_len", sqeLen, u32),
	stray("sqe_op_flags", sqeOpFlags, u32), stray("sqe_buf_index", sqeBufIndex, u16), stray("sqe_file_index", sqeFileIndex, u32),
}

func stray(name string, offset int, k *kind) operand {
	return operand{name, offset, hex(k).labeled().showIf(func(d *Decoder) bool { return d.failedWith(errInvalid) && d.get(name) != 0 })}
}

// bind lays out operands, which stand in the same places on both 64-bit ABIs.
func (ops operands) bind(name string) *shape {
	s := &shape{record: &record{name: name}, slots: make([]slot, 0, len(ops)+1+len(strayOperands))}
	add := func(o operand) { s.slots = append(s.slots, slot{o.kind, o.name, o.offset, o.kind.size(abi.AMD64)}) }
	for _, o := range ops {
		add(o)
	}
	add(submissionFlags)
	for _, o := range strayOperands {
		if !slices.ContainsFunc(ops, func(used operand) bool { return used.offset == o.offset }) {
			add(o)
		}
	}
	return s
}

type opcode struct {
	*operation
	shape *shape
	// narrow is for a ring of an i386 program, and raw for one of a foreign ABI.
	narrow, raw *shape
}

// wordSized are the kinds that lead to structs of longs. One plan serves every
// ring, and it would misread those of a 32-bit program.
var wordSized = []*kind{emptyVector, writeVector, sentMsghdr, emptyMsghdr}

func (ops operands) narrowed() operands {
	ops = slices.Clone(ops)
	for i := range ops {
		if slices.Contains(wordSized, ops[i].kind) {
			ops[i].kind = ptr
		}
	}
	return ops
}

// opcodes has the rows by opcode, which is the same on every ABI.
var opcodes = sync.OnceValue(func() (table *[plan.MaxUringOps]opcode) {
	table = new([plan.MaxUringOps]opcode)
	for i := range operations {
		op := &operations[i]
		for name := range strings.FieldsSeq(op.opcodes) {
			if n, ok := abi.UringOps.Value(abi.AMD64, abi.UringOps.Prefix+name); ok {
				name = strings.ToLower(name)
				table[n] = opcode{op, op.operands.bind(name), op.operands.narrowed().bind(name), rawOperands.bind(name)}
			}
		}
	}
	return table
})

// isOperation reports whether an io_uring operation is shown under that name.
func isOperation(name string) bool {
	return slices.ContainsFunc(opcodes()[:], func(op opcode) bool { return op.shape != nil && op.shape.name == name })
}

var unknownOperation = rawOperands.bind("")

func uringShape(c *event.Call) (abi.ID, *shape) {
	switch table := opcodes(); {
	case uint32(c.Nr) >= plan.MaxUringOps || table[c.Nr].operation == nil:
		return abi.AMD64, unknownOperation
	case c.ABI == abi.AMD64 || c.ABI == abi.ARM64:
		return c.ABI, table[c.Nr].shape
	case c.ABI == abi.I386:
		return abi.AMD64, table[c.Nr].narrow
	default:
		return abi.AMD64, table[c.Nr].raw
	}
}

// uring plans the io_uring operations for p.abi, which is the kernel's own.
func (p *planner) uring(calls *[plan.MaxUringOps]plan.Call) {
	for n, op := range opcodes() {
		calls[n].Args = uint8(maxArgs)
		if p.sel.hasOperation(&op) {
			calls[n].Flags = plan.Selected
			if op.shape != nil {
				calls[n].Entry = p.phase(op.shape, false)
			}
		}
	}
}
