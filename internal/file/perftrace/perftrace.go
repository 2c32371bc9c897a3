// Package perftrace plays the perf.data of perf trace record as a trace. Such a
// file has the registers of each syscall and none of its memory, so the calls
// come without snapshots.
package perftrace

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"sysreel/internal/abi"
	"sysreel/internal/analysis/samples"
	"sysreel/internal/event"
	"sysreel/internal/file/perfdata"
	"sysreel/internal/symbol"
)

// advanceEvery is how many samples lie between two calls of Advance.
const advanceEvery = 4096

// Trace is an open file.
type Trace struct {
	// Header gets its Start in Play.
	Header event.Header
	// WallClock says that Header.UnixZero is known, which takes perf record -k.
	WallClock bool
	// MaxFrames bounds stacks, which are left out at 0. It starts at the most there can be.
	MaxFrames int

	file   *samples.File
	events []traceEvent // by index
}

// A traceEvent is an entry or an exit of syscalls, or else a source.
type traceEvent struct {
	entry, exit bool
	source      int // or -1 for none
}

// Open reads the start of a file, or of standard input for "-".
func Open(path string) (*Trace, error) {
	f, err := samples.Open(path, symbol.Sources{Lines: true})
	if err != nil {
		return nil, err
	}
	t, err := New(f)
	if err != nil {
		f.Close()
	}
	return t, err
}

// SetView says what stacks show of programs in other languages.
func (t *Trace) SetView(v event.FrameView) { t.file.Symbols.View = v }

// New makes a trace of a recording that has not been read yet.
func New(f *samples.File) (*Trace, error) {
	t := &Trace{Header: event.Header{UnixZero: f.UnixZero}, WallClock: f.WallClock, MaxFrames: samples.MaxFrames, file: f}
	for _, e := range f.Events {
		if e.Tracepoint() && e.Format == "" {
			return nil, fmt.Errorf("%s is cut short before the formats of its tracepoints, which perf writes last", f.Name)
		}
		te := traceEvent{entry: isSyscall(e, "sys_enter"), exit: isSyscall(e, "sys_exit"), source: -1}
		if !te.entry && !te.exit && !e.Dummy() {
			te.source, t.Header.Sources = len(t.Header.Sources), append(t.Header.Sources, sourceOf(e))
		}
		t.events = append(t.events, te)
	}
	switch f.Arch {
	case "x86_64":
		t.Header.ABI = abi.AMD64
	case "aarch64", "arm64":
		t.Header.ABI = abi.ARM64
	case "":
		return nil, fmt.Errorf("%s does not tell its architecture; sysreel script lists its samples", f.Name)
	default:
		return nil, fmt.Errorf("%s is from a machine of the kind %q, whose syscalls sysreel does not know", f.Name, f.Arch)
	}
	return t, nil
}

// HasSyscalls reports whether the file was recorded with syscalls.
func (t *Trace) HasSyscalls() bool {
	return slices.ContainsFunc(t.events, func(e traceEvent) bool { return e.entry })
}

// HasStacks reports whether any of the file's events was recorded with stacks.
func (t *Trace) HasStacks() bool {
	return slices.ContainsFunc(t.file.Events, (*perfdata.Event).HasStacks)
}

func sourceOf(e *perfdata.Event) event.Source {
	s := event.Source{Name: e.Name, Kind: event.Counter, Format: e.Format}
	faults := e.Type == unix.PERF_TYPE_SOFTWARE && e.Has(unix.PERF_SAMPLE_ADDR)
	switch {
	case e.Tracepoint():
		s.Kind = event.Tracepoint
	case faults && e.Config == unix.PERF_COUNT_SW_PAGE_FAULTS_MAJ:
		s.Name, s.Kind = "majfault", event.MajorFault
	case faults && e.Config == unix.PERF_COUNT_SW_PAGE_FAULTS_MIN:
		s.Name, s.Kind = "minfault", event.MinorFault
	}
	if e.HasStacks() {
		s.MaxFrames = samples.MaxFrames
	}
	return s
}

// Close closes the file.
func (t *Trace) Close() { t.file.Close() }

// KernelSymbol names an address of the recorded kernel.
func (t *Trace) KernelSymbol(addr uint64) (name string, offset uint64, ok bool) {
	return t.file.Symbols.KernelSymbol(addr)
}

