package decode

import (
	"fmt"
	"slices"
	"sync"

	"sysreel/internal/abi"
	"sysreel/internal/decode/plan"
	"sysreel/internal/event/value"
)

const (
	// ipc64 in a command asks the multiplexer for today's structs.
	ipc64           = 0x100
	ipcCallMask     = 0xffff // above it is a version
	permissionsMask = 0o777
)

var (
	ipcKey       = special(hex(u32), abi.IPCKeys)
	queueFlags   = flags(u32, abi.MsgFlags)
	attachFlags  = flags(u32, abi.ShmAttachFlags)
	semaphoreOps = in(array(structure(fields{{"sem_num", u16}, {"sem_op", i16}, {"sem_flg", flags(u16, abi.SemFlags)}}), by("nsops")))

	permissionNames = sync.OnceValue(func() (names *[permissionsMask + 1]string) {
		names = new([permissionsMask + 1]string)
		for n := range names {
			names[n] = fmt.Sprintf("0%02o", n)
		}
		return names
	})
)

// creationFlags are flags and permissions, which a brief format shows as one more flag.
func creationFlags(set *abi.Set) *kind {
	named := flags(u32, set)
	return u32.shownBy(func(d *Decoder, v datum) {
		d.w.BeginStruct(value.Plain)
		d.w.Field("flags")
		named.show(d, datum{n: v.n &^ permissionsMask})
		d.w.Field("mode")
		d.w.Mode(v.n & permissionsMask)
		d.w.EndStruct(false)
	}).briefly(bitfield(u32, anyOf(set), func(d *Decoder, n uint64) uint64 {
		d.names = append(d.names, value.Name{Full: permissionNames()[n&permissionsMask]})
		return n &^ permissionsMask
	}))
}

// queuedMessage is a struct msgbuf with n bytes of text, to which msgp points.
func queuedMessage(n length) *kind {
	text := buffer(n)
	return &kind{
		measure: measureWord,
		show: func(d *Decoder, v datum) {
			d.w.BeginStruct(value.Plain)
			d.w.Field("mtype")
			showInt(d, v)
			d.w.Field("mtext")
			d.showAt(d.mem, text, d.get("msgp")+uint64(len(v.b)))
			d.w.EndStruct(false)
		},
		capture: func(p *planner, at place) {
			addr := p.Temp()
			p.Do(plan.Move, addr, at.reg.Plus(uint64(at.size)))
			p.deref(text, place{reg: addr}, p.live)
		},
	}
}

// ipcPermissions is a struct ipc64_perm. The fields that IPC_SET ignores are passed
// through stat, which can hide them.
func ipcPermissions(stat func(*kind) *kind) *kind {
	return structure(fields{
		{"key", stat(u32)}, {"uid", owner}, {"gid", owner}, {"cuid", stat(owner)}, {"cgid", stat(owner)},
		{"mode", mode}, {"", pad(6)}, {"", inline(ulong, 2).hidden()},
	}).printedAs("uid gid mode")
}

// The times below take 64 bits on i386 too, as two longs.

func queueState(stat func(*kind) *kind) *kind {
	return structure(slices.Concat(
		fields{{"msg_perm", ipcPermissions(stat)}}, each(stat(i64), "msg_stime msg_rtime msg_ctime"),
		fields{{"", ulong.hidden()}, {"msg_qnum", stat(ulong)}, {"msg_qbytes", ulong}}, each(stat(i32), "msg_lspid msg_lrpid")))
}

func semaphoreState(stat func(*kind) *kind) *kind {
	gap := field{"", absent.except(abi.AMD64, pad(8))}
	return structure(fields{{"sem_perm", ipcPermissions(stat)}, {"sem_otime", stat(i64)}, gap, {"sem_ctime", stat(i64)}, gap, {"sem_nsems", stat(ulong)}})
}

