// Package code decodes as much of amd64 and arm64 instructions as placing a probe takes.
package code

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"

	"golang.org/x/arch/x86/x86asm"
)

// Op is what an instruction does, as far as that matters here.
type Op uint8

// The operations. From Jump on they have a Target, which is 0 if it is computed.
const (
	Other   Op = iota
	Padding    // does nothing
	Vector     // is Fragile, and changes neither memory nor a general register
	Halt       // raises a signal, and marks a place that is never reached
	Return     // from a function
	Switch     // jumps to a base plus an offset, as a switch statement does
	Jump       // always
	Table      // jumps to one of the addresses in the array at Target
	Branch     // on a condition
	Call       // of a function
	Address    // puts Target in a register
	Load       // puts the word at Target in a register
)

// AlwaysJumps reports whether op is an unconditional jump of any kind.
func (op Op) AlwaysJumps() bool { return op == Switch || op == Jump || op == Table }

// Instruction is one decoded instruction.
type Instruction struct {
	Addr, Target uint64
	Size         int
	Op           Op
	// Fragile says that some kernels refuse a uprobe on it, or run it wrongly under one.
	Fragile bool
}

// registers is what is known of the general registers from the instructions so far.
type registers struct {
	pages [32]uint64 // what ADRP last put in each
	sums  [32]bool   // whether each holds the sum of two registers
}

// Decode decodes code that is loaded at addr. With an error, it returns the instructions before the bad one.
func Decode(machine elf.Machine, text []byte, addr uint64) (all []Instruction, err error) {
	var known registers
	for len(text) > 0 {
		i := Instruction{Addr: addr}
		if machine == elf.EM_AARCH64 {
			i.arm64(text, &known)
		} else {
			i.amd64(text, &known)
		}
		if i.Op == Return || i.Op == Call || i.Op.AlwaysJumps() {
			clear(known.sums[:])
		}
		if i.Size == 0 {
			return all, fmt.Errorf("the instruction at %#x is not known", addr)
		}
		all, text, addr = append(all, i), text[i.Size:], addr+uint64(i.Size)
	}
	return all, nil
}

func (i *Instruction) amd64(text []byte, known *registers) {
	const endbr64, longest = "\xf3\x0f\x1e\xfa", 15
	if bytes.HasPrefix(text, []byte(endbr64)) {
		i.Size = len(endbr64)
		return
	}
	if size, opcodes, op, ok := vectorSize(text); ok {
		// Linux 6.1 and others look at the opcode byte without its prefix. They take
		// these instructions for jumps, calls and no-ops, and skip them.
		i.Size, i.Fragile = size, op&0xf0 == 0x70 || bytes.IndexByte([]byte("\x90\x9a\x9d\xc2\xca\xcb\xe8\xe9\xea\xeb"), op) >= 0
		if stores := opcodes == 1 && (op == 0x78 || op == 0x79 || op == 0x7e || op == 0x7f); i.Fragile && !stores {
			i.Op = Vector
		}
		return
	}
	// x86asm indexes past the end of some instructions that are cut short.
	var padded [2 * longest]byte
	copy(padded[:], text)
	inst, err := x86asm.Decode(padded[:], 64)
	if err != nil || inst.Op == 0 || inst.Len > len(text) {
		return
	}
	i.Size = inst.Len
	next := i.Addr + uint64(inst.Len)
	if rel, ok := inst.Args[0].(x86asm.Rel); ok {
		i.Op, i.Target = Branch, next+uint64(rel)
	}
	memory, _ := inst.Args[1].(x86asm.Mem)
	constant, isConstant := inst.Args[1].(x86asm.Imm)
	register, toRegister := inst.Args[0].(x86asm.Reg)
	_, fromRegister := inst.Args[1].(x86asm.Reg)
	table, _ := inst.Args[0].(x86asm.Mem)
	isSum := false
	if toRegister && register >= x86asm.RAX && register <= x86asm.R15 {
		sum := &known.sums[register-x86asm.RAX]
		isSum, *sum = *sum, inst.Op == x86asm.ADD && fromRegister || inst.Op == x86asm.LEA && memory.Base != 0 && memory.Index != 0
	}
	switch {
	case inst.Op == x86asm.NOP, inst.Op == x86asm.XCHG && inst.Args[0] == inst.Args[1]:
		i.Op = Padding
	case inst.Op == x86asm.UD1, inst.Op == x86asm.UD2, inst.Op == x86asm.HLT, text[0] == 0xcc:
		i.Op = Halt
	case inst.Op == x86asm.RET:
		i.Op = Return
	case inst.Op == x86asm.JMP && isSum:
		i.Op = Switch
	case inst.Op == x86asm.JMP && table.Base == 0 && table.Scale == 8:
		i.Op, i.Target = Table, uint64(table.Disp)
	case inst.Op == x86asm.JMP:
		i.Op = Jump
	case inst.Op == x86asm.CALL:
		i.Op = Call
	case memory.Base == x86asm.RIP && inst.Op == x86asm.LEA:
		i.Op, i.Target = Address, next+uint64(int32(memory.Disp))
	case memory.Base == x86asm.RIP && toRegister:
		i.Op, i.Target = Load, next+uint64(int32(memory.Disp))
	case isConstant && toRegister && inst.Op == x86asm.MOV:
		i.Op, i.Target = Address, uint64(constant)
	}
}

