// Package unwind finds a frame's caller from registers and a copy of the stack.
package unwind

import "debug/elf"

// Arch describes an instruction set. Registers go by their DWARF numbers.
type Arch struct {
	// Word is the size of an address.
	Word int
	// Syscall is the instruction that enters the kernel.
	Syscall string
	// Trampolines are known by their code, as musl and some vDSOs do not describe them.
	Trampolines []Trampoline
	// FramePointer is the rule for code that has no other, or nil if the ABI does
	// not make frame pointers the custom.
	FramePointer *Rule

	sp, fp, pc uint8
	// link is where a call leaves the return address, or pc if it pushes it.
	link uint8
	// leaf is where a function may keep its return address while it is not on the
	// stack: the link register, or on x86 the one that glibc's vfork pops it into.
	leaf uint8
	// sampled has the registers in the order of perf's samples.
	sampled []uint8
}

const untracked = registers

// Trampoline is the code that a signal handler returns to, or its end.
type Trampoline struct {
	Code string
	Rule *Rule
}

// registers counts those that are tracked: arm64's x0 to x30, sp and pc.
const registers = 33

// The instruction sets.
var (
	AMD64 = &Arch{
		Word: 8, sp: 7, fp: 6, pc: 16, link: 16, leaf: 5,
		Syscall: "\x0f\x05",
		// The flags and six segments lie between ip and r8.
		sampled: []uint8{
			0, 3, 2, 1, 4, 5, 6, 7, 16,
			untracked, untracked, untracked, untracked, untracked, untracked, untracked,
			8, 9, 10, 11, 12, 13, 14, 15,
		},
		// The mcontext lies 40 bytes into the ucontext.
		Trampolines: []Trampoline{{
			"\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05",
			signalFrame(8, 7, 16, 40, 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16),
		}},
	}
	I386 = &Arch{
		Word: 4, sp: 4, fp: 5, pc: 8, link: 8, leaf: 1,
		Syscall: "\xcd\x80",
		sampled: []uint8{0, 3, 1, 2, 6, 7, 5, 4, 8},
		Trampolines: []Trampoline{
			// rt_sigreturn: three arguments, a siginfo and the head of a ucontext come first.
			{"\xb8\xad\x00\x00\x00\xcd\x80", sigcontext32(12 + 128 + 20)},
			// sigreturn, after and before it pops the signal's number.
			{"\xb8\x77\x00\x00\x00\xcd\x80", sigcontext32(0)},
			{"\x58\xb8\x77\x00\x00\x00\xcd\x80", sigcontext32(4)},
		},
		FramePointer: &Rule{
			cfa:   location{how: inRegister, base: 5, offset: 8},
			saved: []location{{reg: 5, how: atCFA, offset: -8}, {reg: 8, how: atCFA, offset: -4}},
			ra:    8,
		},
	}
	ARM64 = &Arch{
		Word: 8, sp: 31, fp: 29, pc: 32, link: 30, leaf: 30,
		Syscall: "\x01\x00\x00\xd4",
		sampled: []uint8{
			0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16,
			17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32,
		},
		// x19 follows a siginfo, the head of the ucontext, a fault address and x0 to x18.
		Trampolines: []Trampoline{{
			"\x68\x11\x80\xd2\x01\x00\x00\xd4",
			signalFrame(8, 31, 32, 128+176+8+19*8, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32),
		}},
	}
)

// Vsyscall is the rule for a syscall in i386's __kernel_vsyscall, which has pushed ecx, edx and ebp.
var Vsyscall = &Rule{
	cfa:   location{how: inRegister, base: 4, offset: 16},
	saved: []location{{reg: 5, how: atCFA, offset: -16}, {reg: 8, how: atCFA, offset: -4}},
	ra:    8,
}

// ArchOf returns the instruction set of an ELF file, or nil if it cannot be unwound.
func ArchOf(machine elf.Machine, class elf.Class) *Arch {
	switch {
	case machine == elf.EM_X86_64 && class == elf.ELFCLASS64:
		return AMD64
	case machine == elf.EM_AARCH64 && class == elf.ELFCLASS64:
		return ARM64
	case machine == elf.EM_386 && class == elf.ELFCLASS32:
		return I386
	}
	return nil
}

// signalFrame is the rule for registers that the kernel stored in a row, from
// an offset above the stack pointer.
func signalFrame(word int64, sp, pc uint8, offset int64, order ...uint8) *Rule {
	r := &Rule{cfa: location{how: inRegister, base: sp}, ra: pc, Signal: true}
	for i, reg := range order {
		r.saved = append(r.saved, location{reg: reg, how: atCFA, offset: offset + word*int64(i)})
	}
	return r
}

// sigcontext32 is signalFrame for i386, which has segments first and a trap's details before eip.
func sigcontext32(offset int64) *Rule {
	r := signalFrame(4, 4, 8, offset+16, 7, 6, 5, 4, 3, 2, 1, 0)
	r.saved = append(r.saved, location{reg: 8, how: atCFA, offset: offset + 56})
	return r
}

// GoFrame is the rule for a Go function that has lowered the stack pointer by
// size bytes since its entry. Go preserves no register across a call.
func (a *Arch) GoFrame(size int64) *Rule {
	r := &Rule{cfa: location{how: inRegister, base: a.sp, offset: size}, ra: a.link}
	r.saved = append(r.saved, location{reg: a.fp, how: undefined})
	switch {
	case a.link == a.pc:
		r.cfa.offset += int64(a.Word)
		r.saved = append(r.saved, location{reg: a.link, how: atCFA, offset: -int64(a.Word)})
	case size > 0:
		r.saved = append(r.saved, location{reg: a.link, how: atCFA, offset: -size})
	}
	return r
}
