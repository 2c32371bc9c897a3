package symbol

import (
	"errors"
	"slices"
	"time"

	"sysreel/internal/binary/object"
	"sysreel/internal/binary/unwind"
)

// What a Recording keeps. Of codes and tables it forgets all when it has too many.
const (
	maxAllRegions = 1 << 21
	maxBinaries   = 1 << 17
	maxPaths      = 32 << 20 // bytes
	maxCodes      = 1 << 20
	maxOpen       = 512
	recentBits    = 14
)

// vdso32Name is perf's for the vDSO of 32-bit processes, which no file has.
const vdso32Name = "[vdso32]"

// ErrTooManyMappings is the error of a recording that would exhaust memory.
var ErrTooManyMappings = errors.New("too many mappings to keep in memory")

// Origin describes where and when a recording was made. What is not known is empty.
type Origin struct {
	// Arch is as uname -m prints it.
	Arch, OSRelease string
	KernelID        []byte
	// Local says that it was made on a machine of this one's name.
	Local bool
	// Ended is when it was last written.
	Ended time.Time
}

// Sources says where to look for names, and for which.
type Sources struct {
	// Root is a directory that stands for the recorded machine's root, or "".
	Root string
	// Kallsyms is a copy of the recorded kernel's /proc/kallsyms, or "".
	Kallsyms string
	// Cache is a directory of files by build id, as perf keeps in ~/.debug, or "".
	Cache string
	// Lines asks for places in the source too.
	Lines bool
}

// Recording is the Resolver for processes that are long gone, and may have run
// elsewhere. It takes names only from files that it can show to be those that
// were mapped. It is not safe for concurrent use.
type Recording struct {
	origin  Origin
	sources Sources
	// The instruction sets of 64-bit and 32-bit threads; nil if they cannot be unwound.
	native, compat *unwind.Arch
	state          unwind.State

	spaces   spaces
	kernel   recordedKernel
	binaries map[Identity]*Binary
	paths    int // their bytes
	loaded   []*Binary
	tables   int // their bytes
	unnamed  []*Binary

	codes map[codeKey]*Code
	// recent spares most frames the search of a space and of codes. An entry
	// holds until any space changes, which is what epoch counts.
	recent [1 << recentBits]recentCode
	epoch  uint64
}

type codeKey struct {
	binary *Binary
	offset uint64
	role   object.Role
}

type recentCode struct {
	addr, epoch uint64
	code        *Code
	pid         uint32
	role        object.Role
}

// Code is a place in a binary, the same for all processes that map it. What is not known is empty.
type Code struct {
	// Binary is nil for an address in no mapping.
	Binary *Binary
	// Offset is into the file, or else the address itself.
	Offset uint64
	Kernel bool
	// Symbol is demangled; the place lies SymbolOffset bytes into it.
	Symbol       string
	SymbolOffset uint64
	File         string
	Line         int
	// Mark belongs to the caller. It is zero at first, and a place may come again as a new Code.
	Mark int32

	role object.Role
	site *object.Site // once it has been unwound
}

// Frame is an address in a stack.
type Frame struct {
	Addr uint64
	*Code
}

// NewRecording returns a Recording without mappings. It must be closed.
func NewRecording(o Origin, s Sources) *Recording {
	r := &Recording{origin: o, sources: s, binaries: map[Identity]*Binary{}, codes: map[codeKey]*Code{}, epoch: 1}
	r.spaces.byPID, r.kernel.image.Path = map[uint32]*space{}, kernelName
	r.native, r.compat = instructionSets(o.Arch)
	return r
}

// Close closes the files that names came from.
func (r *Recording) Close() {
	for _, b := range r.loaded {
		b.unload()
	}
	r.loaded, r.tables = nil, 0
}

// Map adds code to a process, over whatever was there.
func (r *Recording) Map(pid uint32, start, size, offset uint64, id Identity) error {
	if start+size <= start {
		return nil
	}
	if isAnonymous(id.Path) {
		id, offset = Identity{Path: anonymousName, Inode: uint64(pid)}, start
	}
	if id.Path == vdsoName && start < 1<<32 {
		id = Identity{Path: vdso32Name}
	}
	b, err := r.binary(id)
	if err != nil {
		return err
	}
	r.epoch++
	r.spaces.insert(pid, region{start: start, end: start + size, base: start - offset, executable: true, binary: b})
	if r.spaces.regions > maxAllRegions {
		return ErrTooManyMappings
	}
	return nil
}

func (r *Recording) binary(id Identity) (*Binary, error) {
	b := r.binaries[id]
	if b == nil {
		if r.paths += len(id.Path); r.paths > maxPaths || len(r.binaries) == maxBinaries {
			return nil, ErrTooManyMappings
		}
		b = &Binary{Identity: id}
		r.binaries[id] = b
	}
	return b, nil
}

// Fork starts a process with a copy of its parent's mappings.
func (r *Recording) Fork(pid, parent uint32) {
	r.epoch++
	r.spaces.fork(pid, parent)
}

