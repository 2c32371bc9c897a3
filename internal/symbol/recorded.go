package symbol

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"sysreel/internal/binary/object"
	"sysreel/internal/event"
	"sysreel/internal/host/debuginfod"
	"sysreel/internal/host/kallsyms"
	"sysreel/internal/host/mapfile"
)

// These bound the memory that a recording can claim.
const (
	maxAllRegions = 1 << 21
	maxModules    = 1 << 17
	maxPaths      = 32 << 20 // bytes
	maxOpen       = 512
)

// anonymousName is what a recording's reports call code that is in no file.
const anonymousName = "[anon]"

// ErrTooManyMappings is the error of a recording that would exhaust memory.
var ErrTooManyMappings = errors.New("too many mappings to keep in memory")

// Origin describes where and when a recording was made. What is not known is empty.
type Origin struct {
	// Arch is as uname -m prints it.
	Arch, OSRelease string
	KernelID        []byte
	// Local says that it was made on a machine of this one's name.
	Local bool
	// UnixZero is what to add to the time of a mapping to get Unix time.
	UnixZero int64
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
	// Lines asks for source files and lines too.
	Lines bool
	// NoInlines leaves out the frames of inlined functions.
	NoInlines bool
	// Debuginfod, unless it is nil, fetches the files that this machine lacks.
	Debuginfod *debuginfod.Client
	// Keeper is set by the maker of the recording, who is about to ask for its Names.
	Keeper *Keeper
}

// Problem says why a file gives no names, or doubtful ones.
type Problem struct {
	Path, Reason string
	// Doubtful says that the file does give names.
	Doubtful bool
}

// Recorded is the Resolver of a recording, whose processes may be gone and may have run
// elsewhere. It takes names only from files that it can show to be those that were mapped.
type Recorded struct {
	*Resolver
	origin  Origin
	sources Sources
	kernel  recordedKernel
	// running and ownVDSO read the running kernel's symbols and vDSO, once.
	running func() string
	ownVDSO func() []byte

	byIdentity map[identity]*module
	paths      int // their bytes
	// roots has those of the recording's processes that still run, such as in containers.
	roots   *mapfile.Roots
	lastPID uint32
	root    *mapfile.Root // of lastPID

	perfMaps     map[uint32]*perfMap
	perfMapBytes int

	kept keptNames

	problems []Problem
	reported map[Problem]bool
}

// identity is what a recording tells of a mapped file.
type identity struct {
	path, buildID             string
	device, inode, generation uint64
}

// recordedFile is the part of a module that only a recording has.
type recordedFile struct {
	// first is its first mapping.
	first event.Mapping
	// written is the time at which it was written over during the recording, or 0.
	written uint64
	// sites has what the recording has kept, and needed says that an address was not among those.
	sites  map[siteKey]*site
	needed bool
	// missing says why the file could not be opened, if it could not.
	missing string
}

// NewRecorded returns a resolver that knows no mappings yet. It must be closed.
func NewRecorded(o Origin, s Sources) *Recorded {
	r := &Recorded{
		origin: o, sources: s, roots: mapfile.NewRoots(maxRoots),
		byIdentity: map[identity]*module{}, perfMaps: map[uint32]*perfMap{}, reported: map[Problem]bool{},
		running: sync.OnceValue(func() string { return kallsyms.Read(kallsyms.Path) }), ownVDSO: sync.OnceValue(readOwnVDSO),
	}
	r.Resolver = newResolver(r, o.Arch)
	r.modules.noLines, r.modules.maxOpen, r.modules.tableBudget = !s.Lines, maxOpen, 4*tableBudget
	r.noInlines, r.modules.noInlines, r.modules.remote = s.NoInlines, s.NoInlines, s.Debuginfod
	if s.Keeper != nil {
		r.modules.siteBudget, r.kernel.wanted = keptSiteBudget, map[uint64]*jitFunction{}
	}
	r.kernel.modules.byPID = map[uint32]*space{}
	return r
}

// Close closes the files that names came from.
func (r *Recorded) Close() {
	for _, m := range r.modules.loaded {
		m.closeFile()
	}
	r.roots.Close()
}

