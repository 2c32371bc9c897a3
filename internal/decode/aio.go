package decode

import "sysreel/internal/abi"

const aioHasResultFD = 0x1

func iocbRest(buf *kind) fields {
	return fields{
		{"aio_reqprio", i16.unlessZero("aio_reqprio")}, {"aio_fildes", fd}, {"aio_buf", buf.storedAs(u64)},
		{"aio_nbytes", u64}, {"aio_offset", i64}, {"aio_reserved2", hex(u64).nonzero()},
		{"aio_flags", flags(u32, abi.AioFlags).unlessZero("aio_flags")}, {"aio_resfd", fd.ifSet("aio_flags", aioHasResultFD)},
	}
}

var (
	aioContext = hex(ulong)

	iocb = union(append(fields{
		{"aio_data", hex(u64)}, {"aio_key", u32.unlessZero("aio_key")}, {"aio_rw_flags", rwFlags.unlessZero("aio_rw_flags")},
		{"aio_lio_opcode", enum(u16, abi.AioCommands)},
	}, iocbRest(ptr)...), "aio_lio_opcode", abi.AioCommands,
		is("IOCB_CMD_PWRITE", iocbRest(follow(buffer(by("aio_nbytes"))))),
		is("IOCB_CMD_PWRITEV", iocbRest(follow(iovecs(by("aio_nbytes"))))),
		is("IOCB_CMD_PREADV", iocbRest(follow(array(memoryRange, by("aio_nbytes"))))),
	)
	aioEvent = structure(fields{{"data", hex(u64)}, {"obj", pointer64}, {"res", i64}, {"res2", i64}})
)

func getEvents(name string, time *kind, rest ...field) *row {
	return sys(name, append(args{
		{"ctx_id", aioContext}, {"min_nr", long}, {"nr", long}, {"events", out(array(aioEvent, byResult))}, {"timeout", in(time)},
	}, rest...))
}

var aioCalls = []*row{
	sys("io_setup", args{{"nr_events", u32}, {"ctxp", out(aioContext).orRefused(aioContext.verbose())}}).in(groupMemory),
	sys("io_destroy", args{{"ctx", aioContext}}).in(groupMemory),
	sys("io_submit", args{{"ctx_id", aioContext}, {"nr", long}, {"iocbpp", in(array(follow(iocb), by("nr")))}}),
	sys("io_cancel", args{{"ctx_id", aioContext}, {"iocb", in(iocb)}, {"result", ptr}}),
	getEvents("io_getevents", timespec),
	getEvents("io_pgetevents", timespec, field{"usig", sigsetArgument}),
	getEvents("io_pgetevents_time64", timespec64, field{"usig", sigsetArgument}),
}
