package probe

import (
	"debug/elf"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"sysreel/internal/binary/unwind"
)

// An arch is an instruction set with its calling conventions. Registers go by their DWARF numbers.
type arch struct {
	machine   elf.Machine
	unwind    *unwind.Arch
	registers []Register
	sp, fp    int
	ip        int
	// params and result are the registers of C's convention. Further parameters start
	// stackParams bytes above the stack pointer at entry.
	params      []int
	result      int
	stackParams int64
	// goParams, and goFloats floating-point registers, take Go's parameters and results.
	goParams  []int
	goFloats  int
	goroutine int
}

var amd64 = &arch{
	machine: elf.EM_X86_64, unwind: unwind.AMD64,
	registers: []Register{
		{"ax", 80}, {"dx", 96}, {"cx", 88}, {"bx", 40}, {"si", 104}, {"di", 112}, {"bp", 32}, {"sp", 152},
		{"r8", 72}, {"r9", 64}, {"r10", 56}, {"r11", 48}, {"r12", 24}, {"r13", 16}, {"r14", 8}, {"r15", 0},
		{"ip", 128},
	},
	sp: 7, fp: 6, ip: 16,
	params: []int{5, 4, 1, 2, 8, 9}, stackParams: 8,
	goParams: []int{0, 3, 2, 5, 4, 8, 9, 10, 11}, goFloats: 15, goroutine: 14,
}

func arm64() *arch {
	a := &arch{machine: elf.EM_AARCH64, unwind: unwind.ARM64, sp: 31, fp: 29, ip: 32, goFloats: 16, goroutine: 28}
	for i := range 30 {
		a.registers = append(a.registers, Register{"x" + strconv.Itoa(i), 8 * i})
	}
	a.registers = append(a.registers, Register{"lr", 240}, Register{"sp", 248}, Register{"pc", 256})
	a.goParams = []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}
	a.params = a.goParams[:8]
	return a
}

func archOf(machine elf.Machine) *arch {
	switch machine {
	case elf.EM_X86_64:
		return amd64
	case elf.EM_AARCH64:
		return arm64()
	}
	return nil
}

func nativeArch() *arch {
	if runtime.GOARCH == "arm64" {
		return arm64()
	}
	return amd64
}

// in returns the value of a register.
func (a *arch) in(register, size int) Piece {
	return Piece{Size: size, Base: FromRegister, Register: a.registers[register]}
}

// onStack returns the bytes at an offset from the stack pointer.
func (a *arch) onStack(offset int64, size int) Piece {
	return Piece{Size: size, Base: FromRegister, Register: a.registers[a.sp], Offset: offset, Memory: true}
}

// named finds a register by the kernel's name for it, or by an assembler's name for its low part.
func (a *arch) named(name string) (Register, bool) {
	switch {
	case a.machine == elf.EM_AARCH64:
		if name = strings.Replace(name, "w", "x", 1); name == "x30" {
			name = "lr"
		} else if name == "pstate" {
			return Register{name, 264}, true
		}
	case name == "flags":
		return Register{name, 144}, true
	case len(name) < 2:
	case isDigit(name[1]):
		name = strings.TrimRight(name, "dwb")
	case len(name) == 2 && name[1] == 'l':
		name = name[:1] + "x"
	case len(name) == 3 && name[2] == 'l':
		name = name[:2]
	case len(name) == 3 && (name[0] == 'r' || name[0] == 'e'):
		name = name[1:]
	}
	i := slices.IndexFunc(a.registers, func(r Register) bool { return r.Name == name })
	if i < 0 {
		return Register{}, false
	}
	return a.registers[i], true
}

// assign says where C's convention puts parameters at a function's first
// instruction. It gives up at the first parameter that is not a scalar.
func (a *arch) assign(params []variable, result *sourceType) {
	const floatRegisters = 8
	next, floats, stack, lost := 0, 0, a.stackParams, false
	if result != nil && result.kind == Struct && a.machine == elf.EM_X86_64 {
		// A large result goes to an address that is passed first. Whether a small one does depends on its members.
		next, lost = 1, result.size <= 16
	}
	for i := range params {
		v := &params[i]
		isFloat := v.typ.kind == Float && floats < floatRegisters
		lost = lost || !v.typ.isInteger() && !isFloat
		switch v.pieces, v.absent = nil, ""; {
		case lost:
			v.absent = unknownPlace
		case isFloat:
			floats, v.absent = floats+1, inFloatRegister
		case next < len(a.params):
			v.pieces, next = []Piece{a.in(a.params[next], v.typ.size)}, next+1
		default:
			v.pieces, stack = []Piece{a.onStack(stack, v.typ.size)}, stack+8
		}
	}
}

// returned says where C's convention leaves a result.
func (a *arch) returned(t *sourceType) []variable {
	v := variable{name: "retval", typ: t}
	switch {
	case t == nil:
		return nil
	case t.isInteger():
		v.pieces = []Piece{a.in(a.result, t.size)}
	case t.kind == Float:
		v.absent = inFloatRegister
	default:
		v.absent = unknownPlace
	}
	return []variable{v}
}
