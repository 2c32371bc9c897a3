package probe

import (
	"debug/dwarf"
	"slices"

	"sysreel/internal/binary/cursor"
	"sysreel/internal/binary/debuginfo"
)

// Why a value is absent.
const (
	optimisedOut    = "optimised out"
	inFloatRegister = "in a floating-point register"
	threadLocal     = "thread-local"
	computed        = "computed by an expression that cannot be fetched"
	unknownPlace    = "in a place that is not known"
	pastStart       = "only known at the function's start"
	paramsChanged   = "not known in a copy whose parameters the compiler changed"
	notStored       = "not yet in its place"
)

// The DW_OP operations that can be turned into a fetch.
const (
	opAddr          = 0x03
	opDeref         = 0x06
	opConst1u       = 0x08
	opConst8s       = 0x0f
	opConstu        = 0x10
	opConsts        = 0x11
	opMinus         = 0x1c
	opPlus          = 0x22
	opPlusUconst    = 0x23
	opLit0          = 0x30
	opReg0          = 0x50
	opBreg0         = 0x70
	opRegx          = 0x90
	opFbreg         = 0x91
	opBregx         = 0x92
	opPiece         = 0x93
	opFormTLS       = 0x9b
	opCFA           = 0x9c
	opImplicitValue = 0x9e
	opStackValue    = 0x9f
	opImplicitPtr   = 0xa0
	opAddrx         = 0xa1
	opConstx        = 0xa2
	opEntryValue    = 0xa3
	opGNUTLS        = 0xe0
	opGNUUninit     = 0xf0
	opGNUImplicit   = 0xf2
	opGNUEntryValue = 0xf3
	opGNUParameter  = 0xfa
	opGNUAddrx      = 0xfb
	opGNUConstx     = 0xfc
)

// An evaluator turns DWARF expressions into fetches at one instruction. It works
// on Pieces that are not Memory, each of which stands for a number.
type evaluator struct {
	b        *Binary
	pc       uint64
	function debuginfo.Entry // the one whose frame this is
	unit     *debuginfo.Unit
	depth    int
	// fromCFA is the offset from the canonical frame address, if viaCFA says that the last expression started there.
	fromCFA int64
	viaCFA  bool
}

// locate returns the pieces of a value of some size, or why there are none.
func (e *evaluator) locate(expr []byte, size int) (pieces []Piece, absent string) {
	const maxPieces = 64
	c, covered := cursor.Cursor{Data: expr}, 0
	for c.More() && covered < size && len(pieces) < maxPieces {
		p, why, ended := e.run(&c)
		if p.Size = size - covered; ended {
			p.Size = int(min(c.ULEB(), uint64(p.Size)))
		}
		if why == "" && !p.Memory && p.Size > 8 {
			why = unknownPlace
		}
		if why != "" {
			p, absent = Piece{Size: p.Size, Base: FromNowhere}, why
		}
		if p.Size > 0 {
			pieces, covered = append(pieces, p), covered+p.Size
		}
	}
	if c.Bad || !slices.ContainsFunc(pieces, func(p Piece) bool { return p.Base != FromNowhere }) {
		if absent == "" {
			absent = optimisedOut
		}
		return nil, absent
	}
	if covered < size {
		pieces = append(pieces, Piece{Size: size - covered, Base: FromNowhere})
	}
	return pieces, ""
}

// run evaluates up to the end, or up to a DW_OP_piece, whose size it leaves to be read.
func (e *evaluator) run(c *cursor.Cursor) (p Piece, absent string, ended bool) {
	const maxSteps = 64
	var stack []Piece
	inMemory := true
	for steps := 0; c.More(); steps++ {
		op := c.Byte()
		if ended = op == opPiece; ended {
			break
		}
		top := len(stack) - 1
		switch {
		case op == opStackValue:
			inMemory = false
		case op == opDeref && top >= 0:
			stack[top] = stack[top].loaded()
		case op == opPlusUconst && top >= 0:
			stack[top].Offset += int64(c.ULEB())
		case op == opPlus && top >= 1 && stack[top].isConstant():
			stack[top-1].Offset += stack[top].Offset
			stack = stack[:top]
		case op == opMinus && top >= 1 && stack[top].isConstant():
			stack[top-1].Offset -= stack[top].Offset
			stack = stack[:top]
		default:
			p, isValue, why := e.operand(op, c)
			// An unknown operation has an unknown length, so nothing after it can be read.
			if why == computed || why == threadLocal || steps > maxSteps {
				c.Pos = len(c.Data)
				return Piece{}, why, false
			} else if why != "" {
				absent = why
			}
			stack, inMemory = append(stack, p), inMemory && !isValue
		}
	}
	if absent == "" && len(stack) == 0 {
		absent = optimisedOut
	}
	if absent == "" {
		p = stack[len(stack)-1]
		p.Memory = inMemory
	}
	return p, absent, ended
}

