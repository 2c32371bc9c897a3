package stuck

import (
	"slices"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/live"
	"sysreel/internal/source/capture"
)

const (
	stringLimit = 64
	// Each thread's stack is copied up to stackBytes, or to its share of allStackBytes if
	// that is less: copying is what takes the time with thousands of them.
	stackBytes, leastStackBytes, allStackBytes = 32 << 10, 8 << 10, 16 << 20
	// callBytes is ample for the mean call without its stack, and spareThreads for those outside the tree.
	callBytes, spareThreads = 2 << 10, 200
	maxRingBytes            = 256 << 20
	// endOfRound is a note that follows the records of one glance.
	endOfRound = "end of round"
)

// callReader reads the calls in which threads sleep, through the kernel's task iterator.
type callReader struct {
	event.Ignore
	session *live.Session
	round   round
	rounds  chan round
}

type round struct {
	calls map[int]*event.Call // by thread
	lost  uint64
}

// openCalls makes room for about so many threads: they are read faster than they can be drained.
func openCalls(o Options, threads int) (*callReader, error) {
	all, err := decode.Select(nil)
	if err != nil {
		return nil, err
	}
	var options capture.Options
	if o.MaxFrames > 0 {
		options.Stacks.UserBytes = min(stackBytes, max(leastStackBytes, allStackBytes/max(threads, 1)&^(leastStackBytes-1)))
		if o.KernelFrames {
			options.Stacks.KernelFrames = o.MaxFrames
		}
	}
	options.RingBytes = uint64(min((threads+spareThreads)*(options.Stacks.UserBytes+callBytes), maxRingBytes))
	session, err := live.OpenGlance(options, all, decode.Options{StringLimit: stringLimit})
	if err != nil {
		return nil, err
	}
	r := &callReader{session: session, round: round{calls: map[int]*event.Call{}}, rounds: make(chan round, 1)}
	session.Feed(r)
	return r, nil
}

// read returns the calls of those processes' threads, and how many were lost.
func (r *callReader) read(pids []int) (round, error) {
	if err := r.session.Capture.Glance(pids); err != nil {
		return round{}, err
	}
	r.session.Capture.Note(endOfRound)
	select {
	case found := <-r.rounds:
		return found, nil
	case <-r.session.Done():
		return round{}, r.session.Close()
	}
}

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
