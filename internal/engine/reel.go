package engine

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/file/outfile"
	"sysreel/internal/file/reel"
	"sysreel/internal/host/target"
	"sysreel/internal/source/capture"
)

// Reel says how a trace is recorded.
type Reel struct {
	// Runtimes keeps the CPU time of each thread, in place of the cgroup of each event.
	Runtimes bool
	// Keep, unless it is nil, makes a flight recorder. That holds so many bytes of the
	// newest events, and writes them at a trigger, at Trace.Dump or at the end.
	Keep *int64
	// Triggers are such as "EIO", "fsync:500ms", "SIGSEGV" and "fatal".
	Triggers []string
}

// ErrMixedOutput says that a recording would go to the command's own stdout.
var ErrMixedOutput = errors.New("the command's own output would be mixed into the recording")

// record puts a reel in the place of the format.
func (t *Trace) record(r *Reel, launches bool) (err error) {
	if err := refuseTerminal(t.output.Path); err != nil {
		return fmt.Errorf("a recording is not text, and %w", err)
	} else if t.output.Path == "-" && launches {
		return &FieldError{Field: "Path", Value: "-", Err: ErrMixedOutput}
	}
	if t.output.Append {
		return invalid("Append", nil, "nothing can be added to a recording")
	}
	// A replay may ask for any signal or exit.
	t.choice.Signal, t.choice.Exit = nil, nil
	if t.flight, err = t.newFlightRecorder(r); err != nil {
		return err
	}
	// A replay may ask for any path, and for a summary by cgroup.
	t.decode.WorkingDirectory = true
	t.capture.Summary = &capture.Summary{By: event.ByCgroup}
	if r.Runtimes {
		t.capture.Summary = &capture.Summary{By: event.ByThread, Runtime: true}
	}
	t.capture.Notices = t.capture.Notices || t.flight != nil && t.flight.watchesDeaths()

	t.format = format{name: "reel", sink: func(v *view, from *feed) event.Sink {
		info := t.describe()
		machine := reel.Machine{Symbols: from.decoder.SymbolFinder(from.kernelSymbol), CgroupPath: freshCgroupNamer(from.cgroupPath)}
		if info.Runtimes, info.Cgroups = r.Runtimes, !r.Runtimes; r.Runtimes {
			machine.Tallies = from.tallies
		}
		if t.flight != nil {
			return t.flight.sink(info, machine, v.to, from)
		}
		writer := reel.NewWriter(v.to, info, machine)
		writer.Heartbeat = outfile.IsStream(v.output.Path)
		return &announcedWriter{writer, v}
	}}
	return nil
}

func (t *Trace) describe() reel.Info {
	info := reel.Info{
		StringLimit: t.decode.StringLimit, Environment: t.decode.Env, Filtered: t.digests.Filtered,
		Syscalls: t.selected.AnySyscalls, OneThread: t.oneThread, Stacks: t.maxFrames > 0, Workloads: t.workloads != nil,
	}
	info.Why = t.capture.Evidence
	if names, allBut := t.selected.Syscalls.Listed(); allBut {
		info.Except = names
	} else {
		info.Only = names
	}
	info.Parents = t.parents
	var system unix.Utsname
	if unix.Uname(&system) == nil {
		info.Kernel = unix.ByteSliceToString(system.Release[:])
	}
	var err error
	if info.Types, err = decode.ExportTypes(t.decode.Types, t.session.Header.Sources); err != nil {
		t.reporter.Warn(fmt.Sprintf("a replay will show some structs and constants by number: keep the kernel's types: %v", err))
	}
	return info
}

// noteParents must run right after the attach, while the targets are still there.
func (t *Trace) noteParents() {
	t.parents = map[uint32]uint32{}
	for _, pid := range t.session.Processes() {
		t.parents[uint32(pid)] = uint32(target.ParentOf(pid))
	}
}

// freshCgroupNamer lists the cgroups again for each one that name does not know. A
// recording must name a cgroup while that still exists.
func freshCgroupNamer(name func(uint64) string) func(uint64) string {
	if name == nil {
		return nil
	}
	paths := map[uint64]string{}
	return func(id uint64) string {
		path, known := paths[id]
		if !known {
			if path = name(id); path == "" {
				name = target.CgroupNamer()
				path = name(id)
			}
			paths[id] = path
		}
		return path
	}
}

// announcedWriter reports at the end what it has written.
type announcedWriter struct {
	*reel.Writer
	view *view
}

func (w *announcedWriter) End(t *event.Totals) error {
	err := w.Writer.End(t)
	if err == nil {
		w.view.reporter.wrote(t.Events, w.view.to)
	}
	return err
}

func (r *Reporter) wrote(events uint64, to outfile.File) {
	noun := "events"
	if events == 1 {
		noun = "event"
	}
	r.Note(fmt.Sprintf("wrote %d %s to %s", events, noun, to.Name))
}
