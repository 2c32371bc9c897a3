package decode

import "sysreel/internal/abi"

var (
	descriptorFlags = flags(u32, abi.DescriptorFlags)
	lockType        = enum(u32, abi.LockTypes)
	seals           = flags(u32, abi.Seals)
	signalOwner     = structure(fields{{"type", enum(u32, abi.OwnerTypes)}, {"pid", i32}})
)

// argument is the last of fcntl and ioctl.
func argument(k *kind) args { return args{{"arg", k}} }

// fileLock is a struct flock with offsets of that kind. Only a query fills in l_pid.
func fileLock(offset, pid *kind) *kind {
	return structure(fields{
		{"l_type", lockType.storedAs(u16)}, {"l_whence", enum(u16, abi.SeekWhence)}, {"l_start", offset}, {"l_len", offset}, {"l_pid", pid},
	})
}

// lockQuery points to a lock that the kernel replaces with one that conflicts.
func lockQuery(offset, givenPID *kind) args {
	return argument(out(fileLock(offset, i32)).orRefused(fileLock(offset, givenPID).verbose()))
}

// unusedPID must be 0 for the locks of an open file description.
var unusedPID = i32.nonzero()

var fcntlCases = []*record{
	is("F_DUPFD F_DUPFD_CLOEXEC", argument(i32)).returns(fd),
	is("F_DUPFD_QUERY", argument(fd)),
	is("F_GETFD", nil).explained(hex(u32), "flags", descriptorFlags).ifNonzero(),
	is("F_SETFD", argument(descriptorFlags)),
	is("F_GETFL", nil).explained(hex(u32), "flags", fileOpenFlags),
	is("F_SETFL", argument(fileOpenFlags)),

	is("F_GETLK", lockQuery(long, absent)),
	is("F_SETLK F_SETLKW", argument(in(fileLock(long, absent)))),
	is("F_GETLK64", lockQuery(i64, absent)),
	is("F_SETLK64 F_SETLKW64", argument(in(fileLock(i64, absent)))),
	is("F_OFD_GETLK", lockQuery(i64, unusedPID)),
	is("F_OFD_SETLK F_OFD_SETLKW", argument(in(sized(fileLock(i64, unusedPID), wholeStruct)))),
	is("F_GETLEASE", nil).explained(hex(u32), "", lockType),
	is("F_SETLEASE", argument(intOrLong(lockType))),

	is("F_GETPIPE_SZ F_CREATED_QUERY", nil),
	is("F_SETPIPE_SZ", argument(intOrLong(i32))),
	is("F_GETOWN", nil).returns(i32),
	is("F_SETOWN", argument(i32)),
	is("F_GETOWN_EX", argument(out(signalOwner))),
	is("F_SETOWN_EX", argument(in(signalOwner))),
	is("F_GETOWNER_UIDS", argument(out(inline(owner, 2)))),
	is("F_GETSIG", nil).explained(i32, "", signal).ifNonzero(),
	is("F_SETSIG", argument(intOrLong(signal))),
	is("F_NOTIFY", argument(flags(u32, abi.DnotifyEvents))),

	is("F_GET_SEALS", nil).explained(hex(u32), "seals", seals).ifNonzero(),
	is("F_ADD_SEALS", argument(intOrLong(seals))),
	is("F_GET_RW_HINT F_GET_FILE_RW_HINT", argument(out(u64))),
	is("F_SET_RW_HINT F_SET_FILE_RW_HINT", argument(in(u64))),
}

func fcntlCall(name string) *row {
	return sys(name, args{{"fd", fd}, {"cmd", enum(u32, abi.FcntlCommands)}, {"arg", hex(ulong)}}).on("cmd", abi.FcntlCommands, fcntlCases...)
}

var fcntlCalls = []*row{fcntlCall("fcntl"), fcntlCall("fcntl64")}
