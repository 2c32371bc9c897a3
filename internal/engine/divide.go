package engine

import "sysreel/internal/selection"

// Needs says what a recording must have, beside its selection, for a replay to show what a live trace would.
type Needs struct {
	// Stacks, Requests and Syscalls are implied by the format or by a digest.
	Stacks, Requests, Syscalls bool
	// NoBuffers says that nothing would show the contents of buffers.
	NoBuffers bool
}

// Divide splits a live trace into recordings, which other machines make, and their replay. It
// checks how c shows the trace. The recordings select the events, so the replay shows all they have.
func Divide(c Config) (n Needs, replay Config, err error) {
	replay = c
	replay.Probes, replay.Requests = Probes{}, RequestOptions{}
	replay.Selection = selection.Selection{Signals: c.Selection.Signals, NoExits: c.Selection.NoExits}
	replay.Selection.MaxEvents = c.Selection.MaxEvents

	v, err := newView(&c)
	if err != nil {
		return n, replay, err
	}
	v.keepSyscalls(&c.Selection)
	n.Stacks = v.format.stacks && !c.Stacks.wanted() && !c.Stacks.Hide
	n.Requests, n.Syscalls = v.requests, c.Selection.Syscalls != nil && *c.Selection.Syscalls
	n.NoBuffers = replay.StringLimit == nil && (v.decode.StringLimit == 0 || v.format.stacks || !v.showsLines() && !v.format.digests)
	return n, replay, nil
}