// Drop forgets the mappings of a process.
func (r *Recording) Drop(pid uint32) {
	r.epoch++
	r.spaces.drop(pid)
}

// Is32Bit reports whether a process has the vDSO of 32-bit programs.
func (r *Recording) Is32Bit(pid uint32) bool {
	s := r.spaces.byPID[pid]
	if s == nil || len(s.regions) == 0 || s.regions[len(s.regions)-1].end > 1<<32 {
		return false
	}
	return slices.ContainsFunc(s.regions, func(g region) bool { return g.binary.Path == vdso32Name })
}

// Unnamed returns the binaries that were asked for a name and have a Problem.
func (r *Recording) Unnamed() []*Binary { return r.unnamed }

// Locate names the instruction at an address.
func (r *Recording) Locate(pid uint32, addr uint64) *Code { return r.code(pid, addr, object.Exact) }

// Caller names a return address, after the call before it.
func (r *Recording) Caller(pid uint32, addr uint64) Frame {
	if r.native == unwind.ARM64 && pid != KernelPID {
		addr = r.spaces.byPID[pid].strip(addr)
	}
	return Frame{addr, r.code(pid, addr, object.Return)}
}

func (r *Recording) code(pid uint32, addr uint64, role object.Role) *Code {
	e := &r.recent[(addr^uint64(pid)<<24)*0x9e3779b97f4a7c15>>(64-recentBits)]
	if e.addr != addr || e.epoch != r.epoch || e.pid != pid || e.role != role {
		*e = recentCode{addr, r.epoch, r.find(pid, addr, role), pid, role}
	}
	return e.code
}

// before is how far an address lies past the instruction that it stands for.
func before(role object.Role) uint64 {
	if role == object.Return {
		return 1
	}
	return 0
}

func (r *Recording) find(pid uint32, addr uint64, role object.Role) *Code {
	key := codeKey{offset: addr, role: role}
	if pid == KernelPID {
		key.binary = r.kernelBinary(addr - before(role))
	} else if g := r.spaces.byPID[pid].find(addr - before(role)); g != nil {
		key.binary, key.offset = g.binary, addr-g.base
	}
	if c := r.codes[key]; c != nil {
		return c
	}
	if len(r.codes) == maxCodes {
		clear(r.codes)
	}
	c := &Code{Binary: key.binary, Offset: key.offset, Kernel: pid == KernelPID, role: role}
	r.codes[key] = c
	switch {
	case c.Kernel:
		r.nameKernel(c)
	case c.Binary != nil && c.Binary.Path == anonymousName:
		r.nameGenerated(c)
	case c.Binary != nil:
		r.consult(c, c.name)
	}
	return c
}

func (c *Code) name(o *object.Object, addr uint64) {
	p := o.Place(addr - before(c.role))
	if p.Symbol == "" {
		p.Symbol, p.Start = o.Stub(addr - before(c.role))
	}
	if c.File, c.Line = p.File, p.Line; p.Symbol != "" {
		c.Symbol, c.SymbolOffset = p.Symbol, addr-p.Start
	}
}

// UserState is what a sample holds of a thread in user space.
type UserState struct {
	// Mask has perf's bit for each register that Register gives, by its rank.
	Mask     uint64
	Register func(i int) uint64
	Stack    []byte
	Compat   bool
	// InKernel says that the thread had entered the kernel, maybe by a syscall.
	InKernel bool
}

// Unwind appends the user frames of a thread, innermost first, until there are limit frames.
func (r *Recording) Unwind(frames []Frame, pid uint32, u *UserState, limit int) []Frame {
	arch, role := r.native, object.Exact
	if u.Compat {
		arch = r.compat
	}
	if arch == nil || !r.state.Load(arch, u.Mask, u.Register, u.Stack) {
		return frames
	}
	if u.InKernel {
		role = object.Innermost
	}
	f := Frame{r.state.PC(), r.code(pid, r.state.PC(), role)}
	for frames = append(frames, f); len(frames) < limit; frames = append(frames, f) {
		callee := r.siteOf(f.Code, arch)
		if r.state.Step(callee.Rule) != unwind.Stepped {
			break
		}
		if pc := r.state.PC(); callee.Rule.Signal {
			f = Frame{pc, r.Locate(pid, pc)}
		} else {
			f = r.Caller(pid, pc)
		}
		if f.Binary == nil || callee.Tentative && !r.siteOf(f.Code, arch).Called {
			break
		}
	}
	return frames
}

func (r *Recording) siteOf(c *Code, arch *unwind.Arch) *object.Site {
	if c.site != nil {
		return c.site
	}
	c.site = &unknownSite.Site
	if c.Binary == nil {
		return c.site
	}
	if arch == unwind.I386 && c.role == object.Innermost && c.Binary.Path == vdso32Name {
		c.site = &vsyscallSite.Site
	}
	r.consult(c, func(o *object.Object, addr uint64) {
		if o.Arch == arch {
			s := o.Site(addr, c.role)
			c.site = &s
		}
	})
	return c.site
}
