package symbol

import (
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
	"sysreel/internal/host/mapfile"
	"sysreel/internal/host/monotonic"
	"sysreel/internal/host/opath"
	"sysreel/internal/host/procfs"
)

const (
	maxFiles   = 4096
	maxRoots   = 256
	maxPending = 1 << 16
)

// Files keeps hold of the code that processes have mapped, so that it can be
// read after they have exited or the file is deleted. It lets go of a file when
// the Resolver has seen the last such process end, since a held file keeps its
// file system from being unmounted. It is safe for concurrent use.
type Files struct {
	mu      sync.Mutex
	closed  bool
	files   map[fileKey]*file
	roots   *mapfile.Roots
	pending map[pinKey]*pin // pinned, and not yet claimed by the Resolver
	// held has the files with a handle, at most limit. Others are looked for again when they are read.
	held   map[*file]struct{}
	limit  int
	vdso32 []byte

	// perfMaps has the latest map of each pid.
	perfMaps     map[uint32]*heldPerfMap
	perfMapBytes int // the Resolver's alone
	created      time.Time
}

// A fileKey is a file as a mapping gives it. The path is part of it because
// the subvolumes of btrfs repeat inode numbers on one device.
type fileKey struct {
	device, inode uint64
	path          string
}

type pinKey struct {
	pid   uint32
	start uint64
	file  fileKey
}

func keyOf(m *event.Mapping) pinKey {
	return pinKey{m.PID, m.Start, fileKey{m.Device, m.Inode, m.Path}}
}

// A file is one version of a mapped file.
type file struct {
	key     fileKey
	version mapfile.Version
	handle  *os.File // O_PATH, or nil if it is not held
	refs    int
}

// A pin is one mapping's claim to its file and to the root that its process saw.
type pin struct {
	mapping event.Mapping
	file    *file         // nil if it was not found
	root    *mapfile.Root // nil for our own, or if it was not found
	perfMap *heldPerfMap  // nil unless the mapping is anonymous or announces a jitdump
	dump    *os.File      // that jitdump, until perfMap has it
	refs    int           // the Resolver's alone
}

type heldPerfMap struct {
	*perfMap
	refs int
	// verified is when its pid was last seen to be that of its process.
	verified time.Time
}

// NewFiles returns an empty set.
func NewFiles() *Files {
	f := &Files{
		files:    map[fileKey]*file{},
		perfMaps: map[uint32]*heldPerfMap{},
		created:  time.Now(),
		pending:  map[pinKey]*pin{},
		held:     map[*file]struct{}{},
		limit:    fileLimit(),
	}
	f.roots = mapfile.NewRoots(min(maxRoots, f.limit))
	return f
}

// fileLimit returns how many files may be held.
func fileLimit() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return maxFiles
	}
	return int(min(maxFiles, limit.Cur/4))
}

// Pin gets hold of a mapping's file, if it is code. It costs a few syscalls and
// reads nothing of the file. Call it as soon as the mapping is known.
func (f *Files) Pin(m *event.Mapping) {
	if m.Kind != event.Mapped || !m.Executable || m.Size == 0 {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	p := f.pin(m)
	if p == nil {
		return
	}
	key := keyOf(m)
	if old := f.pending[key]; old != nil {
		f.unpin(old)
	} else if len(f.pending) == maxPending {
		for _, old := range f.pending {
			f.unpin(old)
		}
		clear(f.pending)
	}
	f.pending[key] = p
}

// claim returns what Pin found for an executable mapping, or else looks now. It may return nil.
func (f *Files) claim(m *event.Mapping) *pin {
	f.mu.Lock()
	defer f.mu.Unlock()
	key := keyOf(m)
	p := f.pending[key]
	if delete(f.pending, key); p == nil {
		p = f.pin(m)
	}
	if p != nil && p.dump != nil {
		p.perfMap.useDump(p.dump)
		p.dump = nil
	}
	return p
}

// release undoes claim.
func (f *Files) release(p *pin) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.unpin(p); p.perfMap != nil && p.perfMap.refs == 0 {
		p.perfMap.forget()
	}
}

func (f *Files) pin(m *event.Mapping) *pin {
	if isVDSO(m) && is32Bit(m) && f.vdso32 == nil {
		f.vdso32 = readVDSO32(m)
	}
	anonymous := isAnonymous(m.Path)
	if f.closed || m.Inode == 0 && !anonymous {
		return nil
	}
	p := &pin{mapping: *m, root: f.roots.Hold(m.PID)}
	if anonymous {
		p.perfMap = f.holdPerfMap(m.PID, p.root)
	} else if isJITDump(m.Path) {
		f.holdDump(p)
	} else if file := f.hold(p); file != nil {
		p.file = file
		file.refs++
	}
	return p
}

