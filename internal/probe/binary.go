package probe

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"sysreel/internal/binary/code"
	"sysreel/internal/binary/debuginfo"
	"sysreel/internal/binary/object"
	"sysreel/internal/binary/pclntab"
	"sysreel/internal/binary/unwind"
	"sysreel/internal/host/debuginfod"
)

// Binary is an executable or a shared library.
type Binary struct {
	// Path opens the file from our own mount namespace.
	Path string
	// Shared says that it is a library.
	Shared bool
	// Debuginfod, if it is set at once, is the last resort for debug information.
	Debuginfod *debuginfod.Client

	name   string // its path within root
	root   root
	info   os.FileInfo
	arch   *arch
	file   *image
	mapped []*image

	// Each part is read when it is first needed.
	described func() *image // the file that has the DWARF, else one with a symbol table, else file
	dwarf     func() *debuginfo.Data
	golang    func() *pclntab.Table
	goTypes   func() *GoTypes
	symbols   func() []symbol
	byAddress func() []*symbol
	frames    [2]func() *unwind.Table
	cold      func() map[string][]*symbol // by the name of their function
	imported  func() func(stub uint64) string
	bodies    map[uint64]*body // by their start
	lastRows  unitRows
}

// openBinary opens a file within r. If ours is set, name is instead a path in our own
// /proc that leads to such a file.
func openBinary(r root, name string, ours bool) (*Binary, error) {
	from := r
	if ours {
		from = ""
	}
	f, err := from.open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	m, err := mapImage(f)
	if err != nil {
		return nil, err
	}
	b, err := newBinary(m)
	if err != nil {
		_ = m.close()
		return nil, fmt.Errorf("%s %w", name, err)
	}
	b.root, b.mapped = r, []*image{m}
	b.info, _ = f.Stat() // it worked for mapImage
	b.name, b.Path = r.pathsOf(f, string(from)+name)
	return b, nil
}

func newBinary(m *image) (*Binary, error) {
	b := &Binary{arch: archOf(m.Machine), file: m}
	switch {
	case m.Class != elf.ELFCLASS64:
		return nil, errors.New("is a 32-bit program, which cannot be probed")
	case b.arch == nil:
		return nil, fmt.Errorf("is for %v, not amd64 or arm64", m.Machine)
	case m.Type != elf.ET_EXEC && m.Type != elf.ET_DYN:
		return nil, errors.New("is neither an executable nor a shared library")
	}
	// Some libraries can be run, and some executables have no interpreter.
	dynamic := m.dynamic()
	interpreted := slices.ContainsFunc(m.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
	_, named := dynamic[elf.DT_SONAME]
	b.Shared = m.Type == elf.ET_DYN && elf.DynFlag1(dynamic[elf.DT_FLAGS_1])&elf.DF_1_PIE == 0 && (named || !interpreted)

	b.described, b.dwarf, b.golang = lazy(b.findDebugFile), lazy(b.readDWARF), lazy(m.GoTable)
	b.symbols, b.byAddress, b.goTypes = lazy(b.readSymbols), lazy(b.sortSymbols), lazy(b.readGoTypes)
	b.cold, b.imported, b.bodies = lazy(b.indexColdParts), lazy(m.Imports), map[uint64]*body{}
	b.frames[0] = lazy(func() *unwind.Table { return m.EHFrame(b.arch.unwind) })
	b.frames[1] = lazy(func() *unwind.Table { return unwind.DebugFrame(b.arch.unwind, b.described().debugSection("frame")) })
	return b, nil
}

func lazy[T any](load func() T) func() T { return sync.OnceValue(load) }

// SameFile reports whether a probe in b is one in other too. The kernel sets a probe in the
// file below an overlay, which containers of one image share, though each sees its own device.
func (b *Binary) SameFile(other *Binary) bool {
	inode := func(b *Binary) uint64 { return b.info.Sys().(*syscall.Stat_t).Ino }
	overlaid := func(b *Binary) bool {
		var fs unix.Statfs_t
		return unix.Statfs(b.Path, &fs) == nil && fs.Type == unix.OVERLAYFS_SUPER_MAGIC
	}
	alike := inode(b) == inode(other) && b.info.Size() == other.info.Size() && b.info.ModTime().Equal(other.info.ModTime())
	return os.SameFile(b.info, other.info) || alike && overlaid(b) && overlaid(other)
}

// Close releases the file.
func (b *Binary) Close() (err error) {
	for _, m := range b.mapped {
		err = errors.Join(err, m.close())
	}
	b.mapped = nil
	return err
}

// guarded runs a function that reads the mapped files. If a file is truncated meanwhile,
// the fault becomes an error.
func (b *Binary) guarded(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		r := recover()
		if _, fault := r.(interface{ Addr() uintptr }); fault {
			err = fmt.Errorf("%s changed while it was read", b.name)
		} else if r != nil {
			panic(r)
		}
	}()
	return read()
}

