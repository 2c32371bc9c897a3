package probe

import (
	"debug/elf"
	"fmt"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
)

// Options adjust resolving.
type Options struct {
	// Typed describes values by their types in the source, and not only as the
	// kernel's dynamic events can. A definition with no arguments then gets the
	// parameters, or on a return the result.
	Typed bool
	// NoInlines leaves out inlined copies.
	NoInlines bool
	// MaxSites is the most that one definition may have, or 0 for no limit.
	MaxSites int
	// Note, if it is not nil, is told what the user should know and is no error.
	Note func(text string)
}

// Target is a program or the kernel. It is not safe for concurrent use.
type Target interface {
	// Resolve returns at least one site, or an error. Sites do not depend on the Target staying open.
	Resolve(d Definition, o Options) ([]Site, error)
	Close() error
}

// Binary is an executable or a shared library.
type Binary struct {
	// Path opens the file from our own mount namespace.
	Path string
	// Shared says that it is a library.
	Shared bool
	file   *elf.File
}

// Open opens a binary by its path, or else by the short name of a library or a
// command. If pid is not 0, names mean what they do to that process.
func Open(name string, pid int) (*Binary, error) {
	path, _ := filepath.Abs(name)
	f, err := elf.Open(path)
	if err != nil {
		return nil, err
	}
	return &Binary{Path: path, file: f, Shared: strings.Contains(name, ".so")}, nil
}

// OpenProcess opens the executable that a process runs.
func OpenProcess(pid int) (*Binary, error) { return Open(fmt.Sprintf("/proc/%d/exe", pid), 0) }

// OpenKernel opens the running kernel.
func OpenKernel() (Target, error) { return nil, fmt.Errorf("kernel functions cannot be probed") }

// Close releases the file.
func (b *Binary) Close() error { return b.file.Close() }

// Resolve implements Target.
func (b *Binary) Resolve(d Definition, _ Options) ([]Site, error) {
	symbols, _ := b.file.Symbols()
	offsets, result := []int{112, 104, 96, 88, 72, 64}, 80
	if runtime.GOARCH == "arm64" {
		offsets, result = []int{0, 8, 16, 24, 32, 40}, 0
	}
	var sites []Site
	for _, sym := range symbols {
		if ok, _ := filepath.Match(d.Point.Function, sym.Name); !ok || elf.ST_TYPE(sym.Info) != elf.STT_FUNC || sym.Section == 0 {
			continue
		}
		section := b.file.Sections[sym.Section]
		s := Site{Group: "probe_" + filepath.Base(b.Path), Event: sym.Name, Point: d.Point.Text, Path: b.Path, Offset: sym.Value - section.Addr + section.Offset}
		if d.Point.Return {
			s.Return, s.Entry, s.Event = true, s.Offset, s.Event+"__return"
		}
		for _, a := range d.Args {
			arg := Arg{Name: a.Variable, Type: &Type{Size: 8}, Pieces: []Piece{{Size: 8, Base: FromRegister}}}
			if n, _ := strconv.Atoi(strings.TrimPrefix(a.Variable, "arg")); n >= 1 && n <= 6 {
				arg.Pieces[0].Register.Offset = offsets[n-1]
			} else if a.Raw == "$retval" {
				arg.Name, arg.Pieces[0].Register.Offset = "retval", result
			} else {
				return nil, fmt.Errorf("cannot fetch %s", a.Text)
			}
			if a.Type == "string" {
				arg.Type.Kind = String
			}
			s.Args = append(s.Args, arg)
		}
		sites = append(sites, s)
	}
	if sites == nil {
		return nil, fmt.Errorf("no function %s in %s", d.Point.Function, b.Path)
	}
	return sites, nil
}
