package unwind

import (
	"math/bits"

	"sysreel/internal/binary/cursor"
)

// Rule says how to get from the frame at one address to its caller. It refers
// to nothing of the table that it came from.
type Rule struct {
	// Signal marks a signal trampoline. The "caller" was interrupted, so its
	// address is of the next instruction to run and is no return address.
	Signal bool

	outermost bool
	cfa       location
	saved     []location
	ra        uint8
}

// Outermost is the rule of a frame that has no caller.
var Outermost = &Rule{outermost: true}

// Size estimates the bytes that r occupies.
func (r *Rule) Size() int {
	size := 80 + len(r.cfa.expr)
	for _, l := range r.saved {
		size += 32 + len(l.expr)
	}
	return size
}

// CFA returns the frame's canonical address as a DWARF register and an offset,
// or else as a DWARF expression.
func (r *Rule) CFA() (register uint64, offset int64, expr []byte) {
	if r.cfa.how != inRegister {
		return 0, 0, append([]byte{}, r.cfa.expr...)
	}
	return uint64(r.cfa.base), r.cfa.offset, nil
}

// A location says where the caller's value of a register, or the canonical
// frame address (CFA), is found.
type location struct {
	reg    uint8
	how    method
	base   uint8
	pushed bool // it was saved above the stack pointer, not in the red zone
	offset int64
	expr   string
}

type method uint8

const (
	unchanged method = iota
	undefined
	atCFA      // in memory at the CFA plus offset
	isCFA      // the CFA plus offset
	inRegister // base plus offset
	atExpr     // in memory at the result of expr
	isExpr     // the result of expr
)

// State is what is known of a thread in one of its frames.
type State struct {
	arch   *Arch
	regs   [registers]uint64
	known  uint64 // a bit for each register
	memory []byte
	base   uint64 // the address of memory
}

// Reset puts s in the innermost frame. memory is the stack from sp on. lr is
// arm64's link register, amd64's rdi or i386's ecx, or 0 if that is not known.
func (s *State) Reset(a *Arch, pc, sp, fp, lr uint64, memory []byte) {
	s.arch, s.known, s.memory, s.base = a, 0, memory, sp
	if lr != 0 {
		s.set(a.leaf, lr)
	}
	s.set(a.pc, pc)
	s.set(a.sp, sp)
	s.set(a.fp, fp)
}

// Load is Reset for a thread of which more is known: it takes the registers
// of a perf sample, which has a 64-bit value for each bit of mask.
func (s *State) Load(a *Arch, mask uint64, values, memory []byte) (ok bool) {
	s.arch, s.known, s.memory = a, 0, memory
	for c := (cursor.Cursor{Data: values}); mask != 0; mask &= mask - 1 {
		value := c.Uint(8)
		if bit := bits.TrailingZeros64(mask); bit < len(a.sampled) && a.sampled[bit] != untracked {
			s.set(a.sampled[bit], value&(1<<(8*a.Word)-1))
		}
	}
	s.base, ok = s.get(uint64(a.sp))
	return ok && s.known&(1<<a.pc) != 0
}

// PC returns the frame's address, with any pointer authentication code.
func (s *State) PC() uint64 { return s.regs[s.arch.pc] }

// SP returns the stack pointer.
func (s *State) SP() uint64 { return s.regs[s.arch.sp] }

// Peek reads a word from the copy of the stack.
func (s *State) Peek(addr uint64) (uint64, bool) { return s.load(addr, s.arch.Word) }

func (s *State) set(reg uint8, v uint64) {
	s.regs[reg] = v
	s.known |= 1 << reg
}

func (s *State) get(reg uint64) (uint64, bool) {
	if reg >= registers {
		return 0, false
	}
	return s.regs[reg], s.known&(1<<reg) != 0
}

func (s *State) load(addr uint64, size int) (uint64, bool) {
	c := cursor.At(s.memory, addr-s.base)
	v := c.Uint(size)
	return v, !c.Bad
}

// Outcome is how a step ended.
type Outcome uint8

// The outcomes.
const (
	Stepped Outcome = iota
	Ended           // there is no caller
	Stuck           // the caller cannot be known
)

// Step moves to the caller by the rule for the frame's address, which may be nil.
func (s *State) Step(r *Rule) Outcome {
	if r == nil {
		return Stuck
	}
	if r.outermost {
		return Ended
	}
	a := s.arch
	cfa, ok := s.find(&r.cfa)
	if !ok {
		return Stuck
	}
	// Every location is in terms of this frame's registers, so none is set before all are found.
	var values [registers]uint64
	var found uint64
	for i := range r.saved {
		l := &r.saved[i]
		if values[i], ok = s.find(l, cfa); ok {
			found |= 1 << i
		}
	}
	sp := s.regs[a.sp]
	s.known &^= 1 << a.pc
	s.set(a.sp, cfa)
	for i := range r.saved {
		reg := r.saved[i].reg
		s.regs[reg] = values[i]
		s.known = s.known&^(1<<reg) | (found>>i&1)<<reg
	}
	pc, ok := s.get(uint64(r.ra))
	if !ok {
		return Stuck
	}
	if !r.Signal {
		// Only a signal changes stacks; a caller lies further up this one.
		// Zeros may stand for a page that could not be copied.
		if s.regs[a.sp] < sp || pc == 0 {
			return Stuck
		}
		s.known &^= 1 << r.ra // the call overwrote it
	}
	s.set(a.pc, pc)
	return Stepped
}

// find evaluates a location, which is given the CFA unless it is the CFA's own.
func (s *State) find(l *location, cfa ...uint64) (uint64, bool) {
	switch l.how {
	case atCFA:
		return s.load(cfa[0]+uint64(l.offset), s.arch.Word)
	case isCFA:
		return cfa[0] + uint64(l.offset), true
	case inRegister:
		v, ok := s.get(uint64(l.base))
		return v + uint64(l.offset), ok
	case atExpr:
		if addr, ok := s.evaluate(l.expr, cfa); ok {
			return s.load(addr, s.arch.Word)
		}
	case isExpr:
		return s.evaluate(l.expr, cfa)
	}
	return 0, false
}