// Err returns ErrTooManyMappings once no more must be added.
func (r *Recorded) Err() error {
	if r.spaces.regions > maxAllRegions || len(r.byIdentity)+len(r.perfMaps) > maxModules || r.paths > maxPaths {
		return ErrTooManyMappings
	}
	return nil
}

// Problems returns the problems of the files that were asked for a name.
func (r *Recorded) Problems() []Problem { return r.problems }

func (r *Recorded) report(p Problem) {
	if !r.reported[p] {
		r.reported[p], r.problems = true, append(r.problems, p)
	}
}

// Is32Bit reports whether a process has the vDSO of 32-bit programs.
func (r *Recorded) Is32Bit(pid uint32) bool {
	s := r.spaces.byPID[pid]
	if s == nil || len(s.regions) == 0 || s.regions[len(s.regions)-1].end > 1<<32 {
		return false
	}
	return slices.ContainsFunc(s.regions, func(g region) bool { return g.path == vdso32Name })
}

// mayStillRun reports whether the recording's pids are worth looking up in /proc.
func (r *Recorded) mayStillRun() bool { return r.origin.Local && r.sources.Root == "" }

func (r *Recorded) attach(g *region, m *event.Mapping) {
	if r.mayStillRun() && m.PID != r.lastPID {
		r.lastPID, r.root = m.PID, r.roots.Hold(m.PID)
	}
	if isAnonymous(m.Path) {
		g.path, g.base, g.perfMap = anonymousName, 0, r.perfMapOf(m.PID)
		return
	}
	if isJITDump(m.Path) {
		r.readDump(m)
		return
	}
	id := identity{m.Path, m.BuildID, m.Device, m.Inode, m.Generation}
	if m.Path == vdsoName && is32Bit(m) {
		id = identity{path: vdso32Name}
	} else if m.Path == vdsoName {
		id = identity{path: vdsoName, buildID: m.BuildID}
	}
	if g.module = r.byIdentity[id]; g.module == nil {
		g.module = &module{path: id.path, buildID: hex.EncodeToString([]byte(id.buildID)), root: r.root, prefix: r.sources.Root}
		g.module.recorded = &recordedFile{first: *m}
		if kept := r.kept.modules[id]; kept != nil {
			g.module.recorded.sites, g.module.recorded.written = kept.sites, kept.written
		}
		if id.path == vdsoName {
			g.module.image = r.vdso([]byte(id.buildID))
		}
		r.byIdentity[id], r.paths = g.module, r.paths+len(id.path)
	}
	g.path, g.base = g.module.path, m.Start-m.Offset
}

func (*Recorded) detach(*region) {}

// vdso returns our own vDSO if it is the recorded one.
func (r *Recorded) vdso(id []byte) []byte {
	if own := r.ownVDSO(); sameID(id, object.BuildID(bytes.NewReader(own))) || len(id) == 0 && r.sameKernel() {
		return own
	}
	return nil
}

func (r *Recorded) verify(g *region, f *event.Frame) bool {
	switch m := g.module; {
	case g.perfMap != nil && g.perfMap.ambiguous:
		r.report(Problem{cmp.Or(g.perfMap.name, "a perf map"), "has several functions for some addresses, and does not say when each was there: the last is shown", true})
	case g.perfMap != nil && f.Symbol == "" && r.perfMapBytes >= perfMapBudget:
		r.report(Problem{Path: g.perfMap.name, Reason: fmt.Sprintf("is beyond the %d MiB that are kept of perf maps", perfMapBudget>>20)})
	case m == nil:
	case m.recorded.missing != "" && m.recorded.needed:
		r.report(Problem{Path: m.path, Reason: m.recorded.missing})
		return g.time == 0 || g.time >= m.recorded.written
	case m.broken && m.version != mapfile.Version{}:
		r.report(Problem{Path: m.path, Reason: "is no ELF file, or is malformed"})
	case g.time != 0 && g.time < m.recorded.written:
		r.report(Problem{Path: m.path, Reason: "was written over during the recording, after some processes had mapped it"})
		return false
	}
	return true
}

