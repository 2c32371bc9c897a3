package samples

import (
	"golang.org/x/sys/unix"

	"sysreel/internal/file/perfdata"
	"sysreel/internal/symbol"
)

// MaxFrames bounds a stack.
const MaxFrames = 1024

// Sample is a sample and the name that its thread had. The rest is found on demand.
type Sample struct {
	*perfdata.Sample
	Comm   string
	player *player
}

// CgroupPath returns the path of the sample's cgroup, or "".
func (s *Sample) CgroupPath() string { return s.player.cgroups[s.Cgroup] }

// nowhere is a process without mappings: the kernel gives no pid so large.
const nowhere = symbol.KernelPID - 1

func (s *Sample) process() uint32 { return min(s.PID, nowhere) }

// Code returns where the sample was taken.
func (s *Sample) Code() symbol.Frame {
	pid := nowhere // a guest or a hypervisor
	switch s.Mode {
	case unix.PERF_RECORD_MISC_KERNEL:
		pid = symbol.KernelPID
	case unix.PERF_RECORD_MISC_USER:
		pid = s.process()
	}
	return symbol.Frame{Addr: s.IP, Code: s.player.Symbols.Locate(pid, s.IP)}
}

// Frames returns the sample's stack, innermost first. Without one, that is its Code alone.
func (s *Sample) Frames() []symbol.Frame {
	p := s.player
	frames, hasUser := s.follow(p.frames[:0])
	if !hasUser && len(s.Registers) > 0 && s.Event.Has(unix.PERF_SAMPLE_STACK_USER) && len(frames) < MaxFrames {
		u := &p.user
		u.Mask, u.Stack, u.Compat = s.Event.Registers, s.Stack, s.Compat
		u.InKernel = s.Mode == unix.PERF_RECORD_MISC_KERNEL
		frames = p.Symbols.Unwind(frames, s.process(), u, MaxFrames)
	}
	if len(frames) == 0 {
		frames = append(frames, s.Code())
	}
	p.frames = frames
	return frames
}

// follow appends the frames of the chain that the kernel has walked.
func (s *Sample) follow(frames []symbol.Frame) (_ []symbol.Frame, hasUser bool) {
	symbols, pid, innermost := s.player.Symbols, nowhere, true
	for i := 0; i < s.Chain.Len() && len(frames) < MaxFrames; i++ {
		switch addr := s.Chain.At(i); {
		case int64(addr) == unix.PERF_CONTEXT_KERNEL:
			pid, innermost = symbol.KernelPID, true
		case int64(addr) == unix.PERF_CONTEXT_USER:
			pid, innermost = s.process(), true
		case int64(addr) < 0 && int64(addr) >= unix.PERF_CONTEXT_MAX:
			return frames, hasUser // a guest's part, or one that another record has
		case innermost:
			frames = append(frames, symbol.Frame{Addr: addr, Code: symbols.Locate(pid, addr)})
			innermost, hasUser = false, pid != symbol.KernelPID
		default:
			// In code without frame pointers the kernel follows whatever the register holds.
			f := symbols.Caller(pid, addr)
			if f.Binary == nil {
				return frames, hasUser
			}
			frames = append(frames, f)
		}
	}
	return frames, hasUser
}
