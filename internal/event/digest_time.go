package event

import "strings"

// Times says where the wall time of the threads went.
type Times struct {
	// Groups sums up the threads that behave alike, the busiest first and the idle ones last.
	Groups []ThreadTime
	// Threads has the members of each group in turn.
	Threads []ThreadTime
	// Other sums up the threads that have no row, if it has any.
	Other ThreadTime
	// Path is the critical path of a launched command: the threads that decided how long it
	// took, in the order in which each first did. It is empty for other targets.
	Path []PathStep
}

// ThreadTime is the account of one thread, or of several. Wall is the sum of Running,
// Runnable and the totals of Blocked.
type ThreadTime struct {
	// Task has the last name of the thread, or of the first of them.
	Task
	Threads uint64
	// Idle says that it hardly ran, and waited as a thread does that has no work.
	Idle bool
	// Partial says that some of its earlier time may be in Times.Other.
	Partial bool

	Wall, Running, Runnable uint64
	Blocked                 []BlockedTime // the greatest first
	// Sampled shares out most of Running among functions, the greatest first, if there are stacks.
	Sampled []SampledTime
}

// BlockedTime sums up the waits that had one cause, one object and one stack.
type BlockedTime struct {
	Cause Cause
	// Call is as Wait.Name gives it, and Object as Wait.AppendObject does.
	Call, Object string
	// FD is the descriptor of the first wait, or nil.
	FD *FD
	// Various says that the threads of a group had other objects of this kind too.
	Various bool
	Stack   Stack

	Total, Count uint64
	// Wakers has the tasks that ended the most time, the greatest first. They and the next four
	// add up to Total, unless the kernel does not tell how waits end.
	Wakers                                         []Waker
	OtherWakers, TimedOut, Interrupted, Unfinished uint64
	// Requests has those for whose responses the most time was waited, the greatest first.
	Requests []AwaitedRequest
}

// Waker is a task, and the waits that it ended.
type Waker struct {
	Task
	Total, Count uint64
}

// AwaitedRequest is an operation, and the time that a thread was blocked on its socket meanwhile.
type AwaitedRequest struct {
	Protocol, Operation string
	Total               uint64
}

// SampledTime is an estimate of the time for which a thread ran in one function.
type SampledTime struct {
	// Frame is what Stack.Site gives.
	Frame Frame
	Total uint64
}

// PathStep is the time that one thread has on the critical path.
type PathStep struct {
	// Task has a TID of 0 in the step that sums up those for which there was no room.
	Task
	// Argv is the last command of its process, if that was seen. Cut says that it is only the start.
	Argv []string
	Cut  bool
	// Start is when it first was on the path.
	Start uint64
	// Blocked is the time of the waits that no traced thread ended, and of short ones.
	Running, Runnable, Blocked uint64
	// Call and Object are those of the longest such wait.
	Call, Object string
}

// Total returns the length of the step.
func (s *PathStep) Total() uint64 { return s.Running + s.Runnable + s.Blocked }

// Site returns the frames from the innermost that seems to be the program's own: one in the
// user's language if there is any, and outside the libraries if there is any.
func (s *Stack) Site() []Frame {
	best, bestRank := 0, 0
	for i := range s.Frames {
		if rank := s.Frames[i].ownness(); rank > bestRank {
			best, bestRank = i, rank
		}
	}
	return s.Frames[best:]
}

func (f *Frame) ownness() int {
	has := func(text string, test func(string, string) bool, parts ...string) bool {
		for _, part := range parts {
			if test(text, part) {
				return true
			}
		}
		return false
	}
	switch library := has(f.Symbol, strings.HasPrefix, "_", "runtime.", "syscall.", "internal/", "sync.", "time.", "net.", "os.", "java.", "jdk.", "sun.", "std::") ||
		f.Symbol == "syscall"; {
	case f.InKernel():
		return 0
	case f.Language != 0 && (library && f.Language != Python || has(f.File, strings.Contains, "/lib/python", "<frozen", "node:", "/node_modules/")):
		return 4
	case f.Language != 0:
		return 5
	case f.Symbol == "":
		return 1
	case library || f.Object == "[vdso]" || has(f.Object, strings.Contains, "/libc.so", "/libc-", "/ld-", "/libpthread", "/libstdc++"):
		return 2
	}
	return 3
}