// holdDump opens the jitdump that a pin's mapping announces.
func (f *Files) holdDump(p *pin) {
	if p.perfMap = f.holdPerfMap(p.mapping.PID, p.root); p.perfMap == nil {
		return
	}
	if handle, _ := f.roots.Find(&p.mapping, p.root); handle != nil {
		p.dump, _ = opath.ReopenGrowing(handle)
		handle.Close()
	}
}

// holdPerfMap returns the map of the process that has a pid now. It may return nil.
func (f *Files) holdPerfMap(pid uint32, root *mapfile.Root) *heldPerfMap {
	m := f.perfMaps[pid]
	if m == nil || time.Since(m.verified) > recheckAfter {
		switch p, running := procfs.Describe(int(pid)); {
		case m != nil && (!running || p == m.process):
		case len(f.perfMaps) >= f.limit:
			return nil
		case running:
			m = &heldPerfMap{perfMap: perfMapOf(p, root, &f.perfMapBytes)}
			m.growing = true
		default:
			m = &heldPerfMap{perfMap: &perfMap{name: perfMapPath(pid), notBefore: f.created, growing: true, used: &f.perfMapBytes}}
		}
		f.perfMaps[pid], m.verified = m, time.Now()
	}
	m.refs++
	return m
}

// writtenSince reports whether a file was written after a time of the monotonic clock, unless that is 0.
func writtenSince(v mapfile.Version, since uint64) bool {
	// In this order, a delay between the two clocks only makes the file look older.
	elapsed := monotonic.Now() - since
	age := time.Since(v.Modified())
	return since != 0 && age >= 0 && uint64(age) < elapsed
}

// hold returns the file of a mapping, or nil.
func (f *Files) hold(p *pin) *file {
	key := keyOf(&p.mapping).file
	known := f.files[key]
	// While a file is held its number cannot be reused, but it can be written over.
	intact := false
	if known != nil && known.handle != nil {
		now, _ := mapfile.VersionOf(known.handle)
		intact = (now == known.version || known.version.Describes(known.handle)) && !writtenSince(now, p.mapping.Time)
		if intact && now == known.version && now.Device == key.device {
			return known
		}
	}
	handle, v := f.roots.Find(&p.mapping, p.root)
	switch {
	case handle == nil && intact:
		return known
	case handle == nil:
		return nil
	case writtenSince(v, p.mapping.Time):
		handle.Close()
		return nil
	case known == nil || known.version != v:
		known = &file{key: key, version: v}
		f.files[key] = known
	}
	if known.handle == nil && len(f.held) < f.limit {
		known.handle = handle
		f.held[known] = struct{}{}
	} else {
		handle.Close()
	}
	return known
}

func (f *Files) unpin(p *pin) {
	if f.roots.Release(p.root); p.dump != nil {
		p.dump.Close()
	}
	if m := p.perfMap; m != nil {
		if m.refs--; m.refs == 0 {
			if m.closeFiles(); f.perfMaps[p.mapping.PID] == m {
				delete(f.perfMaps, p.mapping.PID)
			}
		}
	}
	if p.file == nil {
		return
	}
	if p.file.refs--; p.file.refs > 0 {
		return
	}
	if p.file.handle != nil {
		p.file.handle.Close()
		delete(f.held, p.file)
	}
	if f.files[p.file.key] == p.file {
		delete(f.files, p.file.key)
	}
}

// open opens a pin's file for reading, or returns nil.
func (f *Files) open(p *pin) *os.File {
	f.mu.Lock()
	handle := p.file.handle
	if handle == nil && !f.closed {
		if handle, _ = f.roots.Find(&p.mapping, p.root); handle != nil {
			defer handle.Close()
		}
	}
	f.mu.Unlock()
	if handle == nil || !p.file.version.Describes(handle) {
		return nil
	}
	file, _ := opath.Reopen(handle)
	return file
}

// Close lets go of everything. What was not read by then stays unnamed.
func (f *Files) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	for file := range f.held {
		file.handle.Close()
	}
	for _, m := range f.perfMaps {
		m.closeFiles()
	}
	f.roots.Close()
	return nil
}
