package symbol

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"sysreel/internal/binary/object"
	"sysreel/internal/binary/unwind"
	"sysreel/internal/host/debuginfod"
	"sysreel/internal/host/mapfile"
	"sysreel/internal/host/opath"
)

// Parsed tables are dropped, least recently used first, to stay within one
// budget. What was learned about single addresses is small and has its own.
const (
	tableBudget = 512 << 20
	siteBudget  = 64 << 20
	// keptSiteBudget is for the sites that a recording is to keep.
	keptSiteBudget = 256 << 20
)

// A module is what is known of one version of a file, for all processes that map it.
type module struct {
	path    string
	version mapfile.Version
	buildID string
	image   []byte // of a vDSO
	// Its separate debug file is looked for in root or under prefix, and then in our own root.
	root   *mapfile.Root
	prefix string

	pins     int           // in a live trace
	recorded *recordedFile // in a recording

	object *object.Object
	broken bool
	size   int    // of object
	used   uint64 // when it was last consulted
	sites  map[siteKey]*site

	// finder opens file for region, which is set while the module is consulted.
	finder finder
	region *region
	file   *os.File
}

// A siteKey is an offset into the file, shifted left, and an object.Role.
type siteKey uint64

// A site is an object.Site with the offset of its address into the symbol.
type site struct {
	object.Site
	offset uint64
	arch   *unwind.Arch // of Rule
}

var unknownSite = new(site)

// ReadAt implements object.Source.
func (m *module) ReadAt(p []byte, offset int64) (int, error) {
	if m.image != nil {
		return bytes.NewReader(m.image).ReadAt(p, offset)
	}
	if m.file == nil {
		if m.file = m.finder.open(m.region); m.file == nil {
			return 0, os.ErrNotExist
		}
	}
	n, err := m.file.ReadAt(p, offset)
	if !m.version.Describes(m.file) {
		return 0, os.ErrNotExist
	}
	return n, err
}

// Path implements object.Source.
func (m *module) Path() string { return m.path }

// Others implements object.Source.
func (m *module) Others(path string) iter.Seq[io.ReaderAt] {
	places := slices.Compact([]mapfile.Candidate{{Root: m.root, Path: filepath.Join(m.prefix, path)}, {Path: path}})
	return func(yield func(io.ReaderAt) bool) {
		for _, c := range places {
			if f := openRegular(c.Root.Dir(), c.Path); f != nil {
				more := yield(f)
				if f.Close(); !more {
					return
				}
			}
		}
	}
}

// openRegular opens a path that a target or a hostile recording has chosen, or returns nil.
func openRegular(root *os.File, path string) *os.File {
	handle, err := opath.LookUp(root, path)
	if err != nil {
		return nil
	}
	defer handle.Close()
	// Reading one of the kernel's own files can have effects.
	var fs unix.Statfs_t
	if unix.Fstatfs(int(handle.Fd()), &fs) != nil || fs.Type == unix.SYSFS_MAGIC || fs.Type == unix.PROC_SUPER_MAGIC {
		return nil
	}
	f, _ := opath.Reopen(handle)
	return f
}

// modules reads modules, and bounds the memory of what it has read.
type modules struct {
	finder             finder
	noLines, noInlines bool
	remote             *debuginfod.Client
	// maxOpen is how many files may stay open. At 0, each is closed when it has been consulted.
	maxOpen int

	loaded    []*module // those with an object
	withSites []*module
	clock     uint64

	tableSize, tableBudget int
	siteSize, siteBudget   int
}

func (m *module) closeFile() {
	if m.file != nil {
		m.file.Close()
		m.file = nil
	}
}

func (ms *modules) unload(m *module) {
	m.closeFile()
	ms.loaded = remove(ms.loaded, m)
	ms.tableSize -= m.size
	m.object, m.size = nil, 0
}

func remove(list []*module, m *module) []*module {
	if i := slices.Index(list, m); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}

// consult calls ask with the object of a region of code and the address of an
// offset into it, if there are such.
func (ms *modules) consult(g *region, offset uint64, ask func(o *object.Object, addr uint64)) {
	m := g.module
	if m.broken {
		return
	}
	if m.finder, m.region = ms.finder, g; g.pin != nil {
		m.path, m.root = g.path, g.pin.root
	}
	defer ms.settle(m)
	if m.object == nil {
		var err error
		if m.object, err = object.Open(m); err != nil {
			// A file that could not be opened may still be reached through another process.
			m.broken = m.broken || m.file != nil || m.image != nil
			return
		}
		m.object.NoLines, m.buildID = ms.noLines, cmp.Or(m.buildID, hex.EncodeToString(m.object.BuildID()))
		if m.object.NoInlines = ms.noInlines; ms.remote != nil {
			m.object.Fetch = func(id []byte) *os.File { return ms.remote.Open(debuginfod.DebugInfo, id, m.path) }
		}
		ms.loaded = append(ms.loaded, m)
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
	if m.region = nil; ms.maxOpen == 0 || m.object == nil {
		m.closeFile()
	}
	if m.object == nil {
		return
	}
	size := m.object.Size()
	ms.tableSize += size - m.size
	ms.clock++
	m.size, m.used = size, ms.clock
	for len(ms.loaded) > 1 && (ms.tableSize > ms.tableBudget || ms.maxOpen > 0 && len(ms.loaded) > ms.maxOpen) {
		ms.unload(slices.MinFunc(ms.loaded, func(a, b *module) int { return cmp.Compare(a.used, b.used) }))
	}
}

// site describes the frame at an offset into the module of a region.
func (ms *modules) site(g *region, offset uint64, role object.Role) *site {
	key := siteKey(offset<<2 | uint64(role))
	if s := g.module.sites[key]; s != nil {
		return s
	}
	s := g.module.keptSite(key)
	if s == nil || s.Symbol == "" || s.File == "" {
		if read := ms.readSite(g, offset, role); s == nil || read.adds(s) {
			s = read
		}
	}
	ms.remember(g.module, key, s)
	return s
}

func (ms *modules) readSite(g *region, offset uint64, role object.Role) *site {
	s := new(site)
	// A return address may lie just past the end of its segment.
	past := before(role)
	ms.consult(g, offset-past, func(o *object.Object, addr uint64) {
		if role == nameOnly {
			s.Place = o.Place(addr)
		} else {
			s.Site, s.arch = o.Site(addr+past, role), o.Arch
		}
		if s.Symbol != "" || s.Bounded {
			s.offset = addr + past - s.Start
		}
	})
	return s
}

// remember caches a site. When the cache is full, it is emptied.
func (ms *modules) remember(m *module, key siteKey, s *site) {
	if ms.siteSize > ms.siteBudget {
		for _, m := range ms.withSites {
			m.sites = nil
		}
		ms.withSites, ms.siteSize = nil, 0
	}
	if m.sites == nil {
		m.sites, ms.withSites = map[siteKey]*site{}, append(ms.withSites, m)
		ms.siteSize += 512
	}
	m.sites[key] = s
	ms.siteSize += 160 + len(s.Symbol) + len(s.File) + 128*len(s.Inlines)
	if s.Rule != nil {
		ms.siteSize += s.Rule.Size()
	}
}
