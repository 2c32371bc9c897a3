package engine

import (
	"cmp"
	"context"
	"slices"

	"sysreel/internal/analysis/stuck"
	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/host/target"
	"sysreel/internal/selection"
	"sysreel/internal/source/capture"
)

const (
	stuckStringLimit = 64
	// callBytes is ample for the mean call without its stack. spareThreads leaves room
	// for the threads outside the tree.
	callBytes, spareThreads = 2 << 10, 200
	maxStuckRingBytes       = 256 << 20
	// endOfRound is a note that follows the records of one snapshot.
	endOfRound = "end of round"
)

// Stuck reports what the targets are blocked in, and whom they wait for. It sets o.Targets.
func Stuck(ctx context.Context, targets selection.Targets, o stuck.Options) (*stuck.Report, error) {
	if o.MaxFrames < 0 || o.MaxFrames > MaxFrames {
		return nil, invalid("Frames", o.MaxFrames, "want 0 to %d", MaxFrames)
	}
	live, err := targets.Find(false)
	if err != nil {
		return nil, err
	}
	o.Targets = stuck.Targets{PIDs: live.Processes, TIDs: live.Threads, NoInherit: targets.NoInherit, Keep: live.InScope()}
	for _, id := range o.PIDs {
		if pid := target.ProcessOf(id); pid != 0 && pid != id {
			return nil, &NotAProcessError{id, pid}
		}
	}
	return stuck.Examine(o, func(threads, stackBytes int) (stuck.CallReader, error) {
		stacks := capture.Stacks{UserBytes: stackBytes}
		if o.KernelFrames {
			stacks.KernelFrames = o.MaxFrames
		}
		return openCalls(ctx, threads, stacks)
	})
}

// callReader reads the calls in which threads sleep, through the kernel's task iterator.
type callReader struct {
	event.Ignore
	trace  *Trace
	round  round
	rounds chan round
}

type round struct {
	calls map[int]*event.Call // by thread
	lost  uint64
}

// openCalls makes room for all the threads at once, because the kernel reads them faster
// than they can be drained.
func openCalls(ctx context.Context, threads int, stacks capture.Stacks) (*callReader, error) {
	t, err := NewTrace(Config{StringLimit: new(stuckStringLimit)})
	if err != nil {
		return nil, err
	}
	r := &callReader{trace: t, round: round{calls: map[int]*event.Call{}}, rounds: make(chan round, 1)}
	t.capture = capture.Options{Stacks: stacks, RingBytes: uint64(min((threads+spareThreads)*(stacks.UserBytes+callBytes), maxStuckRingBytes))}
	t.snapshots, t.format = true, format{sink: func(*view, *feed) event.Sink { return r }}
	return r, t.loadAndStart(ctx)
}

func (r *callReader) Read(pids []int) (map[int]*event.Call, uint64, error) {
	if err := r.trace.session.Snapshot(pids); err != nil {
		return nil, 0, err
	}
	r.trace.session.Note(endOfRound)
	select {
	case found := <-r.rounds:
		return found.calls, found.lost, nil
	case <-r.trace.Done():
		return nil, 0, cmp.Or(r.trace.Err(), context.Canceled)
	}
}

func (r *callReader) Decoder() *decode.Decoder { return r.trace.decoder }
func (r *callReader) Close() error             { return r.trace.Close() }

func (r *callReader) Blocked(c *event.Call) {
	if c.Origin == event.Before {
		r.round.calls[int(c.TID)] = cloneCall(c)
	}
}

func (r *callReader) Loss(l *event.Loss) { r.round.lost += l.Events }

func (r *callReader) Note(n *event.Note) {
	if n.Text == endOfRound {
		r.rounds <- r.round
		r.round = round{calls: map[int]*event.Call{}}
	}
}

// cloneCall copies a pending call out of the timeline's memory.
func cloneCall(c *event.Call) *event.Call {
	clone := *c
	clone.Out = event.Snapshot{}
	clone.In = event.Snapshot{Regions: slices.Clone(c.In.Regions), FDs: slices.Clone(c.In.FDs)}
	for i := range clone.In.Regions {
		clone.In.Regions[i].Data = slices.Clone(clone.In.Regions[i].Data)
	}
	for i := range clone.In.FDs {
		clone.In.FDs[i].Name = slices.Clone(clone.In.FDs[i].Name)
	}
	s := &clone.Stack
	s.Kernel, s.User, s.Memory, s.Frames = slices.Clone(s.Kernel), slices.Clone(s.User), slices.Clone(s.Memory), nil
	return &clone
}
