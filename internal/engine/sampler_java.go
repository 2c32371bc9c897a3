package engine

import (
	"bytes"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
	"sysreel/internal/file/perfdata"
	"sysreel/internal/source/perfevent"
	"sysreel/internal/symbol"
	"sysreel/internal/symbol/hotspot"
)

// javaObserver walks the stacks of a recording's JVMs while those run. It implements
// perfevent.Observer, and holds nothing until it meets a JVM.
type javaObserver struct {
	note      func(string)
	maxFrames int

	// stale has a key for each JVM, and says whether its mappings must be read again.
	stale    map[uint32]bool
	files    *symbol.Files
	resolver *symbol.Live
	runtime  *hotspot.Runtime
	events   map[*unix.PerfEventAttr]*perfdata.Event
	sample   perfdata.Sample
	stack    event.Stack
}

func (o *javaObserver) Mapped(pid uint32, path []byte) {
	if _, known := o.stale[pid]; !known && (!bytes.Contains(path, []byte("libjvm")) || !hotspot.IsLibrary(string(path))) {
		return
	}
	if o.stale == nil {
		o.stale, o.events, o.files = map[uint32]bool{}, map[*unix.PerfEventAttr]*perfdata.Event{}, symbol.NewFiles()
		o.resolver = symbol.NewLive(o.files)
		o.runtime = hotspot.New(o.resolver.Exports, o.note)
		o.resolver.AddRuntime(o.runtime)
	}
	o.stale[pid] = true
}

// Left keeps watching a process after an exec, since the rings of two CPUs may have given that
// after the mappings that followed it.
func (o *javaObserver) Left(pid uint32, execed bool) {
	if _, known := o.stale[pid]; !known {
		return
	}
	o.resolver.Map(&event.Mapping{Kind: event.Ended, PID: pid})
	if o.stale[pid] = true; !execed {
		delete(o.stale, pid)
	}
}

func (o *javaObserver) Frames(pid uint32, attr *unix.PerfEventAttr, record []byte) []byte {
	stale, known := o.stale[pid]
	if !known {
		return nil
	}
	if o.events[attr] == nil {
		o.events[attr] = perfdata.EventOf(attr)
	}
	sample, stack := &o.sample, &o.stack
	if !sample.Parse(o.events[attr], record) || sample.Compat {
		return nil
	}
	if stale {
		o.stale[pid] = false
		for _, m := range perfevent.Mappings(int(pid), int(pid)) {
			o.resolver.Map(&m)
		}
	}
	*stack = event.Stack{Time: sample.Time, MaxFrames: o.maxFrames, Memory: sample.Stack, User: stack.User[:0], Frames: stack.Frames}
	for i, inUser := 0, false; i < sample.Chain.Len(); i++ {
		if addr := sample.Chain.At(i); int64(addr) < 0 && int64(addr) >= unix.PERF_CONTEXT_MAX {
			inUser = int64(addr) == unix.PERF_CONTEXT_USER
		} else if inUser {
			stack.User = append(stack.User, addr)
		}
	}
	regs := symbol.Registers{InKernel: sample.Mode == unix.PERF_RECORD_MISC_KERNEL}
	if sample.Event.Has(unix.PERF_SAMPLE_STACK_USER) {
		regs.Mask, regs.Values = sample.Event.Registers, sample.Registers
	}
	return o.runtime.Transcribe(func() { o.resolver.ResolveSample(pid, stack, &regs) })
}

func (o *javaObserver) close() {
	if o.files != nil {
		o.files.Close()
	}
}
