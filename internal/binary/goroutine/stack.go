package goroutine

import (
	"encoding/binary"
	"slices"
	"strings"

	"sysreel/internal/binary/pclntab"
)

// Frame is a call of the source, which may have been inlined.
type Frame struct {
	pclntab.Call
	Addr uint64
}

// Stack has the frames that the runtime's own dump would show, innermost first. It leaves
// out the runtime's unexported functions and the compiler's wrappers.
type Stack struct {
	Frames []Frame
	// Cut says that the stack goes on, or may.
	Cut bool
	// Creator is the go statement that started the goroutine. Its Name is "" if there is none.
	Creator Frame
}

// A frame is a function's part of the stack.
type frame struct {
	pc, sp uint64
	site   *site
}

// A site is what is known of an address at which a function was left.
type site struct {
	pclntab.Func
	calls []pclntab.Call
}

type siteKey struct {
	pc    uint64
	exact bool
}

// site describes a return address, or if exact is set an instruction that was about to run.
// Its calls are nil if that is not in Go's code.
func (p *Process) site(pc uint64, exact bool) *site {
	const maxSites = 1 << 20
	s := p.sites[siteKey{pc, exact}]
	if s != nil {
		return s
	}
	s, addr := new(site), pc-p.bias
	var ok bool
	if s.Func, ok = p.table.Lookup(addr); ok {
		if !exact && addr > s.Entry {
			addr--
		}
		s.calls = p.table.Inlined(addr)
	}
	if len(p.sites) < maxSites {
		p.sites[siteKey{pc, exact}] = s
	}
	return s
}

const (
	// A stack is read in a first piece, and then in larger ones if its frames need that.
	firstRead, maxRead = 4 << 10, 1 << 20
	// spareFrames allows for the frames that are not shown.
	spareFrames = 24
)

// unwind leaves a goroutine's frames in p.frames and their memory in p.stack.
func (p *Process) unwind(start frame, lr, low, high, creator uint64) *Stack {
	complete := false
	p.frames = p.frames[:0]
	for size, short := uint64(firstRead), true; short && size <= maxRead && low <= start.sp && start.sp < high; size *= 4 {
		n := min(size, high-start.sp)
		if p.stack = slices.Grow(p.stack[:0], int(n))[:n]; !p.fill(p.stack, start.sp) {
			p.frames = p.frames[:0]
			break
		}
		complete, short = p.walk(start, lr)
		// Frames that lead past the top of the stack are not this goroutine's.
		if short && n == high-start.sp {
			p.frames = p.frames[:0]
			break
		}
	}
	p.key = binary.LittleEndian.AppendUint64(p.key[:0], creator)
	for _, f := range p.frames {
		p.key = binary.LittleEndian.AppendUint64(p.key, f.pc)
	}
	s := p.stacks[string(p.key)]
	if s == nil {
		s = p.name(complete, creator)
		p.stacks[string(p.key)] = s
	}
	return s
}

// noStack returns the stack of the goroutines whose frames cannot be read.
func (p *Process) noStack() *Stack {
	if p.stacks[""] == nil {
		p.stacks[""] = new(Stack)
	}
	return p.stacks[""]
}

// walk follows the frames in p.stack. complete says that it came to the outermost one, and
// short that it came to the end of the memory first.
func (p *Process) walk(f frame, lr uint64) (complete, short bool) {
	base, interrupted := f.sp, false
	load := func(addr uint64) uint64 {
		if short = short || addr-base+8 > uint64(len(p.stack)); short {
			return 0
		}
		return word(p.stack, addr-base)
	}
	for p.frames = p.frames[:0]; !short && len(p.frames) < p.maxFrames+spareFrames; {
		f.site = p.site(f.pc, interrupted)
		if f.site.calls == nil || f.site.Depth < 0 {
			// Memory that does not lead to code was misread, and the frames before it may be too.
			p.frames = p.frames[:min(len(p.frames), 1)]
			break
		}
		if p.frames = append(p.frames, f); f.site.Outermost {
			return true, false
		}
		// The runtime fakes a call to these from any instruction.
		interrupted = f.site.Name == "runtime.asyncPreempt" || f.site.Name == "runtime.sigpanic"
		if f.site.FrameSize < 0 && !interrupted && f.site.Name != "runtime.cgocallback" && len(p.frames) > 1 {
			break
		}
		top := f.sp + uint64(f.site.Depth)
		switch {
		case !p.arm64:
			f = frame{pc: load(top), sp: top + 8}
		case top == f.sp: // It has no frame, and its return address is still in the link register.
			f.pc = lr
		default:
			f = frame{pc: load(f.sp), sp: top}
		}
		if lr = 0; p.arm64 && interrupted { // The link register was pushed first.
			lr, f.sp = load(f.sp), f.sp+16
		}
	}
	return false, short
}

// name turns p.frames into the frames of the source.
func (p *Process) name(complete bool, creator uint64) *Stack {
	s := &Stack{Cut: !complete}
	callee := ""
	for _, f := range p.frames {
		for _, call := range f.site.calls {
			if p.isShown(call, callee) {
				s.Frames = append(s.Frames, Frame{call, f.pc})
			}
			callee = call.Name
		}
	}
	if len(s.Frames) > p.maxFrames {
		s.Frames, s.Cut = s.Frames[:p.maxFrames], p.maxFrames > 0
	}
	s.Cut = s.Cut && p.maxFrames > 0
	// The main goroutine is started by the runtime's assembly.
	if calls := p.site(creator, false).calls; calls != nil && p.isShown(calls[0], "") && p.maxFrames > 0 {
		s.Creator = Frame{calls[0], creator}
	}
	return s
}

func (p *Process) isShown(call pclntab.Call, callee string) bool {
	const panics = "runtime.gopanic"
	if call.ID == p.wrapperID && p.wrapperID != 0 && callee != panics && callee != "runtime.sigpanic" {
		return false
	}
	rest, inRuntime := strings.CutPrefix(call.Name, "runtime.")
	rest = strings.TrimPrefix(rest, "(*")
	return call.Name == panics || strings.Contains(call.Name, ".") && (!inRuntime || rest != "" && 'A' <= rest[0] && rest[0] <= 'Z')
}