func segmentState(stat func(*kind) *kind) *kind {
	return structure(slices.Concat(
		fields{{"shm_perm", ipcPermissions(stat)}, {"shm_segsz", stat(ulong)}}, each(stat(i64), "shm_atime shm_dtime shm_ctime"),
		each(stat(i32), "shm_cpid shm_lpid"), fields{{"shm_nattch", stat(ulong)}},
	)).printedAs("shm_perm shm_segsz shm_cpid shm_lpid shm_nattch")
}

func asIs(k *kind) *kind { return k }

// ipcControl describes msgctl, semctl or shmctl.
type ipcControl struct {
	name     string
	head     args // before the command
	last     string
	commands *abi.Set
	state    func(stat func(*kind) *kind) *kind
	// stats are the commands that write the state.
	stats string
	more  []ipcCommand
}

type ipcCommand struct {
	labels string
	last   *kind
}

var (
	msgctl = ipcControl{"msgctl", args{{"msqid", i32}}, "buf", abi.MsgCommands, queueState, "IPC_STAT MSG_STAT MSG_STAT_ANY",
		[]ipcCommand{{"IPC_INFO MSG_INFO", typed(out, "msginfo")}}}
	semctl = ipcControl{"semctl", args{{"semid", i32}, {"semnum", i32}}, "arg", abi.SemCommands, semaphoreState, "IPC_STAT SEM_STAT SEM_STAT_ANY",
		[]ipcCommand{{"IPC_INFO SEM_INFO", typed(out, "seminfo")}, {"SETVAL", i32.briefly(hex(u32))}}}
	shmctl = ipcControl{"shmctl", args{{"shmid", i32}}, "buf", abi.ShmCommands, segmentState, "IPC_STAT SHM_STAT SHM_STAT_ANY",
		[]ipcCommand{{"IPC_INFO", typed(out, "shminfo64")}, {"SHM_INFO", typed(out, "shm_info")}}}
)

// row declares the call. For the multiplexer, versioned wraps the pointers to the state
// struct, and reached wraps the last argument of every command.
func (c *ipcControl) row(versioned, reached func(*kind) *kind) *row {
	var cases []*record
	for _, cmd := range append([]ipcCommand{
		{c.stats, versioned(out(c.state(asIs)))},
		{"IPC_SET", versioned(in(c.state((*kind).hidden)))},
	}, c.more...) {
		cases = append(cases, is(cmd.labels, args{{c.last, reached(cmd.last)}}))
	}
	command := bitfield(u32, anyOf(abi.IPCVersions), oneOf(^uint64(ipc64), c.commands))
	return sys(c.name, slices.Concat(c.head, args{{"cmd", command}, {c.last, reached(ptr)}})).
		onBits("cmd", ^uint64(ipc64), c.commands, cases...).in(groupIPC)
}

// ifIPC64 leaves the multiplexer's old structs as pointers.
func ifIPC64(k *kind) *kind { return either("cmd", ipc64, k, ptr) }

// unbracketed is the pointer k, shown without brackets when another pointer leads to it.
func unbracketed(k *kind) *kind { return k.with(func(k *kind) { k.scalar = false }) }

// The multiplexer's shmat writes the address, which strace shows as the result.
var (
	attachedAt   = out(ptr).showIf(isFull)
	attachResult = long.briefly(long.shownBy(func(d *Decoder, v datum) {
		if at, ok := d.fetch(&d.call.Out, ptr, d.get("raddr")); ok {
			v = at
		}
		d.w.Hex(v.n)
	}))
)

var (
	receivedText = out(queuedMessage(byResult))
	msgrcvArgs   = args{{"msqid", i32}, {"msgp", receivedText}, {"msgsz", ulong}, {"msgtyp", long}, {"msgflg", queueFlags}}
	shmatArgs    = args{{"shmid", i32}, {"shmaddr", ptr}, {"shmflg", attachFlags}}
)

