package decode

import (
	"sysreel/internal/abi"
	"sysreel/internal/decode/plan"
)

// The parts of the code of a classic BPF instruction, from linux/bpf_common.h.
const (
	filterClass, filterSize, filterMode = 0x07, 0x18, 0xe0
	filterOp, filterSource              = 0xf0, 0x08
	filterReturned, filterMove          = 0x18, 0xf8

	// filterMax is the most instructions that a program can have.
	filterMax = 4096
	// seccompActionMask leaves out the data that goes with an action.
	seccompActionMask = 0xffff0000
)

var (
	seccompAction  = bitfield(u32, oneOf(seccompActionMask, abi.SeccompActions))
	seccompProgram = filterProgram(seccompAction)
	seccompFlags   = flags(u32, abi.SeccompFlags)
)

// filterInstruction is a struct sock_filter of a program that returns values of that kind.
func filterInstruction(returned *kind) *kind {
	operands := func(k *kind) fields { return fields{{"jt", u8}, {"jf", u8}, {"k", k}} }
	return structOf((&record{fields: append(fields{{"code", filterCode}}, operands(hex(u32))...)}).
		on("code", abi.FilterClasses, is("BPF_RET", operands(returned))))
}

// filterProgram is a struct sock_fprog whose program returns values of that kind. Part of
// a filter says little, so the whole program is captured if a record can hold it.
func filterProgram(returned *kind) *kind {
	program := array(filterInstruction(returned), by("len")).with(func(k *kind) {
		k.extent = &extent{length: by("len"), limit: func(_ *Options, unit int) int { return min(filterMax*unit, plan.MaxCopy) }}
	})
	return structure(fields{{"len", u16}, {"filter", follow(program).briefly(ptr)}})
}

// filterCode is an instruction's opcode. Its class decides what the other bits mean.
var filterCode = func() *kind {
	code := func(parts ...part) *kind {
		return bitfield(u16, append([]part{oneOf(filterClass, abi.FilterClasses)}, parts...)...)
	}
	load, store, source := code(oneOf(filterSize, abi.FilterSizes), oneOf(filterMode, abi.FilterModes)), code(), oneOf(filterSource, abi.FilterSources)
	byClass := [filterClass + 1]*kind{
		load, load, store, store,
		code(source, oneOf(filterOp, abi.FilterArithmetic)),
		code(source, oneOf(filterOp, abi.FilterJumps)),
		code(oneOf(filterReturned, abi.FilterSources)),
		code(oneOf(filterMove, abi.FilterMoves)),
	}
	return u16.shownBy(func(d *Decoder, v datum) { byClass[v.n&filterClass].show(d, v) })
}()

// seccompListener is the flag with which installing a filter returns a descriptor.
const seccompListener = 1 << 3

var seccompCalls = []*row{
	sys("seccomp", args{{"op", enum(u32, abi.SeccompOps)}, {"flags", hex(u32)}, {"uargs", ptr}}).on("op", abi.SeccompOps,
		is("SECCOMP_SET_MODE_FILTER", args{{"flags", seccompFlags}, {"uargs", in(seccompProgram)}}).returns(either("flags", seccompListener, fd, i32)),
		is("SECCOMP_GET_ACTION_AVAIL", args{{"flags", hex(u32)}, {"uargs", in(seccompAction)}}),
		is("SECCOMP_GET_NOTIF_SIZES", args{{"flags", hex(u32)}, {"uargs", out(structure(each(u16, "seccomp_notif seccomp_notif_resp seccomp_data")))}}),
	),
}