// Play sends the whole trace to sink, once.
func (t *Trace) Play(sink event.Sink) (event.Totals, error) {
	p := &player{Trace: t, sink: sink, threads: map[uint32]*pending{}, execs: map[uint32]uint32{}}
	p.waiting.init()
	p.blocked.init()
	t.file.OnLost, t.file.OnTask = p.lose, p.task
	err := t.file.Each(p.play)
	if p.sinkErr != nil {
		return p.totals, p.sinkErr
	}
	if err != nil {
		if p.begun {
			p.finishAll(event.Detached)
			_ = sink.Advance(p.now) // the file's error comes first
		}
		return p.totals, err
	}
	p.reach(p.now)
	p.finishAll(event.Detached)
	for _, warning := range t.file.Warnings() {
		p.note(warning)
	}
	if f := &t.file.Totals; f.Cut || f.Lost > 0 && !p.totals.MaybeMissed {
		p.tellOfLoss()
	}
	err = sink.End(&p.totals) // which a filter changes
	return p.totals, err
}

type player struct {
	*Trace
	sink    event.Sink
	sinkErr error
	totals  event.Totals
	begun   bool
	now     uint64
	count   int
	sample  event.Sample
	// mappingsLost is set during a gap in the mappings.
	mappingsLost bool

	forks   event.Forks
	threads map[uint32]*pending
	// execs has for a process the thread that has last begun an exec.
	execs map[uint32]uint32
	// Each pending call is in one of these, oldest first.
	waiting, blocked list
	spare            []*pending
}

// reach moves time on. Records that came too late take the present time.
func (p *player) reach(time uint64) {
	if p.now = max(p.now, time); !p.begun {
		p.begun, p.Header.Start = true, p.now
		p.sink.Begin(&p.Header)
	}
	for c := p.waiting.first(); c != nil && p.now-c.entered >= event.BlockedAfter; c = p.waiting.first() {
		c.unlink()
		p.blocked.push(c)
		p.sink.Blocked(&c.Call)
	}
}

func (p *player) play(s *samples.Resolved) (err error) {
	p.reach(s.Time)
	switch e := p.events[s.Event.Index]; {
	case e.entry:
		err = p.enter(s)
	case e.exit:
		err = p.leave(s)
	case e.source >= 0:
		p.show(s, &p.Header.Sources[e.source])
	}
	if p.count++; err == nil && p.count%advanceEvery == 0 {
		p.sinkErr = p.sink.Advance(p.now)
		return p.sinkErr
	}
	return err
}

func (p *player) taskOf(s *samples.Resolved) event.Task {
	t := event.Task{PID: s.PID, TID: s.TID}
	copy(t.Comm[:len(t.Comm)-1], s.Comm)
	p.forks.Label(&t)
	return t
}

func (p *player) show(s *samples.Resolved, source *event.Source) {
	e := &p.sample
	e.Task, e.Time, e.CPU, e.Source, e.Raw = p.taskOf(s), p.now, uint16(s.CPU), source, s.Raw
	e.Code, e.Data = event.Frame{}, event.Frame{Addr: s.Addr}
	if source.Kind != event.Tracepoint {
		e.Code = s.Code()
	}
	p.fillStack(&e.Stack, s)
	p.totals.Events++
	p.sink.Sample(e)
}

func (p *player) fillStack(stack *event.Stack, s *samples.Resolved) {
	if stack.Frames, stack.Cut = stack.Frames[:0], false; p.MaxFrames == 0 || !s.Event.HasStacks() {
		return
	}
	frames := s.Frames(p.MaxFrames + 1)
	stack.MaxFrames, stack.Cut = p.MaxFrames, len(frames) > p.MaxFrames
	stack.Frames = append(stack.Frames, frames[:min(len(frames), p.MaxFrames)]...)
}

func (p *player) note(text string) {
	p.sink.Note(&event.Note{Time: p.now, Text: text})
}

// lose ends every pending call, since the exit that follows may be another's.
// perf counts records, of which a call has two, so the number of events is not known.
func (p *player) lose(time, _ uint64) error {
	p.reach(time)
	p.finishAll(event.NoReturn)
	p.tellOfLoss()
	return nil
}

func (p *player) tellOfLoss() {
	p.totals.MaybeMissed = true
	p.sink.Loss(&event.Loss{Time: p.now, MaybeMissed: true})
}
