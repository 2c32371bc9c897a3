package probe

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sysreel/internal/host/opath"
	"sysreel/internal/host/procfs"
)

// A root is where a process's paths start, such as "/proc/1/root". Ours is "".
type root string

func rootOf(pid int) root {
	if pid == 0 {
		return ""
	}
	return root(fmt.Sprintf("/proc/%d/root", pid))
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

// read returns the start of a file, which is all of any reasonable text.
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
	name = strings.TrimSuffix(name, " (deleted)")
	want, _ := f.Stat()
	for _, path := range []string{name, string(r) + name} {
		if got, err := os.Stat(path); err == nil && os.SameFile(want, got) {
			return name, path
		}
	}
	return name, fallback
}

// Open opens a binary by its path, or else by the short name of a library or a
// command. If pid is not 0, names mean what they do to that process.
func Open(name string, pid int) (*Binary, error) {
	r, path := rootOf(pid), name
	if pid != 0 {
		dir, err := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid))
		if err != nil {
			return nil, fmt.Errorf("look into process %d: %w", pid, errors.Unwrap(err))
		}
		if !filepath.IsAbs(name) {
			path = filepath.Join(dir, name)
		}
	}
	b, err := openBinary(r, path, false)
	if err != nil && pid != 0 && !filepath.IsAbs(name) && strings.Contains(name, "/") {
		// Where the process shares our files, ./calc is more likely meant from where the user is.
		if own, _ := filepath.Abs(name); own != path {
			return openBinary(r, own, false)
		}
	}
	// A file here that cannot be probed must not give way to another of its name.
	if strings.Contains(name, "/") || !errors.Is(err, os.ErrNotExist) && !errors.Is(err, opath.ErrIrregular) {
		return b, err
	}
	if b, err := openMapped(name, pid); b != nil || err != nil {
		return b, err
	}
	for _, path := range slices.Concat(r.libraries(name), commands(name)) {
		if b, err := openBinary(r, path, false); err == nil && b.arch.machine == nativeArch().machine {
			return b, nil
		}
	}
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("no file, library or command is called %q", name)
	}
	return nil, err
}

// OpenProcess opens the executable that a process runs.
func OpenProcess(pid int) (*Binary, error) {
	return openBinary(rootOf(pid), fmt.Sprintf("/proc/%d/exe", pid), true)
}

// isLibrary reports whether a file goes by a short name, as libc.so.6 and libc-2.31.so do by libc and c.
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

// openMapped opens the library that a process has loaded. It returns nothing if there is none of that name.
func openMapped(name string, pid int) (*Binary, error) {
	if pid == 0 {
		return nil, nil
	}
	for _, m := range procfs.Mappings(pid) {
		if !filepath.IsAbs(m.Path) || !isLibrary(strings.TrimSuffix(m.Path, " (deleted)"), name) {
			continue
		}
		// map_files reaches a file that was replaced, and takes more privilege.
		if b, err := openBinary(rootOf(pid), m.File(pid), true); err == nil {
			return b, nil
		}
		return openBinary(rootOf(pid), m.Path, false)
	}
	return nil, nil
}

// libraries returns the files that a short name may stand for, in the dynamic loader's order.
func (r root) libraries(name string) (paths []string) {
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
		search(filepath.SplitList(os.Getenv("LD_LIBRARY_PATH"))...)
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
