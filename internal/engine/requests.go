package engine

import (
	"sysreel/internal/analysis/digest"
	"sysreel/internal/analysis/requests"
	"sysreel/internal/event"
	"sysreel/internal/selection"
)

// RequestOptions say how a live trace finds requests. Either option selects them.
type RequestOptions struct {
	// TLS takes the plain text from the targets' OpenSSL and Go's crypto/tls.
	TLS bool
	// Details keeps headers, parameters and the start of bodies.
	Details bool
}

// selectRequests completes a selection with the requests that the rest of c implies.
func (v *view) selectRequests(c *Config) {
	s := &c.Selection
	s.Requests = s.Requests || c.Requests != RequestOptions{} || v.digests.Kinds&digest.Requests != 0
	v.requests = s.Requests
}

func (v *view) digestsSyscalls() bool {
	return v.format.digests || v.digests.Kinds&^(digest.Requests|digest.Time) != 0
}

// missesSyscalls reports whether a trace without syscalls counts as filtered. One of requests alone does not.
func (v *view) missesSyscalls() bool { return !v.requests || v.digestsSyscalls() }

// keepSyscalls keeps requests from taking the place of the syscalls that other digests read.
func (v *view) keepSyscalls(s *selection.Selection) {
	if s.Requests && s.Syscalls == nil && len(s.Events) == 0 && v.digestsSyscalls() {
		s.Syscalls = new(true)
	}
}

// captureRequests has the capture give the tracker what it needs. It comes after all else that
// decides which events are shown.
func (t *Trace) captureRequests(o RequestOptions) {
	if !t.requests {
		return
	}
	t.tracking = requests.Options{Details: o.Details, MaxFrames: t.maxFrames, HideCalls: !t.selected.AnySyscalls, HideNotices: !t.capture.Notices}
	t.tls = o.TLS
	t.decode.Payloads, t.capture.Payloads, t.capture.Notices = true, true, true
}

// track puts the stage that finds requests in front of a sink, if they are selected.
func (t *Trace) track(next event.Sink) event.Sink {
	if !t.requests {
		return next
	}
	t.tracking.Skip = t.session.Skip
	return requests.New(next, t.decoder, t.tracking)
}
