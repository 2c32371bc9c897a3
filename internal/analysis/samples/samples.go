// Package samples replays a perf.data: it follows the threads and mappings of
// the file, so that each sample comes with its names and its stack.
package samples

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
	"sysreel/internal/file/perfdata"
	"sysreel/internal/symbol"
	"sysreel/internal/symbol/hotspot"
	"sysreel/internal/symbol/python"
)

// File is an open recording.
type File struct {
	*perfdata.Reader
	// Name is what messages call it.
	Name    string
	Symbols *symbol.Recorded
	// Written is when the file was last changed, or zero for a pipe.
	Written time.Time

	// OnLost and OnTask, if they are set, are called for those records, in time order with the samples.
	OnLost func(time, count uint64) error
	OnTask func(t *perfdata.Task) error

	closer io.Closer
	tasks  *tasks
	named  bool     // whether a profile or a list names its samples
	notes  []string // of its names and its profile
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
		UnixZero:  r.UnixZero,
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
	f := &File{Reader: r, Name: name, Written: origin.Ended, Symbols: symbol.NewRecorded(origin, sources)}
	f.Symbols.Note = func(text string) { f.notes = append(f.notes, text) }
	if r.Names != nil {
		if err := f.Symbols.UseNames(r.Names); err != nil {
			f.Symbols.Note(fmt.Sprintf("%s: %v", name, err))
		}
	}
	f.Symbols.AddRuntime(&hotspot.Recorded{})
	f.Symbols.AddRuntime(python.New(f.Symbols.Note))
	return f, nil
}

// Close closes the file, and those that names came from.
func (f *File) Close() {
	if f.Symbols.Close(); f.closer != nil {
		f.closer.Close()
	}
}

// Each reads the file and calls visit for each sample, in time order. The sample is valid until visit returns.
func (f *File) Each(visit func(*Resolved) error) error {
	f.tasks = newTasks(f.Symbols)
	p := &player{File: f, visit: visit, cgroups: map[uint64]string{}, is32Bit: f.Arch != "" && !strings.Contains(f.Arch, "64")}
	p.sample.player = p
	if err := f.Read(p); err != nil {
		if p.failed {
			return err
		}
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	return nil
}

// ThreadName returns the name that a thread has at the record that is being read.
func (f *File) ThreadName(tid uint32) string {
	return f.tasks.name(tid)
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
	if t.Lost > 0 && !t.SeparateMappings && f.named {
		add("if those include memory mappings, later samples may bear the names of code that was no longer there")
	}
	if t.LostMappings {
		add("changes to threads and memory mappings were lost while %s was recorded, so some samples have no names", f.Name)
	}
	if t.Unordered > 0 {
		add("%d records were out of order, so some samples may be named wrongly", t.Unordered)
	}
	if t.Records[perfdata.RecordAuxtrace] > 0 {
		add("the hardware trace (AUX data) in %s is not decoded: that is perf's job, so use perf report or perf script", f.Name)
	}
	if t.AUXGaps > 0 {
		add("gaps in the hardware trace: %d", t.AUXGaps)
	}
	problems := f.Symbols.Problems()
	for _, p := range problems[:min(len(problems), mostFiles)] {
		if p.Doubtful {
			add("%s %s", p.Path, p.Reason)
		} else {
			add("no symbols: %s %s", p.Path, p.Reason)
		}
	}
	if len(problems) > mostFiles {
		add("no symbols for %d more files", len(problems)-mostFiles)
	}
	return append(warnings, f.notes...)
}

// player implements perfdata.Handler.
type player struct {
	*File
	visit  func(*Resolved) error
	failed bool // The error came from visit, and not from the file.
	sample Resolved
	// is32Bit says that the recorded kernel does not have the upper half of 64-bit addresses to itself.
	is32Bit bool

	cgroups     map[uint64]string
	cgroupBytes int

	stack event.Stack
}

func (p *player) Sample(s *perfdata.Sample) error {
	p.sample.Sample, p.sample.Comm = s, p.tasks.name(s.TID)
	if p.Monotonic {
		p.Symbols.Advance(s.Time)
	}
	err := p.visit(&p.sample)
	p.failed = err != nil
	return err
}

func (p *player) Mmap(m *perfdata.Mmap) error {
	mapping := event.Mapping{
		PID: m.PID, Time: m.Time, Start: m.Start, Size: m.Size, Offset: m.Offset, Executable: true,
		Path: m.Path, BuildID: string(m.BuildID), Device: m.Device, Inode: m.Inode, Generation: m.Generation,
	}
	if mapping.BuildID == "" {
		mapping.BuildID = string(p.BuildIDs[m.Path])
	}
	if m.Kernel {
		p.Symbols.MapKernel(&mapping)
	} else if m.PID != perfdata.Nobody {
		p.Symbols.Map(&mapping)
	}
	return p.Symbols.Err()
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
