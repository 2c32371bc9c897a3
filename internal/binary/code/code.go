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

// The operations. All but the first two have a Target, which is 0 if it is computed.
const (
	Other   Op = iota
	Return     // from a function
	Jump       // always
	Branch     // on a condition
	Call       // of a function
	Address    // puts Target in a register
	Load       // puts the word at Target in a register
)

// Instruction is one decoded instruction.
type Instruction struct {
	Addr, Target uint64
	Size         int
	Op           Op
}

// Decode decodes code that is loaded at addr. With an error, it returns the instructions before the bad one.
func Decode(machine elf.Machine, text []byte, addr uint64) (all []Instruction, err error) {
	var pages [32]uint64
	for len(text) > 0 {
		i := Instruction{Addr: addr}
		if machine == elf.EM_AARCH64 {
			i.arm64(text, &pages)
		} else {
			i.amd64(text)
		}
		if i.Size == 0 {
			return all, fmt.Errorf("the instruction at %#x is not known", addr)
		}
		all, text, addr = append(all, i), text[i.Size:], addr+uint64(i.Size)
	}
	return all, nil
}

func (i *Instruction) amd64(text []byte) {
	const endbr64, longest = "\xf3\x0f\x1e\xfa", 15
	if bytes.HasPrefix(text, []byte(endbr64)) {
		i.Size = len(endbr64)
		return
	}
	if size, ok := vectorSize(text); ok {
		i.Size = size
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
	_, toRegister := inst.Args[0].(x86asm.Reg)
	switch {
	case inst.Op == x86asm.RET:
		i.Op = Return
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
// knows only some. Its size is 0 if it is malformed.
func vectorSize(text []byte) (size int, isVector bool) {
	var b [8]byte
	copy(b[:], text)
	var opcodes byte // which map of them
	switch b[0] {
	case 0xc5:
		size, opcodes = 2, 1
	case 0xc4:
		size, opcodes = 3, b[1]&0x1f
	case 0x62:
		size, opcodes = 4, b[1]&7
	default:
		return 0, false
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
		return 0, true
	}
	return size, true
}

// arm64 decodes one instruction. pages holds what ADRP last put in each register.
func (i *Instruction) arm64(text []byte, pages *[32]uint64) {
	if len(text) < 4 {
		return
	}
	i.Size = 4
	w := binary.LittleEndian.Uint32(text)
	signed := func(shift, bits uint) uint64 { return uint64(int32(w<<(32-shift-bits)) >> (32 - bits)) }
	page, low := pages[w>>5&31], uint64(w>>10&0xfff)
	switch {
	case w&0xfffffc1f == 0xd65f0000, w&^0x400 == 0xd65f0bff: // RET, RETAA, RETAB
		i.Op = Return
	case w&0xfffffc1f == 0xd61f0000: // BR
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
	case w&0x9f000000 == 0x10000000: // ADR
		i.Op, i.Target = Address, i.Addr+(signed(5, 19)<<2|uint64(w>>29&3))
	case w&0x9f000000 == 0x90000000: // ADRP
		pages[w&31] = i.Addr&^0xfff + (signed(5, 19)<<2|uint64(w>>29&3))<<12
	case w>>22 == 0x244 && page != 0: // ADD
		i.Op, i.Target = Address, page+low
	case w>>22 == 0x3e5 && page != 0: // LDR
		i.Op, i.Target = Load, page+8*low
	}
}
