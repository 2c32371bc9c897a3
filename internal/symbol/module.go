package symbol

import (
	"bytes"
	"io"
	"iter"
	"os"
	"slices"

	"sysreel/internal/binary/object"
	"sysreel/internal/host/opath"
)

// Parsed tables are dropped, least recently used first, to stay within one
// budget. What was learned about single addresses is small and has its own.
const (
	tableBudget = 512 << 20
	siteBudget  = 64 << 20
	maxIdle     = 1024 // modules that nothing maps
)

// A module is what is known of one version of a file, for all processes that map it.
type module struct {
	version version
	image   []byte // of a vDSO
	pins    int

	object *object.Object
	broken bool
	size   int // of object
	sites  map[siteKey]*site

	// The file is open only while something is looked up.
	files *Files
	pin   *pin
	file  *os.File
}

// A siteKey is an offset into the file, shifted left, and an object.Role.
type siteKey uint64

// A site is an object.Site with the offset of its address into the symbol.
type site struct {
	object.Site
	offset uint64
}

var unknownSite = new(site)

// ReadAt implements object.Source.
func (m *module) ReadAt(p []byte, offset int64) (int, error) {
	if m.image != nil {
		return bytes.NewReader(m.image).ReadAt(p, offset)
	}
	if m.file == nil {
		if m.file = m.files.open(m.pin); m.file == nil {
			return 0, os.ErrNotExist
		}
	}
	n, err := m.file.ReadAt(p, offset)
	if !m.version.describes(m.file) {
		return 0, os.ErrNotExist
	}
	return n, err
}

// Path implements object.Source.
func (m *module) Path() string {
	if m.image != nil {
		return vdsoName
	}
	return m.pin.mapping.Path
}

// Others implements object.Source: it looks in the process's root and then in ours.
func (m *module) Others(path string) iter.Seq[io.ReaderAt] {
	roots := []*root{nil}
	if m.pin != nil && m.pin.root != nil {
		roots = []*root{m.pin.root, nil}
	}
	return func(yield func(io.ReaderAt) bool) {
		for _, r := range roots {
			f, err := opath.Open(r.directory(), path)
			if err != nil {
				continue
			}
			more := yield(f)
			f.Close()
			if !more {
				return
			}
		}
	}
}

// modules is the cache of modules.
type modules struct {
	files     *Files
	byVersion map[version]*module
	vdsos     [2]*module // for 64 and 32 bits
	idle      []*module  // oldest first
	loaded    []*module  // with an object, least recently used first

	tableSize, tableBudget int
	siteSize               int
}

// of returns the module of a pin that has a file, and counts the pin.
func (ms *modules) of(p *pin) *module {
	m := ms.byVersion[p.file.version]
	if m == nil {
		m = &module{version: p.file.version, files: ms.files}
		ms.byVersion[m.version] = m
	} else if m.pins == 0 {
		ms.idle = remove(ms.idle, m)
	}
	m.pins++
	return m
}

// unpin undoes of. An idle module stays for a while, as its program may well run again.
func (ms *modules) unpin(m *module) {
	if m.pins--; m.pins > 0 {
		return
	}
	if ms.idle = append(ms.idle, m); len(ms.idle) > maxIdle {
		oldest := ms.idle[0]
		ms.idle = remove(ms.idle, oldest)
		ms.unload(oldest)
		delete(ms.byVersion, oldest.version)
	}
}

func remove(list []*module, m *module) []*module {
	if i := slices.Index(list, m); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}

// vdso returns the module of a vDSO, or nil.
func (ms *modules) vdso(compat bool) *module {
	slot, read := &ms.vdsos[0], readOwnVDSO
	if compat {
		slot, read = &ms.vdsos[1], ms.files.compatVDSO
	}
	if *slot == nil {
		if image := read(); image != nil {
			*slot = &module{image: image}
		}
	}
	return *slot
}

func (ms *modules) unload(m *module) {
	ms.loaded = remove(ms.loaded, m)
	ms.tableSize -= m.size
	m.object, m.size = nil, 0
}

// consult calls ask with the object of a region of code and the address of an
// offset into it, if there are such.
func (ms *modules) consult(r *region, offset uint64, ask func(o *object.Object, addr uint64)) {
	m := r.module
	if m.broken {
		return
	}
	m.pin = r.pin
	defer ms.settle(m)
	if m.object == nil {
		var err error
		if m.object, err = object.Open(m); err != nil {
			// A file that could not be opened may be reached through another process.
			m.broken = m.file != nil || m.image != nil
			return
		}
	}
	if addr, ok := m.object.Address(offset); ok {
		ask(m.object, addr)
	}
}

// settle ends a consultation.
func (ms *modules) settle(m *module) {
	// debug/elf does not promise to withstand hostile files.
	if recover() != nil {
		m.broken = true
		ms.unload(m)
	}
	if m.file != nil {
		m.file.Close()
	}
	m.file, m.pin = nil, nil
	if m.object == nil {
		return
	}
	size := m.object.Size()
	ms.tableSize += size - m.size
	m.size = size
	ms.loaded = append(remove(ms.loaded, m), m)
	for ms.tableSize > ms.tableBudget && len(ms.loaded) > 1 {
		ms.unload(ms.loaded[0])
	}
}

// site describes the frame at an address in a region of code.
func (ms *modules) site(r *region, addr uint64, role object.Role) *site {
	m := r.module
	if m == nil {
		return unknownSite
	}
	offset := addr - r.base
	key := siteKey(offset<<2 | uint64(role))
	if s := m.sites[key]; s != nil {
		return s
	}
	s := new(site)
	// A return address may lie just past the end of its segment.
	past := before(role)
	ms.consult(r, offset-past, func(o *object.Object, addr uint64) {
		if s.Site = o.Site(addr+past, role); s.Symbol != "" {
			s.offset = addr + past - s.Start
		}
	})
	ms.remember(m, key, s)
	return s
}

func (ms *modules) remember(m *module, key siteKey, s *site) {
	if ms.siteSize > siteBudget {
		ms.siteSize = 0
		for _, m := range ms.byVersion {
			m.sites = nil
		}
		for _, m := range ms.vdsos {
			if m != nil {
				m.sites = nil
			}
		}
	}
	if m.sites == nil {
		m.sites = map[siteKey]*site{}
	}
	m.sites[key] = s
	ms.siteSize += 128 + len(s.Symbol) + len(s.File)
	if s.Rule != nil {
		ms.siteSize += s.Rule.Size()
	}
}
