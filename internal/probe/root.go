package probe

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sysreel/internal/binary/cursor"
	"sysreel/internal/host/opath"
	"sysreel/internal/host/procfs"
)

// A root is a process's root directory, such as "/proc/1/root". Our own is "".
type root string

// rootOf takes a live thread of a process, or 0 for ourselves.
func rootOf(tid int) root {
	if tid == 0 {
		return ""
	}
	return root(fmt.Sprintf("/proc/%d/root", tid))
}

// open opens a regular file.
func (r root) open(path string) (*os.File, error) {
	if r == "" {
		return opath.Open(nil, path)
	}
	dir, err := opath.LookUp(nil, string(r))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return opath.Open(dir, path)
}

// read returns the first 32 MiB of a file.
func (r root) read(path string) ([]byte, error) {
	const limit = 32 << 20
	f, err := r.open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, limit))
}

// pathsOf returns the name of an open file within r, and a path that leads us to
// that very file. fallback is one that does so even if the file was deleted.
func (r root) pathsOf(f *os.File, fallback string) (name, path string) {
	name, _ = os.Readlink(fmt.Sprint("/proc/self/fd/", f.Fd()))
	name = strings.TrimSuffix(name, deleted)
	want, _ := f.Stat()
	for _, path := range []string{name, string(r) + name} {
		if got, err := os.Stat(path); err == nil && os.SameFile(want, got) {
			return name, path
		}
	}
	return name, fallback
}

// Open opens a binary by its path, or else by the short name of a library or a
// command. If pid is not 0, names mean what they do to that process, and a file
// that it has mapped is opened as it has it, even if the path now leads to another.
func Open(name string, pid int) (*Binary, error) {
	if pid == 0 {
		return (&finder{}).open(name)
	}
	tid := procfs.LiveThread(pid)
	dir, err := os.Readlink(fmt.Sprintf("/proc/%d/cwd", tid))
	if err != nil {
		return nil, fmt.Errorf("look into process %d: %w", pid, errors.Unwrap(err))
	}
	return (&finder{root: rootOf(tid), tid: tid, dir: dir, mappings: procfs.Mappings(tid)}).open(name)
}

// OpenFor is Open for a program that is about to be run. It also looks for a library
// in the directories that the program names.
func OpenFor(program, name string) (*Binary, error) {
	f := &finder{}
	if b, err := openBinary("", program, false); err == nil {
		_ = b.guarded(func() error {
			f.rpath, f.runpath = b.searchPath(elf.DT_RPATH), b.searchPath(elf.DT_RUNPATH)
			return nil
		})
		_ = b.Close()
	}
	return f.open(name)
}

// searchPath returns the directories that a tag of the dynamic segment lists.
func (b *Binary) searchPath(tag elf.DynTag) []string {
	offset, ok := b.file.dynamic()[tag]
	if !ok {
		return nil
	}
	list, origin := cursor.StringAt(b.file.linked(b.file.SectionByType(elf.SHT_DYNAMIC)), offset), filepath.Dir(b.name)
	return filepath.SplitList(strings.NewReplacer("$ORIGIN", origin, "${ORIGIN}", origin).Replace(string(list)))
}

// OpenProcess opens the executable that a process runs.
func OpenProcess(pid int) (*Binary, error) {
	tid := procfs.LiveThread(pid)
	return openBinary(rootOf(tid), fmt.Sprintf("/proc/%d/exe", tid), true)
}

// A finder finds files as one process does. The zero value finds them as we do.
type finder struct {
	root     root
	tid      int
	dir      string // the working directory
	mappings []procfs.Mapping
	// rpath and runpath are searched before and after LD_LIBRARY_PATH.
	rpath, runpath []string
}

