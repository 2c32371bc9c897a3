// Package symbol turns the addresses of processes and of the kernel into frames:
// it follows address spaces, unwinds stacks and names what it finds.
package symbol

import (
	"runtime"
	"sync"

	"sysreel/internal/binary/object"
	"sysreel/internal/binary/unwind"
	"sysreel/internal/event"
	"sysreel/internal/host/kallsyms"
)

// Resolver implements event.Resolver. It reads nothing until it is asked, and
// allocates nothing for addresses that it has seen before, in any process. It
// is not safe for concurrent use.
type Resolver struct {
	files   *Files
	spaces  spaces
	modules modules
	kernel  func() kallsyms.Table
	// The instruction sets of 64-bit and 32-bit threads; nil if they cannot be unwound.
	native, compat *unwind.Arch
	state          unwind.State
}

// NewResolver returns a resolver that reads the files that f has pinned.
func NewResolver(f *Files) *Resolver {
	r := &Resolver{
		files:   f,
		modules: modules{files: f, byVersion: map[version]*module{}, tableBudget: tableBudget},
		kernel:  sync.OnceValue(readKernelSymbols),
	}
	r.spaces = spaces{byPID: map[uint32]*space{}, unused: r.unpin}
	r.native, r.compat = instructionSets(runtime.GOARCH)
	return r
}

// instructionSets takes Go's name for a machine, or that of uname.
func instructionSets(machine string) (native, compat *unwind.Arch) {
	switch machine {
	case "amd64", "x86_64":
		return unwind.AMD64, unwind.I386
	case "arm64", "aarch64":
		return unwind.ARM64, nil
	}
	return nil, nil
}

// Map applies a change to an address space.
func (r *Resolver) Map(m *event.Mapping) {
	switch m.Kind {
	case event.Mapped:
		if m.Start+m.Size > m.Start {
			r.spaces.insert(m.PID, r.region(m))
		}
	case event.Forked:
		r.spaces.fork(m.PID, m.Parent)
	case event.Execed, event.Ended:
		r.spaces.drop(m.PID)
	}
}

func (r *Resolver) region(m *event.Mapping) region {
	g := region{start: m.Start, end: m.Start + m.Size, base: m.Start, path: m.Path, inode: m.Inode, executable: m.Executable}
	if m.Inode != 0 {
		g.base -= m.Offset
	}
	if !m.Executable {
		return g
	}
	g.pin = r.files.claim(m)
	if isVDSO(m) {
		g.module = r.modules.vdso(is32Bit(m))
	} else if g.pin != nil && g.pin.file != nil {
		g.module = r.modules.of(g.pin)
	}
	return g
}

func (r *Resolver) unpin(g *region) {
	if g.module != nil {
		r.modules.unpin(g.module)
	}
	r.files.release(g.pin)
}

// Locate names one address, of code or of data.
func (r *Resolver) Locate(pid uint32, addr uint64) event.Frame {
	s := r.spaces.byPID[pid]
	g := s.find(addr)
	switch {
	case g == nil && kallsyms.IsKernel(addr):
		return r.kernelFrame(addr, addr)
	case g == nil:
		return event.Frame{Addr: addr}
	case g.executable:
		return frameAt(g, addr, r.modules.site(g, addr, object.Exact))
	}
	f := frameAt(g, addr, unknownSite)
	if code := s.codeOf(g); code != nil {
		r.modules.consult(code, f.ObjectOffset, func(o *object.Object, addr uint64) {
			if name, start := o.Symbol(addr); name != "" {
				f.Symbol, f.Offset = name, addr-start
			}
		})
	}
	return f
}

func frameAt(g *region, addr uint64, s *site) event.Frame {
	return event.Frame{
		Addr: addr, Symbol: s.Symbol, Offset: s.offset,
		Object: g.path, ObjectOffset: addr - g.base, File: s.File, Line: s.Line,
	}
}

// Resolve fills s.Frames, whose memory it reuses, and s.Cut.
func (r *Resolver) Resolve(pid uint32, s *event.Stack) {
	s.Frames, s.Cut = s.Frames[:0], false
	r.addKernelFrames(s)
	w := walk{Resolver: r, space: r.spaces.byPID[pid], stack: s, role: object.Innermost}
	switch {
	case len(s.User) > 0:
		w.follow()
	case s.PC != 0:
		w.unwind()
	}
}

// fits reports whether there is room for another frame, and marks the stack as cut if not.
func fits(s *event.Stack) bool {
	if len(s.Frames) >= s.MaxFrames {
		s.Cut = true
	}
	return !s.Cut
}

// A walk adds the user frames of one stack.
type walk struct {
	*Resolver
	space *space
	stack *event.Stack
	role  object.Role // of the next address
	site  *site       // of the last frame
}

// add appends a frame, or marks the stack as cut. What is not in code is no
// caller, but the innermost address is shown wherever it is.
func (w *walk) add(addr uint64) bool {
	s := w.stack
	if !fits(s) {
		return false
	}
	at := addr
	if w.role == object.Return {
		addr = w.strip(addr)
		at = addr - 1
	}
	g := w.space.find(at)
	if g == nil || !g.executable {
		if w.role != object.Return {
			s.Frames = append(s.Frames, w.unnamed(g, addr))
		}
		s.Cut = true
		return false
	}
	w.site = w.modules.site(g, addr, w.role)
	s.Frames = append(s.Frames, frameAt(g, addr, w.site))
	w.role = object.Return
	return true
}

func (*walk) unnamed(g *region, addr uint64) event.Frame {
	if g == nil {
		return event.Frame{Addr: addr}
	}
	return frameAt(g, addr, unknownSite)
}

func (w *walk) strip(addr uint64) uint64 {
	if w.native != unwind.ARM64 {
		return addr
	}
	return w.space.strip(addr)
}

// follow names the addresses that frame pointers gave.
func (w *walk) follow() {
	for i, addr := range w.stack.User {
		if i > 0 && addr == 0 || !w.add(addr) || w.site.Rule == unwind.Outermost {
			return
		}
	}
	// The chain broke off, or the source had no room for more, before a frame that is known to be the last.
	w.stack.Cut = true
}

// unwind finds the callers in a copy of the stack.
func (w *walk) unwind() {
	s, arch := w.stack, w.native
	if s.Compat {
		arch = w.compat
	}
	if !w.add(s.PC) {
		return
	}
	if arch == nil {
		s.Cut = true
		return
	}
	if arch == unwind.I386 && w.site == unknownSite && s.Frames[len(s.Frames)-1].Object == vdsoName {
		w.site = vsyscallSite
	}
	w.state.Reset(arch, s.PC, s.SP, s.FP, s.LR, s.Memory)
	for {
		callee := w.site
		if outcome := w.state.Step(callee.Rule); outcome != unwind.Stepped {
			s.Cut = outcome == unwind.Stuck
			return
		}
		if callee.Rule.Signal {
			w.role = object.Exact
		}
		if !w.add(w.state.PC()) {
			return
		}
		if callee.Tentative && !w.site.Called {
			s.Frames, s.Cut = s.Frames[:len(s.Frames)-1], true
			return
		}
	}
}
