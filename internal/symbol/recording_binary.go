package symbol

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sysreel/internal/binary/object"
	"sysreel/internal/host/opath"
)

// Identity is what a recording tells of a mapped file. What it does not tell is empty.
type Identity struct {
	Path                      string
	BuildID                   string // its bytes
	Device, Inode, Generation uint64
}

// Binary is a file that a recording has mapped, the kernel or one of its modules.
type Binary struct {
	Identity
	// Problem says why it gives no names, once it has been asked for one.
	Problem string

	object    *object.Object
	file      *os.File
	size      int
	generated *generatedCode
}

func (b *Binary) isFile() bool { return b != nil && b.Path != anonymousName }

func (b *Binary) unload() {
	if b.file != nil {
		b.file.Close()
	}
	b.object, b.file, b.generated, b.size = nil, nil, nil, 0
}

func (r *Recording) giveUp(b *Binary, problem string) {
	if b.Problem == "" {
		b.Problem, r.unnamed = problem, append(r.unnamed, b)
	}
}

// consult calls ask with the object of c and its address in that, if there are such.
func (r *Recording) consult(c *Code, ask func(o *object.Object, addr uint64)) {
	b := c.Binary
	if b.Problem != "" || b.Path != vdsoName && !strings.HasPrefix(b.Path, "/") {
		return
	}
	// debug/elf does not promise to withstand hostile files.
	defer func() {
		if recover() != nil {
			r.giveUp(b, "is malformed")
		}
	}()
	if b.object == nil && !r.load(b) {
		return
	}
	if addr, ok := b.object.Address(c.Offset - before(c.role)); ok {
		ask(b.object, addr+before(c.role))
	}
	size := b.object.Size()
	r.tables, b.size = r.tables+size-b.size, size
}

// makeRoom is for a binary that is about to be loaded.
func (r *Recording) makeRoom(b *Binary) {
	if len(r.loaded) >= maxOpen || r.tables > 4*tableBudget {
		r.Close()
	}
	r.loaded = append(r.loaded, b)
}

func (r *Recording) load(b *Binary) bool {
	r.makeRoom(b)
	contents, problem := r.search(b)
	if contents == nil {
		r.giveUp(b, problem)
		return false
	}
	var err error
	if b.object, err = object.Open(recordedSource{contents, b.Path, r.sources.Root}); err != nil {
		r.giveUp(b, "is no ELF file")
		return false
	}
	b.object.NoLines = !r.sources.Lines
	return true
}

// search returns the contents of b, or else why it has none. It sets b.file.
func (r *Recording) search(b *Binary) (contents io.ReaderAt, problem string) {
	id := []byte(b.BuildID)
	paths := []string{r.cached(id, "elf")}
	if b.Path == vdsoName {
		own := bytes.NewReader(readOwnVDSO())
		if sameID(id, object.BuildID(own)) || len(id) == 0 && r.sameKernel() {
			return own, ""
		}
		paths, problem = []string{r.cached(id, "vdso")}, "is not known to be this machine's"
	} else {
		name := strings.TrimSuffix(b.Path, " (deleted)")
		paths, problem = append([]string{filepath.Join(r.sources.Root, name)}, paths...), "is not here, or cannot be read"
		if r.sources.Root != "" && len(id) > 0 {
			paths = append(paths, name)
		}
	}
	for _, path := range paths {
		f := openRegular(path)
		if f == nil {
			continue
		}
		if problem = r.mismatch(b, f); problem == "" {
			b.file = f
			return f, ""
		}
		f.Close()
	}
	return nil, problem
}

// mismatch says why f may not be taken for b, or returns "".
func (r *Recording) mismatch(b *Binary, f *os.File) string {
	if b.BuildID != "" {
		if !sameID([]byte(b.BuildID), object.BuildID(f)) {
			return "has changed since the recording"
		}
		return ""
	}
	if r.sources.Root != "" {
		return "" // the user vouches for it
	}
	v, _ := versionOf(f)
	if b.Inode == 0 || !isInode(f, v, b.Device, b.Inode, false) {
		return "is not the file that was mapped, and the recording has no build id for it"
	}
	// A file can be written over, and its number given to the next.
	generation, err := unix.IoctlGetUint32(int(f.Fd()), getVersion)
	if err == nil && b.Generation != 0 && generation != uint32(b.Generation) ||
		!r.origin.Ended.IsZero() && time.Unix(v.modified.Sec, int64(v.modified.Nsec)).After(r.origin.Ended) {
		return "has changed since the recording"
	}
	return ""
}

// getVersion is FS_IOC_GETVERSION, which gives an inode's generation.
const getVersion = 0x80087601

// sameID allows for a recording that has cut or padded an id to 20 bytes.
func sameID(recorded, actual []byte) bool {
	var a, b [20]byte
	copy(a[:], recorded)
	copy(b[:], actual)
	return a == b && len(recorded) > 0 && len(actual) > 0
}

// cached returns the path that a file of a build id would have in the cache, or "".
func (r *Recording) cached(id []byte, name string) string {
	if len(id) < 2 || r.sources.Cache == "" {
		return ""
	}
	return fmt.Sprintf("%s/.build-id/%x/%x/%s", r.sources.Cache, id[:1], id[1:], name)
}

// openRegular opens a path that a hostile recording may have chosen, or returns nil.
func openRegular(path string) *os.File {
	handle, err := opath.LookUp(nil, path)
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

// recordedSource implements object.Source.
type recordedSource struct {
	io.ReaderAt
	path, root string
}

func (s recordedSource) Path() string { return s.path }

func (s recordedSource) Others(path string) iter.Seq[io.ReaderAt] {
	paths := []string{path}
	if s.root != "" {
		paths = []string{filepath.Join(s.root, path), path}
	}
	return func(yield func(io.ReaderAt) bool) {
		for _, path := range paths {
			if f := openRegular(path); f != nil {
				more := yield(f)
				if f.Close(); !more {
					return
				}
			}
		}
	}
}