func (f *finder) open(name string) (*Binary, error) {
	path := name
	if !filepath.IsAbs(name) && f.tid != 0 {
		path = filepath.Join(f.dir, name)
	}
	b, err := f.openPath(path)
	if err != nil && f.tid != 0 && !filepath.IsAbs(name) && strings.Contains(name, "/") {
		// If the process shares our files, ./calc is more likely meant from where the user is.
		if own, _ := filepath.Abs(name); own != path {
			return f.openPath(own)
		}
	}
	// A file that exists and cannot be probed must not give way to another of its name.
	if strings.Contains(name, "/") || !errors.Is(err, os.ErrNotExist) && !errors.Is(err, opath.ErrIrregular) {
		return b, err
	}
	if m := f.mapped(func(path string) bool { return isLibrary(path, name) || filepath.Base(path) == name }); m != nil {
		return f.openMapped(m)
	}
	for _, path := range slices.Concat(f.libraries(name), commands(name)) {
		if b, err := f.openPath(path); err == nil && b.arch.machine == nativeArch().machine {
			return b, nil
		} else if err == nil {
			_ = b.Close()
		}
	}
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("no file, library or command is called %q", name)
	}
	return nil, err
}

// deleted ends the name of a file that is open or mapped, and no longer has that name.
const deleted = " (deleted)"

// openPath prefers the file that the process mapped from a path to the one that is there now.
func (f *finder) openPath(path string) (*Binary, error) {
	b, err := openBinary(f.root, path, false)
	name := filepath.Clean(path)
	if err == nil {
		name = b.name // without symbolic links
	}
	m := f.mapped(func(path string) bool { return path == name })
	if m == nil {
		return b, err
	}
	if err == nil {
		_ = b.Close()
	}
	return f.openMapped(m)
}

// mapped returns a mapping of code from a file whose path is wanted, or nil.
func (f *finder) mapped(wanted func(path string) bool) *procfs.Mapping {
	for i, m := range f.mappings {
		if m.Executable && filepath.IsAbs(m.Path) && wanted(strings.TrimSuffix(m.Path, deleted)) {
			return &f.mappings[i]
		}
	}
	return nil
}

func (f *finder) openMapped(m *procfs.Mapping) (*Binary, error) {
	b, err := openBinary(f.root, m.File(f.tid), true)
	if !errors.Is(err, os.ErrPermission) {
		return b, err
	}
	path, gone := strings.CutSuffix(m.Path, deleted)
	if !gone {
		return openBinary(f.root, path, false)
	}
	exe := fmt.Sprintf("/proc/%d/exe", f.tid)
	if name, _ := os.Readlink(exe); name == m.Path {
		return openBinary(f.root, exe, true)
	}
	return nil, fmt.Errorf("%s has been deleted or replaced since the process loaded it, and only root can reach the old file", path)
}

// isLibrary reports whether a short name stands for a file. Both libc and c stand for libc.so.6 and for libc-2.31.so.
func isLibrary(path, name string) bool {
	base := filepath.Base(path)
	for _, name := range []string{name, "lib" + name} {
		rest, ok := strings.CutPrefix(base, name)
		versioned := len(rest) > 1 && (rest[0] == '-' || rest[0] == '.') && isDigit(rest[1])
		if ok && strings.Contains(base, ".so") && (rest == "" || strings.HasPrefix(rest, ".so") || versioned) {
			return true
		}
	}
	return false
}

// libraries returns the files that a short name may stand for, in the dynamic loader's order.
func (f *finder) libraries(name string) (paths []string) {
	r := f.root
	search := func(dirs ...string) {
		for _, dir := range dirs {
			entries, _ := os.ReadDir(string(r) + dir)
			for _, e := range entries {
				if isLibrary(e.Name(), name) {
					paths = append(paths, filepath.Join(dir, e.Name()))
				}
			}
		}
	}
	if r == "" {
		search(slices.Concat(f.rpath, filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), f.runpath)...)
	}
	// Every format of the cache ends with the paths, as C strings.
	cache, _ := r.read("/etc/ld.so.cache")
	for path := range bytes.SplitSeq(cache, []byte{0}) {
		if bytes.HasPrefix(path, []byte("/")) && isLibrary(string(path), name) {
			paths = append(paths, string(path))
		}
	}
	search("/lib", "/usr/local/lib", "/usr/lib", "/lib64", "/usr/lib64")
	return paths
}

func commands(name string) (paths []string) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}
