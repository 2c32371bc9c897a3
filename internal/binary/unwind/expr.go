package unwind

import "sysreel/internal/binary/cursor"

// maxExpr bounds an expression's length. Compilers and linkers stay below 20.
const maxExpr = 64

// The DW_OP operations that describe frames: PLT entries, signal frames,
// realigned stacks and hand-written assembly.
const (
	opDeref      = 0x06
	opConst1u    = 0x08
	opConst8s    = 0x0f
	opConstu     = 0x10
	opConsts     = 0x11
	opDup        = 0x12
	opDrop       = 0x13
	opOver       = 0x14
	opSwap       = 0x16
	opAnd        = 0x1a
	opMinus      = 0x1c
	opMul        = 0x1e
	opOr         = 0x21
	opPlus       = 0x22
	opPlusUconst = 0x23
	opShl        = 0x24
	opShr        = 0x25
	opXor        = 0x27
	opEq         = 0x29
	opGe         = 0x2a
	opGt         = 0x2b
	opLe         = 0x2c
	opLt         = 0x2d
	opNe         = 0x2e
	opLit0       = 0x30
	opLit31      = 0x4f
	opBreg0      = 0x70
	opBreg31     = 0x8f
	opBregx      = 0x92
	opDerefSize  = 0x94
	opNop        = 0x96
)

// operands is an expression's stack. Each operation takes a byte and pushes at
// most one value more than it pops, so it cannot overflow.
type operands struct {
	values [maxExpr + 1]uint64
	depth  int
	bad    bool
}

func (o *operands) push(v uint64) {
	o.values[o.depth] = v
	o.depth++
}

func (o *operands) pushIf(v uint64, ok bool) {
	o.push(v)
	o.bad = o.bad || !ok
}

func (o *operands) pop() uint64 {
	if o.depth == 0 {
		o.bad = true
		return 0
	}
	o.depth--
	return o.values[o.depth]
}

// evaluate runs a DWARF expression. It fails on branches, so it always ends.
func (s *State) evaluate(expr string, initial []uint64) (uint64, bool) {
	var o operands
	o.depth = copy(o.values[:], initial)
	var code [maxExpr]byte
	c := cursor.Cursor{Data: code[:copy(code[:], expr)]}
	for c.More() && !o.bad {
		switch op := c.Byte(); {
		case op >= opLit0 && op <= opLit31:
			o.push(uint64(op - opLit0))
		case op >= opBreg0 && op <= opBreg31, op == opBregx:
			reg := uint64(op - opBreg0)
			if op == opBregx {
				reg = c.ULEB()
			}
			v, ok := s.get(reg)
			o.pushIf(v+uint64(c.SLEB()), ok)
		case op >= opConst1u && op <= opConst8s:
			if size := 1 << ((op - opConst1u) / 2); op&1 == 0 {
				o.push(c.Uint(size))
			} else {
				o.push(uint64(c.Int(size)))
			}
		case op == opConstu:
			o.push(c.ULEB())
		case op == opConsts:
			o.push(uint64(c.SLEB()))
		case op == opDeref:
			o.pushIf(s.load(o.pop(), s.arch.Word))
		case op == opDerefSize:
			o.pushIf(s.load(o.pop(), int(c.Byte())))
		case op == opPlusUconst:
			o.push(o.pop() + c.ULEB())
		case op == opDup:
			v := o.pop()
			o.push(v)
			o.push(v)
		case op == opDrop:
			o.pop()
		case op == opOver, op == opSwap:
			b, a := o.pop(), o.pop()
			if op == opOver {
				o.push(a)
			}
			o.push(b)
			o.push(a)
		case op != opNop:
			b, a := o.pop(), o.pop()
			o.pushIf(binary(op, a, b))
		}
	}
	v := o.pop()
	return v, !o.bad && !c.Bad
}

func binary(op byte, a, b uint64) (uint64, bool) {
	var holds bool
	switch op {
	case opAnd:
		return a & b, true
	case opMinus:
		return a - b, true
	case opMul:
		return a * b, true
	case opOr:
		return a | b, true
	case opPlus:
		return a + b, true
	case opShl:
		return a << b, true
	case opShr:
		return a >> b, true
	case opXor:
		return a ^ b, true
	case opEq:
		holds = a == b
	case opNe:
		holds = a != b
	case opGe:
		holds = int64(a) >= int64(b)
	case opGt:
		holds = int64(a) > int64(b)
	case opLe:
		holds = int64(a) <= int64(b)
	case opLt:
		holds = int64(a) < int64(b)
	default:
		return 0, false
	}
	if holds {
		return 1, true
	}
	return 0, true
}