func (r *Recorded) open(g *region) *os.File {
	m := g.module
	first := &m.recorded.first
	id, name := []byte(first.BuildID), strings.TrimSuffix(m.path, " (deleted)")
	paths, reason := []string{filepath.Join(r.sources.Root, name), r.cached(id, "elf")}, "is not here, or cannot be read"
	switch {
	case name == vdsoName:
		paths, reason = []string{r.cached(id, "vdso")}, "is not known to be this machine's"
	case !strings.HasPrefix(name, "/"):
		m.broken = true
		return nil
	case r.sources.Root != "" && len(id) > 0:
		paths = append(paths, name)
	}
	if f := r.openKept(m); f != nil {
		return f
	}
	for _, path := range paths {
		f, mismatch := r.try(m, mapfile.Candidate{Path: path})
		if f != nil {
			return f
		} else if mismatch != "" {
			reason = mismatch
		}
	}
	if r.mayStillRun() && name != vdsoName {
		for c := range r.roots.Candidates(first, m.root) {
			if f, _ := r.try(m, c); f != nil {
				return f
			}
		}
	}
	if f := r.sources.Debuginfod.Open(debuginfod.Executable, id, name); f != nil {
		if m.version, _ = mapfile.VersionOf(f); sameID(id, object.BuildID(f)) {
			return f
		}
		f.Close()
	}
	m.broken, m.version, m.recorded.missing = true, mapfile.Version{}, reason
	return nil
}

// openKept opens the file of m through the Keeper, or returns nil.
func (r *Recorded) openKept(m *module) (f *os.File) {
	kept := r.sources.Keeper.file(&m.recorded.first)
	if kept == nil {
		return nil
	}
	if m.root = cmp.Or(kept.root, m.root); !kept.isCopy {
		f, _ = r.try(m, kept.candidate())
	} else if f = openRegular(nil, kept.candidate().Path); f != nil {
		m.version, _ = mapfile.VersionOf(f)
		m.recorded.written = uint64(max(kept.version.Modified().UnixNano()-r.origin.UnixZero, 0))
		// Like any file, it may bear a time that is yet to come.
		if kept.version.Modified().After(r.origin.Ended) {
			m.recorded.written = 0
		}
	}
	return f
}

// try opens a candidate if it is the file of m. Otherwise it says why it is not, if it exists.
func (r *Recorded) try(m *module, c mapfile.Candidate) (f *os.File, mismatch string) {
	if f = openRegular(c.Root.Dir(), c.Path); f == nil {
		return nil, ""
	}
	want := &m.recorded.first
	v, _ := mapfile.VersionOf(f)
	sameInode := want.Inode != 0 && mapfile.IsInode(f, v, want.Device, want.Inode, c.ViaProcess)
	writtenSince := !r.origin.Ended.IsZero() && v.Modified().After(r.origin.Ended)
	switch {
	case want.BuildID != "":
		if !sameID([]byte(want.BuildID), object.BuildID(f)) {
			mismatch = "has changed since the recording"
		}
	case r.sources.Root != "": // The user vouches for it.
	case !sameInode:
		mismatch = "is not the file that was mapped, and the recording has no build id for it"
	case writtenSince || !hasGeneration(f, want.Generation):
		mismatch = "has changed since the recording"
	}
	if mismatch != "" {
		f.Close()
		return nil, mismatch
	}
	if written := v.Modified().UnixNano() - r.origin.UnixZero; sameInode && !writtenSince && r.origin.UnixZero != 0 && written > 0 {
		m.recorded.written = uint64(written)
	}
	m.version = v
	return f, ""
}

// hasGeneration is false if the number of a recorded inode is known to have gone to another file.
func hasGeneration(f *os.File, recorded uint64) bool {
	const getVersion = 0x80087601 // FS_IOC_GETVERSION
	generation, err := unix.IoctlGetUint32(int(f.Fd()), getVersion)
	return err != nil || recorded == 0 || generation == uint32(recorded)
}

// sameID allows for a recording that has cut or padded an id to 20 bytes.
func sameID(recorded, actual []byte) bool {
	var a, b [20]byte
	copy(a[:], recorded)
	copy(b[:], actual)
	return a == b && len(recorded) > 0 && len(actual) > 0
}

// cached returns the path that a file of a build id would have in the cache, or "".
func (r *Recorded) cached(id []byte, name string) string {
	if len(id) < 2 || r.sources.Cache == "" {
		return ""
	}
	return fmt.Sprintf("%s/.build-id/%x/%x/%s", r.sources.Cache, id[:1], id[1:], name)
}
