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

func rareRegisterCases() []*record {
	takes := func(k *kind) args { return args{refined("arg", ptr, k), {"nr_args", u32}} }
	reserved := func(name string, n int) field { return field{name, inline(hex(u32), n).nonzero()} }
	list := func(k *kind) *kind { return follow(array(k, by("nr"))).storedAs(u64) }
	resources := func(k *kind) args {
		return takes(in(structure(fields{
			{"nr", u32}, {"flags", flags(u32, abi.UringResourceFlags)}, reserved("resv2", 2), {"data", list(k)}, {"tags", list(hex(u64))},
		})))
	}
	update := func(k *kind) args {
		return takes(in(structure(fields{
			{"offset", u32}, reserved("resv", 1), {"data", list(k)}, {"tags", list(hex(u64))}, {"nr", u32}, reserved("resv2", 1),
		})))
	}
	ringSlots := func(data *kind) *kind {
		return array(structure(fields{{"offset", i32}, reserved("resv", 1), {"data", data.storedAs(u64)}}), by("nr_args"))
	}
	operation, sqeFlags := enum(u8, abi.UringOps), flags(u8, abi.UringSQEFlags)
	restricts := func(labels, name string, k *kind) *record {
		return is(labels, fields{{name, k}, {"resv", hex(u8).nonzero()}, reserved("resv2", 3)})
	}
	restriction := union(fields{{"opcode", enum(u16, abi.UringRestrictions)}}, "opcode", abi.UringRestrictions,
		restricts("IORING_RESTRICTION_REGISTER_OP", "register_op", enum(u8, abi.UringRegisterOps)),
		restricts("IORING_RESTRICTION_SQE_OP", "sqe_op", operation),
		restricts("IORING_RESTRICTION_SQE_FLAGS_ALLOWED IORING_RESTRICTION_SQE_FLAGS_REQUIRED", "sqe_flags", sqeFlags))
	napi := structure(fields{{"busy_poll_to", u32}, {"prefer_busy_poll", u8}, {"opcode", u8.nonzero()}, {"op_param", u32.nonzero()}, reserved("resv", 1)})
	return []*record{
		is("IORING_REGISTER_PROBE", takes(out(uringProbe(operation)))),
		is("IORING_REGISTER_RESTRICTIONS", takes(in(array(restriction, by("nr_args"))))),
		is("IORING_REGISTER_FILES2", resources(fd)),
		is("IORING_REGISTER_BUFFERS2", resources(memoryRange)),
		is("IORING_REGISTER_FILES_UPDATE2", update(fd)),
		is("IORING_REGISTER_BUFFERS_UPDATE", update(memoryRange)),
		is("IORING_REGISTER_RING_FDS", takes(inout(ringSlots(u64)))),
		is("IORING_UNREGISTER_RING_FDS", takes(in(ringSlots(u64.nonzero())))),
		is("IORING_REGISTER_SYNC_CANCEL", takes(in(structure(fields{
			{"addr", hex(u64)}, {"fd", i32}, {"flags", flags(u32, abi.UringCancelFlags)}, {"timeout", timespec64}, {"opcode", operation},
			{"pad", octets(31).nonzero()},
		})))),
		is("IORING_REGISTER_FILE_ALLOC_RANGE", takes(in(structure(fields{{"off", u32}, {"len", u32}, reserved("resv", 2)})))),
		is("IORING_REGISTER_PBUF_STATUS", takes(updated(structure(fields{{"buf_group", u32}, {"head", u32}, reserved("resv", 8)})))),
		is("IORING_REGISTER_NAPI", takes(inout(napi))),
		is("IORING_UNREGISTER_NAPI", takes(out(napi))),
		is("IORING_REGISTER_CLOCK", takes(in(structure(fields{{"clockid", clockID}, reserved("resv", 3)})))),
		is("IORING_REGISTER_CLONE_BUFFERS", takes(in(structure(slices.Concat(
			fields{{"src_fd", u32}, {"flags", hex(u32)}}, each(u32.nonzero(), "src_off dst_off nr"), fields{reserved("pad", 3)}))))),
		is("IORING_REGISTER_RESIZE_RINGS", takes(updated(uringParams))),
	}
}

// uringProbe is a struct io_uring_probe, with room for nr_args operations.
func uringProbe(operation *kind) *kind {
	const headSize, entrySize = 16, 8
	entry := structure(fields{{"op", operation}, {"flags", flags(u16, abi.UringProbeFlags)}, {"", pad(4)}})
	probe := structure(fields{{"last_op", operation}, {"ops_len", u8}, {"", pad(14)}, {"ops", octets(0).trailing().shownBy(func(d *Decoder, v datum) {
		d.showList(entry, v.slice(0, entrySize*d.get("ops_len")))
	})}})
	size := by("nr_args")
	size.extra = headSize / entrySize
	return probe.with(func(k *kind) {
		k.measure = measured(entrySize, 4)
		k.extent = &extent{length: size, limit: func(o *Options, _ int) int { return headSize + entrySize*o.elements() }}
	})
}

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
	).also(rareRegisterCases).in(groupMemory),
}
