// Package symbol turns the addresses of processes and of the kernel into frames:
// it follows address spaces, unwinds stacks and names what it finds. One Resolver
// serves live traces and recordings. They differ only in how files are found.
package symbol

import (
	"os"

	"sysreel/internal/binary/object"
	"sysreel/internal/binary/unwind"
	"sysreel/internal/event"
	"sysreel/internal/host/debuginfod"
	"sysreel/internal/host/kallsyms"
)

// Resolver is the core of Live and Recorded. It reads nothing until it is asked, and
// allocates nothing for addresses that it has seen before, in any process. It
// is not safe for concurrent use.
type Resolver struct {
	// Note, unless it is nil, is given what the user should know.
	Note func(text string)
	// View says what stacks show of the runtimes.
	View event.FrameView

	finder  finder
	spaces  spaces
	modules modules
	// runtimes add the frames of other languages.
	runtimes []Runtime
	// mappingsLost is set while no address space can be trusted.
	mappingsLost bool

	// The instruction sets of 64-bit and 32-bit threads; nil if they cannot be unwound.
	native, compat *unwind.Arch
	state          unwind.State

	clock  jitClock
	hinted bool
	v8Site *site
	// noInlines leaves the frames of inlined functions out of stacks.
	noInlines bool

	// cache spares most frames every search. Its entries hold until epoch changes.
	cache *[1 << cacheBits]cacheEntry
	epoch uint64
}

// A finder knows where the code of a trace or of a recording can be read.
type finder interface {
	// attach gives a region of code its module or its perf map, if it has one.
	attach(g *region, m *event.Mapping)
	// detach is called when the last region with the pin of g is gone.
	detach(g *region)
	// open opens the file of the module of g, or returns nil.
	open(g *region) *os.File
	// verify is called when a frame in g has been named. It may take the name back.
	verify(g *region, f *event.Frame) bool
	// kernelFrame names addr after the instruction at at.
	kernelFrame(addr, at uint64) event.Frame
}

const (
	cacheBits = 13
	// kernelPID stands for the kernel in the cache. No process has it.
	kernelPID = ^uint32(0)
)

type cacheEntry struct {
	epoch uint64
	pid   uint32
	role  object.Role
	// site is nil for an address that is in no code.
	site *site
	// perfMap is the file that names the address, or that may yet do so.
	perfMap *perfMap
	frame   event.Frame
}

// newResolver takes Go's name for a machine, or that of uname.
func newResolver(f finder, machine string) *Resolver {
	r := &Resolver{
		finder: f, epoch: 1,
		spaces:  spaces{byPID: map[uint32]*space{}, unused: f.detach},
		modules: modules{finder: f, tableBudget: tableBudget, siteBudget: siteBudget},
	}
	switch machine {
	case "amd64", "x86_64":
		r.native, r.compat = unwind.AMD64, unwind.I386
	case "arm64", "aarch64":
		r.native = unwind.ARM64
	}
	return r
}

// Map applies a change to an address space.
func (r *Resolver) Map(m *event.Mapping) {
	r.epoch++
	for _, rt := range r.runtimes {
		rt.Map(m)
	}
	switch m.Kind {
	case event.Mapped:
		if m.Start+m.Size > m.Start {
			r.insert(m)
		}
	case event.Forked:
		r.spaces.fork(m.PID, m.Parent)
	case event.Execed:
		r.spaces.drop(m.PID)
		r.spaces.own(m.PID).execed = true
	case event.Ended:
		r.spaces.drop(m.PID)
	case event.MappingsLost:
		for pid := range r.spaces.byPID {
			r.spaces.drop(pid)
		}
		r.mappingsLost = true
	case event.MappingsRestored:
		r.mappingsLost = false
	}
}

func (r *Resolver) insert(m *event.Mapping) {
	g := region{start: m.Start, end: m.Start + m.Size, base: m.Start, path: m.Path, inode: m.Inode, time: m.Time, executable: m.Executable}
	if m.Inode != 0 {
		g.base -= m.Offset
	}
	if m.Executable {
		r.finder.attach(&g, m)
	}
	s := r.spaces.own(m.PID)
	switch old := s.find(m.Start); {
	case s.execed && m.Executable && m.Inode != 0:
		g.program, s.execed = true, false
	case old == nil || !old.program || g.end > old.end:
	case isAnonymous(m.Path):
		// Programs move their own code onto anonymous memory to get huge pages. That
		// keeps its names. A library's addresses, though, may be reused after dlclose.
		if g.pin != nil {
			r.finder.detach(&g)
		}
		return
	default:
		g.program = g.inode == old.inode
	}
	r.spaces.insert(m.PID, g)
}

// Epoch returns a number that changes whenever an address may get another name.
func (r *Resolver) Epoch() uint64 { return r.epoch }

// space returns the address space of a process, or nil if that is not known.
func (r *Resolver) space(pid uint32) *space {
	if r.mappingsLost {
		return nil
	}
	return r.spaces.byPID[pid]
}

