package cli

import (
	"io"
	"sync"

	"github.com/cilium/ebpf/btf"

	"sysreel/internal/abi"
	"sysreel/internal/backlog"
	"sysreel/internal/capture"
	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output/text"
	"sysreel/internal/plan"
	"sysreel/internal/timeline"
	"sysreel/internal/top"
)

// liveSession is a capture of syscalls that runs behind top's view. It has no
// backlog on disk: what the view cannot keep up with is counted as lost.
type liveSession struct {
	session  *capture.Session
	decoder  *decode.Decoder
	attaches bool
	done     chan struct{}
	err      error // once done is closed
	closing  sync.Once

	mu   sync.Mutex
	loss event.Totals
}

func openLive(o capture.Options, selection *decode.Selection, decoding decode.Options) (*liveSession, error) {
	o.Plans = func(types *btf.Spec) (*plan.Set, error) {
		decoding.Types = types
		return decode.Plans(abi.Native, selection, decoding)
	}
	session, err := capture.Open(o)
	if err != nil {
		return nil, err
	}
	return &liveSession{session: session, decoder: decode.New(decoding), attaches: o.Attaches(), done: make(chan struct{})}, nil
}

// start attaches, and feeds sink until the targets have ended. If it fails, the session is closed.
func (s *liveSession) start(sink event.Sink) error {
	go func() {
		defer close(s.done)
		s.err = backlog.Join(func(w io.Writer) error { return s.session.Stream(w, s.session.Stop) }, func(records io.Reader) error {
			_, err := timeline.Run(records, &s.session.Header, lossCounter{sink, s}, timeline.Options{})
			return err
		})
	}()
	_, err := attach(s.session)
	if err != nil {
		_ = s.Close()
	}
	return err
}

func (s *liveSession) Done() <-chan struct{} { return s.done }

func (s *liveSession) Close() error {
	s.closing.Do(func() {
		s.session.Stop()
		<-s.done
		s.session.Close()
	})
	return s.err
}

func (s *liveSession) Loss() event.Totals {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.loss
}

type lossCounter struct {
	event.Sink
	of *liveSession
}

func (c lossCounter) Loss(l *event.Loss) {
	c.of.mu.Lock()
	c.of.loss.Lost += l.Events
	c.of.loss.MaybeMissed = c.of.loss.MaybeMissed || l.MaybeMissed
	c.of.mu.Unlock()
	c.Sink.Loss(l)
}

// follower traces one process as `trace -p PID --no-inherit` would, within top's scope.
func follower(scope capture.Scope, selection *decode.Selection) top.Follower {
	return func(pid int, w io.Writer) (top.Trace, error) {
		s, err := openLive(capture.Options{Targets: capture.Targets{Processes: []int{pid}, Scope: scope}, Notices: true},
			selection, decode.Options{StringLimit: straceStringLimit})
		if err == nil {
			// Results follow the arguments at once: a column for them would be off the screen.
			err = s.start(text.New(w, s.decoder, text.Options{HideComm: true, Alignment: 1}))
		}
		if err != nil {
			return nil, err
		}
		return s, nil
	}
}
