package decode

import (
	"slices"

	"sysreel/internal/abi"
)

// Bits that change what the arguments of io_uring's calls mean.
const (
	uringExtendedArgument = 1 << 3
	uringEnterByIndex     = 1 << 4
	uringArgumentByOffset = 1 << 6
	uringRegisterByIndex  = 1 << 31
	uringSetupByIndex     = 1 << 15
	uringAttaches         = 1 << 5
)

var (
	uringParams = structure(slices.Concat(
		each(u32, "sq_entries cq_entries"), fields{{"flags", flags(u32, abi.UringSetupFlags)}},
		each(u32, "sq_thread_cpu sq_thread_idle"),
		fields{
			{"features", flags(u32, abi.UringFeatures)}, {"wq_fd", fd.ifSet("flags", uringAttaches)}, {"resv", inline(hex(u32), 3).nonzero()},
			{"sq_off", ringOffsets("flags dropped array")}, {"cq_off", ringOffsets("overflow cqes flags")},
		},
	)).printedAs("flags sq_thread_cpu sq_thread_idle")

	uringWait = in(sized(structure(fields{
		{"sigmask", signalMask(follow, "sigmask_sz").storedAs(u64)}, {"sigmask_sz", u32}, {"min_wait_usec", u32}, {"ts", follow(timespec64).storedAs(u64)},
	}), by("argsz")))
)

func ringOffsets(own string) *kind {
	return structure(append(each(u32, "head tail ring_mask ring_entries "+own), field{"resv1", hex(u32).nonzero()}, field{"user_addr", pointer64.nonzero()}))
}

func registers(arg *kind) args { return args{{"arg", arg}, {"nr_args", u32}} }

var uringCalls = []*row{
	sys("io_uring_setup", args{{"entries", u32}, {"params", updated(uringParams)}}).returns(fd.shownBy(func(d *Decoder, v datum) {
		if params := bytesAt(&d.call.In, d.get("params"), 12); len(params) == 12 && le.Uint32(params[8:])&uringSetupByIndex != 0 {
			showInt(d, v)
		} else {
			fd.show(d, v)
		}
	})),
	sys("io_uring_enter", args{
		{"fd", either("flags", uringEnterByIndex, u32, fd)}, {"to_submit", u32}, {"min_complete", u32},
		{"flags", flags(u32, abi.UringEnterFlags)},
		{"argp", either("flags", uringExtendedArgument, either("flags", uringArgumentByOffset, ulong, uringWait), signalMask(in, "argsz"))},
		{"argsz", ulong},
	}).in(groupSignal),
	sys("io_uring_register", append(args{
		{"fd", either("opcode", uringRegisterByIndex, u32, fd)},
		{"opcode", bitfield(u32, oneOf(uringRegisterByIndex-1, abi.UringRegisterOps), anyOf(abi.UringRegisterFlags))},
	}, registers(ptr)...)).onBits("opcode", uringRegisterByIndex-1, abi.UringRegisterOps,
		is("IORING_REGISTER_BUFFERS", registers(in(array(memoryRange, by("nr_args"))))),
		is("IORING_REGISTER_FILES IORING_REGISTER_EVENTFD IORING_REGISTER_EVENTFD_ASYNC", registers(in(array(fd, by("nr_args"))))),
		is("IORING_REGISTER_FILES_UPDATE", registers(in(structure(fields{
			{"offset", u32}, {"resv", hex(u32).nonzero()}, {"fds", follow(array(fd, by("nr_args"))).storedAs(u64)},
		})))),
		is("IORING_REGISTER_IOWQ_AFF", registers(in(bitset(by("nr_args"))))),
		is("IORING_REGISTER_IOWQ_MAX_WORKERS", registers(inout(inline(u32, 2)))),
		is("IORING_REGISTER_PBUF_RING IORING_UNREGISTER_PBUF_RING", registers(in(sized(structure(fields{
			{"ring_addr", pointer64}, {"ring_entries", u32}, {"bgid", u16}, {"flags", hex(u16)},
			{"min_left", u32.nonzero()}, {"resv", inline(hex(u32), 5).nonzero()},
		}), wholeStruct)))),
	).in(groupMemory),
}