// Locate names one address, of code or of data, in a process or in the kernel.
func (r *Resolver) Locate(pid uint32, addr uint64) event.Frame {
	e := r.lookUp(pid, addr, nameOnly)
	if e.frame.Object == "" && kallsyms.IsKernel(addr) {
		return r.LocateKernel(addr)
	}
	return e.flattened()
}

// flattened returns the frame with the line of its instruction, even if an inlined function has that.
func (e *cacheEntry) flattened() event.Frame {
	f := e.frame
	if e.site != nil && len(e.site.Inlines) > 0 {
		f.File, f.Line = e.site.Inlines[0].File, e.site.Inlines[0].Line
	}
	return f
}

// AppendCode appends the frames of one address of a process: the functions that are inlined there, and the one that holds them.
func (r *Resolver) AppendCode(to []event.Frame, pid uint32, addr uint64) []event.Frame {
	if e := r.lookUp(pid, addr, nameOnly); e.site != nil {
		return r.appendFrames(to, e)
	}
	return append(to, r.Locate(pid, addr))
}

// appendFrames appends the frame of an entry, after those of the functions that are inlined there.
func (r *Resolver) appendFrames(to []event.Frame, e *cacheEntry) []event.Frame {
	if r.noInlines {
		return append(to, e.flattened())
	}
	for i := 0; e.site != nil && i < len(e.site.Inlines); i++ {
		to = append(to, e.frame)
		f, inline := &to[len(to)-1], &e.site.Inlines[i]
		f.Inlined, f.Bounded, f.Symbol, f.Offset, f.File, f.Line = true, false, inline.Symbol, 0, inline.File, inline.Line
	}
	return append(to, e.frame)
}

// Hurry spares the files that have not been read yet the reading of their inlined functions.
func (r *Resolver) Hurry() { r.modules.noInlines = true }

// UseDebuginfod has the debug files that this machine lacks fetched by c, unless that is nil.
func (r *Resolver) UseDebuginfod(c *debuginfod.Client) { r.modules.remote = c }

// LocateKernel names an address that is known to be the kernel's.
func (r *Resolver) LocateKernel(addr uint64) event.Frame {
	return r.lookUp(kernelPID, addr, nameOnly).frame
}

// KernelSymbol names an address in the kernel or one of its modules.
func (r *Resolver) KernelSymbol(addr uint64) (name string, offset uint64, ok bool) {
	if !kallsyms.IsKernel(addr) {
		return "", 0, false
	}
	f := &r.lookUp(kernelPID, addr, nameOnly).frame
	return f.Symbol, f.Offset, f.Symbol != ""
}

// lookUp returns an entry that is valid until its next call.
func (r *Resolver) lookUp(pid uint32, addr uint64, role object.Role) *cacheEntry {
	if r.cache == nil {
		r.cache = new([1 << cacheBits]cacheEntry)
	}
	e := &r.cache[(addr^uint64(pid)<<24+uint64(role)<<60)*0x9e3779b97f4a7c15>>(64-cacheBits)]
	if e.frame.Addr != addr || e.epoch != r.epoch || e.pid != pid || e.role != role || e.perfMap != nil && r.refresh(e.perfMap) {
		*e = cacheEntry{pid: pid, role: role, frame: event.Frame{Addr: addr}}
		if pid == kernelPID {
			e.frame = r.finder.kernelFrame(addr, addr-before(role))
		} else {
			r.describe(e, r.space(pid))
		}
		e.epoch = r.epoch
	}
	return e
}

// refresh reads what was added to a perf map, and reports whether anything was.
func (r *Resolver) refresh(p *perfMap) bool {
	changed := p.refresh()
	if changed {
		r.epoch++
	}
	return changed
}

// describe fills an entry for an address in a process.
func (r *Resolver) describe(e *cacheEntry, s *space) {
	f := &e.frame
	g := s.find(f.Addr - before(e.role))
	if g == nil {
		return
	}
	f.Object, f.ObjectOffset = g.path, f.Addr-g.base
	switch {
	case !g.executable:
		if code := s.codeOf(g); code != nil {
			r.modules.consult(code, f.ObjectOffset, func(o *object.Object, addr uint64) {
				if name, start := o.Symbol(addr); name != "" {
					f.Symbol, f.Offset = name, addr-start
				}
			})
		}
		return
	case g.perfMap != nil:
		r.describeJIT(e, s, g.perfMap)
	case g.module != nil:
		e.site = r.modules.site(g, f.ObjectOffset, e.role)
		f.Symbol, f.Offset, f.File, f.Line, f.BuildID = e.site.Symbol, e.site.offset, e.site.File, e.site.Line, g.module.buildID
		if f.Bounded = e.site.Bounded; f.Symbol == v8Interpreter {
			r.hint(s)
		}
	default:
		e.site = unknownSite
	}
	if !r.finder.verify(g, f) {
		e.site, *f = unknownSite, event.Frame{Addr: f.Addr, Object: f.Object, ObjectOffset: f.ObjectOffset}
	}
}

// nameOnly is object.Exact for an address whose caller is not wanted, which spares finding its unwind rule.
const nameOnly = object.Innermost + 1

// before is how far an address lies past the instruction that it stands for.
func before(role object.Role) uint64 {
	if role == object.Return {
		return 1
	}
	return 0
}
