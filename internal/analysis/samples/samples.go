// Package samples replays a perf.data: it follows the threads and mappings of
// the file, so that each sample comes with its names and its stack.
package samples

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"sysreel/internal/file/perfdata"
	"sysreel/internal/symbol"
)

// File is an open recording.
type File struct {
	*perfdata.Reader
	// Name is what messages call it.
	Name    string
	Symbols *symbol.Recording

	// OnLost and OnTask, if they are set, hear of those records in their places among the samples.
	OnLost func(time, count uint64) error
	OnTask func(t *perfdata.Task) error

	closer io.Closer
}

// Open opens a path, or standard input for "-".
func Open(path string, sources symbol.Sources) (*File, error) {
	if path == "-" {
		return New(os.Stdin, "stdin", sources)
	}
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if info, err := source.Stat(); err == nil && info.IsDir() {
		source.Close()
		return nil, fmt.Errorf("%s is a directory: sysreel does not read what perf record writes with --threads or --kcore", path)
	}
	f, err := New(source, path, sources)
	if err != nil {
		source.Close()
		return nil, err
	}
	f.closer = source
	return f, nil
}

// New reads the start of a recording.
func New(source io.Reader, name string, sources symbol.Sources) (*File, error) {
	r, err := perfdata.NewReader(source)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var u unix.Utsname
	_ = unix.Uname(&u) // it fails only for a bad pointer
	origin := symbol.Origin{
		// For a cut file. Code of another instruction set is never unwound by this one's rules.
		Arch:      cmp.Or(r.Arch, unix.ByteSliceToString(u.Machine[:])),
		OSRelease: r.OSRelease,
		KernelID:  r.BuildIDs[perfdata.KernelName],
		Local:     r.Hostname == unix.ByteSliceToString(u.Nodename[:]),
	}
	if file, ok := source.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			origin.Ended = info.ModTime()
		}
	}
	if home, err := os.UserHomeDir(); err == nil && sources.Cache == "" {
		sources.Cache = filepath.Join(home, ".debug")
	}
	return &File{Reader: r, Name: name, Symbols: symbol.NewRecording(origin, sources)}, nil
}

// Close closes the file, and those that names came from.
func (f *File) Close() {
	if f.Symbols.Close(); f.closer != nil {
		f.closer.Close()
	}
}

// Each reads the file and calls visit for each sample, in time order. The sample is valid until visit returns.
func (f *File) Each(visit func(*Sample) error) error {
	p := &player{File: f, visit: visit, tasks: newTasks(f.Symbols), cgroups: map[uint64]string{}}
	p.sample.player = p
	p.user.Register = func(i int) uint64 { return p.sample.Registers.At(i) }
	if err := f.Read(p); err != nil {
		if p.failed {
			return err
		}
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	return nil
}

// Warnings returns what a reader of the results must know, once the file is read.
func (f *File) Warnings() (warnings []string) {
	const mostFiles = 10
	add := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	t := &f.Totals
	if t.Cut {
		add("%s is cut short; this is all that is whole of it", f.Name)
	}
	if t.Lost > 0 {
		add("%d records were lost while %s was recorded", t.Lost, f.Name)
	}
	if t.Unordered > 0 {
		add("%d records were out of order, so some samples may be named wrongly", t.Unordered)
	}
	if t.Records[perfdata.RecordAuxtrace] > 0 {
		add("the hardware trace (AUX data) in %s is not decoded", f.Name)
	}
	unnamed := f.Symbols.Unnamed()
	for _, b := range unnamed[:min(len(unnamed), mostFiles)] {
		add("no symbols: %s %s", b.Path, b.Problem)
	}
	if len(unnamed) > mostFiles {
		add("no symbols for %d more files", len(unnamed)-mostFiles)
	}
	return warnings
}

// player implements perfdata.Handler.
type player struct {
	*File
	visit  func(*Sample) error
	failed bool // visit did, so the error is not the file's
	tasks  *tasks
	sample Sample

	cgroups     map[uint64]string
	cgroupBytes int

	user   symbol.UserState
	frames []symbol.Frame
}

func (p *player) Sample(s *perfdata.Sample) error {
	p.sample.Sample, p.sample.Comm = s, p.tasks.name(s.TID)
	err := p.visit(&p.sample)
	p.failed = err != nil
	return err
}

func (p *player) Mmap(m *perfdata.Mmap) error {
	id := symbol.Identity{Path: m.Path, BuildID: string(m.BuildID), Device: m.Device, Inode: m.Inode, Generation: m.Generation}
	if id.BuildID == "" {
		id.BuildID = string(p.BuildIDs[m.Path])
	}
	switch {
	case m.Kernel:
		return p.Symbols.MapKernel(m.Start, m.Size, m.Offset, id)
	case m.PID == symbol.KernelPID:
		return nil
	}
	return p.Symbols.Map(m.PID, m.Start, m.Size, m.Offset, id)
}

func (p *player) Task(t *perfdata.Task) error {
	if err := p.tasks.change(t); err != nil || p.OnTask == nil {
		return err
	}
	return p.OnTask(t)
}

func (p *player) Cgroup(id uint64, path string) error {
	const most = 32 << 20
	if p.cgroupBytes += 64 + len(path); p.cgroupBytes > most {
		return fmt.Errorf("more than %d MiB of cgroups", most>>20)
	}
	p.cgroups[id] = path
	return nil
}

func (p *player) Lost(time, count uint64) error {
	if p.OnLost == nil {
		return nil
	}
	return p.OnLost(time, count)
}
