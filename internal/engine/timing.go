package engine

import (
	"errors"
	"slices"

	"sysreel/internal/analysis/digest"
	"sysreel/internal/event"
	"sysreel/internal/source/capture"
)

// ErrNoSpans says that a file lacks what the digest of time is made of.
var ErrNoSpans = errors.New("the recording has no events of the scheduler")

// chooseStates leaves the digest of time to a format that shows it in a way of its own.
func (v *view) chooseStates() {
	if v.digests.Kinds == digest.Time && v.interval == 0 &&
		slices.ContainsFunc(formats, func(f format) bool { return f.name == v.output.Format && f.states }) {
		v.states, v.digests.Kinds = true, 0
	}
}

// readsSpans reports whether the view makes use of spans if there are any.
func (v *view) readsSpans() bool {
	return v.states || v.format.digests || v.format.name == "reel" || v.digests.Kinds&digest.WithSpans != 0
}

// needsSpans reports whether the view asks for time by name, and not as one of all digests.
func (v *view) needsSpans() bool {
	return v.states || v.digests.Kinds&digest.Time != 0 && v.digests.Kinds&digest.All != digest.All
}

// chooseTiming reports whether the trace has spans. It leaves out the syscalls if nothing reads them.
func (t *Trace) chooseTiming(c *Config) bool {
	s := &c.Selection
	if r := c.Reel; r != nil {
		// Who narrows a recording down wants it small. A dump would lack the waits that are under way.
		return r.Keep == nil && (r.Runtimes || !s.Filtered() && s.Syscalls == nil)
	}
	onlyTime := t.states && t.format.stacks || t.digests.Kinds != 0 && t.digests.Kinds.Syscalls() == "" && t.readsSpans()
	if onlyTime && t.summary == nil && len(s.Events) == 0 && s.Syscalls == nil {
		s.Syscalls = new(false)
	}
	return t.readsSpans()
}

// captureSpans comes when all else that is captured is known.
func (t *Trace) captureSpans(c *Config) {
	if c.Reel != nil || t.states || t.digests.Kinds&digest.Time != 0 {
		t.capture.Stacks = c.Stacks.ofCalls()
	}
	t.capture.Timing = &capture.Timing{
		// A replay may ask for a timeline, and a request is matched with single waits.
		Exact: t.states || t.requests || c.Reel != nil,
		Alone: !t.selected.AnySyscalls && !t.requests && len(t.selected.Events)+len(c.Probes.Requests) == 0,
	}
}

// withoutSpans keeps the spans of a recording from a format that would show them unasked.
type withoutSpans struct{ event.Sink }

func (withoutSpans) Span(*event.Span) {}