// vectorSize measures an instruction with a VEX or EVEX prefix, of which x86asm
// knows only some. Its size is 0 if it is malformed. op is its opcode, and opcodes
// says which map that is in.
func vectorSize(text []byte) (size int, opcodes, op byte, isVector bool) {
	var b [8]byte
	copy(b[:], text)
	switch b[0] {
	case 0xc5:
		size, opcodes = 2, 1
	case 0xc4:
		size, opcodes = 3, b[1]&0x1f
	case 0x62:
		size, opcodes = 4, b[1]&7
	default:
		return 0, 0, 0, false
	}
	const vzeroupper = 0x77
	op, mode, operand, base := b[size], b[size+1]>>6, b[size+1]&7, b[size+2]&7
	if size++; opcodes != 1 || op != vzeroupper {
		size++
		if mode != 3 && operand == 4 {
			size, operand = size+1, base
		}
		if mode == 1 {
			size++
		} else if mode == 2 || mode == 0 && operand == 5 {
			size += 4
		}
	}
	if opcodes == 3 || opcodes == 1 && (op&^3 == 0x70 || op == 0xc2 || op >= 0xc4 && op <= 0xc6) {
		size++ // an immediate
	}
	if opcodes < 1 || opcodes > 3 || size > len(text) {
		return 0, opcodes, op, true
	}
	return size, opcodes, op, true
}

func (i *Instruction) arm64(text []byte, known *registers) {
	if len(text) < 4 {
		return
	}
	i.Size = 4
	w := binary.LittleEndian.Uint32(text)
	signed := func(shift, bits uint) uint64 { return uint64(int32(w<<(32-shift-bits)) >> (32 - bits)) }
	page, low := known.pages[w>>5&31], uint64(w>>10&0xfff)
	// Most instructions write the register in their low bits. Taking all to do so only forgets a sum.
	isSum := known.sums[w>>5&31]
	known.sums[w&31] = w>>24 == 0x8b // ADD of two registers
	switch {
	case w == 0xd503201f: // NOP
		i.Op = Padding
	case w&0xffe0001f == 0xd4200000, w>>16 == 0: // BRK, UDF
		i.Op = Halt
	case w&0xfffffc1f == 0xd65f0000: // RET
		i.Op = Return
	case w&^0x400 == 0xd65f0bff: // RETAA, RETAB
		i.Op, i.Fragile = Return, true
	case w&0xfffffc1f == 0xd61f0000 && isSum: // BR
		i.Op = Switch
	case w&0xfffffc1f == 0xd61f0000, w&0xfefff800 == 0xd61f0800: // BR, BRAA and its kin
		i.Op = Jump
	case w&0xfffffc1f == 0xd63f0000: // BLR
		i.Op = Call
	case w>>26 == 0x05: // B
		i.Op, i.Target = Jump, i.Addr+4*signed(0, 26)
	case w>>26 == 0x25: // BL
		i.Op, i.Target = Call, i.Addr+4*signed(0, 26)
	case w>>24 == 0x54, w>>25&0x3f == 0x1a: // B.cond, CBZ, CBNZ
		i.Op, i.Target = Branch, i.Addr+4*signed(5, 19)
	case w>>25&0x3f == 0x1b: // TBZ, TBNZ
		i.Op, i.Target = Branch, i.Addr+4*signed(5, 14)
	case w&0x3b000000 == 0x18000000: // LDR of a literal
		i.Op, i.Target = Load, i.Addr+4*signed(5, 19)
	case w&0x9f000000 == 0x10000000: // ADR
		i.Op, i.Target = Address, i.Addr+(signed(5, 19)<<2|uint64(w>>29&3))
	case w&0x9f000000 == 0x90000000: // ADRP
		known.pages[w&31] = i.Addr&^0xfff + (signed(5, 19)<<2|uint64(w>>29&3))<<12
	case w>>22 == 0x244 && page != 0: // ADD
		i.Op, i.Target = Address, page+low
	case w>>22 == 0x3e5 && page != 0: // LDR
		i.Op, i.Target = Load, page+8*low
	}
}
