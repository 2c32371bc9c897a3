// Package live joins a capture of syscalls to its decoder and to a sink.
package live

import (
	"io"
	"sync"

	"github.com/cilium/ebpf/btf"

	"sysreel/internal/abi"
	"sysreel/internal/decode"
	"sysreel/internal/decode/plan"
	"sysreel/internal/event"
	"sysreel/internal/source/backlog"
	"sysreel/internal/source/capture"
	"sysreel/internal/source/timeline"
)

// Plans returns the value for capture.Options.Plans. That leaves the kernel's
// types in o, since the decoder must be given the same.
func Plans(selection *decode.Selection, o *decode.Options) func(*btf.Spec) (*plan.Set, error) {
	return func(types *btf.Spec) (*plan.Set, error) {
		o.Types = types
		return decode.Plans(abi.Native, selection, *o)
	}
}

// Session is a capture that runs in the background. It has no backlog on disk:
// what its sink cannot keep up with is counted as lost.
type Session struct {
	Capture *capture.Session
	Decoder *decode.Decoder

	gone    func() // is called when the last target has ended
	done    chan struct{}
	err     error // once done is closed
	closing sync.Once
}

// Open opens a session that ends with its targets.
func Open(o capture.Options, selection *decode.Selection, decoding decode.Options) (*Session, error) {
	o.Plans = Plans(selection, &decoding)
	c, err := capture.Open(o)
	if err != nil {
		return nil, err
	}
	return newSession(c, decoding, c.Stop), nil
}

// OpenGlance opens one for capture.Session.Glance, which lasts until it is closed.
func OpenGlance(o capture.Options, selection *decode.Selection, decoding decode.Options) (*Session, error) {
	o.Plans = Plans(selection, &decoding)
	c, err := capture.OpenGlance(o)
	if err != nil {
		return nil, err
	}
	return newSession(c, decoding, func() {}), nil
}

func newSession(c *capture.Session, decoding decode.Options, gone func()) *Session {
	return &Session{Capture: c, Decoder: decode.New(decoding), gone: gone, done: make(chan struct{})}
}

// Feed starts to pass the events to sink. It must be called once, before there
// is a target and before Close.
func (s *Session) Feed(sink event.Sink) {
	go func() {
		defer close(s.done)
		s.err = backlog.Join(func(w io.Writer) error { return s.Capture.Stream(w, s.gone) }, func(records io.Reader) error {
			_, err := timeline.Run(records, &s.Capture.Header, sink, timeline.Options{})
			return err
		})
	}()
}

// Done is closed when the sink has had its last event.
func (s *Session) Done() <-chan struct{} { return s.done }

// Close ends the capture, waits for the sink, and returns the error of either.
// It may be called again.
func (s *Session) Close() error {
	s.closing.Do(func() {
		s.Capture.Stop()
		<-s.done
		s.Capture.Close()
	})
	return s.err
}
