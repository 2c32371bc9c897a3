package capture

import (
	"fmt"
	"io"
	"strings"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

func (s *Session) attachHooks() error {
	s.links = map[string]io.Closer{}
	for name := range s.programs {
		if !strings.HasPrefix(name, "on_") {
			continue
		}
		if err := s.attachHook(name); err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) attachHook(name string) (err error) {
	var l link.Link
	if s.Hooks.classic(name) {
		l, err = attachClassic(s.programs[name], s.Hooks.ids[name], s.layout.online[0])
	} else {
		l, err = link.AttachTracing(link.TracingOptions{Program: s.programs[name], AttachType: ebpf.AttachTraceRawTp})
	}
	if err != nil {
		return fmt.Errorf("attach %s: %w", name, err)
	}
	s.links[name] = l
	return nil
}

// attachClassic attaches a program through a perf event, which the link then holds.
// The program runs on every CPU although the event is on one, and is never enabled.
func attachClassic(program *ebpf.Program, tracepoint uint64, cpu int) (link.Link, error) {
	attr := unix.PerfEventAttr{Type: unix.PERF_TYPE_TRACEPOINT, Config: tracepoint, Bits: unix.PerfBitDisabled}
	attr.Size = uint32(unsafe.Sizeof(attr))
	event, err := unix.PerfEventOpen(&attr, -1, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("open its tracepoint: %w", err)
	}
	defer func() { _ = unix.Close(event) }()
	return link.AttachRawLink(link.RawLinkOptions{Target: event, Program: program, Attach: ebpf.AttachPerfEvent})
}

// detachHooks starts to detach all but one. The kernel waits out a grace period for
// each classic tracepoint, so they go side by side, and beside the rest of the output.
func (s *Session) detachHooks(keep string) {
	for name, l := range s.links {
		if name != keep {
			s.detaching.Go(func() { _ = l.Close() })
			delete(s.links, name)
		}
	}
}
