// Package plantest runs capture plans over a made-up process, as the kernel side
// runs them over a real one. It is for tests.
package plantest

import (
	"bytes"
	"encoding/binary"
	"slices"

	"sysreel/internal/decode/plan"
	"sysreel/internal/event"
)

// Process is what a plan can see of a target.
type Process struct {
	// Read returns the memory from addr up to the first unreadable byte.
	Read func(addr uint64) []byte
	// Describe returns what a descriptor refers to, or nil if it is not open.
	Describe func(number int32) *event.FD

	// netlink says that a plan has named a netlink socket, which holds for the call's later plans.
	netlink bool
}

// Result is what one run of a plan did.
type Result struct {
	event.Snapshot
	Rejected bool
	// Expected is the buffer that an io_uring operation will fill, and how much of it is wanted.
	Expected, ExpectedSize uint64
	Steps                  int // without the End
}

const atFDCWD = -100

// Run runs the plan that starts at ops[start].
func (p *Process) Run(ops []plan.Op, start uint16, args [6]uint64, ret int64) (r Result) {
	var regs [plan.Zero + 1]uint64
	for i := plan.FirstTmp; i <= plan.LastTmp; i++ {
		regs[i] = 0xdeadbeefdeadbeef
	}
	copy(regs[:], args[:])
	regs[plan.Ret] = uint64(ret)

	for pc := uint32(start); ops[pc].Code != plan.End && r.Steps < plan.MaxSteps; r.Steps++ {
		op := ops[pc]
		a, x := &regs[op.A], regs[op.B]+op.Imm
		pc++
		switch op.Code {
		case plan.Load:
			*a, _ = p.load(x, op.Size)
		case plan.Copy, plan.String, plan.Strings:
			if op.Code == plan.Copy && op.Size != 0 && p.netlink {
				op.Limit = max(op.Limit, plan.MaxNetlink)
			}
			if *a != 0 && (op.Code != plan.Copy || x != 0) {
				r.Regions = append(r.Regions, p.region(op, *a, x))
			}
		case plan.FD, plan.DirFD:
			if n := int32(*a); n >= 0 || n == atFDCWD && op.Code == plan.DirFD {
				if fd := p.Describe(n); fd != nil {
					r.FDs = append(r.FDs, *fd)
					p.netlink = fd.CarriesNetlink()
				}
			}
		case plan.JumpEq, plan.JumpNe, plan.JumpLt, plan.JumpGe:
			if holds(op.Code, *a, x) {
				pc = op.Limit
			}
		case plan.Expect:
			r.Expected, r.ExpectedSize = *a, min(x, uint64(op.Limit))
		case plan.Reject:
			r.Rejected = true
			return r
		default:
			*a = compute(op.Code, *a, x)
		}
	}
	return r
}

func compute(code plan.Code, a, x uint64) uint64 {
	switch code {
	case plan.Move:
		return x
	case plan.Add:
		return a + x
	case plan.Sub:
		return a - x
	case plan.Mul:
		return a * x
	case plan.And:
		return a & x
	case plan.Shr:
		return a >> (x & 63)
	case plan.Min:
		return min(a, x)
	}
	panic("no such operation")
}

func holds(code plan.Code, a, x uint64) bool {
	return code == plan.JumpEq && a == x || code == plan.JumpNe && a != x ||
		code == plan.JumpLt && a < x || code == plan.JumpGe && a >= x
}

func (p *Process) load(addr uint64, size uint8) (n uint64, ok bool) {
	var word [8]byte
	b := p.Read(addr)
	if len(b) < int(size) {
		return 0, false
	}
	copy(word[:size], b)
	return binary.LittleEndian.Uint64(word[:]), true
}

func (p *Process) region(op plan.Op, addr, n uint64) event.Region {
	switch limit := int(op.Limit); op.Code {
	case plan.Copy:
		b, want := p.Read(addr), int(min(n, uint64(limit)))
		fault := len(b) < want
		return event.Region{Addr: addr, Data: slices.Clone(b[:min(want, len(b))]), Fault: fault, Cut: !fault && uint64(want) < n}
	case plan.String:
		return p.text(addr, limit)
	default:
		return p.texts(addr, op.Size, limit)
	}
}

func (p *Process) text(addr uint64, limit int) event.Region {
	r := event.Region{Addr: addr, Form: event.String}
	s, _, ends := bytes.Cut(p.Read(addr), []byte{0})
	if r.Cut = len(s) > limit; ends || r.Cut {
		r.Data = slices.Clone(s[:min(len(s), limit)])
	} else {
		r.Fault = true
	}
	return r
}

func (p *Process) texts(addr uint64, size uint8, limit int) event.Region {
	r := event.Region{Addr: addr, Form: event.Strings}
	for ; ; addr += uint64(size) {
		element, ok := p.load(addr, size)
		if element == 0 {
			r.Fault, r.Uncounted = r.Fault || !ok, !ok
			return r
		}
		r.Count++
		if r.Cut = r.Cut || len(r.Data) >= limit; r.Cut || r.Fault {
			continue
		}
		s := p.text(element, limit-len(r.Data)-1)
		r.Data, r.Cut, r.Fault = append(r.Data, s.Data...), s.Cut, s.Fault
		if !s.Cut && !s.Fault {
			r.Data = append(r.Data, 0)
		}
	}
}
