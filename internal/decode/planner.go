package decode

import (
	"fmt"
	"slices"

	"github.com/cilium/ebpf/btf"

	"sysreel/internal/abi"
	"sysreel/internal/decode/plan"
)

// planner compiles rows to plans.
type planner struct {
	plan.Builder
	opts  Options
	types func() *btf.Spec
	sel   *Selection
	abi   abi.ID

	// exit says which of a call's two plans is being built.
	exit bool
	// live says that the value being visited is shown as it is in this phase,
	// so that what it refers to must be recorded now.
	live bool

	scopes []scope
	// regs has the register for each word of the arguments.
	regs [maxArgs]plan.Reg
	// flags collects the plan.Flags that follow from the call's plans.
	flags plan.Flags
}

// place is where a plan finds a value: in reg, or in memory at reg plus offset.
type place struct {
	reg    plan.Reg
	memory bool
	offset uint64
	// size is the value's width, or the most that is captured of an extent.
	size int
	// bytes is the true size of a value in memory.
	bytes plan.Operand
}

// field returns the place of size bytes at an offset within at, which is in memory.
func (at place) field(offset, size int) place {
	return place{at.reg, true, at.offset + uint64(offset), size, plan.Imm(uint64(size))}
}

// scope is a shape whose fields can be found by name.
type scope struct {
	shape *shape
	at    place // not in memory for the arguments of a call
}

func (p *planner) placeOf(f *slot, in place) place {
	if in.memory {
		return in.field(f.offset, f.width)
	}
	return place{reg: p.regs[f.offset/p.abi.WordSize()], size: f.width}
}

// find returns the place of the nearest value of that name.
func (p *planner) find(name string) place {
	for _, s := range slices.Backward(p.scopes) {
		if f := s.shape.slot(name); f != nil {
			return p.placeOf(f, s.at)
		}
	}
	p.Fail(fmt.Errorf("%s has no value %q", p.scopes[0].shape.name, name))
	return place{reg: plan.Zero}
}

// raw returns a register that holds the value in a place. If that is narrower than a word,
// the rest of the register holds whatever the caller left there.
func (p *planner) raw(at place) plan.Reg {
	if !at.memory {
		return at.reg
	}
	r := p.Temp()
	p.Load(r, at.reg.Plus(at.offset), at.size)
	return r
}

// value returns a register that holds the value in a place, zero-extended.
func (p *planner) value(at place) plan.Reg { return p.masked(at, ^uint64(0)) }

// masked returns a register that holds the value in a place, with only the bits of mask.
func (p *planner) masked(at place, mask uint64) plan.Reg {
	r, all := p.raw(at), ones(at.size)
	if mask&all != all || !at.memory && at.size < p.abi.WordSize() {
		r = p.own(r)
		p.Do(plan.And, r, plan.Imm(mask&all))
	}
	return r
}

// spare returns a register that may be overwritten. That is r itself if it is a temporary
// which raw or value has just returned, and a new temporary otherwise.
func (p *planner) spare(r plan.Reg) plan.Reg {
	if r >= plan.FirstTmp && r <= plan.LastTmp {
		return r
	}
	return p.Temp()
}

// own returns a register that holds the value of r and may be overwritten.
func (p *planner) own(r plan.Reg) plan.Reg {
	t := p.spare(r)
	if t != r {
		p.Do(plan.Move, t, r.Plus(0))
	}
	return t
}

// visit plans the capture of whatever a value of kind k refers to.
func (p *planner) visit(k *kind, at place) {
	if k.capture != nil {
		p.Scope(func() { k.capture(p, at) })
	}
}

// maxErrno bounds the results that are errors.
const maxErrno = 4095

func (p *planner) onSuccess(body func()) {
	p.Unless(plan.JumpGe, plan.Ret, plan.Imm(1<<64-maxErrno), body)
}

// each plans a loop over the captured elements of an array. To save temporaries, it
// overwrites those that hold the array's address and size.
func (p *planner) each(at place, unit int, body func(at place)) {
	var cursor, end plan.Reg
	if at.bytes.Reg == plan.Zero {
		cursor, end = p.Temp(), p.Temp()
		p.Do(plan.Move, cursor, at.reg.Plus(at.offset))
		p.Do(plan.Move, end, cursor.Plus(min(at.bytes.Imm, uint64(at.size))))
	} else {
		cursor, end = p.own(at.reg), p.own(at.bytes.Reg)
		p.Do(plan.Min, end, plan.Imm(uint64(at.size)))
		p.Do(plan.Add, end, cursor.Plus(0))
	}
	p.Loop(cursor, end.Plus(0), uint64(unit), func() { body(place{reg: cursor}.field(0, unit)) })
}

// fields plans the fields that s does not inherit from its parent, and then its cases.
func (p *planner) fields(s *shape, at place) { p.walk(s, at, func(*shape) {}) }

// walk is like fields, and calls last at the end of each path through the cases, with the
// shape that the path has chosen.
func (p *planner) walk(s *shape, at place, last func(*shape)) {
	p.scopes = append(p.scopes, scope{s, at})
	defer func() { p.scopes = p.scopes[:len(p.scopes)-1] }()
	visit := func(slots []slot) {
		for i := range slots {
			if f := &slots[i]; f.capture != nil {
				p.visit(f.kind, p.placeOf(f, at))
			}
		}
	}
	if len(s.variants) == 0 {
		visit(s.slots[s.inherited:])
		last(s)
		return
	}

	common := max(s.inherited, 1+slices.IndexFunc(s.slots, func(f slot) bool { return f.name == s.key }))
	visit(s.slots[s.inherited:common])
	cases := make([]plan.Case, len(s.variants))
	for i, v := range s.variants {
		cases[i] = plan.Case{Values: v.values, Body: func() {
			if v.name != "" {
				p.subcall(s, v)
			} else {
				p.walk(v, at, last)
			}
		}}
	}
	p.Scope(func() {
		p.Switch(p.masked(p.placeOf(&s.selector, at), s.mask), cases, func() {
			visit(s.slots[common:])
			last(s)
		})
	})
}
