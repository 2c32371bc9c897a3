// Package capture runs the BPF programs that trace syscalls and probes, and drains their
// rings into a stream of records.
package capture

//go:generate go tool bpf2go -cc clang-19 -strip llvm-strip-19 -target amd64,arm64 -output-stem bpf -type phase -type thread -type request_kind bpf bpf/trace.c -- -mcpu=v3 -Wall -Werror
//go:generate go tool bpf2go -cc clang-19 -strip llvm-strip-19 -target amd64,arm64 -output-stem bpfprobe -no-global-types -type site -type slot probe bpf/probe.c -- -mcpu=v3 -Wall -Werror
//go:generate go tool bpf2go -cc clang-19 -strip llvm-strip-19 -target amd64,arm64 -output-stem bpfsample -no-global-types sample bpf/sample.c -- -mcpu=v3 -Wall -Werror

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"sysreel/internal/abi"
	"sysreel/internal/event"
	"sysreel/internal/host/monotonic"
)

// Session is a set of loaded and attached programs. All of it is held by
// descriptors, so it goes with the tracer however that ends.
type Session struct {
	// Header describes the stream.
	Header event.Header
	// Hooks says how the programs are attached.
	Hooks Hooks

	opts          Options
	layout        layout
	maps          map[string]*ebpf.Map
	programs      map[string]*ebpf.Program
	constantBytes []byte // those of trace.c
	links         map[string]io.Closer
	detaching     sync.WaitGroup
	mappings      [][]byte

	// The shared ring comes first.
	rings   []*ring
	cpus    []bpfCpuState
	threads []bpfThreadSlot
	shared  *bpfSharedState
	waker   *waker
	prober  *prober // or nil
	// These two are empty without Options.Timing.
	clocks   []bpfClock
	contexts []bpfCpuContext

	earlyMisses atomic.Pointer[map[string]uint64] // from before the first target
	started     atomic.Bool                       // the targets are known

	scopeMu sync.Mutex
	cgroups map[bpfCgroupKey]bool // the keys in that map

	mu       sync.Mutex
	notes    []string
	others   []Other
	stopping bool
}

// Open loads and attaches the programs. They have no target yet.
func Open(o Options) (*Session, error) {
	s := &Session{opts: o, maps: map[string]*ebpf.Map{}, programs: map[string]*ebpf.Program{}}
	if err := s.load(); err != nil {
		s.Close()
		return nil, explain(err)
	}
	s.Header = event.Header{ABI: abi.Native, Start: monotonic.Now(), UnixZero: monotonic.UnixZero()}
	if err := s.startPeriods(); err != nil {
		s.Close()
		return nil, err
	}
	if err := s.startTiming(); err != nil {
		s.Close()
		return nil, err
	}
	if err := s.prober.attachToFiles(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Stream writes the records to w, which may take its time: the rings then fill,
// and the kernel side counts what it drops. It is to be called before there is
// a target, and returns after Stop, or with w's error. gone is called, once,
// when a target has come and the last has gone.
func (s *Session) Stream(w io.Writer, gone func()) error {
	defer s.unhook()
	d := drainer{Session: s, w: w, horizon: s.Header.Start}
	if err := d.run(sync.OnceFunc(gone)); err != nil {
		s.Stop()
		return fmt.Errorf("drain rings: %w", err)
	}
	return nil
}

// unhook spares the machine the hooks' cost while the output is finished or the
// command waited for. ReachedCommand still needs its own.
func (s *Session) unhook() {
	s.prober.detach()
	s.detachHooks(bpfProgOnKill)
}

// Note puts a remark into the stream.
func (s *Session) Note(text string) {
	s.mu.Lock()
	s.notes = append(s.notes, text)
	s.mu.Unlock()
	s.waker.wake()
}

// Add has o drained along with the rings. It comes before Stream.
func (s *Session) Add(o Other) error {
	// A tracepoint calls its users in the order in which they came. The hook that
	// sees the last target go must follow o's, or Stop could overtake a sample.
	// A classic hook always runs before the perf events, so the drainer's delay must do.
	if !s.Hooks.classic(bpfProgOnGone) {
		_ = s.links[bpfProgOnGone].Close()
		if err := s.attachHook(bpfProgOnGone); err != nil {
			return err
		}
	}
	s.mu.Lock()
	s.others = append(s.others, o)
	s.mu.Unlock()
	return s.waker.watch(o.FDs())
}

// Poll has the rings drained, and the targets counted, without waiting for the timer.
func (s *Session) Poll() { s.waker.wake() }

// Stop ends the capture at once. Stream goes on to the end of what was captured.
func (s *Session) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping {
		return
	}
	s.stopping = true
	now := monotonic.Now()
	for i := range s.cpus {
		store(&s.cpus[i].Stopped, now)
	}
	s.waker.wake()
}

// Close detaches and frees everything. Stream must have returned.
func (s *Session) Close() {
	s.detachHooks("")
	s.prober.close()
	s.detaching.Wait()
	for _, p := range s.programs {
		_ = p.Close()
	}
	for _, m := range s.mappings {
		_ = unix.Munmap(m)
	}
	for _, m := range s.maps {
		_ = m.Close()
	}
	if s.waker != nil {
		s.waker.close()
	}
}