// packedType puts the msgtyp of ipck in its usual place, for a brief format.
var packedType = long.showIf(func(d *Decoder) bool { return d.w.Brief() }).shownBy(func(d *Decoder, v datum) {
	if b := bytesAt(&d.call.In, d.get("ipck"), 2*len(v.b)); len(b) == 2*len(v.b) {
		showInt(d, datumOf(b[len(v.b):]))
	} else {
		d.w.Unreadable(d.get("ipck"))
	}
})

// ipcMultiplexer is how i386 reached the System V calls before they had numbers.
var ipcMultiplexer = sys("ipc", args{
	{"call", enum(u32, abi.IPCCalls)}, {"first", i32}, {"second", hex(ulong)}, {"third", hex(ulong)}, {"ptr", ptr}, {"fifth", hex(ulong)},
}).onBits("call", ipcCallMask, abi.IPCCalls,
	calls("SEMOP", "semop").registers(1, 4, 2),
	calls("SEMTIMEDOP", "semtimedop").registers(1, 4, 2, 5),
	calls("SEMGET", "semget").registers(1, 2, 3),
	becomes("SEMCTL", semctl.row(func(k *kind) *kind { return unbracketed(ifIPC64(k)) }, in).registers(1, 2, 3, 4)),
	calls("MSGSND", "msgsnd").registers(1, 4, 2, 3),
	// Version 0 had too few registers, and put two arguments in a struct.
	becomes("MSGRCV", sys("msgrcv", append(args{{"call", u32.hidden()}}, msgrcvArgs...)).registers(0, 1, 4, 2, 5, 3).in(groupIPC).
		onBits("call", ^uint64(ipcCallMask), nil, is("0", args{
			{"msqid", i32}, {"ipck", in(argumentBlock(args{{"msgp", receivedText}, {"msgtyp", long.showIf(isFull)}}))},
			{"msgsz", ulong}, {"msgtyp", packedType}, {"msgflg", queueFlags},
		}))),
	calls("MSGGET", "msgget").registers(1, 2),
	becomes("MSGCTL", msgctl.row(ifIPC64, asIs).registers(1, 2, 4)),
	becomes("SHMAT", sys("shmat", slices.Concat(shmatArgs, args{{"raddr", attachedAt}})).returns(attachResult).registers(1, 4, 2, 3).in(groupIPC|groupMemory)),
	calls("SHMDT", "shmdt").registers(4),
	calls("SHMGET", "shmget").registers(1, 2, 3),
	becomes("SHMCTL", shmctl.row(ifIPC64, asIs).registers(1, 2, 4)),
)

func semtimedopCall(name string, time *kind) *row {
	return sys(name, args{{"semid", i32}, {"tsops", semaphoreOps}, {"nsops", u32}, {"timeout", in(time)}})
}

var ipcCalls = slices.Concat(inGroup(groupIPC, []*row{
	sys("msgget", args{{"key", ipcKey}, {"msgflg", creationFlags(abi.IPCGetFlags)}}),
	sys("msgsnd", args{{"msqid", i32}, {"msgp", in(queuedMessage(by("msgsz")))}, {"msgsz", ulong}, {"msgflg", queueFlags}}),
	sys("msgrcv", msgrcvArgs),
	msgctl.row(asIs, asIs),

	sys("semget", args{{"key", ipcKey}, {"nsems", i32}, {"semflg", creationFlags(abi.IPCGetFlags)}}),
	sys("semop", args{{"semid", i32}, {"tsops", semaphoreOps}, {"nsops", u32}}),
	semtimedopCall("semtimedop", timespec),
	semtimedopCall("semtimedop_time64", timespec64),
	semctl.row(asIs, asIs),

	sys("shmget", args{{"key", ipcKey}, {"size", ulong}, {"shmflg", creationFlags(abi.ShmGetFlags)}}),
	sys("shmat", shmatArgs).returns(address).in(groupMemory),
	sys("shmdt", args{{"shmaddr", ptr}}).in(groupMemory),
	shmctl.row(asIs, asIs),
}), []*row{ipcMultiplexer}, mqueueCalls)
