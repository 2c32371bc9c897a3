package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/file/outfile"
	"sysreel/internal/output"
	"sysreel/internal/selection"
	"sysreel/internal/source/merge"
)

// Recording is an input of a Merge.
type Recording struct {
	// Name is the file's path, or "-" for stdin. It labels the events if the file names no host.
	Name string
	// File may be a pipe. It is nil for a machine that has failed to give a recording, which
	// makes the trace incomplete.
	File *os.File
}

// Merge shows several recordings as one trace. It joins these stages:
//
//	files -> merger -> descendants, for each file -> view
type Merge struct {
	view
	inputs []*Replay
	hosts  []string
	merger *merge.Merger
	from   feed
}

// NewMerge reads the start of each recording, and checks that all hold what c asks for.
func NewMerge(recordings []Recording, c Config) (_ *Merge, err error) {
	if len(recordings) > event.MaxMachines {
		return nil, fmt.Errorf("%d recordings are too many: at most %d can be merged", len(recordings), event.MaxMachines)
	}
	// What is wrong with c alone is not the fault of a file.
	if _, err := newView(new(c)); err != nil {
		return nil, err
	}
	m := &Merge{}
	defer func() {
		if err != nil {
			m.Close()
		}
	}()
	var missing []string
	for _, r := range recordings {
		if r.File == nil {
			missing = append(missing, r.Name)
		} else if err := m.add(r, c); err != nil && strings.HasPrefix(err.Error(), r.Name+": ") {
			return nil, err
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", r.Name, err)
		}
	}
	if len(m.inputs) == 0 {
		return nil, errors.New("there is no recording to show")
	}
	m.merger = merge.New(m.mergerInputs(), missing)
	m.view, m.from = m.inputs[0].view, m.inputs[0].from
	if err := m.joinDecoding(); err != nil {
		return nil, err
	}
	m.joinFeeds()
	m.joinChoices()
	return m, nil
}

func (m *Merge) add(r Recording, c Config) error {
	// The start of a pipe can be read only once, so this cannot wait for the replay.
	if stat, err := r.File.Stat(); err == nil && slices.ContainsFunc(m.inputs, func(other *Replay) bool { return os.SameFile(other.stat, stat) }) {
		return errors.New("the file is given twice, so its events would count twice")
	}
	replay, err := NewReplay(r.File, r.Name, c)
	if err != nil {
		return err
	}
	m.inputs, m.hosts = append(m.inputs, replay), append(m.hosts, cmp.Or(replay.info.Header.Host, r.Name))
	switch {
	case (replay.perf == nil) != (m.inputs[0].perf == nil):
		return errors.New("a perf.data cannot be merged with a file of trace record, since it lacks the memory of calls")
	case replay.perf != nil && !replay.perf.WallClock:
		return fmt.Errorf("recordings are merged by their wall clocks, and %w", ErrNoPerfClock)
	}
	return nil
}

func (m *Merge) mergerInputs() (inputs []merge.Input) {
	for i, r := range m.inputs {
		input := merge.Input{Host: m.hosts[i], Play: r.perf.Play, Stop: r.from.stop}
		if r.reel != nil {
			input.Play = r.reel.Play
		}
		if d := r.descendants; d != nil {
			input.Ended = d.Caveats
			input.Wrap = func(next event.Sink, shift uint64) event.Sink {
				d.Sink, d.Shift = next, shift
				return d
			}
		}
		inputs = append(inputs, input)
	}
	return inputs
}

