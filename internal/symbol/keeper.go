package symbol

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
	"sysreel/internal/host/mapfile"
	"sysreel/internal/host/opath"
	"sysreel/internal/host/procfs"
)

// maxCopied bounds the bytes of all the copies of a Keeper.
const maxCopied = 512 << 20

// Keeper keeps the files that are mapped during a recording within reach until its end, when
// Recorded names the samples. A handle keeps its mount from being unmounted, so only files
// on a root mount are held. Others are copied if our own root does not lead to them.
type Keeper struct {
	roots    *mapfile.Roots
	files    map[identity]*keptFile
	perfMaps map[uint32]*perfMap
	// room is how many more descriptors may be held.
	room    int
	copied  uint64
	copying sync.WaitGroup

	created      time.Time
	ownMount     uint64
	ownNamespace string
}

type keptFile struct {
	handle  *os.File // nil if the file is left where it is
	version mapfile.Version
	isCopy  bool
	// stale says that the original has changed since it was copied.
	stale bool
	root  *mapfile.Root
}

// NewKeeper returns a Keeper that must be closed.
func NewKeeper() *Keeper {
	k := &Keeper{files: map[identity]*keptFile{}, perfMaps: map[uint32]*perfMap{}, room: fileLimit(), created: time.Now()}
	k.roots, k.ownMount = mapfile.NewRoots(min(maxRoots, k.room)), mountOf(unix.AT_FDCWD, "/")
	k.ownNamespace, _ = os.Readlink("/proc/self/ns/mnt")
	return k
}

func mountOf(dir int, path string) uint64 {
	var st unix.Statx_t
	_ = unix.Statx(dir, path, unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, unix.STATX_MNT_ID, &st) // No mount has the id 0.
	return st.Mnt_id
}

func keeperKey(m *event.Mapping) identity {
	return identity{path: m.Path, device: m.Device, inode: m.Inode, generation: m.Generation}
}

// Note takes a mapping of code, as soon as it is known.
func (k *Keeper) Note(m *event.Mapping) {
	anonymous, known := isAnonymous(m.Path), k.files[keeperKey(m)]
	switch {
	case k.room <= 0 || len(k.files)+len(k.perfMaps) >= maxModules:
		return
	case anonymous && k.perfMaps[m.PID] != nil:
		return
	case !anonymous && (m.Inode == 0 || !strings.HasPrefix(m.Path, "/") || known != nil && !known.isCopy):
		return
	}
	// The root of another mount namespace is nobody's to unmount, and stays held. That of a chroot may be.
	root := k.roots.Hold(m.PID)
	namespace, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/mnt", m.PID))
	contained := root != nil && namespace != "" && namespace != k.ownNamespace
	if !contained {
		defer k.roots.Release(root)
	}
	if anonymous {
		if p, running := procfs.Describe(int(m.PID)); running && (contained || root == nil) {
			if k.perfMaps[m.PID] = perfMapOf(p, root, nil); contained {
				k.room--
			}
		}
		return
	}
	handle, version := k.roots.Find(m, root)
	if handle == nil {
		return
	}
	if known != nil {
		known.stale = known.stale || version != known.version
		handle.Close()
		return
	}
	f := &keptFile{version: version}
	if k.files[keeperKey(m)] = f; contained {
		f.root = root
	}
	switch mount := mountOf(int(handle.Fd()), ""); {
	case mount == k.ownMount || contained && mount == mountOf(int(root.Dir().Fd()), ""):
		f.handle = handle
	case isAt(m.Path, version):
		handle.Close()
		return
	case isJITDump(m.Path) && contained: // It is still growing.
		f.handle = handle
	case isJITDump(m.Path) || k.copied+version.Size > maxCopied:
		handle.Close()
		return
	default:
		f.isCopy, k.copied = true, k.copied+version.Size
		k.copying.Go(func() { f.handle = copyOf(handle, version) })
	}
	k.room--
}

// isAt reports whether a path in our own root leads to a file.
func isAt(path string, v mapfile.Version) bool {
	handle, err := opath.LookUp(nil, path)
	if err != nil {
		return false
	}
	defer handle.Close()
	return v.Describes(handle)
}

// copyOf closes a handle, and returns a copy of its file that has no name, or nil.
func copyOf(handle *os.File, v mapfile.Version) *os.File {
	defer handle.Close()
	from, err := opath.Reopen(handle)
	if err != nil {
		return nil
	}
	defer from.Close()
	to, err := os.OpenFile(os.TempDir(), os.O_RDWR|unix.O_TMPFILE, 0o600)
	if err != nil {
		return nil
	}
	if _, err := io.CopyN(to, from, int64(v.Size)); err != nil || !v.Describes(from) {
		to.Close()
		return nil
	}
	return to
}

// file returns what is kept of the file of a mapping, or nil. k may be nil.
func (k *Keeper) file(m *event.Mapping) *keptFile {
	if k == nil {
		return nil
	}
	k.copying.Wait()
	if f := k.files[keeperKey(m)]; f != nil && f.handle != nil && !f.stale {
		return f
	}
	return nil
}

func (f *keptFile) candidate() mapfile.Candidate {
	return mapfile.Candidate{Path: fmt.Sprint("/proc/self/fd/", f.handle.Fd()), ViaProcess: true}
}

// Close lets go of everything.
func (k *Keeper) Close() {
	k.copying.Wait()
	for _, f := range k.files {
		if f.handle != nil {
			f.handle.Close()
		}
	}
	for _, m := range k.perfMaps {
		m.closeFiles()
	}
	k.roots.Close()
}
