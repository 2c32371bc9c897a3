package filter

import (
	"fmt"

	"github.com/cilium/ebpf/asm"
)

// slot is where on its stack a program keeps a field.
func slot(f Field) int16 { return -8 * (int16(f) + 1) }

// scratch is a word of the stack that holds no field.
var scratch = slot(numFields)

// assembler collects instructions, and names the places that they jump to.
type assembler struct {
	code   asm.Instructions
	labels int
}

func (a *assembler) emit(code ...asm.Instruction) { a.code = append(a.code, code...) }

func (a *assembler) newLabel() string {
	a.labels++
	return fmt.Sprint("l", a.labels)
}

// place puts a label here, on an instruction that only clobbers R0.
func (a *assembler) place(label string) { a.emit(asm.Mov.Imm(asm.R0, 0).WithSymbol(label)) }

var jumps = map[operator]asm.JumpOp{
	equal: asm.JEq, unequal: asm.JNE, less: asm.JLT, atMost: asm.JLE, greater: asm.JGT, atLeast: asm.JGE, sharesBit: asm.JSet,
}

// branch evaluates e on the fields in their slots, and jumps to yes or to no.
func (a *assembler) branch(e *Expr, yes, no string) {
	switch e.op {
	case not:
		a.branch(e.args[0], no, yes)
	case and, or:
		last := len(e.args) - 1
		for _, arg := range e.args[:last] {
			next := a.newLabel()
			if e.op == and {
				a.branch(arg, next, no)
			} else {
				a.branch(arg, yes, next)
			}
			a.place(next)
		}
		a.branch(e.args[last], yes, no)
	default:
		a.loadTerm(e.term)
		a.emit(asm.LoadImm(asm.R2, int64(e.value), asm.DWord), jumps[e.op].Reg(asm.R1, asm.R2, yes), asm.Ja.Label(no))
	}
}

// loadTerm leaves the value of a term in R1.
func (a *assembler) loadTerm(t *term) {
	if t.parts == nil {
		a.emit(asm.LoadMem(asm.R1, asm.RFP, slot(t.field), asm.DWord))
		return
	}
	a.emit(asm.Mov.Imm(asm.R1, 0))
	var at int32
	for _, p := range t.parts {
		a.emit(
			asm.LoadMem(asm.R2, asm.RFP, slot(t.field), asm.DWord),
			asm.LSh.Imm(asm.R2, int32(64-p.shift-p.width)),
			asm.RSh.Imm(asm.R2, int32(64-p.width)),
			asm.LSh.Imm(asm.R2, at),
			asm.Or.Reg(asm.R1, asm.R2),
		)
		at += int32(p.width)
	}
}

// readKernel copies size bytes from the address in R3 plus offset to the stack.
func (a *assembler) readKernel(to int16, offset, size int32) {
	a.emit(
		asm.Add.Imm(asm.R3, offset),
		asm.Mov.Reg(asm.R1, asm.RFP), asm.Add.Imm(asm.R1, int32(to)),
		asm.Mov.Imm(asm.R2, size),
		asm.FnProbeReadKernel.Call(),
	)
}