// joinDecoding makes one decoder, which shows only what every recording has. A call names its
// own ABI, but the fields of a tracepoint take their meaning from the kernel.
func (m *Merge) joinDecoding() error {
	first := &m.inputs[0].info
	var mixedTypes, mixedABIs, tracepoints, ofSyscalls bool
	for _, r := range m.inputs {
		m.decode.StringLimit = min(m.decode.StringLimit, r.decode.StringLimit)
		m.decode.Env = m.decode.Env && r.decode.Env
		mixedTypes = mixedTypes || !bytes.Equal(r.info.Types, first.Types) && r.info.Kernel != first.Kernel
		mixedABIs = mixedABIs || r.info.Header.ABI != first.Header.ABI
		for _, s := range r.info.Header.Sources {
			tracepoints = tracepoints || s.Kind == event.Tracepoint
			ofSyscalls = ofSyscalls || strings.HasPrefix(s.Name, "syscalls:") || strings.HasPrefix(s.Name, "raw_syscalls:")
		}
	}
	if mixedABIs && ofSyscalls {
		return errors.New("the tracepoints of syscalls cannot be merged across architectures: record the syscalls themselves")
	}
	if mixedTypes && tracepoints {
		m.decode.Types = nil
		m.remarks = append(slices.Clip(m.remarks), "the recordings are of different kernels, so some constants and structs are shown by number")
	}
	m.from.decoder = decode.New(m.decode)
	return nil
}

func (m *Merge) current() *Replay { return m.inputs[m.merger.Current()] }

// joinFeeds sends each question about a machine to the recording of that machine.
func (m *Merge) joinFeeds() {
	from := &m.from
	for _, r := range m.inputs {
		from.startsLate = from.startsLate || r.from.startsLate
		from.noSyscalls = from.noSyscalls && r.from.noSyscalls
		m.digests.Filtered = m.digests.Filtered || r.digests.Filtered || r.from.noSyscalls && r.missesSyscalls()
	}
	m.oneThread, from.stop, from.cgroupPath = false, m.merger.Stop, nil
	from.kernelSymbol = func(addr uint64) (string, uint64, bool) { return m.current().from.kernelSymbol(addr) }
	if m.inputs[0].reel == nil {
		return
	}
	from.mergedCgroupPath = func(machine uint32, id uint64) string { return m.inputs[machine].from.cgroupPath(id) }
	from.tallies = func(add func(*event.Tally)) (err error) {
		for i, r := range m.inputs {
			err = errors.Join(err, r.from.tallies(func(t *event.Tally) {
				m.merger.Adopt(i, t)
				add(t)
			}))
		}
		return err
	}
}

// joinChoices asks the predicates of the recording that an event is from, since those were
// compiled for its cgroups and sources. The delay and the timeout are those of the whole.
func (m *Merge) joinChoices() {
	c := &m.choice
	c.Stop = m.merger.Stop
	for _, r := range m.inputs {
		c.NoNotices = c.NoNotices && r.choice.NoNotices
		if r.choice.Thread != nil {
			c.Thread = func(t *event.Task, cpu uint16, cgroup uint64) bool {
				takes := m.current().choice.Thread
				return takes == nil || takes(t, cpu, cgroup)
			}
		}
		if r.choice.Call != nil {
			c.Call = func(call *event.Call) bool { return passes(m.chosen().Call, call) }
		}
		if r.choice.Sample != nil {
			c.Sample = func(*event.Sample) bool { return passes(m.chosen().Sample, m.merger.RecordedSample()) }
		}
	}
}

func (m *Merge) chosen() *selection.Choice { return &m.current().choice }

func passes[T any](predicate func(*T) bool, e *T) bool { return predicate == nil || predicate(e) }

// Run shows the trace to its end, or until ctx ends.
func (m *Merge) Run(ctx context.Context) (totals event.Totals, err error) {
	if err := m.openOutput(); err != nil {
		return totals, err
	}
	totals, err = m.merger.Play(m.attend(ctx, m.sink(&m.from), nil, 0))
	if err = cmp.Or(err, m.to.Close()); err != nil {
		return totals, err
	}
	// On stderr these are seen as part of the trace.
	if m.to != outfile.Stderr {
		for i, r := range m.inputs {
			for _, flaw := range r.flaws() {
				m.reporter.Warn(output.Names.Escape(m.hosts[i]) + ": " + flaw)
			}
		}
	}
	return totals, nil
}

// Close leaves the files open.
func (m *Merge) Close() {
	for _, r := range m.inputs {
		r.Close()
	}
}