// openBeside maps a debug file of b's, if right accepts it. It looks in b's root and then in
// ours, since a container's debug files may be on the host.
func (b *Binary) openBeside(name string, right func(*image) bool) *image {
	for _, r := range slices.Compact([]root{b.root, ""}) {
		f, err := r.open(name)
		if err != nil {
			continue
		}
		m, err := mapImage(f)
		if _ = f.Close(); err != nil {
			continue
		}
		if b.mapped = append(b.mapped, m); right(m) {
			return m
		}
	}
	return nil
}

func hasDWARF(m *image) bool {
	return m.Section(".debug_info") != nil || m.Section(".zdebug_info") != nil
}

func (b *Binary) findDebugFile() *image {
	best := b.file
	for name := range b.file.DebugPaths(b.name) {
		if hasDWARF(best) {
			break
		}
		m := b.openBeside(name, func(m *image) bool { return b.file.DescribedBy(m.File, bytes.NewReader(m.data)) })
		if m != nil && (hasDWARF(m) || m.SectionByType(elf.SHT_SYMTAB) != nil) {
			best = m
		}
	}
	if !hasDWARF(best) {
		best = cmp.Or(b.fetchDebugFile(b.file.BuildID()), best)
	}
	return best
}

// fetchDebugFile maps the debug file that debuginfod has for a build id, or returns nil.
func (b *Binary) fetchDebugFile(id []byte) *image {
	f := b.Debuginfod.Open(debuginfod.DebugInfo, id, b.name)
	if f == nil {
		return nil
	}
	defer f.Close()
	m, err := mapImage(f)
	if err != nil {
		return nil
	}
	if b.mapped = append(b.mapped, m); !bytes.Equal(m.BuildID(), id) {
		return nil
	}
	return m
}

func (b *Binary) readDWARF() *debuginfo.Data {
	m := b.described()
	d := debuginfo.New(m.debugSection, func() *debuginfo.Data {
		link, id, _ := bytes.Cut(m.contents(m.Section(".gnu_debugaltlink")), []byte{0})
		if len(id) < 2 {
			return nil
		}
		for _, name := range []string{string(link), path.Join(path.Dir(b.name), string(link)), object.BuildIDPath(id)} {
			if shared := b.openBeside(name, func(m *image) bool { return bytes.Equal(m.BuildID(), id) }); shared != nil {
				return debuginfo.New(shared.debugSection, func() *debuginfo.Data { return nil })
			}
		}
		if shared := b.fetchDebugFile(id); shared != nil {
			return debuginfo.New(shared.debugSection, func() *debuginfo.Data { return nil })
		}
		return nil
	})
	d.FindSplitUnits(b.name, func(name string) debuginfo.Sections {
		if m := b.openBeside(name, func(*image) bool { return true }); m != nil {
			return m.debugSection
		}
		return nil
	})
	return d
}

// undescribed says why there is no DWARF for something, and how to get it.
func (b *Binary) undescribed() string {
	name := path.Base(b.name)
	switch m := b.described(); {
	case b.dwarf() == nil && hasDWARF(m):
		return "the debug information of " + name + " is damaged"
	case b.dwarf() != nil && b.dwarf().MissingSplit() != "":
		return name + " was built with -gsplit-dwarf, and " + Printable(b.dwarf().MissingSplit()) + " is missing or of another build"
	case b.dwarf() != nil:
		return "the debug information of " + name + " does not cover that code; compile it with -g"
	case b.golang() != nil:
		return name + " has no debug information; build it without -ldflags=-w or -s"
	}
	text := name + " has no debug information; build it with -g, or install its debug package"
	if id := b.file.BuildID(); len(id) > 1 {
		text += " (" + object.BuildIDPath(id) + ")"
	}
	return text
}

// decode returns the instructions of a function.
func (b *Binary) decode(s *symbol) ([]code.Instruction, error) {
	const maxFunction = 4 << 20
	offset, ok := b.file.offset(s.addr, elf.PF_X)
	text := b.file.at(offset, s.size)
	if !ok || len(text) == 0 || len(text) > maxFunction {
		return nil, errors.New("its size is not known")
	}
	return code.Decode(b.arch.machine, text, s.addr)
}

// Functions implements Target.
func (b *Binary) Functions(demangle bool) (names []string, err error) {
	err = b.guarded(func() error {
		names = b.functionNames(demangle)
		return nil
	})
	return names, err
}

func (b *Binary) functionNames(demangle bool) (names []string) {
	// Any number of symbols can share the tails of one long name.
	budget := 16<<20 + 4*len(b.described().data) + 4*len(b.file.data)
	for _, s := range b.symbols() {
		name := string(s.name)
		if demangle && !s.isGo {
			base, clone := splitClone(name)
			name = object.Demangled(base) + clone
		}
		if budget -= len(name); budget < 0 {
			break
		}
		if s.isFunction() && !strings.HasSuffix(name, ".cold") {
			names = append(names, Printable(name))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
