package decode

import (
	"fmt"
	"slices"

	"github.com/cilium/ebpf/btf"

	"sysreel/internal/abi"
	"sysreel/internal/decode/plan"
)

// Plans compiles the capture plans for a kernel whose own ABI is native.
func Plans(native abi.ID, sel *Selection, o Options) (*plan.Set, error) {
	return PlansAwaiting(native, sel, o, func() *btf.Spec { return o.Types })
}

// PlansAwaiting is Plans while the kernel's types are still being read. It calls types in place
// of using o.Types, and only for the few rows that need them.
func PlansAwaiting(native abi.ID, sel *Selection, o Options, types func() *btf.Spec) (*plan.Set, error) {
	if o.StringLimit < 0 || o.StringLimit > plan.MaxCopy {
		return nil, fmt.Errorf("string limit %d is not between 0 and %d", o.StringLimit, plan.MaxCopy)
	}
	set := &plan.Set{Unknown: plan.Call{Args: uint8(maxArgs)}}
	if sel.unknown {
		set.Unknown.Flags = plan.Selected
	}
	compat := abi.Foreign
	if native == abi.AMD64 {
		compat = abi.I386
	}

	p := &planner{opts: o, types: types, sel: sel}
	p.table(&set.Compat, compat, set.Unknown)
	p.table(&set.Native, native, set.Unknown)
	p.uring(&set.Uring)

	var err error
	if set.Ops, err = p.Ops(); err != nil {
		return nil, fmt.Errorf("compile capture plans: %w", err)
	}
	return set, nil
}

func (p *planner) table(calls *[plan.MaxCalls]plan.Call, id abi.ID, unknown plan.Call) {
	p.abi = id
	shapes := syscalls[id]()
	for nr := range calls {
		if nr >= len(shapes) || shapes[nr] == nil {
			calls[nr] = unknown
			continue
		}
		s := shapes[nr]
		c := plan.Call{Flags: s.flags, Args: s.words(id)}
		if p.takes(s) || slices.ContainsFunc(s.variants, p.takes) {
			p.flags = plan.Selected
			c.Entry, c.Exit = p.phase(s, false), p.phase(s, true)
			c.Flags |= p.flags
		}
		calls[nr] = c
	}
}

func (p *planner) takes(s *shape) bool { return p.sel.has(s.name) || p.needs(s) }

// words returns how many registers the call's arguments take.
func (s *shape) words(id abi.ID) uint8 {
	n := s.size / id.WordSize()
	if s.order != nil {
		n = slices.Max(s.order) + 1
	}
	for _, v := range s.variants {
		if v.name != "" && v.pointer == nil {
			n = max(n, int(v.words(id)))
		}
	}
	return uint8(n)
}

var argRegisters = [maxArgs]plan.Reg{0, 1, 2, 3, 4, 5}

// phase compiles the entry or the exit plan of a call.
func (p *planner) phase(s *shape, exit bool) uint16 {
	p.exit, p.regs = exit, argRegisters
	if p.needs(s) && !p.sel.has(s.name) {
		p.socketsOnly(s)
	} else {
		p.call(s, p.sel.has(s.name) || len(s.variants) == 0)
	}
	return p.Finish()
}

// call plans the arguments and the result of s. A multiplexer that is not
// itself selected rejects the commands that stand for no other call.
func (p *planner) call(s *shape, selected bool) {
	outer := p.regs
	for i, from := range s.order {
		p.regs[i] = outer[from]
	}
	p.live = !p.exit
	p.walk(s, place{}, func(last *shape) {
		switch {
		case !selected && !p.exit:
			p.Reject()
		case p.exit && last.returned != nil:
			p.live = true
			p.visit(last.returned, place{reg: plan.Ret, size: p.abi.WordSize()})
			p.live = false
		}
		p.transferred(s)
	})
	p.regs = outer
}

// subcall plans a case of the multiplexer mux that stands for another call.
func (p *planner) subcall(mux, s *shape) {
	p.flags |= plan.Multiplexes
	if !p.sel.hasWithin(mux.name, s.name) && !p.needs(s) {
		if !p.exit {
			p.Reject()
		}
		return
	}
	if s.pointer == nil {
		p.call(s, true)
		return
	}
	array, size := p.placeOf(s.pointer, place{}).reg, p.abi.WordSize()
	if !p.exit {
		p.Copy(array, plan.Imm(uint64(s.size)), s.size)
	}
	p.Scope(func() {
		// The register that points to the arguments is overwritten last, because the other
		// loads need it.
		first := slices.Index(p.regs[:], array)
		for n := range maxArgs {
			if i := (first + 1 + n) % maxArgs; i*size < s.size {
				p.Load(p.regs[i], array.Plus(uint64(i*size)), size)
			}
		}
		p.call(s, true)
	})
}
