package plan

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"slices"
)

// Operand is a register plus a constant.
type Operand struct {
	Reg Reg
	Imm uint64
}

// Imm is a constant operand.
func Imm(n uint64) Operand { return Operand{Zero, n} }

// Plus is the register's value plus n.
func (r Reg) Plus(n uint64) Operand { return Operand{r, n} }

// Label is a place in the plan being built.
type Label uint32

// mark is a pseudo-op that holds the position of a label until Finish. A run of ops can
// therefore be moved or dropped without adjusting any jump.
const mark Code = math.MaxUint8

// Builder assembles plans, one after another, into the Ops of a Set. The zero
// value is ready for use.
type Builder struct {
	ops    []Op // finished plans
	shared map[string]uint16
	err    error

	draft  []Op
	labels Label
	temps  Reg
}

// Do applies an arithmetic operation, or Move, to a.
func (b *Builder) Do(code Code, a Reg, x Operand) {
	b.draft = append(b.draft, Op{Code: code, A: a, B: x.Reg, Imm: x.Imm})
}

// Load reads size bytes at addr into a.
func (b *Builder) Load(a Reg, addr Operand, size int) {
	b.draft = append(b.draft, Op{Code: Load, A: a, B: addr.Reg, Imm: addr.Imm, Size: uint8(size)})
}

// Copy records n bytes at addr, at most limit.
func (b *Builder) Copy(addr Reg, n Operand, limit int) {
	b.draft = append(b.draft, Op{Code: Copy, A: addr, B: n.Reg, Imm: n.Imm, Limit: uint32(min(limit, MaxCopy))})
}

// Message is Copy for the data that a call sends or receives. If the descriptor that the entry
// plan named is a netlink socket, the limit is at least MaxNetlink.
func (b *Builder) Message(addr Reg, n Operand, limit int) {
	b.Copy(addr, n, limit)
	if limit > 0 {
		b.draft[len(b.draft)-1].Size = 1
	}
}

// Expect has at most limit bytes of the n at addr recorded once an operation has filled them.
func (b *Builder) Expect(addr Reg, n Operand, limit int) {
	b.draft = append(b.draft, Op{Code: Expect, A: addr, B: n.Reg, Imm: n.Imm, Limit: uint32(min(limit, MaxExpected))})
}

// String records at most limit bytes of the string at addr.
func (b *Builder) String(addr Reg, limit int) {
	b.draft = append(b.draft, Op{Code: String, A: addr, B: Zero, Limit: uint32(min(limit, MaxCopy))})
}

// Strings records the array of strings at addr, whose pointers have that size.
func (b *Builder) Strings(addr Reg, size, limit int) {
	b.draft = append(b.draft, Op{Code: Strings, A: addr, B: Zero, Size: uint8(size), Limit: uint32(min(limit, MaxCopy))})
}

// Name records the name of the descriptor in fd; code is FD or DirFD.
func (b *Builder) Name(code Code, fd Reg) { b.Do(code, fd, Imm(0)) }

// Reject ends the plan and drops the call.
func (b *Builder) Reject() { b.Do(Reject, Zero, Imm(0)) }

// Label returns a new label, to be placed once.
func (b *Builder) Label() Label {
	b.labels++
	return b.labels - 1
}

// Place puts l before the next step.
func (b *Builder) Place(l Label) { b.draft = append(b.draft, Op{Code: mark, Limit: uint32(l)}) }

// JumpIf goes to l if a and x compare as the jump code says.
func (b *Builder) JumpIf(code Code, a Reg, x Operand, l Label) {
	b.draft = append(b.draft, Op{Code: code, A: a, B: x.Reg, Imm: x.Imm, Limit: uint32(l)})
}

// Jump goes to l.
func (b *Builder) Jump(l Label) { b.JumpIf(JumpEq, Zero, Imm(0), l) }

// Temp returns a temporary that is free until the enclosing Scope ends.
func (b *Builder) Temp() Reg {
	if FirstTmp+b.temps > LastTmp {
		b.Fail(errors.New("out of temporaries"))
		return LastTmp
	}
	b.temps++
	return FirstTmp + b.temps - 1
}

// Fail makes Ops return err, unless an error came before.
func (b *Builder) Fail(err error) { b.err = cmp.Or(b.err, err) }

// Scope runs body and frees the temporaries that it took. If its steps neither
// record nor reject, they are dropped: a caller need not know beforehand
// whether there is anything to capture.
func (b *Builder) Scope(body func()) {
	start, temps := len(b.draft), b.temps
	body()
	b.temps = temps
	if !slices.ContainsFunc(b.draft[start:], Op.matters) {
		b.draft = b.draft[:start]
	}
}

func (o Op) matters() bool {
	return o.Code >= Copy && o.Code <= DirFD || o.Code == Reject || o.Code == Expect || o.Code >= JumpNoSocket && o.Code <= Envelope
}
func (o Op) jumps() bool { return o.Code >= JumpEq && o.Code <= JumpGe || o.Code == JumpNoSocket }

