// Package fetch compiles the arguments of a probe site to steps, by which the
// kernel side records their values, and to a layout, by which package hit reads them.
package fetch

import "slices"

// Code is what a step does. The kernel side has a value, a length, and a flag
// which says that the value is not to be had. A step that records clears the flag.
type Code uint16

// The codes.
const (
	Constant Code = iota // value = Imm
	Add                  // value += Imm
	Load                 // value = the 8 bytes at value+Imm
	Above                // the value is not to be had unless it exceeds Imm
	Length               // length = the lesser of value and Imm, times Size
	Index                // value += the word Size&63 of pt_regs, cut as Size says, times Imm
	Mask                 // value &= Imm
	Thread               // value += the thread pointer

	Unless // skip Size steps unless the value is to be had and equals Imm
	Skip   // skip Size steps, and clear the flag
	Stop   // run no more steps

	Value  // record value+Imm, and the Size bytes there, as the next piece
	Comm   // record the thread's name as the next piece
	Bytes  // record the memory at value: Size bytes, or if that is 0 the length
	String // record the text at value, at most Size bytes

	Count // value loses its highest Size bits; if Imm is not 0 the rest has a sign, and is 0 if negative
)

// The bits of the Size of an Index step.
const (
	narrowIndex = 1 << 8 // Only the low 32 bits count.
	signedIndex = 1 << 9 // They have a sign.
)

// Step is laid out as the BPF side reads it.
type Step struct {
	Code Code
	// From, if it is not 0, first makes the value the word From-1 of pt_regs.
	From uint16
	Size uint32
	Imm  uint64
}

// itemSize is the most that a step adds to a record beside its data: a header and padding.
const itemSize = 24

// Plan is what to do at one site.
type Plan struct {
	Steps []Step
	// Size bounds what the steps add to a record, and Largest each copy.
	Size, Largest int
	// Layout is for hit.ParseLayout.
	Layout string
}

// firstKept is the word of pt_regs at which the kernel side puts, for a return, the registers of the entry.
const firstKept = 40

// UsesEntry reports whether the plan of a return needs the registers of the entry.
func (p *Plan) UsesEntry() bool {
	return slices.ContainsFunc(p.Steps, func(s Step) bool { return s.From > firstKept })
}
