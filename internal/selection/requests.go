package selection

import (
	"slices"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/source/capture"
)

// passesRequest applies the filters on results and durations to a request.
func (s *Selection) passesRequest(r *event.Request) bool {
	status := Successful
	switch {
	case r.Failed():
		status = Failed
	case r.Outcome == event.Unfinished:
		status = Detached
	case r.Outcome == event.Unfollowed:
		status = Unfinished
	}
	// One whose end is not known has taken at least as long as it was seen to.
	ns, _ := r.Duration()
	f := &s.Result
	return ns >= uint64(f.MinDuration) && (!f.Failure || status == Failed) && (!f.Success || status == Successful) &&
		(len(f.Errnos) == 0 || slices.Contains(f.Errnos, r.Errno)) && (s.Statuses == nil || *s.Statuses&status != 0)
}

// passesSample applies those filters to a request, and the one on durations to a return.
func (s *Selection) passesSample(e *event.Sample) bool {
	if e.Request != nil {
		return s.passesRequest(e.Request)
	}
	ns, _ := e.Duration()
	return e.Source.Kind != event.ProbeReturn || ns >= uint64(s.Result.MinDuration)
}

// forRequests moves the selection of calls out of the kernel. Requests are found in all calls
// on sockets, however those end and whether or not they are selected.
func (l *Live) forRequests(s Selection) {
	d := decode.New(decode.Options{})
	l.Result, l.Choice.Result = capture.Filter{}, s.recordedResults(d)
	if s.selectsResults() {
		l.Choice.Sample = s.passesSample
	}
	if names, allBut := l.Syscalls.Listed(); l.AnySyscalls && (!allBut || len(names) > 0) {
		l.Choice.Call = func(c *event.Call) bool { return d.Selects(l.Syscalls, c) }
	}
}