// Unless runs body in a Scope, skipping its steps if a and x compare as the
// jump code says.
func (b *Builder) Unless(code Code, a Reg, x Operand, body func()) {
	b.Scope(func() {
		done := b.Label()
		b.JumpIf(code, a, x, done)
		body()
		b.Place(done)
	})
}

// Loop runs body in a Scope while cursor is below end, adding stride to cursor
// after each turn.
func (b *Builder) Loop(cursor Reg, end Operand, stride uint64, body func()) {
	b.Unless(JumpGe, cursor, end, func() {
		top := b.Label()
		b.Place(top)
		body()
		b.Do(Add, cursor, Imm(stride))
		b.JumpIf(JumpLt, cursor, end, top)
	})
}

// Case is one arm of a Switch.
type Case struct {
	Values []uint64
	Body   func()
}

type arm struct {
	value uint64
	body  Label
}

// Switch runs the steps of the case that has key's value, or else those of otherwise. It
// finds the case by binary search. Cases with the same steps share them, and a case with
// the same steps as otherwise is left out.
func (b *Builder) Switch(key Reg, cases []Case, otherwise func()) {
	fallback := b.detach(otherwise)
	var (
		bodies [][]Op
		labels []Label
		arms   []arm
	)
	for _, c := range cases {
		body := b.detach(c.Body)
		if slices.Equal(body, fallback) {
			continue
		}
		i := slices.IndexFunc(bodies, func(other []Op) bool { return slices.Equal(other, body) })
		if i < 0 {
			i, bodies, labels = len(bodies), append(bodies, body), append(labels, b.Label())
		}
		for _, v := range c.Values {
			arms = append(arms, arm{v, labels[i]})
		}
	}
	slices.SortStableFunc(arms, func(x, y arm) int { return cmp.Compare(x.value, y.value) })

	missed, done := b.Label(), b.Label()
	b.search(key, arms, missed)
	b.Place(missed)
	b.draft = append(b.draft, fallback...)
	for i, body := range bodies {
		b.Jump(done)
		b.Place(labels[i])
		b.draft = append(b.draft, body...)
	}
	b.Place(done)
}

// detach returns the steps of body and leaves them out of the plan.
func (b *Builder) detach(body func()) []Op {
	start := len(b.draft)
	b.Scope(body)
	ops := slices.Clone(b.draft[start:])
	b.draft = b.draft[:start]
	return ops
}

// search jumps to the arm for key. With no such arm it goes to missed or falls
// through.
func (b *Builder) search(key Reg, arms []arm, missed Label) {
	if len(arms) <= 3 {
		for _, a := range arms {
			b.JumpIf(JumpEq, key, Imm(a.value), a.body)
		}
		return
	}
	half, upper := len(arms)/2, b.Label()
	b.JumpIf(JumpGe, key, Imm(arms[half].value), upper)
	b.search(key, arms[:half], missed)
	b.Jump(missed)
	b.Place(upper)
	b.search(key, arms[half:], missed)
}

// Finish ends the plan and returns its index, which is 0 if it has no steps and
// that of an earlier plan if the two are the same.
func (b *Builder) Finish() uint16 {
	ops := b.link()
	b.draft, b.labels, b.temps = b.draft[:0], 0, 0
	if len(ops) == 1 {
		return 0
	}

	key := make([]byte, 0, 256)
	for _, o := range ops {
		key = append(key, byte(o.Code), byte(o.A), byte(o.B), o.Size)
		key = binary.AppendUvarint(binary.AppendUvarint(key, uint64(o.Limit)), o.Imm)
	}
	if start, ok := b.shared[string(key)]; ok {
		return start
	}
	if b.ops == nil {
		b.ops, b.shared = make([]Op, 1, 2048), map[string]uint16{}
	}
	start := len(b.ops)
	if start > math.MaxUint16 {
		b.Fail(errors.New("too many steps"))
		return 0
	}
	for _, o := range ops {
		if o.jumps() {
			o.Limit += uint32(start)
		}
		b.ops = append(b.ops, o)
	}
	b.shared[string(key)] = uint16(start)
	return uint16(start)
}

// link turns the draft, in place, into a plan that starts at index 0.
func (b *Builder) link() []Op {
	at := make([]uint32, b.labels)
	ops := b.draft[:0]
	for _, o := range b.draft {
		if o.Code == mark {
			at[o.Limit] = uint32(len(ops))
		} else {
			ops = append(ops, o)
		}
	}
	ops = append(ops, Op{})
	// An unconditional jump to End becomes End. Going backwards lets that apply to chains
	// of jumps.
	for i := len(ops) - 1; i >= 0; i-- {
		o := &ops[i]
		if !o.jumps() {
			continue
		}
		o.Limit = at[o.Limit]
		if always := o.Code == JumpEq && o.A == o.B && o.Imm == 0; always && ops[o.Limit].Code == End {
			*o = Op{}
		}
	}
	b.draft = ops
	return ops
}

// Ops returns the steps of all finished plans, or the first error.
func (b *Builder) Ops() ([]Op, error) {
	if b.ops == nil {
		return []Op{{}}, b.err
	}
	return b.ops, b.err
}