// operand evaluates an operation that pushes a number. isValue says that this is the value itself and not its address.
func (e *evaluator) operand(op byte, c *cursor.Cursor) (p Piece, isValue bool, absent string) {
	switch {
	case op >= opLit0 && op < opLit0+32:
		p.Offset = int64(op - opLit0)
	case op >= opConst1u && op <= opConst8s:
		if size := 1 << ((op - opConst1u) / 2); op&1 == 0 {
			p.Offset = int64(c.Uint(size))
		} else {
			p.Offset = c.Int(size)
		}
	case op == opConstu || op == opConstx || op == opGNUConstx: // the latter two only come before a thread-local operation
		p.Offset = int64(c.ULEB())
	case op == opConsts:
		p.Offset = c.SLEB()
	case op >= opReg0 && op < opReg0+32:
		p, absent = e.register(uint64(op-opReg0), 0)
		isValue = true
	case op == opRegx:
		p, absent = e.register(c.ULEB(), 0)
		isValue = true
	case op >= opBreg0 && op < opBreg0+32:
		p, absent = e.register(uint64(op-opBreg0), c.SLEB())
	case op == opBregx:
		p, absent = e.register(c.ULEB(), c.SLEB())
	case op == opAddr:
		p, absent = e.global(c.Uint(8))
	case (op == opAddrx || op == opGNUAddrx) && e.unit != nil:
		addr, _ := e.unit.Address(c.ULEB())
		p, absent = e.global(addr)
	case op == opFbreg:
		base, _ := e.function.Value(dwarf.AttrFrameBase).Location(e.pc, false)
		p, absent = e.nested(base)
		e.fromCFA = c.SLEB()
		p.Offset += e.fromCFA
	case op == opCFA:
		var ok bool
		if p, ok = e.b.cfa(e.pc); !ok {
			absent = unknownPlace
		}
		e.viaCFA = true
	case op == opImplicitValue:
		p, absent = constant(c.Bytes(c.ULEB()))
		isValue = true
	case op == opEntryValue || op == opGNUEntryValue:
		if p, absent = e.nested(c.Bytes(c.ULEB())); e.pc != e.function.Start() {
			absent = optimisedOut
		}
	case op == opImplicitPtr || op == opGNUImplicit || op == opGNUParameter || op == opGNUUninit:
		c.Pos, absent = len(c.Data), optimisedOut
	case op == opFormTLS || op == opGNUTLS:
		absent = threadLocal
	default:
		absent = computed
	}
	return p, isValue, absent
}

// nested returns the number that an expression within another gives.
func (e *evaluator) nested(expr []byte) (p Piece, absent string) {
	// Each nested expression can hold many more, so the bound is on their number and not on their depth.
	if e.depth++; e.depth > 64 {
		return p, computed
	}
	p, absent, _ = e.run(&cursor.Cursor{Data: expr})
	p.Memory = false
	return p, absent
}

func (e *evaluator) register(number uint64, offset int64) (Piece, string) {
	if number >= uint64(len(e.b.arch.registers)) {
		return Piece{}, inFloatRegister
	}
	p := e.b.arch.in(int(number), 8)
	p.Offset = offset
	return p, ""
}

func (e *evaluator) global(addr uint64) (Piece, string) {
	if addr == 0 || int64(addr) < 0 { // the linker discarded it
		return Piece{}, optimisedOut
	}
	return e.b.global(addr, e.pc), ""
}

func constant(bytes []byte) (p Piece, absent string) {
	if len(bytes) > 8 {
		return p, computed
	}
	for i, b := range bytes {
		p.Offset |= int64(b) << (8 * i)
	}
	return p, ""
}

// cfa returns the canonical frame address at an instruction: the stack pointer before the call.
func (b *Binary) cfa(pc uint64) (Piece, bool) {
	f, isGo := b.golang().Lookup(pc)
	rule := b.arch.unwind.GoFrame(f.FrameSize)
	if !isGo {
		if rule = b.frames[0]().Rule(pc); rule == nil {
			rule = b.frames[1]().Rule(pc)
		}
	}
	if rule == nil || f.FrameSize < 0 {
		return Piece{}, false
	}
	e := evaluator{b: b, pc: pc}
	register, offset, expr := rule.CFA()
	p, absent := e.register(register, offset)
	if expr != nil {
		// An expression that uses the address that it defines would recurse without end.
		if slices.Contains(expr, opCFA) {
			return Piece{}, false
		}
		p, absent = e.nested(expr)
	}
	return p, absent == ""
}

// loaded returns the word at the address that p stands for.
func (p Piece) loaded() Piece {
	p.Loads, p.Offset, p.Memory = append(slices.Clone(p.Loads), p.Offset), 0, false
	return p
}

func (p Piece) isConstant() bool {
	return p.Base == FromZero && p.Index.Scale == 0 && !p.InThread && p.Loads == nil && !p.Memory
}
