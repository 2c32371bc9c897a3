package capture

import (
	"encoding/binary"

	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
)

// prune returns a program without the code that its constants rule out.
//
// The verifier removes such code too, but only after passes over the whole program
// that take most of its time. What prune cannot decide, it leaves to the verifier.
func prune(program asm.Instructions, constants []byte) asm.Instructions {
	p := newPruner(program, constants)
	p.flowTo(0, registers{})
	for len(p.queue) > 0 {
		at := p.queue[len(p.queue)-1]
		p.queue = p.queue[:len(p.queue)-1]
		p.follow(at)
	}
	return p.rebuild()
}

// A fact is what is known of a register. The zero value is nothing.
type fact struct {
	kind  uint8
	value uint32
}

const (
	isNumber  = 1 + iota // value
	isAddress            // of the constant at the offset value
)

type registers [asm.R10 + 1]fact

// node is what is known of an instruction, on all paths to it that have been found.
type node struct {
	before       registers
	reached      bool
	jumps, falls bool // the ways in which a jump can go
	target       int
}

type pruner struct {
	program   asm.Instructions
	constants []byte
	nodes     []node
	functions map[string]int
	queue     []int
}

func newPruner(program asm.Instructions, constants []byte) *pruner {
	p := &pruner{program: program, constants: constants, nodes: make([]node, len(program)), functions: map[string]int{}}
	// A jump counts in words, and an instruction can take two.
	indexAt := make([]int, 0, 2*len(program))
	for i := range program {
		p.nodes[i].target = len(indexAt) + 1 + int(program[i].Offset)
		for range program[i].Size() / asm.InstructionSize {
			indexAt = append(indexAt, i)
		}
		if name := program[i].Symbol(); name != "" {
			p.functions[name] = i
		}
	}
	for i := range program {
		if isJump(&program[i]) {
			p.nodes[i].target = indexAt[p.nodes[i].target]
		}
	}
	return p
}

func isJump(ins *asm.Instruction) bool {
	op := ins.OpCode.JumpOp()
	return op != asm.InvalidJumpOp && op != asm.Call && op != asm.Exit
}

// flowTo adds a path to an instruction, and queues that if less is known there now.
func (p *pruner) flowTo(at int, r registers) {
	n := &p.nodes[at]
	if n.reached {
		for i := range r {
			if r[i] != n.before[i] {
				r[i] = fact{}
			}
		}
		if r == n.before {
			return
		}
	}
	n.reached, n.before = true, r
	p.queue = append(p.queue, at)
}

func (p *pruner) follow(at int) {
	ins, n := &p.program[at], &p.nodes[at]
	r := n.before
	if ins.IsFunctionReference() {
		p.flowTo(p.functions[ins.Reference()], registers{})
	}
	switch class := ins.OpCode.Class(); {
	case ins.OpCode.JumpOp() == asm.Exit:
		return
	case ins.OpCode.JumpOp() == asm.Call:
		clear(r[:asm.R6])
	case isJump(ins):
		taken, known := outcome(ins, &r)
		if taken || !known {
			n.jumps = true
			p.flowTo(n.target, r)
		}
		if taken && known {
			return
		}
		n.falls = true
	case class.IsStore() && ins.OpCode.Mode() != asm.MemMode: // an atomic operation can write to either
		r[asm.R0], r[ins.Src] = fact{}, fact{}
	case !class.IsStore():
		r[ins.Dst] = p.result(ins, &r)
	}
	p.flowTo(at+1, r)
}

// result returns what is known of the register that a load or a calculation sets.
func (p *pruner) result(ins *asm.Instruction, r *registers) fact {
	op := ins.OpCode
	switch {
	case ins.IsLoadFromMap():
		if ins.Reference() == constantsMap {
			return fact{isAddress, uint32(uint64(ins.Constant) >> 32)}
		}
	case op.Class() == asm.LdXClass && op.Mode() == asm.MemMode && r[ins.Src].kind == isAddress:
		var word [8]byte
		copy(word[:op.Size().Sizeof()], p.constants[int(r[ins.Src].value)+int(ins.Offset):])
		if n := binary.LittleEndian.Uint64(word[:]); n < 1<<31 {
			return fact{isNumber, uint32(n)}
		}
	case op.ALUOp() == asm.Mov && ins.Offset == 0:
		if from := operand(ins, r); from.kind == isNumber || op.Class() == asm.ALU64Class {
			return from
		}
	}
	return fact{}
}

// operand knows only numbers that are the same in 32 and in 64 bits, signed or not.
func operand(ins *asm.Instruction, r *registers) fact {
	switch {
	case ins.OpCode.Source() == asm.RegSource:
		return r[ins.Src]
	case ins.Constant < 0 || btf.CORERelocationMetadata(ins) != nil: // the loader is yet to fill it in
		return fact{}
	}
	return fact{isNumber, uint32(ins.Constant)}
}

// outcome reports whether a jump is taken, if that is known.
func outcome(ins *asm.Instruction, r *registers) (taken, known bool) {
	op := ins.OpCode.JumpOp()
	if op == asm.Ja {
		return true, true
	}
	a, b := r[ins.Dst], operand(ins, r)
	return (a == b) == (op == asm.JEq), (op == asm.JEq || op == asm.JNE) && a.kind == isNumber && b.kind == isNumber
}

// rebuild keeps what was reached, except for the jumps that are never taken.
func (p *pruner) rebuild() asm.Instructions {
	kept := func(i int) bool { return p.nodes[i].reached && (p.nodes[i].jumps || !p.nodes[i].falls) }
	wordAt, words := make([]int, len(p.program)), 0
	for i := range p.program {
		if wordAt[i] = words; kept(i) {
			words += int(p.program[i].Size() / asm.InstructionSize)
		}
	}
	pruned := make(asm.Instructions, 0, words)
	for i, ins := range p.program {
		if !kept(i) {
			continue
		}
		if n := &p.nodes[i]; n.jumps {
			if !n.falls {
				ins = asm.Instruction{OpCode: asm.Ja.Op(asm.ImmSource), Metadata: ins.Metadata}
			}
			ins.Offset = int16(wordAt[n.target] - wordAt[i] - 1)
		}
		pruned = append(pruned, ins)
	}
	return pruned
}
